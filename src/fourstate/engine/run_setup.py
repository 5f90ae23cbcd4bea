"""What a run records before anything starts: its list, its plan, and what the changes to them call for."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.decisions import DecisionDraft, decide_about, decide_each, hold_for_damage, in_state
from fourstate.core.ledger import Ledger
from fourstate.core.options import RERUN, Options, remembered
from fourstate.core.records import (
    Decision,
    Fact,
    Joined,
    Listed,
    ListForm,
    Order,
    Plan,
    Record,
    Rows,
    Start,
    StopAsked,
    Unpause,
    Unpaused,
    Work,
)
from fourstate.core.spelling import abridged, option
from fourstate.core.states import CLEARED, FAILED, Cause, Verdict
from fourstate.core.tasklist import recording
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.inputs import StoredInputs
from fourstate.core.tasklist.revision import (
    UNPLACED,
    Difference,
    Replacement,
    Revision,
    has_changed,
    is_other_work,
    unplaced_in,
)
from fourstate.core.transitions import UNTOUCHED
from fourstate.engine.liveness import Liveness
from fourstate.errors import Busy, UsageError
from fourstate.log.journal import Journal
from fourstate.stores import redacted
from fourstate.system.host import THIS_HOST, user_name

if TYPE_CHECKING:
    from fourstate.core.tasklist.steps import StepChange


class RunRequest(Struct):
    """What a run asks for. With no `task_list`, the list stays as the log has it."""

    plan: Plan
    options: Options
    task_list: TaskList | None = None
    read_with: dict[str, Any] = {}  # the options that said how to read the list's file
    form: ListForm | None = None
    only: Collection[str] | None = None
    from_step: int | None = None
    order: Order | None = None
    only_adds: bool = False  # the list takes no task off the batch
    carries_on: bool = False  # as `resume` does, whatever has become of the scripts that the plan names
    replaced: dict[str, Replacement] = {}  # tasks whose inputs read as they did, but stand for something else
    stamp_of: Callable[[Start], dict[str, str] | None] | None = None
    facts: list[Fact] = []  # to be recorded with the plan
    say: str = ""  # to the agents of the tasks in `only`


def make_plan(work: Work, folder: str, options: Mapping[str, Any]) -> Plan:
    if folder != folder.encode(errors="replace").decode():
        raise UsageError("This folder's path is not valid UTF-8, so a log cannot hold it. Run from another folder.")
    kept = remembered(options)
    if "also" in kept:
        kept["also"] = list(map(redacted, kept["also"]))
    return Plan(work, folder, kept)


class RunSetup:
    """Works out the records for a request. The costly comparison is redone only if the log's list changes."""

    def __init__(self, request: RunRequest, journal: Journal | None) -> None:
        self._request = request
        self._journal = journal
        self._host = journal.host if journal else THIS_HOST
        self._ledger = journal.ledger if journal else Ledger()
        self._digest = request.task_list.digest() if request.task_list else ""
        self._compared_at = -1  # the ledger's `lists_given`
        self._arrivals_compared = 0
        self._difference: Difference | None = None
        self._new_rows: TaskList | None = None
        self._listed: Listed | None = None  # unless the log has the list already
        self.notices: list[str] = []

    def commit(self, joined: Joined, liveness: Callable[[], Liveness]) -> None:
        """Record the request and the runner's joining in one commit, after the bulk of a long list."""
        journal = self._journal
        ledger = self._ledger
        assert journal
        staged: Listed | None = None
        last_rows: list[Record] = []

        def decide() -> list[Record]:
            if self._is_out_of_date() or not ledger.runners.keys() <= others.runners:
                return []
            return [*last_rows, *self.records(others), joined]

        while True:
            others = liveness()
            self.records(others)  # refuse before anything is written
            if self._listed is not staged:
                staged = self._listed
                last_rows = recording.stage(self._rows(), journal.commit)
            if journal.commit(decide):
                return

    def preview(self, others: Liveness) -> Ledger:
        """The ledger as it would be after `commit`. Nothing is written, so the journal is of no more use."""
        records = self.records(others)
        self._ledger.fold([*self._rows(), *records])
        return self._ledger

    def _rows(self) -> Iterator[Rows]:
        if self._listed and self._new_rows:
            yield from recording.rows(self._new_rows, self._listed.token)

    def _is_out_of_date(self) -> bool:
        """Additions count only if they bear on this list, so that a stream of them cannot keep a run from joining."""
        ledger = self._ledger
        task_list = self._request.task_list
        if ledger.lists_given != self._compared_at:
            return True
        added = set(ledger.amendments.arrivals[self._arrivals_compared :])
        if not (added and task_list and self._listed and ledger.listed):
            return False
        return task_list.rule != ledger.listed.rule or not added.isdisjoint(task_list.ids)

    def _compare(self) -> None:
        ledger = self._ledger
        task_list = self._request.task_list
        self._compared_at = ledger.lists_given
        self._arrivals_compared = len(ledger.amendments.arrivals)
        self._difference = None
        self._listed = None
        if task_list is None or self._is_recorded(task_list):
            return
        listed = Listed(
            token=os.urandom(4).hex(),
            at=self._host.now(),
            rule=task_list.rule,
            digest=self._digest,
            columns=task_list.columns,
            source=task_list.source,
            read_with=self._request.read_with,
            form=self._request.form,
        )
        if ledger.listed:
            self._difference = self._difference_from_log(task_list, ledger.listed)
        if self._difference and self._request.only_adds:
            _refuse_other_shape(ledger, task_list, self._difference)
            self._new_rows, self._listed = recording.joining(ledger, task_list, self._difference, listed)
        else:
            self._new_rows, self._listed = recording.replacing(ledger, task_list, self._difference, listed)

    def _is_recorded(self, task_list: TaskList) -> bool:
        listed = self._ledger.listed
        if listed is None or self._ledger.list_in_doubt:
            return False
        has_moved = task_list.source not in (None, listed.source)
        has_new_form = listed.form not in (None, self._request.form)
        is_another_file = (has_moved or has_new_form) and not self._request.only_adds
        return (listed.digest, listed.rule) == (self._digest, task_list.rule) and not is_another_file

    def _difference_from_log(self, task_list: TaskList, listed: Listed) -> Difference:
        from fourstate.core.tasklist.differences import compare
        from fourstate.log.stored_inputs import stored_inputs

        request = self._request
        ledger = self._ledger
        assert self._journal
        stored = StoredInputs(task_list.by_id)
        may_be_renamed = task_list.rule != listed.rule or unplaced_in(ledger)
        if not request.only_adds or may_be_renamed or not ledger.tasks.keys().isdisjoint(task_list.ids):
            stored = stored_inputs(self._journal, task_list.by_id)
        return compare(ledger, stored, task_list, only_adds=request.only_adds, folder=request.plan.folder)

    def records(self, others: Liveness) -> list[Record]:
        ledger = self._ledger
        request = self._request
        now = self._host.now()
        by = user_name()
        _refuse_unless_joining(others, ledger, request.options)
        if self._is_out_of_date():
            self._compare()
        renamed = self._renamed()
        given = request.only if request.only_adds else None
        revision = Revision(
            ledger,
            renamed,
            choice=request.options.get("changed"),
            carries_on=request.carries_on,
            given=given,
            by=by,
            now=now,
        )
        is_rewritten = self._revise(revision, others, renamed)
        records: list[Record] = []
        if request.task_list:
            records += recording.renaming(ledger, renamed, request.task_list, now)
        if is_rewritten and ledger.runners:  # they are out of contact, and may come back
            records.append(StopAsked(now, by, tuple(ledger.runners)))
        records += filter(None, (self._listed, request.order))
        if (plan := self._plan()) != ledger.plan:
            records.append(plan)
        records += request.facts
        if self._difference and self._difference.unplaced != unplaced_in(ledger):
            records.append(Fact(UNPLACED, now, {"ids": self._difference.unplaced}))
        records += revision.notes
        records += revision.decisions.values()
        if self._journal and plan.work.function and revision.decisions:
            from fourstate.engine.carried_steps import carried_steps

            records += carried_steps(self._journal, revision.decisions, request.replaced)
        records += self._holds_for_damage(renamed, now)
        if request.say:
            follow_up = DecisionDraft(Verdict.CONTINUE, by, "a follow-up", say=request.say)
            records += decide_each(ledger, request.only or (), follow_up, now)
        else:
            records += self._reruns(revision, renamed, by, now)
        if ledger.pause and request.options.get("now"):
            records.append(Unpause(now, by))
        if ledger.amendments.paused and request.options.get("now"):
            records.append(Unpaused(now, by))
        self.notices = [*self._about_the_list(), *revision.notices]
        return records

    def _renamed(self) -> dict[str, str]:
        """An untouched task needs no new id if the new list takes its place."""
        ledger = self._ledger
        new_ids = self._difference.renamed if self._difference else {}
        if not new_ids or self._request.only_adds:
            return new_ids
        amended = ledger.amendments.added | ledger.amendments.withdrawn
        return {old: new for old, new in new_ids.items() if ledger.tasks[old] is not UNTOUCHED or old in amended}

    def _plan(self) -> Plan:
        """A joiner's options and folder are its own, and are not remembered."""
        plan = self._request.plan
        before = self._ledger.plan
        if before and before.folder and self._request.options.get("join"):
            return replace(plan, options=before.options, folder=before.folder, store=before.store)
        return plan

    def _revise(self, revision: Revision, others: Liveness, renamed: dict[str, str]) -> bool:
        """True if the command or the inputs change in a way that another runner could not follow."""
        ledger = self._ledger
        request = self._request
        difference = self._difference or Difference()
        before = ledger.plan if ledger.plan and ledger.plan.work != Work() else request.plan
        steps = _revise_steps(revision, before, request.plan)
        source = self._listed and self._listed.source
        may_undo_a_change = ledger.plan and (difference.edited or has_changed(ledger.plan, request.plan))
        if self._journal and may_undo_a_change and source in (None, ledger.listed and ledger.listed.source):
            from fourstate.engine.going_back import earlier_successes

            still_good, displaced = earlier_successes(self._journal, request.plan, difference)
            revision.restore(still_good - request.replaced.keys(), displaced)
        revision.of_list(difference)
        revision.of_inputs(request.replaced)
        revision.of_work(before, request.plan)
        if request.task_list:
            revision.of_earlier_choices(request.task_list)
        is_same_work = not is_other_work(before.work, request.plan.work) and before.work.then == request.plan.work.then
        reruns_all = (
            not (is_same_work and before.reads == request.plan.reads) and request.options.get("changed") == RERUN
        )
        if is_same_work and not (reruns_all or difference.edited or difference.renamed):
            return False
        affects_all = reruns_all or renamed or (steps and steps.renumbers)
        _refuse_if_in_use(others, ledger, renamed, ledger.tasks if affects_all else difference.edited)
        return True

    def _holds_for_damage(self, renamed: dict[str, str], now: float) -> list[Decision]:
        task_list = self._request.task_list
        if not task_list or not self._ledger.list_in_doubt:
            return []
        known = self._ledger.tasks.keys() | renamed.values()
        steps = self._request.plan.work.steps
        why = "the damage could hide its row and its start"
        return [hold_for_damage(id, UNTOUCHED, steps, now, why) for id in task_list.ids if id not in known]

    def _reruns(self, revision: Revision, renamed: dict[str, str], by: str, now: float) -> Iterator[Record]:
        ledger = self._ledger
        request = self._request
        ids = in_state(ledger, FAILED) if request.options.get("retry_failed") else []
        if step := request.from_step:
            ids += [id for id, task in ledger.shown() if task.next in CLEARED and revision.task(id).step > step]
        rerun = DecisionDraft(Verdict.RERUN, by, "retry", from_step=request.from_step)
        go_on = DecisionDraft(Verdict.CONTINUE, by, "retry")
        for id in dict.fromkeys(ids):
            new_id = renamed.get(id, id)
            if id not in revision.decisions and (request.only is None or new_id in request.only):
                task = revision.task(id)
                goes_on = task.continuation is not None and not request.from_step
                yield from decide_about(task, new_id, go_on if goes_on else rerun, request.plan.work.steps, now)

    def _about_the_list(self) -> Iterator[str]:
        difference = self._difference
        task_list = self._request.task_list
        if difference is None or task_list is None or self._request.only_adds:
            return
        if difference.moved:
            yield f"{difference.moved:,} of the inputs have only moved to other keys, so they keep their results."
        ledger = self._ledger
        given = task_list.by_id.places

        def stays(id: str | None) -> bool:
            return id in given or id in ledger.removed or id in ledger.amendments.added

        absent = (id for id, task in ledger.tasks.items() if task.next is not None and id not in given)
        dropped = [id for id in absent if not stays(id) and not stays(difference.renamed.get(id))]
        if dropped:
            rows = "1 unfinished task is" if len(dropped) == 1 else f"{len(dropped):,} unfinished tasks are"
            yield f"{rows} no longer on the list, and will not run, such as {abridged(dropped[0])!r}."


