"""The terminal's side of a run: it shows the tasks' output, notices and progress, and passes signals on."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from fourstate.api.commands import CommandRun
from fourstate.api.running import Listener, Run
from fourstate.cli.common import as_notice, hints_for, say
from fourstate.cli.printer import Printer
from fourstate.core.records import Record, Result, Start
from fourstate.core.scheduling.stop_request import Stop, Urgency
from fourstate.core.states import PRESUMED, SUCCEEDED, StopReason
from fourstate.system.signals import Signals
from fourstate.views import notices
from fourstate.views.names import Names
from fourstate.views.progress import Progress
from fourstate.views.tagging import LineWriter
from fourstate.views.words import Hints

if TYPE_CHECKING:
    from fourstate.cli.in_order import InOrder

_FINISHING = "Starting nothing more, and letting the running tasks finish. Ctrl-C again ends them."


class RunDisplay(Listener):
    _run: CommandRun
    _names: Names

    def __init__(self, signals: Signals) -> None:
        self.hints = Hints()
        self.signals = signals
        self._printer: Printer | None = None  # once the run has joined
        self._in_order: InOrder | None = None
        self._progress = ExitStack()
        self._prints_results = False
        self._tagged_streams: dict[tuple[str, int], LineWriter] = {}  # by task and descriptor
        self._has_told_of_signal = False

    @property
    def is_output_closed(self) -> bool:
        return self._printer is not None and 1 in self._printer.broken

    @property
    def is_output_incomplete(self) -> bool:
        """Whether some output that was to be printed could not be read, or not be written."""
        return self._printer is not None and self._printer.trouble is not None

    def notice(self, text: str) -> None:
        if self._printer:
            self._printer.put(2, as_notice(text) + "\n")
        else:
            say(text)

    def joined(self, run: Run) -> None:
        assert isinstance(run, CommandRun)
        options = run.options
        self._run = run
        self.signals.listen(self._on_signal)
        if not options.get("tty"):  # a task that is given the terminal must be in its foreground
            self.signals.leave_the_job()
        self.hints = hints_for(run.location)
        self._names = Names(run.ledger, run.input_of)
        self._printer = printer = Printer(run.chunks, run.wake, self._names if options.get("tag") else None)
        self._prints_results = not (options.get("quiet") or options.get("stream"))
        self._tell_of_earlier_runs()
        if options.get("keep_order"):
            from fourstate.cli.in_order import InOrder

            self._in_order = InOrder(run, printer)
        if not options.get("tty") and not (options.get("stream") and os.isatty(1)):
            progress = self._progress.enter_context(Progress(run.ledger, run.runner_id, self._names, run.activity_of))
            printer.make_room = progress.hidden
            progress.wanted = lambda: not self.signals.parent_is_gone()
        self.recorded(run.recovered)

    def _tell_of_earlier_runs(self) -> None:
        run = self._run
        ledger = run.ledger
        shows_output = not any(run.options.get(name) for name in ("quiet", "keep_order", "tty"))
        if shows_output and not os.isatty(1) and any(task.state == SUCCEEDED for task in ledger.tasks.values()):
            self.notice(f"The output of earlier runs is not printed again. It is in: {self.hints.command('output')}")
        if ledger.pause and ledger.pause.until > time.time():
            waiting = notices.waiting(ledger.pause, run.options)
            self.notice(f"The batch is paused. {notices.pause(ledger.pause, self._names)} {waiting}")
        if ledger.amendments.paused:
            self.notice(
                f"{notices.paused_by_person(ledger.amendments.paused)} To go on: {self.hints.command('unpause')}"
            )
        if run.options.get("stay"):
            self.notice(f"This run stays for what `fourstate add` brings. To end it: {self.hints.command('stop')}")

    def recorded(self, records: Sequence[Record]) -> None:
        for record in records:
            if type(record) is Start:
                continue
            if isinstance(record, Result):
                if self._tagged_streams:
                    self._end_tagged_streams(record.id)
                if self._prints_results and record.cause not in PRESUMED:
                    self._print_result(record)
                if record.facts and (remark := notices.of_answer(record, self._names)):
                    self.notice(remark)
                if record.next is None:
                    continue
            if notice := notices.of_record(record, self._run.ledger, self._run.options, self.hints, self._names):
                self.notice(notice)
        if self._in_order:
            self._in_order.advance()

    def _print_result(self, result: Result) -> None:
        assert self._printer
        if self._in_order:
            self._in_order.take(result)
        else:
            self._printer.put(1, result.out, result.id)
        if result.step > 1 or not self._run.ledger.has_agent:  # an agent's stderr is its activity, which is long
            self._printer.put(2, result.err, result.id)

    def output(self, start: Start, fd: int, data: bytes) -> None:
        assert self._printer
        if self._run.options.get("tag"):
            if (start.id, fd) not in self._tagged_streams:
                self._tagged_streams[start.id, fd] = LineWriter(self._names(start.id))
            data = self._tagged_streams[start.id, fd].feed(data)
        self._printer.put(fd, data)
        if self._printer.congested:
            self._run.wake()  # so that the pipes are left unread for a while

    def _end_tagged_streams(self, id: str) -> None:
        assert self._printer
        for fd in (1, 2):
            if writer := self._tagged_streams.pop((id, fd), None):
                self._printer.put(fd, writer.end())

    def is_congested(self) -> bool:
        return self._printer is not None and self._printer.congested

    def _on_signal(self, number: int, is_urgent: bool) -> None:
        self._run.stop_request.ask_by_signal(number, Urgency.END_TASKS if is_urgent else Urgency.FINISH_TASKS)

    def before_turn(self) -> None:
        run = self._run
        stop_request = run.stop_request
        if self.signals.parent_is_gone():
            stop_request.ask(Stop(StopReason.PARENT_DIED), Urgency.FINISH_STEPS)
        if self.is_output_closed:
            stop_request.ask(Stop(StopReason.OUTPUT_CLOSED))
        if stop_request.signal == signal.SIGINT and not self._has_told_of_signal:
            self._has_told_of_signal = True
            if run.in_hand and stop_request.urgency < Urgency.END_TASKS:
                self.notice(_FINISHING)
        if self.signals.wants_suspension:
            with run.frozen():
                self.signals.suspend()

    def left(self) -> None:
        self.signals.let_interrupt()
        if self._printer is None:
            return
        with self._progress:
            try:
                if self._in_order:
                    self._in_order.finish()
            finally:
                self._printer.close()
        if self._printer.trouble:
            say(self._printer.trouble)
