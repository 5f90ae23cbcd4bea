"""The fold: a batch's whole state, from its records. A live run and a replay both go through it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from fourstate.core import transitions as moves
from fourstate.core.records import (
    FORMAT,
    Commit,
    Decision,
    Fact,
    Header,
    Hold,
    Joined,
    Left,
    Listed,
    Note,
    Order,
    Pause,
    Paused,
    Plan,
    Record,
    Renamed,
    Repaired,
    Result,
    Rows,
    Settings,
    Start,
    Step,
    StopAsked,
    Submitted,
    Unpause,
    Unpaused,
    Upgraded,
    Withdrawn,
)
from fourstate.core.spend import TotalSpend
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, PERSON, RUNNING
from fourstate.core.transitions import UNTOUCHED, IllegalMove, TaskState, after_result, after_start

BASE_FACT = "base"
_RARE_MOVES: dict[type, Callable[[TaskState, Any], TaskState]] = {
    Decision: moves.after_decision,
    Step: moves.after_step,
    Note: moves.after_note,
    Hold: moves.after_hold,
}


class _AsLogged(Struct):
    """What `suppose` has changed, as it was before."""

    tasks: dict[str, TaskState]
    running: dict[str, Start]
    spent: TotalSpend


class Amendments(Struct):
    """What people have changed about a batch from outside its runs."""

    added: set[str] = set()  # tasks that the list's file lacks, and that stay when the file is read again
    private: set[str] = set()  # those of them that came with a run's own list, and not from `add`
    withdrawn: set[str] = set()  # tasks that stay off the list, though its file has them
    paused: Paused | None = None
    # These three only grow, so a runner need only remember how far it has read each.
    arrivals: list[str] = []  # the tasks of every addition, oldest first
    put_first: list[list[str]] = []  # the additions that went in front
    settings: list[Settings] = []

    def rename(self, ids: dict[str, str]) -> None:
        self.added = {ids.get(id, id) for id in self.added}
        self.private = {ids.get(id, id) for id in self.private}
        self.withdrawn = {ids.get(id, id) for id in self.withdrawn}
        self.put_first = [[ids.get(id, id) for id in group] for group in self.put_first]


class Ledger(Struct, eq=False):
    """Only its own methods change it."""

    uid: str = ""
    format: int = FORMAT
    listed: Listed | None = None
    lists_given: int = 0  # by runs, so that one can tell whether another has come between
    list_in_doubt: bool = False  # damage may hide rows that ran
    plan: Plan | None = None
    tasks: dict[str, TaskState] = {}  # in list order, then the removed ones that have history
    omitted: int = 0  # plain successes left out of `tasks`, for a reader that only counts them
    removed: set[str] = set()
    first_ids: dict[str, str] = {}  # of renamed tasks, so that their keys stay the same
    running: dict[str, Start] = {}
    runners: dict[str, Joined] = {}  # those that have not left, alive or not
    leaving: set[str] = set()
    asked_to_stop: set[str] = set()
    asked_to_end: dict[str, Start] = {}
    last_left: Left | None = None
    pause: Pause | None = None
    last_start: float = 0.0
    first_success: float = 0.0
    last_success: float = 0.0
    reopened: list[str] = []  # ids that have become a runner's business again, or may free others; oldest first
    after: dict[str, list[str]] = {}  # the ids that must succeed before a task starts
    order_column: str | None = None
    amendments: Amendments = field(default_factory=Amendments)
    staged: dict[str, list[str]] = {}
    spent: TotalSpend = field(default_factory=TotalSpend)
    submissions: dict[str, Submitted] = {}  # those that are not over, by the runner that their starts name
    facts: dict[str, dict[str, Fact]] = {}  # the latest of each kind, by task; the batch's own are under ""
    as_logged: _AsLogged | None = None

    def become(self, other: Ledger) -> None:
        """Take another's contents, for those who hold this object."""
        for name in self.__struct_fields__:
            setattr(self, name, getattr(other, name))

    def suppose(self, findings: Sequence[Result | Note | Decision]) -> None:
        """Fold records that the log does not have, for a reader. `retract` must come before the next fold."""
        ids = [record.id for record in findings]
        self.as_logged = _AsLogged(
            tasks={id: self.tasks[id] for id in ids},
            running={id: self.running[id] for id in ids if id in self.running},
            spent=replace(self.spent),
        )
        self.fold(findings)

    def retract(self) -> None:
        if self.as_logged:
            self.tasks.update(self.as_logged.tasks)
            self.running.update(self.as_logged.running)
            self.spent = self.as_logged.spent
            self.as_logged = None

    def extend_list(self, id: str) -> None:
        """The same as folding a list that extends this one by a row, but in constant time."""
        self.tasks.setdefault(id, UNTOUCHED)

    def abridge(self, ids: Iterable[str], shared: dict[TaskState, TaskState]) -> None:
        """Those that have failed for good lose their last lines and times, so as to share the states in `shared`."""
        tasks = self.tasks
        last = None
        for id in ids:
            task = tasks.get(id)
            if task and task.state is FAILED and task.next is PERSON and not task.steps:
                bare = replace(task, detail="", started=0.0, ended=0.0)
                if last is None or bare != last:  # comparing is quicker than hashing
                    last = shared.setdefault(bare, bare)
                tasks[id] = last

    def fold(self, records: Iterable[Record]) -> None:
        tasks = self.tasks
        running = self.running
        record: Any
        try:
            for record in records:
                kind = type(record)
                if kind is Start:
                    id = record.id
                    tasks[id] = after_start(tasks[id], record)
                    running[id] = record
                    if record.step == 1:
                        self.last_start = record.at
                elif kind is Result:
                    id = record.id
                    tasks[id] = after_result(tasks[id], record)
                    running.pop(id, None)
                    if record.next is None:
                        self.last_success = record.at
                        if not self.first_success:
                            self.first_success = record.at
                    if record.spent:
                        self.spent.add(record.spent)
                    if record.facts:
                        self._note_facts_of(record)
                    if (record.next is not None and record.next != PERSON) or self.after:
                        self.reopened.append(id)
                elif kind is Commit:
                    pass
                elif kind in _RARE_MOVES:
                    id = record.task if kind is Hold else record.id
                    task = tasks[id] = _RARE_MOVES[kind](tasks[id], record)
                    if task.next is not None or self.after:
                        self.reopened.append(id)
                    if kind is Note and record.late and record.late.spent:
                        self.spent.add(record.late.spent)
                else:
                    self._fold_batch_record(record)
                    tasks = self.tasks
        except KeyError as unknown:
            raise IllegalMove(f"task {unknown} is on no list") from None
        except IllegalMove as why:
            raise IllegalMove(f"task {id!r}: {why}") from None

    def _fold_batch_record(self, record: Record) -> None:
        match record:
            case Header():
                self.uid = record.uid
                self.format = record.format
            case Upgraded():
                if record.format > FORMAT:
                    raise ValueError("a later format")
                self.format = record.format
            case Fact():
                self.facts.setdefault(record.task, {})[record.kind] = record
            case Rows():
                self.staged.setdefault(record.token, []).extend(record.ids)
            case Listed(added=True):
                self._add(record)
            case Withdrawn():
                self.removed.update(id for id in record.tasks if id in self.tasks)
                self.amendments.withdrawn.update(record.tasks)
            case Order():
                self._order(record)
            case Settings():
                self._set(record)
            case Paused():
                self.amendments.paused = record
            case Unpaused():
                self.amendments.paused = None
            case Listed():
                self._list(record)
            case Renamed():
                self._rename(record.ids)
                for id in record.freed:  # a new task under this id must not get the key of the old one
                    self.first_ids[id] = f"{id}\n{self.lists_given}"
            case Plan():
                if self.plan and self.plan.work != record.work:
                    self.last_left = None  # what stopped other work need not stop this
                self.plan = record
            case Joined():
                self.runners[record.runner] = record
            case Left(finishing=True):
                self.leaving.add(record.runner)
            case Left():
                self.runners.pop(record.runner, None)
                self.leaving.discard(record.runner)
                self.asked_to_stop.discard(record.runner)
                self.last_left = record
            case StopAsked():
                self.asked_to_stop.update(record.runners)
                self.asked_to_end.update((id, self.running[id]) for id in record.tasks if id in self.running)
            case Submitted(over=True):
                self.submissions.pop(record.runner, None)
            case Submitted():
                self.submissions[record.runner] = record
            case Pause():
                self.pause = record
            case Unpause():
                self.pause = None
            case Repaired(listing="doubtful"):
                self.list_in_doubt = True
            case Repaired(listing="lost"):
                self.list_in_doubt = True
                self.listed = None

    def rows_of(self, listed: Listed) -> list[str]:
        """The ids that a record, which has yet to be folded, lists."""
        ids = self.staged.get(listed.token, [])
        if listed.layout is None:
            return ids
        pool = [*ids, *self.tasks]
        return [id for start, length in listed.layout for id in pool[start : start + length]]

    def _list(self, listed: Listed) -> None:
        if self.omitted and not listed.extends:
            raise KeyError(listed.token)
        before = self.tasks
        rows = dict.fromkeys(self.rows_of(listed), UNTOUCHED)
        self.staged.pop(listed.token, None)
        amendments = self.amendments
        if amendments.added:
            amendments.added = {id for id in amendments.added if id not in rows and id not in self.removed}
            amendments.private &= amendments.added
        if listed.extends:
            rows = {id: task for id, task in before.items() if id not in self.removed} | rows
        elif amendments.added:
            rows |= {id: task for id, task in before.items() if id in amendments.added}
        self.removed = {id for id, task in before.items() if id not in rows and task is not UNTOUCHED}
        amendments.withdrawn = {id for id in amendments.withdrawn if id in rows}
        self.removed |= amendments.withdrawn
        rows.update((id, task) for id, task in before.items() if task is not UNTOUCHED)
        self.tasks = rows
        self.listed = listed
        self.list_in_doubt = False
        self.lists_given += 1

    def _add(self, listed: Listed) -> None:
        """It costs what is added. An id that is here already is put back on the list, or moved to the front."""
        amendments = self.amendments
        ids = self.staged.pop(listed.token, [])
        if listed.private and self.listed and (self.omitted or any(id in self.tasks for id in ids)):
            self.listed = replace(self.listed, digest="")  # an input may differ from the list's now
        for id in ids:
            is_off_the_list = id in self.removed and id not in amendments.withdrawn
            if id not in self.tasks or is_off_the_list:
                self.tasks.setdefault(id, UNTOUCHED)
                amendments.added.add(id)
        self.removed.difference_update(ids)
        amendments.withdrawn.difference_update(ids)
        if listed.private:
            amendments.private.update(amendments.added.intersection(ids))
            self.lists_given += 1
        else:
            amendments.private.difference_update(ids)
            amendments.arrivals += ids
        if listed.first:
            amendments.put_first.append(ids)

    def _order(self, order: Order) -> None:
        self.order_column = order.column
        for id, earlier in order.after.items():
            if earlier:
                self.after[id] = earlier
            else:
                self.after.pop(id, None)
            if id in self.tasks:
                self.reopened.append(id)

    def _set(self, settings: Settings) -> None:
        self.amendments.settings.append(settings)
        if self.plan:
            options = self.plan.options | settings.options
            self.plan = replace(self.plan, options={name: one for name, one in options.items() if one is not None})

    def _rename(self, ids: dict[str, str]) -> None:
        moved = {new: self.tasks.pop(old) for old, new in ids.items()}
        first = {new: self.first_ids.pop(old, old) for old, new in ids.items()}
        self.tasks.update(moved)
        self.first_ids.update(first)
        self.removed = {ids.get(id, id) for id in self.removed}
        self.amendments.rename(ids)
        self.after = {ids.get(id, id): [ids.get(one, one) for one in earlier] for id, earlier in self.after.items()}
        self.facts.update({new: self.facts.pop(old) for old, new in ids.items() if old in self.facts})

    def _note_facts_of(self, result: Result) -> None:
        for kind, data in (result.facts or {}).items():
            self._fold_batch_record(Fact(kind, result.at, data, result.id, result.attempt))

    @property
    def has_agent(self) -> bool:
        return self.plan is not None and self.plan.work.agent is not None

    def fact(self, kind: str, id: str = "") -> Fact | None:
        """The latest fact of this kind about a task, or about the batch."""
        return self.facts.get(id, {}).get(kind)

    @property
    def has_worktrees(self) -> bool:
        return self.fact(BASE_FACT) is not None

    def shown(self) -> Iterator[tuple[str, TaskState]]:
        """The tasks that count, in list order. A removed row counts while it is interrupted or running."""
        removed = self.removed
        if not removed:
            return iter(self.tasks.items())
        return (
            (id, task) for id, task in self.tasks.items() if id not in removed or task.state in (INTERRUPTED, RUNNING)
        )

    def shown_after(self, state: TaskState) -> Iterator[tuple[str, TaskState]]:
        """`shown`, for a caller who has no use for tasks in `state`. Those that lead the list are skipped."""
        first, stretch = next(groupby(self.tasks.values()), (None, ()))
        if first != state or self.removed:
            return self.shown()
        skipped = len(list(stretch))
        return islice(self.tasks.items(), skipped, None) if skipped < len(self.tasks) else iter(())

    def attempted_ids(self) -> set[str]:
        return {id for id, task in self.tasks.items() if task is not UNTOUCHED and task.state != NO_TRACE}

    def attempted(self, id: str) -> bool:
        return self.tasks.get(id, UNTOUCHED).state != NO_TRACE
