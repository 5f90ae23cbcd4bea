"""The successes that stand again when a change is undone, as after trying a new prompt on a few tasks.

A later attempt may have overwritten what a success left. If it failed, a person chooses; if not, that success is over.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.records import Decision, Listed, Note, Plan, Renamed, Result, Rows, Start, Work
from fourstate.core.states import FAILED, SUCCEEDED, Verdict
from fourstate.core.tasklist.identity import hashed_id
from fourstate.core.tasklist.revision import TAKEN_BACK, Difference, has_changed, is_for_a_change
from fourstate.log import history
from fourstate.log.journal import Journal


class _Past(Struct, gc=False):
    """Digests of a task's input."""

    latest: str
    attempted: str | None = None  # in its latest attempt, if that was at this run's work
    answered: str | None = None  # likewise in the attempt that gave `answer`
    answer: Result | None = None  # a success that only failures have followed

    def take(self, event: Result | Decision | Note) -> None:
        if isinstance(event, Result):
            if event.state != FAILED:
                has_value = event.state == SUCCEEDED and not event.cause
                self.answered = self.attempted if has_value else None
                self.answer = replace(event, value=event.value.copy()) if self.answered else None
        elif isinstance(event, Decision) and event.note == TAKEN_BACK:
            self.attempted = self.answered
        elif _is_final(event):
            self.attempted = self.answered = None
        elif isinstance(event, Decision) and event.verdict == Verdict.SUCCEEDED:
            self.answered = None


def earlier_successes(journal: Journal, plan: Plan, difference: Difference) -> tuple[set[str], dict[str, Result]]:
    """The tasks that succeeded at this very work and input: those not attempted since, and those that have failed.

    They go by their ids in the ledger.
    """
    ids = _worth_a_look(journal, plan, difference)
    if not ids:
        return set(), {}
    edited = {new: _digest(now) for new, (_, now) in difference.edited.items()}
    pasts = _pasts(journal, plan, ids)
    good: set[str] = set()
    displaced: dict[str, Result] = {}
    for id in ids & pasts.keys():
        past = pasts[id]
        now = edited.get(difference.renamed.get(id, id), past.latest)
        if journal.ledger.tasks[id].state == SUCCEEDED:
            if past.attempted == now:
                good.add(id)
        elif past.answer and past.answered == now and plan.work.function and not plan.file_fields:
            displaced[id] = past.answer
    if good and plan.file_fields:
        from fourstate.engine.listed_files import ListedFiles

        inputs = {id: input for id, input in history.inputs(journal, good).items() if id in good}
        files = ListedFiles(plan, inputs.values())
        good -= files.replaced(journal, inputs, counts=lambda _: True).keys()
    return good, displaced


def _worth_a_look(journal: Journal, plan: Plan, difference: Difference) -> set[str]:
    """Few runs have any, so few read the whole log."""
    tasks = journal.ledger.tasks
    before = journal.ledger.plan
    if before is None or before.work.then or plan.work.then:
        return set()
    if has_changed(before, plan):
        is_a_return = any(_is_surely_the_same(earlier, plan) for earlier in history.plans(journal))
        ids = list(tasks) if is_a_return else []
    else:
        old_ids = {new: old for old, new in difference.renamed.items()}
        edited = (old_ids.get(id, id) for id in difference.edited)
        ids = [id for id in edited if tasks[id].next or tasks[id].stale_from]
    return {id for id in ids if tasks[id].state in (SUCCEEDED, FAILED) and not tasks[id].lacks_value}


def _is_surely_the_same(earlier: Plan, plan: Plan) -> bool:
    """What `earlier` did not record may have been anything."""
    knows_all = earlier.work != Work() and _names_in(plan) <= _names_in(earlier)
    return knows_all and not earlier.work.then and not has_changed(earlier, plan)


def _names_in(plan: Plan) -> set[str]:
    return {*(plan.work.fingerprint or ()), *plan.reads_of(1)}


def _pasts(journal: Journal, plan: Plan, ids: Container[str]) -> dict[str, _Past]:
    pasts: dict[str, _Past] = {}
    staged: dict[str, dict[str, str]] = {}
    has_renames = bool(journal.ledger.first_ids)
    is_this_work = False
    source = None
    for record in journal.scan():
        match record:
            case Plan():
                is_this_work = _is_surely_the_same(record, plan)
            case Rows():
                rows = zip(record.ids, history.inputs_in(record), strict=True)
                digests = {id: _digest(input) for id, input in rows if has_renames or id in ids}
                staged.setdefault(record.token, {}).update(digests)
            case Listed():
                if record.source not in (None, source):  # the same names in another list may mean other files
                    source = record.source
                    pasts = {id: _Past(past.latest) for id, past in pasts.items()}
                for id, digest in staged.pop(record.token, {}).items():
                    pasts.setdefault(id, _Past(digest)).latest = digest
            case Renamed():
                pasts.update({new: pasts.pop(old) for old, new in record.ids.items() if old in pasts})
            case Start(id=id) if id in pasts:
                pasts[id].attempted = pasts[id].latest if is_this_work else None
            case Result(id=id) | Decision(id=id) | Note(id=id) if id in pasts:
                pasts[id].take(record)
    return pasts


def _is_final(record: Decision | Note) -> bool:
    """Whether it puts an answer out of date for good: a person wants another, or the task's file was replaced."""
    if isinstance(record, Note):
        return "stamp" in (record.data or ())
    return record.verdict not in (Verdict.SUCCEEDED, Verdict.HELD) and not is_for_a_change(record)


def _digest(input: Any) -> str:
    return hashed_id(input, is_row=False)
