"""The one place that says whether a run is to stop, why, and how soon."""

from __future__ import annotations

from enum import IntEnum
from signal import Signals

from msgspec import Struct

from fourstate.core.states import StopReason


class Stop(Struct, frozen=True):
    """Why a runner starts no more tasks."""

    reason: StopReason
    detail: str = ""
    tasks: tuple[str, ...] = ()


class Urgency(IntEnum):
    NONE = 0
    FINISH_TASKS = 1  # the tasks in hand go through their remaining steps
    FINISH_STEPS = 2  # the steps in hand finish, and no further step begins
    END_TASKS = 3  # the steps in hand are ended


class StopRequest:
    """Any thread may ask, and so may a signal handler, even before the run has begun. Asking only ever hastens."""

    def __init__(self) -> None:
        self.why: Stop | None = None
        self.urgency = Urgency.NONE
        self.signal: int | None = None  # the first that asked
        self.error: BaseException | None = None  # raised once the tasks in hand are recorded

    def ask(self, why: Stop, urgency: Urgency = Urgency.FINISH_TASKS, error: BaseException | None = None) -> None:
        """The first reason stands, unless it is a limit, which the log's pause tells of anyway."""
        if self.why is None or self.why.reason == StopReason.LIMIT:
            self.why = why
        self.urgency = max(self.urgency, urgency)
        self.error = self.error or error

    @property
    def is_impatient(self) -> bool:
        """Whether somebody is waiting for the run to end, so that no outage is waited out."""
        return self.signal is not None or (self.why is not None and self.why.reason == StopReason.SIGNAL)

    def ask_by_signal(self, number: int, urgency: Urgency, error: BaseException | None = None) -> None:
        self.signal = self.signal or number
        self.ask(Stop(StopReason.SIGNAL, Signals(number).name), urgency, error)
