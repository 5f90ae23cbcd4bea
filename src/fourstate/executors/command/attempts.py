"""Takes each start through its phases (see phases.py), as a process in its slot."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start
from fourstate.core.scheduling.stop_request import Stop, Urgency
from fourstate.core.states import INTERRUPTED, Cause, StopReason
from fourstate.engine.liveness import slots
from fourstate.engine.loop import Dispatcher, End
from fourstate.errors import FourstateError
from fourstate.executors.command.capture import Capture
from fourstate.executors.command.command_lines import CommandLines
from fourstate.executors.command.context import Context
from fourstate.executors.command.exits import ExitReader
from fourstate.executors.command.phases import CommandAttempt, Companion, Echo
from fourstate.executors.command.side_work import SideWork
from fourstate.stores.base import Log, store_error
from fourstate.system import processes
from fourstate.system.children import Child, Children, Sink

_CANNOT_START = (OSError, ValueError, FourstateError)


class _Slot:
    """The files that one slot's attempts use in turn."""

    def __init__(self, log: Log, runner: str, number: int) -> None:
        self.lock = slots.lock_path(log, runner, number)
        self.out = Capture(log, slots.output_path(log, runner, number, "out"))
        self.err = Capture(log, slots.output_path(log, runner, number, "err"))
        self.sinks: list[Sink] = [self.out.write, self.err.write]
        self.prepared_by: list[Companion] = []


