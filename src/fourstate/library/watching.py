"""What a Python caller sees of a run: notices, progress, results as they come, and the report."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any

from fourstate.api.functions import FunctionRun
from fourstate.api.running import Listener, Run
from fourstate.api.values import Moment, ValueForm
from fourstate.core.records import Decision, Pause, Record, Result
from fourstate.core.states import CLEARED, SUCCEEDED
from fourstate.library.notices import say
from fourstate.library.report import Finished, Report
from fourstate.views.words import is_notebook, is_terminal


class Watcher(Listener):
    def __init__(self, *, progress: bool = True, collects: bool = False, quiet: bool = False) -> None:
        """If it `collects`, each result waits in `finished`. If it is `quiet`, an incomplete batch is not told of."""
        self.finished: deque[Finished[Any, Any]] = deque()
        self.on_finished: Callable[[], None] = lambda: None
        self.report: Report[Any]
        self._collects = collects
        self._quiet = quiet
        self._wants_progress = progress
        self._run: Run | None = None
        self._hidden: Callable[[], AbstractContextManager[None]] = nullcontext
        self._showing = ExitStack()
        self._last_pause: Pause | None = None

    def notice(self, text: str) -> None:
        if sys.stderr is not None:
            # The first is for a signal that came in the middle of another write.
            with suppress(RuntimeError, OSError, ValueError), self._hidden():
                say(text)

    def joined(self, run: Run) -> None:
        self._run = run
        self._ledger = run.ledger
        if self._wants_progress and (is_terminal(sys.stderr) or is_notebook()):
            from fourstate.views.names import Names
            from fourstate.views.progress import Progress

            progress = Progress(run.ledger, run.runner_id, Names(run.ledger, run.input_of), run.activity_of)
            self._hidden = self._showing.enter_context(progress).hidden
        self._tell_of_pause(run)

    def recorded(self, records: Sequence[Record]) -> None:
        run = self._run
        assert run
        if self._ledger.pause is not self._last_pause:
            self._tell_of_pause(run)
        if self._collects and isinstance(run, FunctionRun):
            self._collect(run, records)

    def is_congested(self) -> bool:
        """A caller who takes results as they come is not outrun: it may be about to leave its loop."""
        return bool(self.finished) and self._run is not None and len(self.finished) >= self._run.options["jobs"]

    def left(self) -> None:
        self._showing.close()
        run = self._run
        if run is None:
            return
        moment = Moment(run.location, run.result.status, run.result.position)
        if isinstance(run, FunctionRun):
            self.report = Report(moment, run.result.stop, run.value_form, run.row_ids)
        else:
            self.report = Report(moment, run.result.stop, ValueForm())
        if run.result.tally.done_before and not self._quiet:
            from fourstate.views import notices

            self.notice(notices.of_tally(run.result.tally))
        # Tasks that other runners have in hand are theirs to tell of.
        if run.result.exit_code and not self._quiet:
            self.tell_if_incomplete(self.report)

    def tell_if_incomplete(self, report: Report[Any]) -> None:
        if not report.complete:
            self.notice(f"The batch {report.name!r} is incomplete.\n{report}")

    def _collect(self, run: FunctionRun, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, Result | Decision) and record.id in run.items and _is_final(record):
                run.note_mutations()
                has_value = record.state == SUCCEEDED and record.cause is None
                read = run.value_reader(record) if has_value else None
                error = f"{record.cause}: {record.detail}" if isinstance(record, Result) and record.cause else ""
                self.finished.append(Finished(record.id, run.items[record.id], record.state, error, read))
        if self.finished:
            self.on_finished()

    def _tell_of_pause(self, run: Run) -> None:
        pause = run.ledger.pause
        if pause is None:
            return
        is_news = self._last_pause is None or self._last_pause.until <= pause.at
        self._last_pause = pause
        if run.options.get("wait") and pause.kind != "rate" and is_news:
            from fourstate.views import notices
            from fourstate.views.names import Names

            self.notice(f"{notices.pause(pause, Names(run.ledger, run.input_of))} Waiting.")


def _is_final(record: Result | Decision) -> bool:
    if isinstance(record, Decision):
        return record.state == SUCCEEDED and record.next is None
    return record.next not in CLEARED
