"""Writes named steps. Those that come while another is being synced share the next commit."""

import time
from collections import deque
from collections.abc import Callable

from msgspec import Struct

from fourstate.core.ledger import Ledger
from fourstate.core.records import Start, Step
from fourstate.core.states import Cause
from fourstate.engine.loop import TICK
from fourstate.engine.runner import OUTAGE_PATIENCE
from fourstate.errors import FourstateError, Unreachable
from fourstate.executors.python.calls import Cut
from fourstate.log.journal import Journal


class _Waiting(Struct):
    start: Start
    step: Step
    taken: bool = False
    error: FourstateError | None = None

    def is_in(self, ledger: Ledger) -> bool:
        steps = ledger.tasks[self.step.id].steps
        return steps is not None and steps.get(self.step.name) == self.step

    def is_due(self, ledger: Ledger) -> bool:
        # A commit whose acknowledgement was lost may have brought it in already.
        return ledger.running.get(self.step.id) == self.start and not self.is_in(ledger)


class StepWriter:
    def __init__(self, gives_up: Callable[[], bool] = bool) -> None:
        """`gives_up` says whether to stop waiting for a store that is out of reach."""
        self._waiting: deque[_Waiting] = deque()
        self._gives_up = gives_up

    def write(self, journal: Journal, start: Start, step: Step) -> None:
        """Return once the step is durable, or end the attempt."""
        deadline = time.monotonic() + OUTAGE_PATIENCE
        while True:
            own = _Waiting(start, step)
            self._waiting.append(own)
            with journal.lock:
                if not own.taken:
                    _commit(journal, [self._waiting.popleft() for _ in range(len(self._waiting))])
                if own.is_in(journal.ledger):
                    return
            if not isinstance(own.error, Unreachable) or self._gives_up() or time.monotonic() > deadline:
                why = own.error or "the attempt is no longer current"
                raise Cut(Cause.LOST_CONNECTION, f"the step {step.name!r} could not be recorded: {why}")
            time.sleep(TICK)


def _commit(journal: Journal, group: list[_Waiting]) -> None:
    for one in group:
        one.taken = True
    try:
        journal.commit(lambda: [one.step for one in group if one.is_due(journal.ledger)])
    except FourstateError as error:
        for one in group:
            one.error = error
