"""The simulation's processes: runners with the thinnest of drivers, and the tasks that they begin."""

import os
from contextlib import suppress

from simulation.machines import MemoryLog, SimulatedHost

from fourstate.core.decisions import BY_INSPECTION, DecisionDraft
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start
from fourstate.core.scheduling.checks import Questions
from fourstate.core.scheduling.proposal import Check
from fourstate.engine.liveness import presence, slots
from fourstate.engine.runner import Runner
from fourstate.errors import StoreError
from fourstate.log.journal import Journal


class Act:
    """One step of one task, really under way. What it did is noted here, apart from the log."""

    def __init__(self, process, start, task):
        self.process, self.start, self.task = process, start, task
        self.alive = True
        self.outcome = None
        self.took_effect = False
        self.safe = False  # its runner has had the chance to record its outcome, or to keep it aside
        self.logged = False
        self.logged_by_its_runner = False  # only then does a limit bring its pause along
        self._lock = slots.take_lock(slots.lock_path(process.journal.log, start.runner, start.slot))

    def __repr__(self):
        return f"<{self.start} {self.outcome and self.outcome.state}>"

    def end(self, outcome):
        self.alive, self.outcome = False, outcome
        os.close(self._lock)
        if outcome and not self.process.dead:
            self.process.inbox.append(self)


class Process:
    def __init__(self, world, host):
        self.world, self.host = world, host
        self.journal = Journal(MemoryLog(world, self), SimulatedHost(world, host))
        self.runner = None
        self.dead = self.suspended = self.cut_off = False
        self.inbox, self.checks = [], []
        self.calls = self.idle_turns = 0

    def join(self, request, claims=None, inspects=False):
        self.options = request.options
        request.options["no_flush"] = True  # its tasks write no files
        also = (lambda id: "elsewhere" if self.world.is_taken(id) else None) if claims in ("also", "both") else None
        questions = Questions(inspects=inspects, asks_unclaimed=claims in ("script", "both"), find_in_other_logs=also)
        self.runner = Runner(
            self.journal, request, questions=questions, demands=self.world.demands, on_commit=self.world.judge.told
        )

    def die(self):
        self.dead = True
        for held in presence._held:  # it may die before its runner is whole
            if held._log is self.journal.log:
                held._drop_lock()

    def renew_lease(self):
        renew = self.journal.host.repeated.get("lease")
        if self.runner and renew and not self.suspended:
            renew()

    def turn(self, may_start=True):
        """Once round a driver's loop."""
        world, runner = self.world, self.runner
        ended, self.inbox, self.calls = self.inbox, [], 0
        for act in ended:
            runner.finish(act.start, act.outcome)
        jobs = runner.turn(may_start=may_start)
        for act in ended:
            act.safe = not self.dead
        for job in jobs:
            world.meddle(self)
            if isinstance(job, Start):
                world.begin(self, job)
                runner.began(job)
            elif isinstance(job, Check):
                self.checks.append((job, self._look(job)))
            else:
                for act in world.live_acts():
                    if act.start is job.job:
                        world.cut(act, Outcome("interrupted", cause=job.cause))
        world.judge.compare_ledgers(self.journal)
        if runner.done():
            world.judge.leaves(self)
            with suppress(StoreError):
                runner.close()
            self.die()
        else:
            self.idle_turns = 0 if jobs or ended or runner.patience() > 0 else self.idle_turns + 1
            world.judge.does_not_spin(self)

    def _look(self, check):
        """The truth as it is now. It may be stale by the time that the runner hears it."""
        if check.kind == "claim":
            return DecisionDraft("held" if self.world.is_taken(check.id) else "rerun", "unclaimed")
        done = self.world.judge.effects(self.world.task_of[check.id], check.task.step)
        verdict = "held" if self.world.chance("vague") else "succeeded" if done else "rerun"
        return DecisionDraft(verdict, BY_INSPECTION, automatic=True)

    def hear_answer(self):
        self.runner.answer(*self.checks.pop(self.world.random.randrange(len(self.checks))))
