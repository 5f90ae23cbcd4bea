"""What an executor that makes the calls itself knows, and the gates cannot find out from the log."""

from collections.abc import Callable

from msgspec import Struct

from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.gates.gate import Gate


class Demands(Struct, frozen=True):
    """Both are called in the run loop, so they must be quick."""

    most_usd: Callable[[str], float | None] | None = None  # the most that one attempt at a task can cost
    pace: Callable[[Backlog], Gate] | None = None  # makes a gate that keeps to the provider's rate limits


UNKNOWN_DEMANDS = Demands()
