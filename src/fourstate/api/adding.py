"""Adding tasks to a batch that is recorded already, whether or not it is running."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import cached_property
from typing import Any

from msgspec import Struct

from fourstate.api.added_files import ReplacedFiles, doubt_about_folder, plan_that_watches, spelled_as_listed
from fourstate.api.lists import GivenList
from fourstate.api.location import Location
from fourstate.core.records import Listed, Order, Plan, Record, Work
from fourstate.core.scheduling.eligibility import is_cleared
from fourstate.core.spelling import option
from fourstate.core.tasklist.identity import BY_COLUMN, TaskList
from fourstate.core.tasklist.order import order_by_column
from fourstate.core.tasklist.recording import rows, stage
from fourstate.core.tasklist.revision import contrast
from fourstate.core.tasklist.rows import MAX_TASKS, Row, column_key, column_keys, numbered_columns
from fourstate.engine.liveness.recovery import Recovery
from fourstate.errors import UsageError
from fourstate.log.outline import OutlineJournal
from fourstate.system.host import clock


class Addition(Struct):
    """What has come of the tasks given so far."""

    ids: list[str] = []  # the new ones, and those put back on the list
    moved: int = 0  # to the front
    known: int = 0  # on the list already, and left as they were
    put_back: int = 0  # of `ids`
    left_off: int = 0  # that a person had removed
    again: int = 0  # to run, since their files were replaced
    refused: int = 0  # lines of a feed


class Adder:
    """Enter it, and add any number of times. Each addition is recorded whole or not at all."""

    def __init__(self, location: Location, *, first: bool = False, changed: str | None = None) -> None:
        self.addition = Addition()
        self.puts_back = True  # the tasks that a person has removed
        self._first = first
        self._changed = changed
        self._store_address = location.address
        self._journal = OutlineJournal(location.journal())
        self._ledger = self._journal.ledger

    def __enter__(self) -> Adder:
        try:
            Recovery(self._journal).check_files(writing=True)
            if self._ledger.listed is None or self._ledger.list_in_doubt:
                raise UsageError("This batch has no whole list to add to. Give it one with `fourstate run`.")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.log.close()

    @property
    def plan(self) -> Plan:
        return self._ledger.plan or Plan(Work(), "", {})

    @property
    def listed(self) -> Listed:
        assert self._ledger.listed
        return self._ledger.listed

    def has_live_runner(self) -> bool:
        self._journal.catch_up()
        return not self._ledger.leaving.issuperset(Recovery(self._journal).live_runners())

    @cached_property
    def takes_text(self) -> bool:
        """Whether the items of a function's batch are text, as opposed to other JSON values."""
        first_id = self._journal.first_id()
        return first_id is None or isinstance(self._journal.inputs({first_id})[first_id], str)

    def add_lines_or_rows(self, given: GivenList, say: Callable[[str], None]) -> None:
        """For a command's batch."""
        given.leave_out_store_files(self._store_address, say)
        if not given.content.items:
            return
        self._journal.look_up(given.content.comments.values())
        given.content.check_comments(known=self._ledger.tasks)
        self._name_numbered_columns(given)
        self._check_columns(given)
        self._fit_to_columns(given)
        if given.content.columns is None:
            lines = list(map(str, given.content.items))
            given.content.items = spelled_as_listed(self._journal, lines, self.plan.folder)
        task_list = given.identified(self.listed.rule, "once")
        doubt = doubt_about_folder(task_list, self.plan.folder)
        if self.plan.work != Work():
            from fourstate.executors.command import preflight

            commands = self._command_lines(self.listed.columns)
            tasks = zip(task_list.ids, task_list.inputs, strict=True)
            preflight.check_tasks(commands, tasks, lambda id: f"Task {id[:60]!r}: ")
        self._journal.catch_up()
        replaced = ReplacedFiles(self._journal, task_list, self._changed)
        self.record(
            task_list,
            lambda new: order_by_column(new, None, self._ledger, replaces_list=False, look_up=self._journal.look_up),
        )
        self.addition.again += replaced.settle()
        if doubt:
            say(doubt)

    def add_items(self, items: Iterable[Any], key: Any = None, after: Any = None) -> None:
        """For a function's batch. A runner in another process gets each item from the log."""
        from fourstate.api.ordering import order_of_items
        from fourstate.executors.python.items import Items

        rule = self.listed.rule
        if isinstance(items, Sized) and not len(items):
            return
        if key is None and rule.startswith(BY_COLUMN):
            items = list(items)
            key = _field_named(items, rule.removeprefix(BY_COLUMN))
        given = Items(items, key).listed("once")
        task_list = given.task_list
        by_id = given.by_id
        if self._has_other_ids_than(task_list):
            raise UsageError(
                "These items get their ids in another way than the batch's tasks did, so nothing was added. "
                f"Give them in the same form, with {option('id')} as before."
            )
        for id, stored in zip(task_list.ids, task_list.inputs, strict=True):
            if not _is_plain(by_id[id]):
                raise UsageError(
                    f"The item {id[:60]!r} would reach the function as {type(stored).__name__}, since it travels "
                    "through the log. Add only text, numbers, lists and dicts, or give map() the longer list."
                )
        if isinstance(after, Mapping):
            self._journal.look_up(task_list.ids)
            if any(id in self._ledger.tasks for id in task_list.ids):  # it may change their order
                self._journal.make_whole()
        self.record(
            task_list,
            lambda new: order_of_items(
                new, by_id, after, self._ledger, replaces_list=False, look_up=self._journal.look_up
            ),
        )

    def _has_other_ids_than(self, task_list: TaskList) -> bool:
        return self.listed.rule != task_list.rule and self._journal.first_id() is not None

    def _command_lines(self, columns: list[str] | None) -> Any:
        from fourstate.executors.command.command_lines import CommandLines

        options: Any = self.plan.options
        return CommandLines(self.plan.work, columns, options)

    def _name_numbered_columns(self, given: GivenList) -> None:
        """Rows that come without a header have the batch's columns."""
        ours = self.listed.columns
        content = given.content
        if ours and content.columns == numbered_columns(len(ours)) != ours:
            rows: Any = content.items
            content.items = [Row(zip(ours, row.values(), strict=True)) for row in rows]
            content.columns = ours

    def _check_columns(self, given: GivenList) -> None:
        ours = self.listed.columns
        theirs = given.content.columns
        if ours is None and theirs is not None:
            raise UsageError(f"This batch's tasks are lines, and these are a table. Say {option('format', 'lines')}.")
        if ours is not None and theirs is None and len(ours) > 1:
            raise UsageError(f"This batch's tasks are rows, so give rows with its columns: {', '.join(ours)}.")
        if theirs is not None and self.plan.work != Work():
            try:
                self._command_lines(theirs)
            except UsageError:
                lacking = [name for name in ours or () if column_key(name) not in column_keys(theirs)]
                if not lacking:
                    raise
                raise UsageError(
                    f"These rows lack a column that the command needs, so nothing was added. They have "
                    f"{', '.join(theirs)}, and the batch's rows also have {', '.join(lacking)}."
                ) from None
        if ours and theirs and column_keys(ours).isdisjoint(column_keys(theirs)):
            raise UsageError(f"These rows have none of the batch's columns ({', '.join(ours)}), so nothing was added.")

    def _fit_to_columns(self, given: GivenList) -> None:
        """Put each row's cells in the batch's order, which is what {1} goes by."""
        ours = self.listed.columns
        content = given.content
        if ours is None:
            return
        names = {column_key(name): name for name in (*(content.columns or ()), *ours)}
        blank = dict.fromkeys([*ours, *names.values()], "")
        fitted = []
        for item in content.items:
            cells = {ours[0]: item} if isinstance(item, str) else {names[column_key(n)]: item[n] for n in item}
            fitted.append(Row(blank | cells))
        content.items = fitted
        content.columns = list(blank)

    def record(self, task_list: TaskList, order_of: Callable[[TaskList], Order | None]) -> None:
        while True:
            self._journal.catch_up()
            chosen = self._choose(task_list)
            if self._has_other_ids_than(task_list):
                raise UsageError("The batch's ids were changed just now, so nothing was added. Add these again.")
            if not chosen.ids or self._commit(chosen, order_of):
                left_off = len(self._ledger.amendments.withdrawn.intersection(task_list.ids))
                self.addition.left_off += left_off
                self.addition.known += len(task_list.ids) - len(chosen.ids) - left_off
                return

    def _choose(self, task_list: TaskList) -> TaskList:
        """Those that need a record: the new, those off the list, and those that move to the front."""
        ledger = self._ledger
        journal = self._journal
        journal.look_up(task_list.ids)
        needs_states = self._first and any(id in ledger.tasks for id in task_list.ids)
        if needs_states or journal.most_tasks() + len(task_list.ids) > MAX_TASKS:
            journal.make_whole()
        known = {id for id in task_list.ids if id in ledger.tasks}
        if journal.most_tasks() + len(task_list.ids) - len(known) > MAX_TASKS:
            raise UsageError(f"The batch would have more than {MAX_TASKS:,} tasks, the most for one. Start another.")
        has_inputs = task_list.inputs != task_list.ids
        recorded = journal.inputs(known) if known and has_inputs else {}
        chosen = set()
        for id, input in zip(task_list.ids, task_list.inputs, strict=True):
            if id in recorded and task_list.fingerprint(recorded[id]) != task_list.fingerprint(input):
                raise UsageError(
                    f"The batch has a task {id!r} already, with another input:\n{contrast(recorded[id], input)}\n"
                    "Nothing was added. Give the new one an id of its own."
                )
            moves = self._first and id in known and is_cleared(ledger, id, ledger.tasks[id])
            stays_off = id in ledger.amendments.withdrawn and not self.puts_back
            if (id not in known or id in ledger.removed or moves) and not stays_off:
                chosen.add(id)
        return task_list.with_only(chosen.__contains__)

    def _commit(self, chosen: TaskList, order_of: Callable[[TaskList], Order | None]) -> bool:
        """False if somebody else added one of them, or changed the list, meanwhile."""
        ledger = self._ledger
        listed = self.listed
        new = {id for id in chosen.ids if id not in ledger.tasks}
        coming = [id for id in chosen.ids if id in new or id in ledger.removed]
        order_of(chosen)  # refuses before anything is written
        token = os.urandom(4).hex()
        chunks = stage(rows(chosen, token), self._journal.commit)

        def is_outdated() -> bool:
            self._journal.look_up(new)
            return ledger.listed is not listed or any(id in ledger.tasks for id in new)

        def decide() -> list[Record]:
            if is_outdated():
                return []
            order = order_of(chosen)
            if is_outdated():  # looking up the earlier tasks may have read on
                return []
            added = Listed(token, clock(), listed.rule, "", extends=True, added=True, first=self._first)
            return [*chunks, *plan_that_watches(self.plan, chosen), added, *filter(None, [order])]

        if not self._journal.commit(decide):
            return False
        self.addition.ids += coming
        self.addition.put_back += len(coming) - len(new)
        self.addition.moved += len(chosen.ids) - len(coming)
        return True


def _field_named(items: list[Any], key: str) -> str:
    """The field as the items spell it."""
    names = items[0] if items and isinstance(items[0], dict) else ()
    return next((name for name in names if column_key(str(name)) == key), key)


def _is_plain(item: object) -> bool:
    if isinstance(item, dict):
        return all(isinstance(name, str) and _is_plain(value) for name, value in item.items())
    if isinstance(item, list):
        return all(map(_is_plain, item))
    return item is None or type(item) in (str, int, float, bool)
