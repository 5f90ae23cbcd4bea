"""The rules for a later run whose list or work is not what the log has."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from os.path import commonprefix
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.options import KEEP, RERUN
from fourstate.core.records import Decision, Hold, Note, Plan, Record, Result, Work
from fourstate.core.spelling import WIDTH, abridged, describe, either, option
from fourstate.core.states import (
    FAILED,
    INTERRUPTED,
    NO_TRACE,
    PERSON,
    RUN,
    SUCCEEDED,
    Cause,
    Next,
    Verdict,
)
from fourstate.core.tasklist import fingerprints
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.reads import changes_in_reads
from fourstate.core.tasklist.rows import column_key
from fourstate.core.transitions import TaskState, after_note
from fourstate.errors import Changed

_MEND_NUMBERS = "A spreadsheet has probably rewritten the ids as numbers: put them back, and keep that column as text."
DECIDED = (Cause.MARKED_FAILED, Cause.ADOPTED)  # failures that say nothing of the command
_SAMPLES = 3
UNPLACED = "unplaced"
"""The fact that has the tasks for which a new rule gave no id. Their rows may be on a later list."""

# Only its note tells such a decision from a person's, and logs hold these notes. So their words cannot change.
TAKEN_BACK = "its earlier value was kept, since the change that it failed with was undone"
_KEPT_BEFORE = "it was kept after a change"
_INPUT_CHANGED = "its input changed"
_WORK_CHANGED = "{} changed"  # the command, the function or the client


class Difference(Struct):
    """How a list differs from the one in the log. differences.py works it out."""

    renamed: dict[str, str] = {}  # old id: new id, even for untouched tasks, which may be touched before it is recorded
    edited: dict[str, tuple[Any, Any]] = {}  # new id: its input before and now
    vanished: dict[str, Any] = {}  # old id: input, for rows that an edit could have turned into new ones
    appeared: list[str] = []
    first_appeared: Any = None  # the input of that one
    unrecorded: set[str] = set()  # the new ids whose inputs the log does not have just as they are given
    renumbered: tuple[str, str] | None = None  # an id, and the same number as it is now written
    moved: int = 0  # inputs that are under other keys
    unplaced: list[str] = []  # old ids, of tasks that have none under the list's rule


def unplaced_in(ledger: Ledger) -> list[str]:
    fact = ledger.fact(UNPLACED)
    return fact.data["ids"] if fact else []


class Replacement(Struct, frozen=True):
    """What a task's input stood for, and what it stands for now, though the input reads the same."""

    was: str
    now: str
    stamp: dict[str, str] | None = None  # of its files, to be recorded if its result is kept


