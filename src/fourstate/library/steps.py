"""Writes named steps. Those that come while another is being synced share the next commit."""

from collections import deque

from msgspec import Struct

from fourstate.core.records import Start, Step
from fourstate.core.states import SIGNAL
from fourstate.engine.journal import Journal
from fourstate.errors import FourstateError
from fourstate.library.endings import Cut


class _Waiting(Struct):
    start: Start
    step: Step
    taken: bool = False
    refusal: str = "its commit was cut off"


class StepWriter:
    def __init__(self) -> None:
        self._waiting: deque[_Waiting] = deque()

    def write(self, journal: Journal, start: Start, step: Step) -> None:
        """Return once the step is durable, or end the attempt."""
        own = _Waiting(start, step)
        self._waiting.append(own)
        with journal.lock:
            if not own.taken:
                _commit(journal, [self._waiting.popleft() for _ in range(len(self._waiting))])
        if own.refusal:
            raise Cut(SIGNAL, f"the step {step.name!r} could not be recorded: {own.refusal}")


def _commit(journal: Journal, group: list[_Waiting]) -> None:
    for one in group:
        one.taken = True
    written: set[int] = set()
    refusal = "the attempt is no longer current"
    try:
        steps = journal.commit(
            lambda: [one.step for one in group if journal.ledger.running.get(one.step.id) == one.start]
        )
        written.update(map(id, steps))
    except FourstateError as error:
        refusal = str(error)
    for one in group:
        one.refusal = "" if id(one.step) in written else refusal
