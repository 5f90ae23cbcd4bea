"""The user's scripts that are not tasks. Those of --inspect and --unclaimed answer a check."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from msgspec import Struct

from fourstate.core.decisions import BY_INSPECTION, DecisionDraft
from fourstate.core.scheduling.proposal import Check, CheckKind
from fourstate.core.states import Cause, Verdict
from fourstate.engine.liveness import slots
from fourstate.engine.loop import Dispatcher, End
from fourstate.errors import FourstateError
from fourstate.executors.command.command_lines import CommandLines, Launch
from fourstate.executors.command.context import Context
from fourstate.executors.command.exits import describe_exit, last_line
from fourstate.log import payloads
from fourstate.system.children import Child, Children

DONE = 0
NOT_DONE = 10
_EVIDENCE_BYTES = 1 << 20


class HookExit(Struct, frozen=True):
    code: int | None  # None unless it ended by itself
    how: str  # "exit 1", "timeout" and so on
    output: bytes = b""


class Hooks:
    def __init__(
        self,
        dispatcher: Dispatcher,
        commands: CommandLines,
        children: Children,
        context: Context,
    ) -> None:
        self._dispatcher = dispatcher
        self._commands = commands
        self.children = children
        self._context = context
        self._asking: dict[int, Child] = {}  # by slot

    def ask(self, check: Check) -> None:
        """Put the check's question to its script."""
        journal = self._dispatcher.journal
        task = check.task
        key = slots.task_key(journal.ledger, check.id)

        def answer(ended: HookExit) -> None:
            self._asking.pop(check.slot, None)
            if ended.how == Cause.SIGNAL:  # we were stopped, which says nothing of the task
                self._dispatcher.answer(check, None)
            elif check.kind == CheckKind.INSPECT:
                self._dispatcher.answer(check, self._inspection(check, key, ended))
            else:
                self._dispatcher.answer(check, _claim(ended))

        try:
            env = self._context.environment(check.id, key, task.attempts, task.open_step or task.step, check.slot)
            item = self._context.input(check.id)
            number = self._context.number(check.id) if self._commands.uses_numbers else 0
            launch = self._commands.question(check.kind, check.id, item, number, check.slot + 1)
            folder = self._folder_for(check, env)
        except (OSError, FourstateError) as error:
            answer(HookExit(None, f"could not be started: {error}"))
            return
        if child := self.run(launch, answer, env=env, folder=folder):
            self._asking[check.slot] = child
            self._dispatcher.began(check)

    def _folder_for(self, check: Check, env: dict[bytes, bytes]) -> str | None:
        """An inspection looks in the task's own tree, if tasks have them."""
        journal = self._dispatcher.journal
        if check.kind != CheckKind.INSPECT or not journal.ledger.has_worktrees:
            return None
        from fourstate.executors.command.worktrees.batch_trees import BatchTrees

        return BatchTrees(journal).folder_to_inspect(check.id, env)

    def end(self, ends: Sequence[End]) -> None:
        self.children.end({self._asking[end.job.slot]: end.cause for end in ends if end.job.slot in self._asking})

    def run(
        self,
        launch: Launch,
        then: Callable[[HookExit], None],
        *,
        env: dict[bytes, bytes] | None = None,
        folder: str | None = None,
    ) -> Child | None:
        """Start a script, keeping the end of its output. None if it could not be started, and `then` has been told."""
        output = bytearray()

        def collect(data: bytes) -> None:
            output.extend(data)
            del output[:-_EVIDENCE_BYTES]

        def ended(child: Child) -> None:
            code = None if child.cause else child.code
            then(HookExit(code, child.cause or describe_exit(code or 0), bytes(output)))

        env = env or self._context.base.copy()
        token = os.urandom(8).hex()
        try:
            return self.children.spawn(
                launch.argv, launch.skipped_shell, env, token, [collect], ended, stdin=launch.stdin, folder=folder
            )
        except (OSError, ValueError) as error:
            then(HookExit(None, f"could not be started: {error}"))
            return None

    def _inspection(self, check: Check, key: str, ended: HookExit) -> DecisionDraft:
        if ended.code == DONE:
            verdict = Verdict.SUCCEEDED
            note = "the inspection says done"
        elif ended.code == NOT_DONE:
            verdict = Verdict.RERUN
            note = "the inspection says not done"
        else:
            verdict = Verdict.HELD
            note = f"the inspection cannot tell ({ended.how}); it must exit {DONE} for done, or {NOT_DONE} for not done"
        if said := last_line(ended.output):
            note += f' (it printed "{said}")'
        if check.task.step > 1:
            note = f"of step {check.task.step}, {note}"
        evidence = payloads.keep(self._dispatcher.journal.log, f"{key}-{os.urandom(4).hex()}.evidence", ended.output)
        return DecisionDraft(verdict, BY_INSPECTION, note, evidence, automatic=True)


def _claim(ended: HookExit) -> DecisionDraft:
    if ended.code == 0:
        return DecisionDraft(Verdict.RERUN, "unclaimed")
    note = f"--unclaimed did not say it is free ({ended.how})"
    if said := last_line(ended.output):
        note += f": {said}"
    return DecisionDraft(Verdict.HELD, "unclaimed", note)
