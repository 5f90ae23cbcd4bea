"""Deciding about tasks: by a person's verdict, by a script's, or one at a time. No task starts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

from msgspec import Struct

from fourstate.api.folders import enter
from fourstate.api.location import Location
from fourstate.core.decisions import NO_VALUE, DecisionDraft, decide_each, find
from fourstate.core.ledger import Ledger
from fourstate.core.options import CommandOptions
from fourstate.core.prefixes import full_ids
from fourstate.core.records import Record, Work
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.core.spelling import option
from fourstate.core.states import INTERRUPTED, NO_TRACE, NOT_IN_DOUBT, SUCCEEDED, Cause, Verdict
from fourstate.core.tasklist.rows import cell_text
from fourstate.core.transitions import TaskState
from fourstate.engine import interventions
from fourstate.errors import UsageError
from fourstate.log import history
from fourstate.log.journal import Journal
from fourstate.system.host import user_name

VERDICTS = (Verdict.SUCCEEDED, Verdict.FAILED, Verdict.RERUN, Verdict.CONTINUE)
"""Those that a person can give."""


class Selection(Struct, frozen=True):
    """Which tasks. With none of these, it is every held one."""

    ids: Sequence[str] = ()
    interrupted: bool = False
    untraced: bool = False  # held, though this log has no attempt at them

    def among(self, ledger: Ledger, verdict: Verdict | None = None) -> Sequence[str]:
        if self.ids:
            return full_ids(ledger, self.ids)
        if not self.interrupted and not self.untraced:
            return [id for id, task in ledger.shown() if task.held]
        chosen = []
        if self.untraced:
            chosen += [id for id, task in ledger.shown() if task.held and task.state == NO_TRACE]
        if self.interrupted:
            chosen += _able_to_take(verdict, ((id, task) for id, task in ledger.shown() if task.state == INTERRUPTED))
        return chosen


def _able_to_take(verdict: Verdict | None, tasks: Iterable[tuple[str, TaskState]]) -> list[str]:
    if verdict is None:
        return [id for id, task in tasks if task.held]
    if verdict == Verdict.CONTINUE:
        return [id for id, task in tasks if task.held and task.cause != Cause.CONVERSATION_GONE]
    if verdict == Verdict.SUCCEEDED:
        # One that stopped between steps, or never began, has no step in doubt that could be called done.
        return [id for id, task in tasks if task.cause not in NOT_IN_DOUBT]
    return [id for id, _ in tasks]


class Decided(Struct):
    ledger: Ledger
    records: list[Record]
    notices: list[str]
    still_held: bool = False  # an inspection left some of the chosen tasks held


def resolve(
    location: Location,
    selection: Selection,
    verdict: str,
    *,
    note: str = "",
    value: object = NO_VALUE,
    codec: Any = None,
    from_step: int | None = None,
    again: bool = False,
    say: str = "",
) -> Decided:
    """Record one verdict for every chosen task, or for none of them. Only `again` lets a success be repeated."""
    draft = _draft(verdict, note, from_step, say)

    def choose(ledger: Ledger) -> Sequence[str]:
        ids = selection.among(ledger, draft.verdict)
        if verdict == Verdict.RERUN and not again:
            _refuse_successes(ledger, ids)
        return ids

    with location.journal() as journal:
        if value is not NO_VALUE:
            draft = _with_value(draft, journal, value, codec)
        records = interventions.resolve(journal, choose, draft)
        _tidy_worktrees(journal)
        return Decided(journal.ledger, records, journal.log.notices)


def _draft(verdict: str, note: str, from_step: int | None, say: str) -> DecisionDraft:
    if verdict not in VERDICTS:
        *others, last = (f'"{one}"' for one in VERDICTS)
        raise UsageError(f"The verdict cannot be {verdict!r}: choose {', '.join(others)} or {last}.")
    if say and verdict != Verdict.CONTINUE:
        raise UsageError(f'Only the verdict "continue" takes {option("say")}.')
    return DecisionDraft(Verdict(verdict), user_name(), note, from_step=from_step, say=say)


def _tidy_worktrees(journal: Journal) -> None:
    """A task that is now called succeeded has its work put on its branch."""
    if journal.ledger.has_worktrees:
        from fourstate.executors.command.worktrees.batch_trees import BatchTrees

        BatchTrees(journal).tidy_all(journal.log.notices.append)


def _refuse_successes(ledger: Ledger, ids: Sequence[str]) -> None:
    """A command that is pasted a second time must not repeat a task that has succeeded since the first."""
    for id in ids:
        task = find(ledger, id)
        if task.state == SUCCEEDED and task.next is None:
            raise UsageError(
                f"Task {id!r} has succeeded, so a rerun would do its work a second time. Nothing was decided. "
                f"If that is what you want, add {option('again', True)}."
            )


def _with_value(draft: DecisionDraft, journal: Journal, value: object, codec: Any) -> DecisionDraft:
    from msgspec.structs import replace

    from fourstate.executors.python import values

    if draft.verdict != Verdict.SUCCEEDED:
        raise UsageError('Only the verdict "succeeded" takes a value.')
    form = values.ValueForm.of({"codec": codec})
    try:
        encoded = values.encode(value, form.dump)
    except (TypeError, ValueError) as why:
        raise UsageError(f"This value cannot be stored ({why}). Nothing was decided. Give codec= for it.") from None
    inline, file = values.place(journal.log, encoded)
    return replace(draft, value=inline, value_file=file)


class Deliberation:
    """The chosen tasks, for verdicts that take time to reach. Each counts only if its task has not moved on."""

    def __init__(self, location: Location, selection: Selection) -> None:
        self._location = location
        self._journal = location.journal()
        self._records: list[Record] = []
        interventions.recovered(self._journal)
        ledger = self._journal.ledger
        self.ids = selection.among(ledger)
        decide_each(ledger, self.ids, DecisionDraft(Verdict.HELD, ""), 0)  # refuses an unknown or running task

    def close(self) -> None:
        self._journal.log.close()

    def state_of(self, id: str) -> TaskState:
        return self._journal.ledger.tasks[id]

    def decide(self, id: str, seen: TaskState, verdict: Verdict, note: str) -> bool:
        """False if the task is no longer as it was `seen`, so that nothing was recorded."""
        records = interventions.resolve_as_seen(self._journal, id, seen, DecisionDraft(verdict, user_name(), note))
        self._records += records
        return bool(records)

    def inspect(self, options: CommandOptions, stop_request: StopRequest, say: Callable[[str], None]) -> None:
        """Ask the --inspect script about each task, in the batch's folder. It is for the command alone."""
        from fourstate.engine.inspector import Inspector
        from fourstate.engine.loop import Loop

        journal = self._journal
        for id in self.ids:
            if not self.state_of(id).held:
                raise UsageError(
                    f"Task {id!r} is not held, so there is nothing to inspect. --as decides about any task."
                )
        self._enter_folder(say)
        if not self.ids:
            return
        options = self._with_remembered_limits(options)
        executor = self._inspecting_executor(options)
        with closing(Inspector(journal, self.ids, options, stop_request, say)) as inspector:
            executor.open(inspector)
            Loop(inspector, executor).run()
            executor.after_run(0)
        self._records += inspector.records

    def _with_remembered_limits(self, options: CommandOptions) -> Any:
        """An inspection gets as long here as in the batch's runs."""
        plan = self._journal.ledger.plan
        remembered = plan.options if plan else {}
        return {name: remembered[name] for name in remembered.keys() & {"inspect_timeout", "grace"}} | dict(options)

    def _enter_folder(self, say: Callable[[str], None]) -> None:
        plan = self._journal.ledger.plan
        if not plan or not plan.folder:
            return
        is_untrusted = self._location.store.others_can_write(self._journal.log.name)
        if is_untrusted and os.path.realpath(plan.folder) != os.getcwd():
            raise UsageError(
                f"This batch runs in {plan.folder}, and somebody else could have chosen that folder. "
                "If it is the right one, go there and ask again."
            )
        enter(plan.folder, say)

    def _inspecting_executor(self, options: CommandOptions) -> Any:
        from fourstate.executors.command import preflight
        from fourstate.executors.command.command_lines import CURRENT_SYNTAX, CommandLines
        from fourstate.executors.command.executor import CommandExecutor

        ledger = self._journal.ledger
        inputs = history.inputs(self._journal, set(self.ids))
        columns = ledger.listed.columns if ledger.listed else None
        if ledger.plan and ledger.plan.work.function is not None:
            columns = _turn_into_text(inputs)
        has_command = ledger.plan and ledger.plan.work.function is None and ledger.plan.work != Work()
        syntax = ledger.plan.work.syntax if ledger.plan and has_command else CURRENT_SYNTAX
        commands = CommandLines(Work(syntax=syntax), columns, options)
        preflight.check_programs(commands, options)
        preflight.reserve_descriptors(min(int(options.get("jobs", 1)), len(self.ids)))
        return CommandExecutor(commands, options, inputs, owns_signals=True)

    def result(self) -> Decided:
        _tidy_worktrees(self._journal)
        ledger = self._journal.ledger
        still_held = any(ledger.tasks[id].held for id in self.ids)
        return Decided(ledger, self._records, self._journal.log.notices, still_held)


def _turn_into_text(inputs: dict[str, Any]) -> list[str] | None:
    """Turn a function's items, which may be any JSON, into rows or lines. Returns the rows' columns."""
    if not all(isinstance(item, dict) for item in inputs.values()):
        inputs.update((id, cell_text(item)) for id, item in inputs.items())
        return None
    columns = list({name: None for row in inputs.values() for name in row})
    inputs.update((id, {name: cell_text(row.get(name, "")) for name in columns}) for id, row in inputs.items())
    return columns