def _revise_steps(revision: Revision, before: Plan, plan: Plan) -> StepChange | None:
    if before.work.then == plan.work.then and before.reads == plan.reads:
        return None
    from fourstate.core.tasklist.step_revision import StepRevision
    from fourstate.core.tasklist.steps import StepChange

    if steps := StepChange(before, plan):
        StepRevision(revision, steps).revise()
    return steps


def _refuse_unless_joining(others: Liveness, ledger: Ledger, options: Options) -> None:
    working = [runner for runner in others.alive if runner.runner not in ledger.leaving]
    if working and not options.get("join"):
        raise Busy(
            f"{name_runner(working[0])} is working on this batch, so nothing was started. "
            f"Add {option('join', True)} to share the work, or watch it with `fourstate status --watch`."
        )


def _refuse_other_shape(ledger: Ledger, task_list: TaskList, difference: Difference) -> None:
    """One command cannot run both lines and rows, so those of the old shape could never finish."""
    assert ledger.listed
    if (ledger.listed.columns is None) == (task_list.columns is None):
        return
    given = set(task_list.ids)
    for id, task in ledger.shown():
        if task.next is not None and difference.renamed.get(id, id) not in given:
            theirs = "lines" if ledger.listed.columns is None else "rows of a table"
            raise UsageError(
                f"This batch's unfinished tasks, such as {abridged(id)!r}, are {theirs}, and these are not. "
                "Nothing ran. Give these in the same form, or as another batch."
            )


def name_runner(runner: Joined) -> str:
    since = datetime.fromtimestamp(runner.at).strftime("%b %d %H:%M:%S")
    return f"Another runner (pid {runner.pid} on {runner.host}, started by {runner.user} at {since})"


def _refuse_if_in_use(others: Liveness, ledger: Ledger, renamed: Collection[str], affected: Container[str]) -> None:
    """A result that is still to come names its task by the old id, and a running task takes no decision."""
    for id in renamed:
        if ledger.tasks[id].cause == Cause.LOST_CONTACT and ledger.tasks[id].start:
            raise Busy(
                f"Task {id!r} may still be running on a host that lost contact, so its id cannot change now. "
                "Wait for its result, or decide about it with `fourstate resolve`."
            )
    ended = {result.id for result in others.results}
    running = next((id for id in ledger.running if id in affected and id not in ended), None)
    if others.alive or running is not None:
        who = name_runner(others.alive[0]) if others.alive else f"Task {running!r}"
        raise Busy(
            f"{who} is still working with the command and inputs as they were, so they cannot change now. "
            "Wait for it, or end it with `fourstate stop`."
        )
