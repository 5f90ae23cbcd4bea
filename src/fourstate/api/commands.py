"""Running a command on each task of a list."""

from __future__ import annotations

import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from msgspec.structs import replace

from fourstate.api.agents import companions_for
from fourstate.api.lists import GivenList
from fourstate.api.location import Location
from fourstate.api.running import Listener, Run
from fourstate.core.ledger import Ledger
from fourstate.core.options import RERUN, SETTABLE
from fourstate.core.records import Plan, Work
from fourstate.core.spelling import abridged, option
from fourstate.core.states import SUCCEEDED
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.likeness import purpose_of
from fourstate.core.transitions import UNTOUCHED
from fourstate.engine import lifecycle, origins, repeats
from fourstate.engine.flusher import check_folder
from fourstate.engine.repeats import tasks_of_another_file
from fourstate.engine.run_setup import RunRequest, make_plan
from fourstate.errors import StoreError, UsageError
from fourstate.executors.command import preflight
from fourstate.executors.command.command_lines import CommandLines, as_recorded
from fourstate.executors.command.executor import CommandExecutor
from fourstate.executors.command.outputs import Outputs
from fourstate.executors.command.phases import Companion
from fourstate.lists.list_file import excerpt
from fourstate.log import batches


class CommandRun(Run):
    """What a run of a given list and a resumed run share."""

    executor: CommandExecutor
    commands: CommandLines
    inputs: MutableMapping[str, Any]
    list_file: str | None = None
    can_end_tasks = True
    is_trusting = False  # it runs commands that others could have stored
    has_nothing_to_retry = False
    owns_signals = False  # the command sets it, since the process is then fourstate's own

    def input_of(self, id: str) -> Any:
        return self.inputs.get(id)

    def take_additions(self, ids: list[str]) -> list[str]:
        return self._fit_to_run(self.added_inputs(ids))

    def _fit_to_run(self, added: dict[str, Any]) -> list[str]:
        """Whoever added them may have gone by another command, or be somebody who should not choose what runs."""
        work = self.commands.work
        names_program = bool(work.words) and self.commands.program is None
        are_code = work.lines_are_commands or names_program or self.options.get("values_as_code")
        if (
            added
            and are_code
            and not self.is_trusting
            and self.location.store.others_can_write(str(self.location.name))
        ):
            self.listener.notice(
                "Tasks were added that are themselves commands, and others can write to this store, so this run "
                "leaves them. `fourstate resume --trust-store` runs them."
            )
            return []
        with suppress(UsageError):  # else find which they are
            preflight.check_tasks(self.commands, added.items(), str)
            self.inputs.update(added)
            return list(added)
        fit = []
        for id, item in added.items():
            try:
                preflight.check_tasks(self.commands, [(id, item)], lambda id: f"The added task {abridged(id)!r}: ")
            except UsageError as why:
                self.listener.notice(f"{str(why).removesuffix(' Nothing ran.')} It is left.")
                continue
            self.inputs[id] = item
            fit.append(id)
        return fit

    def take_settings(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            preflight.reserve_descriptors(settings.get("jobs", 1))
        except UsageError as why:
            self.listener.notice(f"{str(why).removesuffix(' Nothing ran.')} This run keeps the jobs that it had.")
            return {name: value for name, value in settings.items() if name != "jobs"}
        return settings

    def plan_here(self, work: Work, folder: str | None = None) -> Plan:
        """The plan for this run, which is in `folder` already."""
        plan = make_plan(work, folder or os.getcwd(), self.options)
        store = self.location.where
        ledger = self.earlier.ledger if self.earlier else Ledger()
        recorded_file = ledger.listed.source if ledger.listed else None
        outputs = self._outputs = Outputs(work, ledger, self.list_file or recorded_file)
        for name in outputs.doubted:
            self.listener.notice(
                f"{name} has changed, and is taken for an output of a run whose end is not in the log. "
                f"If it is an input that you edited, {option('new', True)} does every task again."
            )
        reads = outputs.reads
        if ledger.has_worktrees:
            from fourstate.api.worktrees import without_files_of_base

            reads = without_files_of_base(reads, ledger)
        return replace(plan, reads=reads, store=store if os.path.isabs(store) and store.isprintable() else "")

    def _leave(self) -> None:
        journal = self.runner.journal
        try:
            if fact := self._outputs.fact(journal):
                with suppress(StoreError):  # leaving meets the same trouble, and tells of it
                    journal.commit(lambda: [fact])
        finally:
            super()._leave()

    def equip(self, work: Work, columns: list[str] | None, task_list: TaskList | None) -> None:
        """Check the options that concern a command, and make its executor."""
        options: Any = self.options
        if options.get("from_step", 1) > work.steps:
            raise UsageError(f"{option('from_step')} cannot be {options['from_step']}: the last step is {work.steps}.")
        check_folder(options)
        jobs = options.get("jobs", 1)
        preflight.reserve_descriptors(min(jobs, len(task_list.ids)) if task_list and task_list.ids else jobs)
        self.commands = CommandLines(work, columns, options)
        if self.commands.uses_numbers:
            from fourstate.log.numbers import TaskNumbers

            TaskNumbers(self.earlier)  # refuses if damage has left them in doubt
        listed: Any = task_list.by_id if task_list else {}
        self.inputs = ChainMap({}, listed)  # additions go in the first
        self._chosen_companions = self._companions()
        self.executor = CommandExecutor(
            self.commands,
            options,
            self.inputs,
            companions=self._chosen_companions,
            echo=self.listener.output if options.get("stream") else None,
            is_congested=self.listener.is_congested,
            owns_signals=self.owns_signals,
        )
        for warning in self.commands.warnings:
            self.listener.notice(warning)

    def _companions(self) -> list[Companion]:
        companions: list[Companion] = []
        ledger = self.earlier.ledger if self.earlier else Ledger()
        work = self.commands.work
        for_agent = work.agent is not None
        of_agents = companions_for(work, self.options, self.listener.notice)
        if for_agent or ledger.has_worktrees or self.options.keys() & {"worktree", "setup"}:
            from fourstate.api.worktrees import worktrees_for

            name = str(self.location.name)
            say = self.listener.notice
            if worktrees := worktrees_for(
                name, ledger, self.commands, self.options, say, list_file=self.list_file, for_agent=for_agent
            ):
                companions.append(worktrees)
        if "workspace" in self.options:
            from fourstate.executors.command.workspace import WorkspaceNotes

            companions.append(WorkspaceNotes(self.options["workspace"]))
        return companions + of_agents

    def activity_of(self, id: str) -> str:
        return "".join(companion.activity_of(id) for companion in self._chosen_companions)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspend the tasks meanwhile. The time does not count against their limits."""
        self.executor.freeze()
        since = monotonic()
        yield
        self.runner.deadlines.postpone(monotonic() - since)
        self.executor.thaw()


class ListRun(CommandRun):
    """Records a list and a command. If the batch is there already, that is a safe resume."""

    def __init__(
        self, location: Location, given: GivenList, work: Work, options: Mapping[str, Any], listener: Listener
    ) -> None:
        super().__init__(location, options, listener)
        self._given = given
        self.list_file = given.source
        self._work = work
        self._is_named = location.name is not None
        self._only_adds = given.is_piped or bool(options.get("join"))
        if location.name is None:
            location.name = _batch_name(given.file, work)

    def make_request(self) -> RunRequest:
        self._given.leave_out_store_files(self.location.address, self.listener.notice)
        if self._given.is_piped and not self._is_named:
            self._choose_batch()
        self.keep_standing_options(SETTABLE)
        options: Any = self.options
        ledger = self.earlier.ledger if self.earlier else Ledger()
        self._work = as_recorded(self._work, ledger.plan)
        self._given.content.check_comments(known=ledger.tasks)
        rule = ledger.listed.rule if ledger.listed else None
        task_list = self._given.identified(rule, options.get("duplicates"), known=ledger.tasks)
        plan = self.plan_here(self._work)
        request = RunRequest(plan, options, task_list, from_step=options.get("from_step"), only_adds=self._only_adds)
        request.read_with = self._given.read_with
        request.form = self._given.content.form
        if not task_list.ids and ledger.listed:  # a run that only waits for additions leaves the list alone
            request.task_list = None
            task_list.columns = ledger.listed.columns
        elif "after" in options or ledger.order_column is not None:
            from fourstate.core.tasklist.order import order_by_column

            request.order = order_by_column(task_list, options.get("after"), ledger, replaces_list=not self._only_adds)
        with self._given.header_confirmed(ledger, is_same_work=bool(ledger.plan and ledger.plan.work == self._work)):
            self.equip(self._work, task_list.columns, task_list)
        preflight.check_programs(self.commands, options)
        if not preflight.need_no_check(self.commands, task_list.inputs):
            preflight.check_tasks(self.commands, self._may_run(task_list, ledger), self._place_finder(task_list))
        added = self._fit_to_run({id: one for id, one in self.earlier_additions().items() if id not in self.inputs})
        # In a shared store, somebody could slip a row into the list itself.
        is_shared = self.earlier and self.location.store.others_can_write(self.earlier.log.name)
        if is_shared or self._only_adds or ledger.amendments.private:
            request.only = {*task_list.ids, *added}
        if withdrawn := ledger.amendments.withdrawn and ledger.amendments.withdrawn.intersection(task_list.ids):
            self.listener.notice(
                f"Removed from the batch, though this list has them: {len(withdrawn):,}, such as "
                f"{abridged(min(withdrawn))!r}. `fourstate add` puts one back."
            )
        if source := self._given.source:
            self.origin = origins.Origin(source, purpose_of(self._work))
        if not options.get("new"):
            self._refuse_if_run_before(task_list, ledger)
        if self.earlier and not self._is_named and not self._only_adds:
            request.replaced = tasks_of_another_file(self.location.store, self.earlier, task_list)
        self.mind_listed_files(request)
        if ledger.plan and ledger.plan.folder not in ("", plan.folder) and not options.get("join"):
            self._mind_new_folder(ledger, ledger.plan.folder)
        return request

    def _may_run(self, task_list: TaskList, ledger: Ledger) -> Iterator[tuple[str, Any]]:
        listed = zip(task_list.ids, task_list.inputs, strict=True)
        if self.options.get("changed") == RERUN or not ledger.tasks:
            return listed
        return ((id, item) for id, item in listed if ledger.tasks.get(id, UNTOUCHED).state != SUCCEEDED)

    def _place_finder(self, task_list: TaskList) -> Callable[[str], str]:
        def place_of(id: str) -> str:
            content = self._given.content
            item = task_list.by_id[id]
            shown = excerpt(abridged(id)[:40])[1:-1]
            return f"Line {content.lines[content.items.index(item)]} ({shown}): "

        return place_of

    def _choose_batch(self) -> None:
        content = self._given.content
        given = TaskList([], content.items, "", content.columns)
        work = as_recorded(self._work, None)
        self.location.name = repeats.batch_for_pipe(
            self.location.store, str(self.location.name), work, given, os.getcwd()
        )

    def _refuse_if_run_before(self, task_list: TaskList, ledger: Ledger) -> None:
        store = self.location.store
        name = str(self.location.name)
        if self.earlier is None and self.origin and self.location.is_default_store:
            lifecycle.refuse_if_run_before(store, name, self.origin)
        if not self._is_named and (self.earlier is None or self._given.is_piped):
            new = task_list.with_only(lambda id: id not in ledger.tasks) if ledger.tasks else task_list
            repeats.refuse_if_another_batch_ran(store, name, new, self._work, os.getcwd())

    def _mind_new_folder(self, ledger: Ledger, old_folder: str) -> None:
        has_held = any(task.held for task in ledger.tasks.values())
        if "inspect" in self.options and has_held and os.path.isdir(old_folder):
            raise UsageError(
                f"This batch's held tasks ran in {old_folder}, so {option('inspect')} could look in the wrong place "
                "from here. Nothing ran. Run it from there, or use `fourstate resume`."
            )
        self.listener.notice(
            f"This batch last ran in {old_folder}. From now on, `resume` and `retry` run here instead."
        )


def _batch_name(file: str | None, work: Work) -> str:
    if file:
        return batches.name_from_file(file)
    first = re.search(r"[\w./+-]+", work.agent or (work.words[0] if work.words else work.script or ""))
    return batches.name_from(os.path.basename(first[0].rstrip("/")) if first else "commands")
