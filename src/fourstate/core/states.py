"""The vocabulary: states, what comes next, and why a task was interrupted."""

from typing import Final, Literal

Ending = Literal["succeeded", "failed", "interrupted"]
LoggedState = Literal["succeeded", "failed", "interrupted", "running"]
State = Literal["succeeded", "failed", "interrupted", "no trace", "running"]
Next = Literal["run", "wait", "inspect", "person"] | None

SUCCEEDED: Final = "succeeded"
FAILED: Final = "failed"
INTERRUPTED: Final = "interrupted"
NO_TRACE: Final = "no trace"
RUNNING: Final = "running"
STATES: Final[tuple[State, ...]] = (SUCCEEDED, FAILED, INTERRUPTED, NO_TRACE, RUNNING)

RUN: Final = "run"
WAIT: Final = "wait"
INSPECT: Final = "inspect"
PERSON: Final = "person"

RUNNER_DIED: Final = "runner died"
SIGNAL: Final = "signal"
TIMEOUT: Final = "timeout"
LIMIT: Final = "limit"
LOST_CONTACT: Final = "lost contact"
DAMAGED_LOG: Final = "damaged log"
NOT_STARTED: Final = "not started"
BETWEEN_STEPS: Final = "between steps"
ADOPTED: Final = "adopted"
MARKED_FAILED: Final = "marked failed"

# Why a runner stopped early, besides a limit or a signal.
HALT, MAX_TASKS, UNTIL, ASKED = "halt", "max tasks", "until", "asked to stop"

CLEARED: Final = (RUN, WAIT)
"""The values of `next` that allow a start."""
NOT_IN_DOUBT: Final = (NOT_STARTED, BETWEEN_STEPS)
PRESUMED: Final = (RUNNER_DIED, LOST_CONTACT)
"""Causes that another process records, so the attempt's own result may still arrive."""
