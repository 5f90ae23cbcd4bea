"""The rules for a later run whose list or work is not what the log has."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from fourstate.core.decisions import Ruling, decide
from fourstate.core.differences import Difference, brief, contrast, describe
from fourstate.core.identity import Listing
from fourstate.core.ledger import Ledger
from fourstate.core.records import ABSENT, Decision, Hold, Note, Record, Renamed, Rows, Work
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, PERSON, RUN, RUNNING, SUCCEEDED
from fourstate.core.transitions import Task
from fourstate.errors import Changed

MAYBE_EDITED = "maybe an edited row"
_SAMPLES = 3
_CHUNK_BYTES = 1_000_000
_CHOOSE = (
    "Nothing ran. Say `--changed keep` to keep what was done and run only the rest, "
    "or `--changed rerun` to do the finished tasks again. For a separate job, name a batch with -b."
)


def rows(listing: Listing, token: str, skip: int) -> Iterator[Rows]:
    """The list after its first `skip` tasks, in records of about a megabyte."""
    count = 16
    while skip < len(listing.ids):
        ids, inputs = listing.ids[skip : skip + count], listing.inputs[skip : skip + count]
        encoded = msgspec.json.encode(inputs)
        yield Rows(token, ids, ABSENT if inputs == ids else msgspec.Raw(encoded))
        skip += count
        count = max(1, min(count * 16, count * _CHUNK_BYTES // len(encoded)))


def renaming(ledger: Ledger, renamed: dict[str, str], now: float) -> list[Record]:
    records: list[Record] = [Renamed(renamed)] if renamed else []
    for old, new in renamed.items():
        task = ledger.tasks[old]
        if task.state != NO_TRACE:  # so that the new id's last line is its state too
            records.append(Note(new, task.state, task.attempts, now, "renamed", {"was": old}))
    return records


class Revision:
    """The holds and reruns that a change calls for. It raises `Changed` where a person must choose."""

    def __init__(self, ledger: Ledger, renamed: dict[str, str], choice: str | None, by: str, now: float) -> None:
        self._ledger, self._renamed, self._choice, self._by, self._now = ledger, renamed, choice, by, now
        self._old_ids = {new: old for old, new in renamed.items()}
        self.records: dict[str, Record] = {}  # by the task's id before any renaming
        self.notices: list[str] = []

    def of_list(self, difference: Difference) -> None:
        ledger = self._ledger
        edited = {
            old: (new, inputs)
            for new, inputs in difference.edited.items()
            if ledger.attempted(old := self._old_ids.get(new, new))
        }
        gone = [id for id in difference.vanished if ledger.attempted(id) or ledger.tasks[id].held]
        if edited and self._choice is None:
            samples = (f"  {brief(new)}\n{contrast(*inputs)}" for new, inputs in list(edited.values())[:_SAMPLES])
            raise Changed(
                f"The input has changed for {len(edited):,} of the tasks that were attempted:\n"
                + "\n".join(samples)
                + f"\n{_CHOOSE}"
            )
        if gone and difference.appeared and self._choice is None:
            cut = sum(ledger.tasks[id].state == INTERRUPTED for id in gone)
            raise Changed(
                f"{len(gone):,} attempted rows{f' ({cut:,} of them interrupted)' * bool(cut)} are gone from the list "
                f"and {len(difference.appeared):,} are new, "
                "so some were probably edited, and running them could do their work twice. For example:\n"
                f"{contrast(difference.vanished[gone[0]], next(iter(difference.appeared.values())))}\n"
                "Nothing ran. Name the column that identifies a row with `--id COLUMN`. Or say "
                "`--changed keep` to hold the new rows, or `--changed rerun` to run them."
            )
        if self._choice == "rerun":
            self._redo(edited, 1, "its input changed")
        elif gone:
            why = "it appeared as an attempted row vanished"
            for id in difference.appeared:
                self.records[id] = Hold(id, self._now, PERSON, self._by, MAYBE_EDITED, why)

    def of_earlier_holds(self, listing: Listing) -> None:
        """`rerun` also runs the rows that an earlier `keep` held."""
        if self._choice == "rerun":
            for id in listing.ids:
                old = self._old_ids.get(id, id)
                if (task := self._ledger.tasks.get(old)) and task.state == NO_TRACE and task.cause == MAYBE_EDITED:
                    self.records[old] = Hold(id, self._now, RUN, self._by)

    def of_work(self, before: Work, work: Work) -> None:
        step = first_changed_step(before, work)
        if step is None:
            return
        reached = {id: task for id, task in self._ledger.tasks.items() if task.state != NO_TRACE}
        passed = sum(_passed(task, step) for task in reached.values())
        what = "the function" if work.function else "the command" if step == 1 else f"step {step}"
        if self._choice == "rerun":
            self._redo(reached, step, f"{what} changed")
        elif not passed:
            failed = [id for id, task in reached.items() if task.state == FAILED]
            self._redo(failed, step, f"{what} changed before anything had succeeded")
        elif step > 1:
            self.notices.append(
                f"Step {step} has changed. Tasks that passed it stay as they are; `--changed rerun` on the run "
                "that changes a step checks them again."
            )
        elif self._choice is None:
            was, now = describe(before), describe(work)
            if was == now:
                was, now = before.code or was, work.code or now
            raise Changed(
                f"{what.capitalize()} has changed since it succeeded for {passed:,} of the tasks:\n"
                f"{contrast(was, now)}\n{_CHOOSE}"
            )

    def _redo(self, ids: Iterable[str], step: int, why: str) -> None:
        """Send tasks back to `step`. An interrupted one stays held: its attempt may have acted."""
        for id in ids:
            task = self._ledger.tasks[id]
            if id in self.records or task.state in (RUNNING, NO_TRACE):
                continue
            record: Record
            if task.state == INTERRUPTED:
                if task.step <= step and not task.steps:
                    continue
                record = Decision(
                    id, INTERRUPTED, task.attempts, self._now, "held", self._by, task.next, task.cause, step, why,
                    afresh=step == 1,
                )  # fmt: skip
            elif task.state == FAILED and task.step < step:
                continue
            else:
                (record,) = decide(self._ledger, id, Ruling("rerun", self._by, why, from_step=step), self._now)
                assert isinstance(record, Decision)
                record.step, record.afresh = min(step, task.step + 1), step == 1
            self.records[id] = replace(record, id=self._renamed.get(id, id))


def first_changed_step(before: Work, work: Work) -> int | None:
    if before == Work():  # adopted from a log that did not say what its tasks ran
        return None
    if replace(before, then=()) != replace(work, then=()):
        return 1
    return next((at + 2 for at, script in enumerate(work.then) if before.then[at : at + 1] != (script,)), None)


def _passed(task: Task, step: int) -> bool:
    finished_steps = any(named.done for named in (task.steps or {}).values())
    return task.state == SUCCEEDED or task.step > step or finished_steps