class Revision:
    """The holds and reruns that a change calls for. It raises `Changed` where a person must choose.

    Tasks go by their ids before any renaming, as the ledger has them. Records have the new ids.
    The rules for the steps after the first are in step_revision.py.
    """

    def __init__(
        self,
        ledger: Ledger,
        renamed: dict[str, str],
        *,
        choice: str | None,
        carries_on: bool,
        given: Container[str] | None,
        by: str,
        now: float,
    ) -> None:
        """`given` has the tasks that `rerun` is meant for, if that is not all of them.

        A run that only `carries_on`, as `resume` does, names what has changed and keeps what was done.
        """
        self.ledger = ledger
        self._renamed = renamed
        self._old_ids = {new: old for old, new in renamed.items()}
        self.choice = KEEP if carries_on else choice
        self.carries_on = carries_on
        self._given = given
        self._by = by
        self._now = now
        self._renumbered: dict[str, TaskState] = {}
        self._still_good: set[str] = set()
        self.notes: list[Record] = []
        self.decisions: dict[str, Record] = {}
        """At most one for a task. They go after the notes."""
        self.notices: list[str] = []

    def task(self, id: str) -> TaskState:
        """The task as it is after the notes."""
        return self._renumbered.get(id) or self.ledger.tasks[id]

    def restore(self, ids: set[str], displaced: Mapping[str, Result]) -> None:
        """These succeeded at this very work and input. Since then, only the `displaced` were attempted, and failed."""
        if displaced and self.choice is None:
            raise Changed(
                f"A change has been undone, and {len(displaced):,} of the tasks that failed with it had succeeded "
                f"before. Nothing ran. Say {option('changed', KEEP)} to have their earlier values back, or "
                f"{option('changed', RERUN)} to do them again, if the failed calls may have spoiled what those left."
            )
        kept = displaced if self.choice == KEEP else {}
        for id, result in kept.items():
            decision = replace(self._decision(id, Verdict.SUCCEEDED, None, 1, TAKEN_BACK), state=SUCCEEDED, cause=None)
            self.decisions[id] = replace(decision, value=result.value, value_file=result.value_file)
        self._still_good = ids.union(kept)
        undone = [id for id in sorted(ids) if self.task(id).next or self.task(id).stale_from]
        for id in undone:
            self.note(id, "restored", {})
        if undone:
            self.notices.append(f"A change has been undone, so {len(undone):,} of the earlier results stand again.")

    # The list

    def of_list(self, difference: Difference) -> None:
        ledger = self.ledger
        gone = [id for id in difference.vanished if ledger.attempted(id) or ledger.tasks[id].held]
        edited = [id for id in map(self._old_id, difference.edited) if ledger.attempted(id)]
        if self.choice is None and self._only_ever_failed(edited + gone):
            self.give_failed_another_try(edited, 1, "the input")
            return
        self._mind_added_tasks(difference)
        self.of_inputs({id: Replacement(*inputs) for id, inputs in difference.edited.items()})
        if not gone or not difference.appeared or self.choice == RERUN:
            return
        if self.choice is None:
            raise Changed(self._about_probable_edits(difference, gone))
        why = "it appeared as an attempted row vanished"
        for id in difference.appeared:
            self.decisions[id] = Hold(
                task=id, at=self._now, next=PERSON, by=self._by, cause=Cause.MAYBE_EDITED, detail=why
            )

    def _only_ever_failed(self, ids: list[str]) -> bool:
        """In a batch where nothing has succeeded, as when every request names a model that does not exist."""
        tasks = self.ledger.tasks
        have_failed = all(tasks[id].state == FAILED and tasks[id].cause not in DECIDED for id in ids)
        has_succeeded = self.ledger.first_success or any(map(_has_passed_first_step, tasks.values() if ids else ()))
        return bool(ids) and have_failed and not has_succeeded

    def _mind_added_tasks(self, difference: Difference) -> None:
        """A row of the list must not take the place of an added task that has yet to run, unasked."""
        ledger = self.ledger
        added = ledger.amendments.added - ledger.amendments.private - ledger.removed if difference.edited else set()
        for id, (was, now) in difference.edited.items():
            if id not in added or ledger.attempted(id):
                continue
            clash = f"The list has a row {abridged(id)!r}, and a task that was added has that id:\n{contrast(was, now)}"
            if self.choice is None:
                raise Changed(
                    f"{clash}\nNothing ran. To run both, give the row another id. "
                    f"To run the row in place of the added task, say {option('changed', RERUN)}."
                )
            self.notices.append(f"{clash}\nThe row takes its place.")

    def _about_probable_edits(self, difference: Difference, gone: list[str]) -> str:
        sample = difference.renumbered or (difference.vanished[gone[0]], difference.first_appeared)
        cut = sum(self.ledger.tasks[id].state == INTERRUPTED for id in gone)
        of_them = f" ({cut:,} of them interrupted)" if cut else ""
        name_a_column = f"Name the column that identifies a row with {option('id', 'COLUMN')}."
        return (
            f"{len(gone):,} attempted rows{of_them} are gone from the list and {len(difference.appeared):,} are new, "
            f"so some were probably edited, and running them could do their work twice. For example:\n"
            f"{contrast(*sample)}\nNothing ran. {_MEND_NUMBERS if difference.renumbered else name_a_column} Or say "
            f"{option('changed', KEEP)} to hold the new rows, or {option('changed', RERUN)} to run them."
        )

    def of_inputs(self, replacements: Mapping[str, Replacement]) -> None:
        """`replacements` go by the new ids."""
        attempted = {id: one for id, one in replacements.items() if self._is_affected(self._old_id(id))}
        if attempted and self.choice is None:
            samples = list(attempted.items())[:_SAMPLES]
            shown = "\n".join(f"  {abridged(id)}\n{contrast(one.was, one.now)}" for id, one in samples)
            raise Changed(
                f"The input has changed for {len(attempted):,} of the tasks that were attempted:\n"
                f"{shown}\n{_choose(len(attempted))}"
            )
        reruns = self.choice == RERUN
        if reruns and attempted:
            first = abridged(next(iter(attempted)))
            self.notices.append(f"The input has changed for {len(attempted):,} of the tasks, such as {first!r}.")
        for new_id, replacement in attempted.items():
            id = self._old_id(new_id)
            task = self.task(id)
            if task.held:  # an inspection would be given the new input, and would look for the wrong thing
                step = 1 if reruns else task.step
                self.hold(id, PERSON, step, "its input has changed since that attempt", afresh=reruns)
            elif reruns:
                self._redo(id, _INPUT_CHANGED)
            elif replacement.stamp:
                self.note(id, "kept", {"step": 1, "stamp": replacement.stamp})
            else:
                self._keep([id])

    # The command or the function

    def of_work(self, before: Plan, plan: Plan) -> None:
        if self.carries_on:
            pairs = zip(before.reads, plan.reads, strict=False)
            if changes := dict.fromkeys(change for pair in pairs for change in changes_in_reads(*pair)):
                self.notices.append(f"Since the last run, {', and '.join(changes)}. What was done before is kept.")
        reads = changes_in_reads(before.reads_of(1), plan.reads_of(1))
        is_retyped = is_other_work(before.work, plan.work)
        if not reads and not is_retyped:
            return
        reached = {id: task for id, task in self.ledger.tasks.items() if self._is_affected(id)}
        passed = sum(map(_has_passed_first_step, reached.values()))
        what = fingerprints.kind_of(plan.work)
        if self.choice == RERUN:
            if any(map(self.is_to_rerun, reached)):
                cause = f"{what} has changed" if is_retyped else ", and ".join(reads)
                self.notices.append(f"What was done before is done again, since {cause}.")
            for id in filter(self.is_to_rerun, reached):
                self._redo(id, _WORK_CHANGED.format(what))
            self._keep(reached)
        elif not passed and not self._still_good and not self.carries_on:
            self.give_failed_another_try(reached, 1, what)
        elif self.choice == KEEP or not passed:
            self._keep(reached)
        else:
            how = _contrast_work(before.work, plan.work) if is_retyped else "\n".join(f"    {one}" for one in reads)
            count = sum(task.state != INTERRUPTED for task in reached.values())
            raise Changed(
                f"{what.capitalize()} has changed since it succeeded for {passed:,} of the tasks:\n"
                f"{how}\n{_choose(count)}"
            )

    def give_failed_another_try(self, ids: Iterable[str], step: int, what: str) -> None:
        """A step that has changed before any task passed it was probably mistyped."""
        failed = [id for id in ids if self.task(id).state == FAILED and self.task(id).cause not in DECIDED]
        for id in failed:
            later = self.task(id).later if step > 1 else None
            self.clear(id, step, later, f"{what} changed before anything had succeeded")
        if failed:
            those = "the task that failed runs" if len(failed) == 1 else f"the {len(failed):,} tasks that failed run"
            self.notices.append(f"{what.capitalize()} has changed and had not yet succeeded, so {those} again.")

    def of_earlier_choices(self, task_list: TaskList) -> None:
        """`rerun` also takes back every `keep`."""
        if self.choice != RERUN:
            return
        for new_id in task_list.ids:
            id = self._old_id(new_id)
            if id not in self.ledger.tasks or self._renamed.get(id, id) != new_id or id in self.decisions:
                continue
            task = self.task(id)
            if task.stale_from and task.is_done:
                self.clear(id, task.stale_from, task.later, _KEPT_BEFORE)
            elif task.stale_from:
                self._redo(id, _KEPT_BEFORE)
            elif task.state == NO_TRACE and task.cause == Cause.MAYBE_EDITED:
                self.decisions[id] = Hold(new_id, self._now, RUN, self._by)

    # The records

    def _old_id(self, id: str) -> str:
        return self._old_ids.get(id, id)

    def _is_affected(self, id: str) -> bool:
        return self.ledger.attempted(id) and id not in self._still_good

    def is_to_rerun(self, id: str) -> bool:
        return self.choice == RERUN and (self._given is None or self._renamed.get(id, id) in self._given)

    def note(self, id: str, kind: Any, data: dict[str, Any]) -> None:
        task = self.task(id)
        new_id = self._renamed.get(id, id)
        note = Note(id=new_id, state=task.state, attempt=task.attempts, at=self._now, kind=kind, data=data)
        self.notes.append(note)
        self._renumbered[id] = after_note(task, note)

    def _keep(self, ids: Iterable[str]) -> None:
        for id in ids:
            task = self.task(id)
            if (task.is_done or task.step > 1) and task.stale_from != 1 and id not in self.decisions:
                self.note(id, "kept", {"step": 1})

    def _redo(self, id: str, why: str) -> None:
        """Send a task back to its first step. An interrupted one stays held: its attempt may have acted."""
        task = self.task(id)
        if task.state in (SUCCEEDED, FAILED):
            self.clear(id, 1, None, why)
        elif task.state == INTERRUPTED and (task.step > 1 or task.steps):
            # An inspection of an earlier step would find the old work.
            self.hold(id, PERSON if task.held else task.next, 1, why, afresh=True)

    def clear(self, id: str, step: int, later: tuple[int, ...] | None, why: str) -> None:
        decision = self._decision(id, Verdict.RERUN, RUN, step, why)
        self.decisions[id] = replace(decision, later=later, afresh=step == 1)

    def hold(self, id: str, next: Next | None, step: int, why: str, *, afresh: bool) -> None:
        task = self.task(id)
        decision = self._decision(id, Verdict.HELD, next, step, why)
        later = task.later if step == task.step and not afresh else None
        self.decisions[id] = replace(decision, state=INTERRUPTED, later=later, afresh=afresh)

    def _decision(self, id: str, verdict: Verdict, next: Next | None, step: int, why: str) -> Decision:
        task = self.task(id)
        return Decision(
            id=self._renamed.get(id, id),
            state=task.state,
            attempt=task.attempts,
            at=self._now,
            verdict=verdict,
            by=self._by,
            next=next,
            cause=task.cause,
            step=step,
            note=why,
        )


