"""One runner's decisions: what to record, what to start, and when to stop.

`propose` may be called again and again, because another writer may get to the log first.
Nothing counts until `committed`.
"""

from collections.abc import Container
from typing import Literal, NamedTuple

from msgspec import Struct

from fourstate.core.backlog import Backlog
from fourstate.core.decisions import SEEN_ELSEWHERE, Ruling, decide
from fourstate.core.halting import DEFAULT_HALT_AFTER, Streak
from fourstate.core.ledger import Ledger
from fourstate.core.limits import LimitHit, is_short, pause_end
from fourstate.core.options import Options
from fourstate.core.outcomes import MOST_CUTOFFS, Outcome, Rules, delivery
from fourstate.core.quantities import interval, moment
from fourstate.core.records import Hold, Left, Pause, Record, Result, Start, Unpause
from fourstate.core.states import (
    BETWEEN_STEPS,
    INSPECT,
    INTERRUPTED,
    LIMIT,
    LOST_CONTACT,
    NO_TRACE,
    NOT_STARTED,
    PERSON,
    RUNNING,
    SUCCEEDED,
)
from fourstate.core.transitions import UNTOUCHED, Task

NEVER = float("inf")
HALT, MAX_TASKS, UNTIL, ASKED = "halt", "max tasks", "until", "asked to stop"
_BURST = 0.02  # seconds' worth of starts that a fast rate may put in one commit


class Stop(NamedTuple):
    """Why a runner starts no more tasks."""

    reason: str
    detail: str = ""
    tasks: tuple[str, ...] = ()


class Check(Struct, frozen=True):
    """A question for the outside world. "inspect": did it act? "claim": has anybody else taken it?"""

    kind: Literal["inspect", "claim"]
    id: str
    task: Task
    slot: int


class Proposal:
    __slots__ = ("answers", "checks", "ended", "records", "starts", "taken")

    def __init__(self, ended: int, answers: int) -> None:
        self.ended, self.answers = ended, answers
        self.records: list[Record] = []
        self.starts: list[Start] = []
        self.checks: list[Check] = []
        self.taken: dict[str, bool] = {}  # id: whether it came from `ready` rather than `doubtful`


