"""The dispatcher of a run. Each turn it commits what the scheduler proposes, and hands out the jobs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf

from fourstate.core import summary
from fourstate.core.decisions import DecisionDraft
from fourstate.core.outcomes import Outcome, ResultRules
from fourstate.core.records import Record, Start
from fourstate.core.scheduling.checks import Questions
from fourstate.core.scheduling.gates import UNKNOWN_DEMANDS, Demands
from fourstate.core.scheduling.hand import Gathering
from fourstate.core.scheduling.proposal import Check, CheckKind, Proposal
from fourstate.core.scheduling.scheduler import Scheduler
from fourstate.core.scheduling.stop_request import Stop, StopRequest, Urgency
from fourstate.core.states import Cause, StopReason
from fourstate.engine.committer import LOST_START, Committer
from fourstate.engine.deadlines import Deadlines
from fourstate.engine.flusher import Flusher, check_folder
from fourstate.engine.live_changes import Adapter, LiveChanges, TakesEverything
from fourstate.engine.loop import TICK, Dispatcher, Job
from fourstate.engine.membership import Membership
from fourstate.engine.run_setup import RunRequest
from fourstate.errors import Busy, FourstateError, StoreError, Unreachable
from fourstate.log.journal import Journal
from fourstate.system.shield import shielded

OUTAGE_PATIENCE = 600.0
"""How long a run waits for a store that is out of reach, unless it was told to wait."""
_NO_QUESTIONS = Questions()
_END_TASKS = Urgency.END_TASKS


def _ignore(*_: object) -> None:
    pass


class Runner(Dispatcher):
    """One thread at a time may call it. Others may commit through its journal meanwhile."""

    @shielded
    def __init__(
        self,
        journal: Journal,
        request: RunRequest,
        *,
        stop_request: StopRequest | None = None,
        questions: Questions = _NO_QUESTIONS,
        demands: Demands = UNKNOWN_DEMANDS,
        adapter: Adapter | None = None,
        say: Callable[[str], None] = _ignore,
        on_commit: Callable[[Sequence[Record]], None] = _ignore,
        on_own_commit: Callable[[Sequence[Record], Sequence[Start]], None] = _ignore,
    ) -> None:
        """Join the batch. `say` gets notices for a person, and `on_commit` our records once they are durable.

        `on_own_commit` gets them first, with the starts apart, but for those that we make on behalf of dead runners.
        """
        self.journal = journal
        self._host = journal.host
        self.stop_request = stop_request or StopRequest()
        self._options = options = request.options
        self._questions = questions
        self._say = say
        self._on_commit = on_commit
        self._on_own_commit = on_own_commit
        self._next_tick = 0.0
        self._outage_began: float | None = None
        check_folder(options)
        self.deadlines = Deadlines(options, self._host.monotonic)
        self.membership = Membership(journal, request, say, on_commit)
        self.id = self.membership.id
        self._flusher = Flusher(journal, self.id, options, say)
        rules = ResultRules(
            steps=request.plan.work.steps,
            retries=options.get("retries"),
            only_recoverable=bool(options.get("retry_on")),
            stamp_of=request.stamp_of,
            jitter=self._host.random,
        )
        self._scheduler = Scheduler(
            journal.ledger,
            self.id,
            options,
            rules,
            self._host.now(),
            self.stop_request,
            inspects=questions.inspects,
            checks_claims=questions.checks_claims,
            only=request.only,
            demands=demands,
        )
        self._changes = LiveChanges(
            journal.ledger, self._scheduler, self.deadlines, adapter or TakesEverything(), self._host
        )
        self._gathering = Gathering(self._scheduler.hand)
        self._committer = Committer(journal, self._scheduler, self.membership.presence)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def started(self) -> int:
        """How many starts this runner has recorded."""
        return self._scheduler.started

    @property
    def in_hand(self) -> int:
        return len(self._scheduler.hand.busy)

    @property
    def has_unrecorded(self) -> bool:
        return bool(self._scheduler.hand.ended)

    def say(self, notice: str) -> None:
        self._say(notice)

    def began(self, job: Start | Check) -> None:
        self.deadlines.start(job)

    def ended(self, job: Start | Check) -> None:
        self.deadlines.clear(job)

    @shielded
    def finish(self, start: Start, outcome: Outcome) -> None:
        if self.deadlines.is_in_use:
            self.deadlines.clear(start)
        self._scheduler.finish(start, outcome, self._host.now())

    @shielded
    def answer(self, check: Check, draft: DecisionDraft | None) -> None:
        self.deadlines.clear(check)
        self._scheduler.answer(check, draft)

    def fail(self, error: FourstateError) -> None:
        if isinstance(error, StoreError | Busy):
            why = Stop(StopReason.STORE_TROUBLE)
        else:
            why = Stop(StopReason.ERROR, str(error).partition(". ")[0])
        self.stop_request.ask(why, Urgency.FINISH_STEPS, error)

    @shielded
    def turn(self, *, may_start: bool = True) -> list[Job]:
        jobs: list[Job] = []
        now = self._host.monotonic()
        if now >= self.deadlines.soonest:
            jobs += self.deadlines.overdue()
        if self.stop_request.urgency is _END_TASKS:
            for job in self._scheduler.hand.busy.values():
                jobs += self.deadlines.end_now(job, Cause.SIGNAL)
        try:
            if now >= self._next_tick:
                self._next_tick = now + TICK
                self._look_around(jobs)
            elif self._outage_began is not None:  # the store is tried only once a tick
                self._committer.keep_unsent()
                return jobs
            self._commit(jobs, may_start)
        except Unreachable as error:
            self._wait_out_outage(error)
            self._committer.keep_unsent()
        except (StoreError, Busy) as error:
            self.fail(error)
            self._committer.keep_unsent()
        return jobs

    def _commit(self, jobs: list[Job], may_start: bool) -> None:
        scheduler = self._scheduler
        if self._flusher.comes_before_results and scheduler.hand.ended:
            self._flusher.before_results()
            self._heed_flush_error()
        while True:
            began = self._host.monotonic()
            proposal = self._committer.commit(may_start)
            if proposal.starts:
                self._gathering.note_commit(self._host.monotonic() - began)
                jobs += proposal.starts
            if proposal.records:
                self._recorded(proposal)
            if proposal.checks and self._take_checks(proposal, jobs):
                continue
            # Else go round again: a decision may have cleared a task, or a result left one to inspect.
            if proposal.starts or not proposal.records or len(scheduler.hand.busy) >= scheduler.hand.size:
                break
        if self._outage_began is not None:
            self._outage_began = None
            self.say("The store is back.")

    def _recorded(self, proposal: Proposal) -> None:
        before_starts = proposal.records[: len(proposal.records) - len(proposal.starts)]
        self._flusher.note(before_starts)
        self._on_own_commit(before_starts, proposal.starts)
        self._on_commit(proposal.records)

    def _heed_flush_error(self) -> None:
        if self._flusher.error:
            self.fail(self._flusher.error)

    def _take_checks(self, proposal: Proposal, jobs: list[Job]) -> bool:
        """Hand out the checks, but for those that the other logs answer. True if they answered any."""
        answered = False
        for check in proposal.checks:
            try:
                draft = self._questions.answer_from_logs(check.id) if check.kind == CheckKind.CLAIM else None
            except FourstateError as error:
                self.fail(error)
                self.answer(check, None)
                continue
            if draft:
                self.answer(check, draft)
                answered = True
            else:
                jobs.append(check)
        return answered

    def _look_around(self, jobs: list[Job]) -> None:
        """Take in what others have done: their records, their deaths, and their requests to end a task."""
        membership = self.membership
        scheduler = self._scheduler
        membership.presence.beat()
        if self._committer.in_doubt:
            self._settle_doubt(jobs)
        membership.recover()
        self._flusher.log_progress()
        self._heed_flush_error()
        membership.pass_on_notices()
        self._changes.take_in()
        scheduler.hand.orphans = membership.orphans()
        if limit := self.deadlines.task_limit:
            membership.end_orphans_older_than(limit)
        for start in list(self.journal.ledger.asked_to_end.values()):
            if scheduler.hand.busy.get(start.slot) is start:
                scheduler.spare(start.id)
                jobs += self.deadlines.end_now(start, Cause.SIGNAL)

    def _settle_doubt(self, jobs: list[Job]) -> None:
        if proposal := self._committer.settle_doubt():
            if proposal.records:
                self._recorded(proposal)
            for start in proposal.starts:  # other hosts may have given these up by now, so they do not begin
                self.finish(start, LOST_START)
            self._take_checks(proposal, jobs)

    def _wait_out_outage(self, error: Unreachable) -> None:
        now = self._host.monotonic()
        if self._outage_began is None:
            self._outage_began = now
            self.say(f"{error} Nothing new starts, and results are kept until it is back.")
        patience = inf if self._options.get("wait") else OUTAGE_PATIENCE
        if self.stop_request.is_impatient or now - self._outage_began > patience:
            self.fail(error)

    def patience(self) -> float:
        scheduler = self._scheduler
        can_commit = self._outage_began is None and self.stop_request.error is None
        if can_commit and scheduler.hand.ended:
            return 0.0
        wait = min(self._next_tick, self.deadlines.soonest) - self._host.monotonic()
        if can_commit and scheduler.wake != inf:
            wait = min(wait, scheduler.wake - self._host.now() + 0.001)
        return max(wait, 0.0)

    def time_to_gather(self) -> float:
        return self._gathering.seconds_to_wait(self._host.now()) if self._scheduler.hand.busy else 0.0

    def done(self) -> bool:
        if self._scheduler.hand.busy:
            return False
        if self.stop_request.error:
            return True
        if self._outage_began is not None:
            return False
        with self.journal.lock:
            self._changes.take_in()
            return self._scheduler.done(self._host.now()) and not self.membership.is_ending_orphans

    def exit_code(self) -> int:
        sharing = self.membership.others.alive if self._options.get("join") else []
        return summary.exit_code(self.journal.ledger, frozenset(runner.runner for runner in sharing))

    @shielded
    def close(self) -> None:
        """Record what is ready and leave. Attempts still in hand are left for recovery to find.

        Raises the error that stopped the run, if one did.
        """
        scheduler = self._scheduler
        self.stop_request.ask(self.stop_request.why or Stop(StopReason.FINISHED), Urgency.FINISH_STEPS)
        try:
            if scheduler.hand.ended and self._outage_began is None:
                self.turn()
            is_all_recorded = not scheduler.hand.busy and not scheduler.hand.ended and self._outage_began is None
            if is_all_recorded:
                self.membership.presence.clear_slots()  # or the flush would write their files too
            self._flusher.finish()
            self._heed_flush_error()
            if is_all_recorded:
                assert self.stop_request.why
                with suppress(StoreError, Busy):  # all results are in, so this matters to nobody's state
                    self._flusher.hold_the_rest()
                    self.membership.leave(self.stop_request.why)
            self.membership.pass_on_notices()
        finally:
            self._flusher.close()
            self.membership.close()
        error = self.stop_request.error
        if unsent := error and self._committer.about_unsent():
            kind = type(error) if isinstance(error, FourstateError) else StoreError
            raise kind(f"{error}\n{unsent}".strip())
        if error:
            raise error
