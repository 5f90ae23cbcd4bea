"""Holds the log to the promises, by what the tasks really did."""

import json
from collections import Counter, defaultdict

from fourstate.core.ledger import Ledger
from fourstate.core.records import decode, encode
from fourstate.core.transitions import IllegalMove

PERSON = "a person"
MOST_RETRIES = 2
_MOST_CALLS_A_TURN, _MOST_IDLE_TURNS = 400, 3


class Broken(AssertionError):
    """A promise was not kept."""


def require(kept, promise, *facts):
    if not kept:
        raise Broken(f"{promise}: {facts}")


class Judge:
    def __init__(self, world):
        self.world = world
        self.acts = []
        self.history = defaultdict(list)
        self.seen = Counter()  # what this run exercised
        self._told = set()
        self._start_reading()

    def _start_reading(self):
        self.ledger, self._read, self._lines, self._last_line = Ledger(), 0, set(), {}
        self._cleared, self._given_up, self._vouched, self._old_ids = set(), set(), set(), set()
        self._failures = Counter()
        self._is_paused = False
        self._moved_to = {}  # by task: where a change of steps has put one that was already free to run
        self._added = set()  # and not removed since
        self._rows = {}  # by token
        self._most_jobs = {}  # by runner: the most that it was ever told to have

    def effects(self, task, step):
        return sum(act.took_effect for act in self.history[task] if act.start.step == step)

    def begins(self, act):
        self.read()
        start, task, earlier = act.start, act.task, self.history[act.task]
        self.acts.append(act)
        require(encode([start]) in self._lines, "a task began before its start was in the log", act)
        for other in earlier:
            given_up = (task, other.start.attempt) in self._given_up and other.process is not act.process
            require(not other.alive or given_up, "a task began while an attempt at it was alive", act, other)
        if task not in self._cleared:
            require(not self.world.is_taken(start.id) or earlier, "a task that was taken elsewhere began", act)
            require(not earlier or self._follows(act, earlier[-1]), "a task began again for no reason", act, earlier)
        self._cleared.discard(task)
        self._moved_to.pop(task, None)
        earlier.append(act)
        self._within_jobs(act)
        self.seen["task begun"] += 1

    def _follows(self, act, last):
        outcome, steps_on = last.outcome, act.start.step - last.start.step
        if not last.logged:
            return False
        if act.task in self._moved_to:
            return act.start.step == self._moved_to[act.task]
        if outcome.state == "succeeded":
            return steps_on == 1
        if outcome.state == "failed":
            return steps_on == 0 and "retries" in self.world.traits and self._failures[act.task] <= MOST_RETRIES
        return steps_on == 0 and outcome.limit is not None and not outcome.limit.acted

    def _within_jobs(self, act):
        world, earlier = self.world, self.history[act.task][:-1]
        goes_on = earlier and earlier[-1].start.attempt == act.start.attempt
        alone = not (world.has_server or goes_on or "join" in world.traits)  # then orphans take slots too
        live = [other for other in world.live_acts() if alone or other.process is act.process]
        require(len(live) + len(act.process.checks) <= self._most_jobs[act.start.runner], "more than -j at once", live)

    def hits_cap(self, act, cap):
        cap.hits[act.process] += 1
        if cap.stated and not cap.overridden and "clock" not in self.world.traits:
            allowed = 0 if act.process in cap.forewarned else self._most_jobs[act.start.runner]
            require(cap.hits[act.process] <= allowed, "more than -j calls hit a cap", act)

    def told(self, records):
        if not self.world.current.dead:
            self.read()
            runner = self.world.current.runner
            orphans = {start.id for start in runner.membership.others.orphans} if runner else ()
            cleared = [one for one in records if getattr(one, "by", "") == "idempotent" and one.id in orphans]
            require(not cleared, "a rule cleared a task that was known to be alive", cleared)
            self._told.update(encode([record]) for record in records)
            require(self._told <= self._lines, "a record was told of before it was in the log", records)

    def read(self):
        commits = self.world.storage.commits
        if len(commits) < self._read:
            self._start_reading()
        while self._read < len(commits):
            self._read += 1
            for line in commits[self._read - 1].splitlines(keepends=True):
                self._take(line)

    def _take(self, line):
        record = json.loads(line)
        kind, id = record["type"], record.get("id", record.get("task"))
        before = self.ledger.tasks.get(id)
        try:
            self.ledger.fold(decode(line))
        except IllegalMove as why:
            raise Broken(f"the log does not replay: {why}: {line}") from None
        self._lines.add(line)
        self.seen[
            " ".join(filter(None, (kind, record.get("kind") or record.get("cause") or record.get("verdict"))))
        ] += 1
        if "id" in record:
            self._last_line[id] = record["state"]
        task = self.world.task_of.get(id)
        if kind == "start":
            require(record["attempt"] == before.attempts or id not in self.ledger.removed, "a removed row ran", record)
            if record["attempt"] > before.attempts:
                require(not self._is_paused, "a task started while a person had paused the batch", record)
                require(not _behind(self.ledger, id), "a task started before one that it comes after", record)
        elif kind == "unpause" and self.world.cap and "got through" not in record["by"]:
            self.world.cap.overridden = True
        elif kind in ("paused", "unpaused"):
            self._is_paused = kind == "paused"
        elif kind in ("runner", "set", "rows", "list", "remove"):
            self._follow_amendment(kind, record)
        elif kind == "result":
            require(record["attempt"] == before.attempts, "a result closed a later attempt", record)
            self._check_result(task, record)
            self._failures[task] += record["state"] == "failed"
        elif kind == "note" and "late" in record:
            self._check_result(task, record["late"])
        elif kind == "note" and record["kind"] == "steps" and before.next in ("run", "wait"):
            self._moved_to[task] = record["data"]["step"]
        elif kind == "decision":
            self._check_decision(task, record, before)
        elif kind == "rename":
            self._old_ids.update(record["ids"])
            for old, new in record["ids"].items():  # an added task is on no list, so the world has not named it anew
                self.world.task_of.setdefault(new, self.world.task_of[old])
        elif kind == "hold" and record["next"] == "run":
            self._cleared.add(task)

    def _follow_amendment(self, kind, record):
        task_of = self.world.task_of
        if kind == "runner":
            self._most_jobs[record["runner"]] = record["jobs"]
        elif kind == "set":
            jobs = record["options"].get("jobs", 0)
            self._most_jobs = {runner: max(most, jobs) for runner, most in self._most_jobs.items()}
        elif kind == "rows":
            self._rows.setdefault(record["token"], []).extend(task_of[id] for id in record["ids"])
        elif kind == "remove":
            attempted = [id for id in record["tasks"] if self.history[task_of[id]]]
            require(not attempted, "a task that had acted was removed", attempted)
            self._added.difference_update(task_of[id] for id in record["tasks"])
        elif record.get("added"):
            self._added.update(self._rows[record["token"]])
        listed = {task_of[id] for id in self.ledger.tasks if id not in self.ledger.removed}
        require(self._added <= listed, "an added task was dropped", self._added - listed)

    def _check_result(self, task, result):
        which, cause = (result["attempt"], result.get("step", 1)), result.get("cause")
        act = next((act for act in self.history[task] if (act.start.attempt, act.start.step) == which), None)
        overdue_orphan = cause == "timeout" and not (act and act.outcome and act.outcome.cause == cause)
        if cause == "lost contact":
            self._given_up.add((task, result["attempt"]))
        elif cause == "runner died" or overdue_orphan:
            require(not act or (act.process.dead and not act.alive), "a live attempt was called dead", act)
        elif cause == "not started":
            require(not act, "a task that acted was called not started", act)
        else:
            state = "succeeded" if cause == "between steps" else result["state"]
            require(act and act.outcome and act.outcome.state == state, "an outcome was invented", result, act)
            require(not act.logged, "a result was recorded twice", act)
            act.logged = True
            act.logged_by_its_runner = not act.process.dead

    def _check_decision(self, task, decision, before):
        by, clears = decision["by"], decision.get("next") == "run"
        if by == "inspection" and clears:
            live = [act for act in self.history[task] if act.alive and act.start.attempt == decision["attempt"]]
            require(not live, "an inspection cleared a task that was still running", live)
        elif by == "idempotent":
            require("idempotent" in self.world.traits and before.held, "a rule cleared what it should not", decision)
        elif by != PERSON and clears:
            require(not (before.state == "interrupted" and before.held), "a change cleared a held task", decision)
        if decision["verdict"] == "succeeded" and by == PERSON:
            self._vouched.add(task)
        if clears:
            self._cleared.add(task)
        if not decision.get("automatic"):
            self._failures[task] = 0

    def review(self):
        """What must hold at every moment."""
        self.read()
        states = {self.world.task_of[id]: task.state for id, task in self.ledger.tasks.items()}
        for task, acts in self.history.items():
            require(not acts or states.get(task, "no trace") != "no trace", "a task that acted has no trace", acts)
        for task, state in states.items():
            true = task in self._vouched or any(act.took_effect for act in self.history[task])
            require(state != "succeeded" or true, "a success was invented", task)
        for id, task in self.ledger.tasks.items():
            last = self._last_line.get(id, "no trace")
            require(task.state in (last, "no trace"), "an id's last line is not its state", id, last, task)
        require(self._told <= self._lines, "a record that was told of is lost", self._told - self._lines)

    def compare_ledgers(self, journal):
        self.read()
        if journal.position.commit == self._read:
            for part in ("tasks", "running", "removed", "pause", "runners", "leaving", "plan", "after", "amendments"):
                live, replayed = getattr(journal.ledger, part), getattr(self.ledger, part)
                require(live == replayed, "a replay differs from the live ledger", live, replayed)

    def does_not_spin(self, process):
        require(process.calls < _MOST_CALLS_A_TURN and process.idle_turns <= _MOST_IDLE_TURNS, "a runner spins")

    def leaves(self, process):
        runner = process.runner
        if runner.stop_request.why is None:
            require(not _may_run(runner.journal.ledger), "a runner left work undone", _may_run(runner.journal.ledger))

    def at_the_end(self):
        self.review()
        require(not self.ledger.running and not _may_run(self.ledger), "work was left undone", self.ledger.tasks)
        lost = [act for act in self.acts if act.safe and not act.logged]
        # Kept on a dead runner's host under an id that has since changed, a late result has no task to go to.
        require(all(act.start.id in self._old_ids for act in lost), "a result was lost", lost)
        if not self.world.traits & {"people", "idempotent", "changes"}:
            twice = [act for act in self.acts if self.effects(act.task, act.start.step) > 1]
            require(not twice, "a task took effect twice", twice)


def _may_run(ledger):
    cleared = (id for id, task in ledger.tasks.items() if task.next in ("run", "wait") and id not in ledger.removed)
    return [id for id in cleared if not _behind(ledger, id)]


def _behind(ledger, id):
    earlier = (ledger.tasks.get(other) for other in ledger.after.get(id, ()))
    return any(task is None or task.state != "succeeded" or task.next for task in earlier)