class Scheduler:
    def __init__(
        self,
        ledger: Ledger,
        runner: str,
        options: Options,
        rules: Rules,
        now: float,
        *,
        inspects: bool = False,
        checks_claims: bool = False,
        only: Container[str] | None = None,
    ) -> None:
        self.ledger, self.runner, self.rules = ledger, runner, rules
        self.jobs = options.get("jobs", 1)
        self.busy: dict[int, Start | Check] = {}
        self.ended: list[tuple[Start, Result, LimitHit | None]] = []
        self.orphans = 0  # live tasks of runners that are dead or leaving; each takes a slot
        self.stopped: Stop | None = None
        self.spared: set[str] = set()  # ended by a person just now, so not to be rerun by a rule
        self.wake = NEVER  # when the last proposal will be out of date
        self.started = 0
        self._backlog = Backlog(ledger, only)
        self._inspects, self._checks_claims = inspects, checks_claims
        self._idempotent, self._waits = options.get("idempotent", False), options.get("wait", False)
        self._gap = interval(options["rate"]) if "rate" in options else 0.0
        self._until = moment(options["until"], now) if "until" in options else NEVER
        self._max_tasks = options.get("max_tasks")
        self._halt_after = NEVER if options.get("keep_going") else options.get("halt_after", DEFAULT_HALT_AFTER)
        self._streak = Streak()
        self._steps_go_on = True
        self._begun: set[str] = set()
        self._passed_over = False
        self._answers: list[tuple[Check, Ruling]] = []
        self._asked: dict[str, int] = {}  # id: the attempt that this runner has asked about
        self._unclaimed: set[str] = set()
        self._last_start = -NEVER
        self._open: Proposal | None = None

    def stop(self, why: Stop, *, at_once: bool = False) -> None:
        """Start no more tasks. Those in hand go through their remaining steps, unless `at_once`."""
        if self.stopped is None or (self.stopped.reason == LIMIT and why.reason != LIMIT):
            self.stopped = why
        self._steps_go_on &= not at_once

    def finish(self, start: Start, outcome: Outcome, now: float) -> None:
        del self.busy[start.slot]
        result = self.rules.result(self.ledger.tasks[start.id], start, outcome, now)
        self.ended.append((start, result, outcome.limit))
        if result.state == SUCCEEDED:
            self._streak.ids.clear()
        elif result.cause not in (BETWEEN_STEPS, NOT_STARTED, LIMIT) and self._streak.add(result) >= self._halt_after:
            self.stop(Stop(HALT, self._streak.line, tuple(self._streak.ids)))

    def answer(self, check: Check, ruling: Ruling | None) -> None:
        """Take a check's answer. For a claim, "rerun" means that it is free. None drops the check."""
        del self.busy[check.slot]
        if check.kind == "claim":
            del self._asked[check.id]
        if ruling and check.kind == "claim" and ruling.verdict == "rerun":
            self._unclaimed.add(check.id)
            self._backlog.ready.appendleft(check.id)
        elif ruling:
            self._answers.append((check, ruling))

    def propose(self, now: float, *, may_start: bool = True) -> Proposal:
        if self._open:
            for id, was_ready in reversed(self._open.taken.items()):
                (self._backlog.ready if was_ready else self._backlog.doubtful).appendleft(id)
        self._backlog.refresh(now)
        proposal = self._open = Proposal(len(self.ended), len(self._answers))
        self.wake = NEVER
        pause = self._record_results(proposal, now, may_start)
        if self._answers:
            self._record_answers(proposal, now)
        if self.runner in self.ledger.asked_to_stop:
            self.stop(Stop(ASKED))
        if self._backlog.doubtful and (self.stopped is None or self.stopped.reason == LIMIT):
            self._take_up_doubts(proposal, now)
        if self.stopped is None and may_start:
            self._fill_slots(proposal, pause, now)
        elif self.stopped and self.stopped.reason != LIMIT and self.busy and self.runner not in self.ledger.leaving:
            proposal.records.append(Left(self.runner, now, self.stopped.reason, finishing=True))
        proposal.records += proposal.starts
        return proposal

    def committed(self, proposal: Proposal) -> None:
        self._open = None
        del self.ended[: proposal.ended], self._answers[: proposal.answers]
        for start in proposal.starts:
            self.busy[start.slot] = start
        self.started += len(proposal.starts)
        if proposal.starts:
            self._last_start = proposal.starts[0].at
        if self._unclaimed:
            self._unclaimed.difference_update(start.id for start in proposal.starts)
        if self._max_tasks is not None:
            self._begun.update(start.id for start in proposal.starts)
        for check in proposal.checks:
            self.busy[check.slot] = check
            self._asked[check.id] = check.task.attempts

    def done(self, now: float) -> bool:
        """Whether nothing is in hand, and nothing more is this runner's to wait for."""
        if self.busy or self.ended or self._answers:
            return False
        self._backlog.refresh(now)
        settles = self._inspects or self._idempotent
        if settles and self._backlog.doubtful and (self.stopped is None or self.stopped.reason == LIMIT):
            return False
        if self.stopped:
            return True
        if self._has_more(now) or (settles and self.orphans):
            return False
        if self._passed_over:
            self.stop(Stop(MAX_TASKS))
        return True

    def _has_more(self, now: float) -> bool:
        return self._backlog.peek(now) is not None or self._backlog.next_retry() is not None

    def _record_results(self, proposal: Proposal, now: float, may_start: bool) -> Pause | None:
        """Add the results that are ready, and return the pause that will then be in force."""
        records, tasks, pause = proposal.records, self.ledger.tasks, self.ledger.pause
        for start, result, limit in self.ended:
            task = tasks[start.id]
            if task.start is not start and not task.awaits(result):
                records += delivery(task, result)
                continue
            records.append(result)
            if limit:
                streak = 0 if pause is None else pause.streak + start.probe
                until, stated = pause_end(limit, streak, now)
                if pause is None or start.probe or until > pause.until:
                    pause = Pause(now, round(until, 3), limit.kind, limit.message, start.id, stated, streak, start.step)
                    records.append(pause)
            elif start.probe and pause and _got_through(start, result, pause):
                pause = None
                records.append(Unpause(now, f"task {start.id} got through"))
            if result.cause == BETWEEN_STEPS and self._steps_go_on and may_start:
                proposal.starts.append(
                    Start(start.id, RUNNING, start.attempt, now, self.runner, start.slot, start.step + 1)
                )
        return pause

    def _record_answers(self, proposal: Proposal, now: float) -> None:
        # A result in this same commit would come between the answer and the task that it is about.
        ending = {start.id for start, _, _ in self.ended}
        for check, ruling in self._answers:
            if self.ledger.tasks.get(check.id) != check.task or check.id in ending:
                continue
            if check.kind == "claim":
                proposal.records.append(Hold(check.id, now, PERSON, ruling.by, SEEN_ELSEWHERE, ruling.note))
            else:
                proposal.records += decide(self.ledger, check.id, ruling, now)

    def _free_slots(self, proposal: Proposal) -> list[int]:
        """The slots that may be filled, lowest last."""
        busy: Container[int] = self.busy
        if proposal.starts or proposal.checks:
            busy = {
                *self.busy,
                *(job.slot for job in proposal.starts),
                *(job.slot for job in proposal.checks),
            }
        free = [slot for slot in range(min(self.jobs, len(self.ledger.tasks)) - 1, -1, -1) if slot not in busy]
        return free[self.orphans :] if self.orphans else free

    def _take_up_doubts(self, proposal: Proposal, now: float) -> None:
        doubtful, free = self._backlog.doubtful, self._free_slots(proposal)
        in_hand = {job.id for job in self.busy.values()}.union(start.id for start, _, _ in self.ended)
        while doubtful:
            id = doubtful[0]
            task = self.ledger.tasks[id]
            if task.held and id not in self.spared and id not in in_hand and id not in proposal.taken:
                if self._inspects and task.next == INSPECT and self._asked.get(id) != task.attempts:
                    if not free:
                        return
                    proposal.checks.append(Check("inspect", id, task, free.pop()))
                    proposal.taken[id] = False
                elif self._idempotent and _may_repeat(task) and all(c.id != id for c, _ in self._answers):
                    proposal.records += decide(self.ledger, id, Ruling("rerun", "idempotent", automatic=True), now)
                    proposal.taken[id] = False
            doubtful.popleft()

    def _fill_slots(self, proposal: Proposal, pause: Pause | None, now: float) -> None:
        backlog, tasks, taken = self._backlog, self.ledger.tasks, proposal.taken
        free = self._free_slots(proposal)
        room = len(free)
        if pause or self._gap or self._until != NEVER:
            room = min(room, self._allowance(proposal, pause, now))
        while (id := backlog.peek(now)) is not None:
            if id in taken or (self._max_tasks is not None and self._over_max(id, proposal)):
                backlog.ready.popleft()
                continue
            if not room:
                return
            backlog.ready.popleft()
            task = tasks[id]
            if task.step > self.rules.steps:
                proposal.records += decide(self.ledger, id, _NO_STEP_LEFT, now)
                taken[id] = True
                continue
            if self._checks_claims and task is UNTOUCHED and id not in self._unclaimed:
                if id in self._asked:
                    continue
                proposal.checks.append(Check("claim", id, task, free.pop()))
            else:
                proposal.starts.append(
                    Start(
                        id,
                        RUNNING,
                        task.attempts + 1,
                        now,
                        self.runner,
                        free.pop(),
                        task.step,
                        pause is not None,
                    )
                )
            taken[id] = True
            room -= 1
        self.wake = min(self.wake, backlog.next_retry() or NEVER)

    def _over_max(self, id: str, proposal: Proposal) -> bool:
        assert self._max_tasks is not None
        if id in self._begun:
            return False
        count = len(self._begun) + sum(start.id not in self._begun for start in proposal.starts)
        self._passed_over |= count >= self._max_tasks
        return count >= self._max_tasks

    def _allowance(self, proposal: Proposal, pause: Pause | None, now: float) -> int:
        """How many starts a pause, the rate and the deadline leave room for."""
        self.wake = self._until
        if now >= self._until:
            if self._has_more(now):
                self.stop(Stop(UNTIL))
            self.wake = NEVER
            return 0
        room = self.jobs
        if pause:
            if now < pause.until:
                self._unclaimed.clear()  # those answers will be stale by then
                short = is_short(pause.kind, pause.until - now, pause.streak)
                if not (self._waits or short) or (pause.until >= self._until and self._has_more(now)):
                    self.stop(Stop(LIMIT, pause.message))
                self.wake = min(self.wake, pause.until)
                return 0
            ending = {start.id for start, _, _ in self.ended}
            room = int(not any(start.probe and id not in ending for id, start in self.ledger.running.items()))
        if self._gap:
            # Another host's clock, or ours before it was set back, may have written a time still to come.
            logged = self.ledger.last_start
            last = logged if logged <= now else min(self._last_start, now)
            if self._last_start > now:
                self._last_start = now
            due = int(min(now - last, max(self._gap, _BURST)) / self._gap + 1e-6)
            self.wake = min(self.wake, (now if due else last) + self._gap)
            room = min(room, due)
        return room


_NO_STEP_LEFT = Ruling(SUCCEEDED, "fourstate", "its unfinished steps were taken off the command", automatic=True)


def _may_repeat(task: Task) -> bool:
    if task.state == NO_TRACE or task.conflict:
        return False
    return task.next == INSPECT or (task.cause == LOST_CONTACT and task.cutoffs < MOST_CUTOFFS)


def _got_through(start: Start, result: Result, pause: Pause) -> bool:
    ended_by_itself = result.state != INTERRUPTED or result.cause == BETWEEN_STEPS
    return ended_by_itself and start.at >= pause.at and start.step <= pause.step
