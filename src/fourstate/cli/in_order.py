"""For --keep-order: prints each task's stdout once those before it in the list are settled."""

from __future__ import annotations

from collections import deque

from fourstate.api.running import Run
from fourstate.cli.printer import Printer
from fourstate.core.records import Output, Result
from fourstate.core.states import CLEARED, INTERRUPTED, NO_TRACE, RUNNING, Cause


class InOrder:
    def __init__(self, run: Run, printer: Printer) -> None:
        self._run = run
        self._printer = printer
        self._may_be_cleared = "inspect" in run.options or run.options.get("idempotent", False)
        ledger = run.ledger
        self._waiting = deque(id for id, _ in ledger.shown())
        at_rest = {id for id, task in ledger.shown() if task.attempts and (task.next not in CLEARED or task.step > 1)}
        self._outputs: dict[str, Output] = run.stored_output(at_rest)
        for id in at_rest:
            if ledger.tasks[id].next is None and id not in ledger.running:
                self._outputs.setdefault(id, "")
        self.advance()

    def take(self, result: Result) -> None:
        """stdout is to hold what `fourstate output` prints, and no more. The rest goes to stderr."""
        is_whole = result.state != INTERRUPTED or result.cause == Cause.BETWEEN_STEPS
        if result.step == 1 and is_whole:
            self._outputs[result.id] = result.out
            return
        if result.step == 1:
            self._outputs.pop(result.id, None)
        self._printer.put(2, result.out, result.id)

    def advance(self) -> None:
        while self._waiting and self._is_settled(self._waiting[0]):
            id = self._waiting.popleft()
            self._printer.put(1, self._outputs.pop(id, ""), id)

    def _is_settled(self, id: str) -> bool:
        task = self._run.ledger.tasks.get(id)
        if task is None:
            return True
        if task.state == RUNNING or task.next in CLEARED or (task.held and self._may_be_cleared):
            return False
        # If another runner or an inspection settled it, its output is in the log, which `finish` reads.
        return id in self._outputs or task.state in (NO_TRACE, INTERRUPTED)

    def finish(self) -> None:
        stored = self._run.stored_output(set(self._waiting)) if self._waiting else {}
        for id in self._waiting:
            self._printer.put(1, stored.get(id, ""), id)
