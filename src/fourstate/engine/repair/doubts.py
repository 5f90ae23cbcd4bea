"""Which tasks the lost commits of a damaged log could have started, and the records that hold them."""

from __future__ import annotations

from msgspec.structs import replace

from fourstate.core.decisions import hold_for_damage
from fourstate.core.ledger import Ledger
from fourstate.core.records import Decision, Hold, Left, Record, Renamed, Result, Start, TaskRecord
from fourstate.core.states import CLEARED, NO_TRACE, SUCCEEDED, Cause, StopReason
from fourstate.core.transitions import TaskState

_EVIDENCE_BYTES = 2000
_DECISION_AND_START = 2  # commits


class Doubts:
    """It is told of the log's commits in order: those that are lost, and the records of those that stand."""

    def __init__(self, now: float) -> None:
        self._now = now
        self.lost = 0  # commits so far
        self.joining_lost = False  # a runner's, and with it any list or command that the runner brought
        self._known_at: dict[str, int] = {}  # `lost` at the task's last checked record
        self._began_at: dict[str, int] = {}  # `lost` at its first start
        self._unchecked: dict[str, list[bytes]] = {}
        self._decided_unchecked: set[str] = set()
        self._unwatched: set[frozenset[str]] = set()  # for each long gap, the runners that could have outlasted it

    @property
    def could_hide_a_run(self) -> bool:
        return bool(self._unwatched)

    def lose(self, commits: int, ledger: Ledger) -> None:
        self.lost += commits
        if commits >= _DECISION_AND_START:
            self._unwatched.add(frozenset(ledger.runners.keys() - ledger.leaving))

    def lost_since(self, id: str) -> int:
        return self.lost - self._known_at.get(id, 0)

    def note_unchecked(self, line: bytes, record: TaskRecord) -> None:
        self._unchecked.setdefault(record.id, []).append(line)
        if isinstance(record, Decision):
            self._decided_unchecked.add(record.id)

    def note_checked(self, record: Record, *, follows: bool) -> None:
        """It `follows` from the records before it if nothing had to be filled in."""
        if not self.lost:
            return
        has_left_itself = isinstance(record, Left) and record.reason not in (StopReason.DIED, StopReason.REBOOTED)
        if isinstance(record, Start | Left) and (has_left_itself or isinstance(record, Start)):
            self._unwatched = {runners for runners in self._unwatched if record.runner not in runners}
        if isinstance(record, Start) and follows and record.attempt == record.step == 1:
            self._began_at[record.id] = self.lost
        if isinstance(record, Hold):
            self._known_at[record.task] = self.lost
        elif isinstance(record, Start | Result | Decision):
            self._known_at[record.id] = self.lost
        elif isinstance(record, Renamed):
            for id in record.ids.values():
                self._known_at.pop(id, None)
                self._began_at.pop(id, None)

    def without_result(self, result: Result, ledger: Ledger) -> Result:
        """`result`, which stands in for none, saying that the real one may have been lost."""
        hold = self.hold(result.id, ledger.tasks[result.id], ledger)
        detail = "it began; the damage could hide its result"
        return replace(result, cause=Cause.DAMAGED_LOG, detail=detail, next=hold.next)

    def holds(self, ledger: Ledger) -> list[Record]:
        """A hold for each task of the rebuilt `ledger` whose start the damage could hide."""
        holds: list[Record] = []
        is_further_on = False  # in the list than a task that first began after all the damage
        for id, task in ledger.tasks.items():
            is_further_on = is_further_on or self._began_at.get(id) == self.lost
            if self._could_have_started(id, task, ledger):
                holds.append(self.hold(id, task, ledger, is_further_on=is_further_on))
        return holds

    def _could_have_started(self, id: str, task: TaskState, ledger: Ledger) -> bool:
        if task.next is None or (task.cause == Cause.DAMAGED_LOG and task.held):
            return False
        if task.next not in CLEARED:
            if id in ledger.removed and not self.could_hide_a_run and not self.joining_lost:
                return False
            return self.lost_since(id) >= (1 if id in self._decided_unchecked else _DECISION_AND_START)
        has_named_steps = ledger.plan is None or ledger.plan.work.function is not None
        if has_named_steps and task.state not in (NO_TRACE, SUCCEEDED):  # its rerun would repeat a lost step
            return self.lost > self._began_at.get(id, 0)
        return self.lost_since(id) > 0

    def hold(self, id: str, task: TaskState, ledger: Ledger, *, is_further_on: bool = False) -> Decision:
        if task.state == NO_TRACE and is_further_on:
            why = "probably never began: an earlier row began after the damage"
        elif task.state == NO_TRACE:
            why = "no start of it is left, but the damage could hide one"
        else:
            why = f"it was last known as {task.state}, but the damage could hide a later start"
        hold = hold_for_damage(id, task, ledger.plan.work.steps if ledger.plan else 1, self._now, why)
        if lines := self._unchecked.get(id):
            evidence = b"".join(lines)[:_EVIDENCE_BYTES].decode(errors="replace")
            hold.evidence = f"Lines about it in a commit that fails its check:\n{evidence}"
        return hold