def is_for_a_change(decision: Decision) -> bool:
    """Whether a revision made it, to have a task done again with another input or other work."""
    note = decision.note
    return note in (_KEPT_BEFORE, _INPUT_CHANGED) or bool(re.fullmatch(_WORK_CHANGED.format(r"the \w+"), note))


def has_changed(before: Plan, plan: Plan) -> bool:
    """Whether the first step, or what it reads, has."""
    return is_other_work(before.work, plan.work) or bool(changes_in_reads(before.reads_of(1), plan.reads_of(1)))


def is_other_work(before: Work, work: Work) -> bool:
    """Whether the first step differs. A batch adopted from another program's log does not say what its tasks ran."""
    if before.function is not None and work.function is not None:
        return not fingerprints.is_same_function(before, work)
    return before != Work() and replace(before, then=()) != replace(work, then=())


def contrast(before: Any, now: Any) -> str:
    """Two lines that show where two inputs or commands part."""
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        old, new = ({column_key(name): text for name, text in row.items()} for row in (before, now))
        names = [name for name in old | new if old.get(name, "") != new.get(name, "")]
        if names:
            before, now = ({name: row[name] for name in names if name in row} for row in (old, new))
    texts = [text if isinstance(text, str) else msgspec.json.encode(text).decode() for text in (before, now)]
    if texts[0] == texts[1]:  # 1 and "1"
        texts = [msgspec.json.encode(text).decode() for text in (before, now)]
    skip = max(0, len(commonprefix(texts)) - WIDTH // 2) if max(map(len, texts)) > WIDTH else 0
    was, is_now = (("…" if skip else "") + abridged(text[skip:]) for text in texts)
    return f"    was: {was}\n    now: {is_now}"


def _contrast_work(before: Work, work: Work) -> str:
    was = describe(before)
    now = describe(work)
    if was != now:
        return contrast(was, now)
    names = fingerprints.differing(before, work)
    lines = [fingerprints.in_words(names, work)] if names else []
    if not names or (work.function in names and before.code != work.code):
        lines.append(contrast(before.code or was, work.code or now))
    return "\n".join(lines)


def _choose(count: int) -> str:
    those = "that one task" if count == 1 else f"those {count:,} tasks"
    rename = either(command="name a batch with -b", library="give the Batch another name")
    return (
        f"Nothing ran. Say {option('changed', KEEP)} to keep what was done, or {option('changed', RERUN)} to do "
        f"{those} again; untouched tasks run either way. For a separate job, {rename}."
    )


def _has_passed_first_step(task: TaskState) -> bool:
    finished_steps = any(named.done for named in (task.steps or {}).values())
    return task.state == SUCCEEDED or task.step > 1 or finished_steps
