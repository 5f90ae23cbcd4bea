"""What may keep a run from starting tasks that could start. Each gate has one reason, and knows of no other."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from msgspec import Struct

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Result, Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.forward_clock import NEVER
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop


class Allowance(Struct, frozen=True):
    starts: int
    wake: float = NEVER  # when the answer may change by time alone, on the wall clock
    stop: Stop | None = None  # why the run should end rather than wait


class Gate(ABC):
    @abstractmethod
    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        """How many of the backlog's next `wanted` tasks may start. The proposal may yet be thrown away."""

    def started(self, starts: list[Start]) -> None:
        """These tasks were taken up, and the log has their starts. A task's further steps pass no gate."""
        return

    def ended(self, start: Start, outcome: Outcome, result: Result) -> None:
        return


class Demands(Struct, frozen=True):
    """What an executor that makes the calls itself knows, and the gates cannot find out from the log.

    Both are called in the run loop, so they must be quick.
    """

    most_usd: Callable[[str], float | None] | None = None  # the most that one attempt at a task can cost
    pace: Callable[[Backlog], Gate] | None = None  # makes a gate that keeps to the provider's rate limits


UNKNOWN_DEMANDS = Demands()
