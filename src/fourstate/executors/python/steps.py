"""Writes named steps. Those that come while another is being synced share the next commit."""

from __future__ import annotations

import time
from collections.abc import Callable
from threading import Lock

from msgspec import Struct

from fourstate.core.ledger import Ledger
from fourstate.core.records import Start, Step
from fourstate.core.states import Cause
from fourstate.engine.loop import TICK
from fourstate.engine.runner import OUTAGE_PATIENCE
from fourstate.errors import FourstateError, Unreachable
from fourstate.executors.python.calls import Cut
from fourstate.log.journal import Journal
from fourstate.system.shield import shielded


class _Waiting(Struct):
    start: Start
    step: Step
    is_durable: bool = False
    error: FourstateError | None = None

    def is_in(self, ledger: Ledger) -> bool:
        steps = ledger.tasks[self.step.id].steps
        return steps is not None and steps.get(self.step.name) == self.step

    def is_due(self, ledger: Ledger) -> bool:
        # A commit whose acknowledgement was lost may have brought it in already.
        return ledger.running.get(self.step.id) == self.start and not self.is_in(ledger)


class _SharedCommit:
    def __init__(self) -> None:
        self.members: list[_Waiting] = []
        self.unwritten = Lock()  # held until the commit is over
        self.unwritten.acquire()


class StepWriter:
    def __init__(self, gives_up: Callable[[], bool] = bool) -> None:
        """`gives_up` says whether to stop waiting for a store that is out of reach."""
        self._gives_up = gives_up
        self._joining = Lock()
        self._next: _SharedCommit | None = None  # the one that steps may still join

    def write(self, journal: Journal, start: Start, step: Step) -> None:
        """Return once the step is durable, or end the attempt."""
        deadline = time.monotonic() + OUTAGE_PATIENCE
        while True:
            own = _Waiting(start, step)
            self._send(journal, own)
            if own.is_durable:
                return
            if not isinstance(own.error, Unreachable) or self._gives_up() or time.monotonic() > deadline:
                why = own.error or "the attempt is no longer current"
                raise Cut(Cause.LOST_CONNECTION, f"the step {step.name!r} could not be recorded: {why}")
            time.sleep(TICK)

    @shielded
    def _send(self, journal: Journal, own: _Waiting) -> None:
        """The first of a group writes for all of it.

        The others wait for that alone. In the queue for the journal, they would wait out the next commit too.
        """
        with self._joining:
            group = self._next = self._next or _SharedCommit()
            group.members.append(own)
        if group.members[0] is not own:
            with group.unwritten:
                return
        try:
            with journal.lock:
                self._close(group)
                _commit(journal, group.members)
        finally:
            self._close(group)
            group.unwritten.release()

    def _close(self, group: _SharedCommit) -> None:
        with self._joining:
            if self._next is group:
                self._next = None


def _commit(journal: Journal, group: list[_Waiting]) -> None:
    error = None
    try:
        journal.commit(lambda: [one.step for one in group if one.is_due(journal.ledger)])
    except FourstateError as why:
        error = why
    for one in group:
        one.error = error
        one.is_durable = one.is_in(journal.ledger)
