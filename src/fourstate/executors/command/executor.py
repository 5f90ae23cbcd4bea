"""Carries out a run's jobs as processes: its tasks' commands, and the user's scripts about them."""

from __future__ import annotations

import signal
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fourstate.core.options import CommandOptions
from fourstate.core.quantities import seconds
from fourstate.core.records import Record, Start
from fourstate.core.scheduling.stop_request import Urgency
from fourstate.engine.loop import TICK, Dispatcher, End, Executor, Job
from fourstate.executors.command.attempts import Attempts
from fourstate.executors.command.command_lines import CommandLines
from fourstate.executors.command.context import Context
from fourstate.executors.command.exits import ExitReader
from fourstate.executors.command.phases import Companion, Echo
from fourstate.system.children import Children
from fourstate.system.processes import DEFAULT_GRACE
from fourstate.system.wakeup import Wakeup

if TYPE_CHECKING:
    from fourstate.executors.command.hooks import Hooks
    from fourstate.executors.command.notifying import Notifier


class CommandExecutor(Executor):
    def __init__(
        self,
        commands: CommandLines,
        options: CommandOptions,
        inputs: MutableMapping[str, Any],
        *,
        companions: Sequence[Companion] = (),
        echo: Echo | None = None,
        is_congested: Callable[[], bool] = bool,
        owns_signals: bool = False,
    ) -> None:
        """`echo` gets the output as it comes. While it `is_congested`, the pipes are left unread.

        With `owns_signals`, the process is fourstate's own, so the kernel may be asked to tell of each child's end.
        """
        self._commands = commands
        self._options = options
        self._inputs = inputs
        self._exits = ExitReader(options)
        self._companions = companions
        self._open_companions: list[Companion] = []
        self._echo = echo
        self._is_congested = is_congested
        self._owns_signals = owns_signals
        self._wakeup: Wakeup | None = None
        self._notifier: Notifier | None = None
        self._opened = ExitStack()  # opening may fail partway, as at the limit on open files

    def open(self, dispatcher: Dispatcher) -> None:
        options = self._options
        self._dispatcher = dispatcher
        self._wakeup = Wakeup()
        self._opened.callback(self._wakeup.close)
        if self._owns_signals:
            self._wakeup.hear_signals()
        self._children = Children(self._wakeup, seconds(options.get("grace", DEFAULT_GRACE)), self._is_job_ending)
        self._opened.callback(self._children.close)
        self._context = Context(dispatcher.journal, dispatcher.id, self._inputs)
        if not self._inputs:
            self._context.load_inputs()
        self._attempts = Attempts(
            dispatcher,
            self._commands,
            self._exits,
            self._children,
            self._context,
            companions=self._companions,
            echo=self._echo,
            on_terminal=options.get("tty", False),
        )
        self._opened.callback(self._attempts.close)
        for companion in self._companions:
            companion.open(dispatcher)
            self._open_companions.append(companion)
        if "notify" in options:
            from fourstate.executors.command.notifying import Notifier

            self._notifier = Notifier(dispatcher, self._hooks, self._commands, options)

    @cached_property
    def _hooks(self) -> Hooks:
        from fourstate.executors.command.hooks import Hooks

        return Hooks(self._dispatcher, self._commands, self._children, self._context)

    def _is_job_ending(self) -> bool:
        stop_request = self._dispatcher.stop_request
        return bool(stop_request.signal) and stop_request.urgency == Urgency.END_TASKS

    def carry_out(self, jobs: list[Job]) -> None:
        ends: list[End] = []
        for job in jobs:
            if isinstance(job, Start):
                self._attempts.begin(job)
            elif isinstance(job, End):
                ends.append(job)
            else:
                self._hooks.ask(job)
        if ends:
            self._attempts.end(ends)
            self._hooks.end(ends)

    def wait(self, seconds: float) -> None:
        self._children.wait(seconds, reading=not (self._echo and self._is_congested()))
        self._attempts.carry_on()
        if self._notifier:
            self._notifier.end_if_overdue()

    def wake(self) -> None:
        if self._wakeup:
            self._wakeup.wake()

    def recorded(self, records: Sequence[Record]) -> None:
        if self._commands.work.steps > 1:
            self._context.note_outputs(records, self._commands.work.steps)
        if self._notifier:
            self._notifier.tell_of(records)

    def freeze(self) -> None:
        """Suspend every process that the run has started."""
        self._children.signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self._children.signal_all(signal.SIGCONT)

    def after_run(self, exit_code: int) -> None:
        for companion in self._open_companions:
            companion.after_run()
        if self._notifier:
            stop_request = self._dispatcher.stop_request
            was_urgent = stop_request.urgency == Urgency.END_TASKS  # even then, the end is worth telling of
            self._notifier.tell_of_end(exit_code)
            while self._notifier.is_busy:
                self.wait(TICK)
                if stop_request.urgency == Urgency.END_TASKS and not was_urgent:
                    self._notifier.give_up()
        self._opened.close()
