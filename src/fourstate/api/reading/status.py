"""`status`: the counts, the unfinished tasks grouped by cause, and who is running the batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fourstate.core import summary
from fourstate.core.ledger import Ledger
from fourstate.core.records import Left
from fourstate.core.states import CLEARED, FAILED, INTERRUPTED, NO_TRACE, PERSON, RUN, RUNNING, Next, State, StopReason
from fourstate.core.transitions import SUCCEEDED_AT_ONCE, UNTOUCHED, TaskState
from fourstate.engine.liveness import Liveness
from fourstate.errors import StoreError
from fourstate.log.journal import Journal
from fourstate.system.host import THIS_HOST

if TYPE_CHECKING:
    from fourstate.api.reading.reader import Reader

MOST_NAMED = 40
"""How many tasks of one kind a status names."""


class Group(Struct, frozen=True):
    """Tasks that are unfinished in one way."""

    state: State
    cause: str | None
    step: int
    next: Next | None
    held: bool
    ids: list[str]


def next_of(ledger: Ledger, id: str, task: TaskState) -> Next | None:
    """What comes next for the task. A row that was taken off the list does not run."""
    return None if task.next in CLEARED and id in ledger.removed else task.next


class Status:
    """A batch as a whole."""

    def __init__(
        self, ledger: Ledger, where: str = "", liveness: Liveness | None = None, *, left: Left | None = None
    ) -> None:
        """Without a `liveness`, the runners are taken to be as the ledger has them.

        `left` is how the caller's own run ended, which is told even while other runners go on.
        """
        self.ledger = ledger
        self.where = where
        self.counts = summary.counts(ledger)
        self.groups = _groups(ledger)
        self.runners = list(ledger.runners.values()) if liveness is None else liveness.alive
        self.orphans = [] if liveness is None else [start.id for start in liveness.orphans]
        self.left = left
        if left is None and not self.runners:
            self.left = _last_to_leave(ledger, liveness)
        self.damage: str | None = None
        self.inputs: dict[str, Any] = {}  # of the named tasks whose ids are hashes

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def exit_code(self) -> int:
        return StoreError.exit_code if self.damage else summary.exit_code(self.ledger)

    @property
    def has_more_to_run(self) -> bool:
        """Whether another run would have work, now or once the held tasks are cleared."""
        waiting = any(group.held or group.next in CLEARED for group in self.groups)
        return waiting or self.counts[NO_TRACE] > 0 or self.ledger.listed is None

    @property
    def halted_on(self) -> list[str]:
        """The failed tasks that halted the last runner, and that nobody has dealt with since."""
        if self.left is None or self.left.reason != StopReason.HALT:
            return []
        tasks = {id: self.ledger.tasks.get(id, UNTOUCHED) for id in self.left.tasks}
        return [id for id, task in tasks.items() if task.state == FAILED and task.next == PERSON]

    @cached_property
    def conflicts(self) -> list[str]:
        """The tasks whose result came after they had been settled or cleared."""
        tasks = self.ledger.tasks
        if not any(map(attrgetter("conflict"), tasks.values())):  # far quicker, since it touches no id
            return []
        return [id for id, task in tasks.items() if task.conflict]

    @property
    def removed(self) -> list[str]:
        """The tasks that are off the list, but still in doubt."""
        return sorted(id for id in self.ledger.removed if self.ledger.tasks[id].state in (INTERRUPTED, RUNNING))

    def ungrouped(self, state: State) -> tuple[list[str], int]:
        """The first few tasks in `state` that are in no group, and how many there are."""
        count = self.counts[state] - sum(len(group.ids) for group in self.groups if group.state == state)
        wanted = min(count, MOST_NAMED)
        if state == RUNNING:
            return list(islice(self.ledger.running, wanted)), count
        usual_next = RUN if state == NO_TRACE else None
        ids = (id for id, task in self.ledger.shown() if task.state == state and task.next == usual_next)
        return list(islice(ids, wanted)), count

    def load_inputs(self, journal: Journal, known: Callable[[str], Any] = lambda id: None) -> None:
        """Fill in `inputs`. The log is read only for those that are not `known`."""
        if not summary.has_hashed_ids(self.ledger):
            return
        lists = [self.ungrouped(state)[0] for state in self.counts]
        lists += [group.ids for group in self.groups]
        lists += [self.orphans, self.conflicts, self.removed]
        if self.ledger.pause:
            lists.append([self.ledger.pause.task])
        self.inputs = {id: known(id) for ids in lists for id in ids[:MOST_NAMED]}
        if unknown := {id for id, input in self.inputs.items() if input is None}:
            from fourstate.log import history

            self.inputs.update(history.inputs(journal, unknown))


def read_status(reader: Reader) -> Status:
    snapshot = reader.snapshot
    status = Status(reader.ledger, reader.where, snapshot.liveness)
    status.damage = reader.damage
    status.load_inputs(snapshot.journal)
    return status


def _groups(ledger: Ledger) -> list[Group]:
    """Every task that is neither done, running nor simply untouched. Held groups come first, then the largest."""
    found: defaultdict[tuple[State, str | None, int, Next | None], list[str]] = defaultdict(list)
    for id, task in ledger.shown_after(SUCCEEDED_AT_ONCE):
        if task.next is not None and task is not UNTOUCHED and (task.state != NO_TRACE or task.held):
            found[task.state, task.cause, task.step, next_of(ledger, id, task)].append(id)
    groups = [
        Group(state=state, cause=cause, step=step, next=next, held=ledger.tasks[ids[0]].held, ids=ids)
        for (state, cause, step, next), ids in found.items()
    ]
    return sorted(groups, key=lambda group: (not group.held, -len(group.ids)))


def _last_to_leave(ledger: Ledger, liveness: Liveness | None) -> Left | None:
    """How the latest runner ended. One that died wrote no record of that."""
    if liveness is None or not ledger.runners:
        return ledger.last_left
    gone = next(reversed(ledger.runners.values()))
    if ledger.last_left and ledger.last_left.at >= gone.at:
        return ledger.last_left
    if gone not in liveness.dead and not liveness.orphans:
        reason = StopReason.LOST_CONTACT
    elif THIS_HOST.has_rebooted_since(gone.boot):
        reason = StopReason.REBOOTED
    else:
        reason = StopReason.DIED
    return Left(runner=gone.runner, at=0.0, reason=reason)