class Attempts:
    def __init__(
        self,
        dispatcher: Dispatcher,
        commands: CommandLines,
        exits: ExitReader,
        children: Children,
        context: Context,
        *,
        companions: Sequence[Companion],
        echo: Echo | None,
        on_terminal: bool,
    ) -> None:
        self._dispatcher = dispatcher
        self._commands = commands
        self._exits = exits
        self._children = children
        self._context = context
        self._companions = companions
        self._echo = echo
        self._on_terminal = on_terminal
        self._side_work = SideWork(children.wake)
        self._slots: dict[int, _Slot] = {}
        self._preparing: dict[int, CommandAttempt] = {}  # by slot
        self._running: dict[int, Child] = {}  # by slot

    def begin(self, start: Start) -> None:
        try:
            attempt = self._new_attempt(start)
        except _CANNOT_START as error:
            self._dispatcher.finish(start, self._could_not_start(start, error))
            return
        if self._companions:
            attempt.stderr = self._slots[start.slot].err
            attempt.echo = partial(self._echo_from_side, start)
            self._preparing[start.slot] = attempt
            self._side_work.start(partial(self._prepare, attempt), partial(self._spawn, attempt))
        else:
            self._spawn(attempt, None)

    def carry_on(self) -> None:
        """Move on the attempts whose side work is done."""
        self._side_work.hand_back()

    def end(self, ends: Sequence[End]) -> None:
        causes: dict[Child, Cause] = {}
        for end in ends:
            job = end.job
            cause = end.cause
            if child := self._running.get(job.slot):
                causes[child] = cause
            elif attempt := self._preparing.get(job.slot):
                attempt.cut = cause
                processes.send(processes.find([processes.Trail(attempt.token)])[attempt.token], signal.SIGKILL)
        self._children.end(causes)

    def close(self) -> None:
        for slot in self._slots.values():
            slot.out.close()
            slot.err.close()

    def _new_attempt(self, start: Start) -> CommandAttempt:
        journal = self._dispatcher.journal
        slot = self._slots.get(start.slot)
        if slot is None:
            slot = self._slots[start.slot] = _Slot(journal.log, self._dispatcher.id, start.slot)
        slot.out.reset()
        slot.err.reset()
        item = self._context.input(start.id)
        key = slots.task_key(journal.ledger, start.id)
        token = slots.token(key, start)
        env = self._context.environment(start.id, key, start.attempt, start.step, start.slot)
        number = self._context.number(start.id) if self._commands.uses_numbers else 0
        launch = self._commands.launch(start.step, start.id, item, number, start.slot + 1)
        return CommandAttempt(
            journal=journal,
            start=start,
            item=item,
            key=key,
            token=token,
            launch=launch,
            env=env,
            lock=slots.take_lock(slot.lock),
        )

    def _prepare(self, attempt: CommandAttempt) -> Outcome | None:
        for companion in self._companions:
            if outcome := companion.prepare(attempt):
                return outcome
            self._slots[attempt.start.slot].prepared_by.append(companion)
        return None

    def _spawn(self, attempt: CommandAttempt, prepared: Outcome | Exception | None) -> None:
        """Start the attempt's process, unless its preparation or a stop has settled it."""
        start = attempt.start
        self._preparing.pop(start.slot, None)
        outcome = None
        try:
            if self._dispatcher.stop_request.urgency == Urgency.END_TASKS:
                outcome = Outcome(INTERRUPTED, cause=Cause.NOT_STARTED, detail="the runner was told to stop")
            elif attempt.cut:
                outcome = Outcome(INTERRUPTED, cause=attempt.cut, detail="it was ended before its command began")
            elif isinstance(prepared, Exception):
                outcome = self._could_not_start(start, prepared)
            elif prepared:
                outcome = prepared
            else:
                self._start_process(attempt)
        except _CANNOT_START as error:
            outcome = self._could_not_start(start, error)
        finally:
            os.close(attempt.lock)
        if outcome:
            self._finish(attempt, outcome)

    def _start_process(self, attempt: CommandAttempt) -> None:
        start = attempt.start
        launch = attempt.launch
        child = self._running[start.slot] = self._children.spawn(
            launch.argv,
            launch.skipped_shell,
            attempt.env,
            attempt.token,
            self._sinks(attempt),
            partial(self._ended, attempt),
            stdin=launch.stdin,
            lock=attempt.lock,
            folder=attempt.folder,
            files=attempt.output_files,
        )
        mark = slots.Mark(attempt.token, attempt.journal.position.commit, child.pid, child.born)
        slots.write_mark(attempt.lock, mark)
        self._dispatcher.began(start)

    def _sinks(self, attempt: CommandAttempt) -> list[Sink]:
        if self._on_terminal or attempt.output_files:
            return []
        sinks = self._slots[attempt.start.slot].sinks
        if self._echo or self._companions:
            return [partial(self._observe, attempt, fd, sink) for fd, sink in enumerate(sinks, 1)]
        return sinks

    def _observe(self, attempt: CommandAttempt, fd: int, store: Sink, data: bytes) -> None:
        store(data)
        if self._echo:
            self._echo(attempt.start, fd, data)
        for companion in self._companions:
            companion.observe(attempt, fd, data)

    def _echo_from_side(self, start: Start, fd: int, data: bytes) -> None:
        if self._echo:
            self._side_work.pass_back(partial(self._echo, start, fd, data))

    def _could_not_start(self, start: Start, error: Exception) -> Outcome:
        """The next task would fare no better, so the run stops."""
        dispatcher = self._dispatcher
        file = error.filename if isinstance(error, OSError) else None
        why = f"{error.strerror}: {file}" if isinstance(error, OSError) and file else str(error)
        if isinstance(error, FourstateError):
            dispatcher.fail(error)
        elif isinstance(error, OSError) and str(file).startswith(dispatcher.journal.log.folder):
            dispatcher.fail(store_error(f"write to {file}", error))
        detail = f"task {start.id!r} could not be started ({why})"
        dispatcher.stop_request.ask(Stop(StopReason.SPAWN_FAILED, detail), Urgency.FINISH_STEPS)
        return Outcome(INTERRUPTED, cause=Cause.NOT_STARTED, detail=why)

    def _ended(self, attempt: CommandAttempt, child: Child) -> None:
        start = attempt.start
        del self._running[start.slot]
        slot = self._slots[start.slot]
        if self._on_terminal and self._felt_ctrl_c():
            child.cause = child.cause or Cause.SIGNAL
        if attempt.output_files:
            self._finish(attempt, self._exits.outcome(child, b"", b"", False, attempt.launch.argv))
            return
        outcome = self._exits.outcome(
            child, slot.out.tail, slot.err.tail, slot.out.size == len(slot.out.tail), attempt.launch.argv
        )
        if outcome.limit and not self._commands.is_one_program(start.step, attempt.item):
            outcome.limit = replace(outcome.limit, acted=True)  # an agent's proof says nothing of the rest
        if slot.out.size or slot.err.size:
            self._keep_output(attempt, slot, outcome)
        self._finish(attempt, outcome)

    def _felt_ctrl_c(self) -> bool:
        """A task that shares our terminal gets its Ctrl-C too."""
        return self._dispatcher.stop_request.signal == signal.SIGINT

    def _keep_output(self, attempt: CommandAttempt, slot: _Slot, outcome: Outcome) -> None:
        outcome.out = slot.out.keep(f"{attempt.token}.out")
        outcome.err = slot.err.keep(f"{attempt.token}.err")
        if error := slot.out.error or slot.err.error:
            outcome.detail = f"only the end of its output could be stored ({error.strerror}). {outcome.detail}"
            self._dispatcher.fail(store_error(f"store all the output of task {attempt.start.id!r}", error))

    def _finish(self, attempt: CommandAttempt, outcome: Outcome) -> None:
        companions = self._slots[attempt.start.slot].prepared_by
        if not companions:
            self._dispatcher.finish(attempt.start, outcome)
            return

        def amended() -> Outcome:
            nonlocal outcome  # so that a companion's error loses nothing that an earlier one added
            while companions:
                outcome = companions.pop().finish(attempt, outcome)
            return outcome

        def report(result: Outcome | Exception) -> None:
            companions.clear()
            if isinstance(result, Exception):  # it acted, and its results may not be where they should be
                result = replace(outcome, state=INTERRUPTED, cause=Cause.NOT_FINISHED, detail=str(result))
            self._dispatcher.finish(attempt.start, result)

        self._dispatcher.ended(attempt.start)
        self._side_work.start(amended, report)
