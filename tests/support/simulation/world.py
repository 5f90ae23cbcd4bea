"""Runners, tasks, people and faults, in an order that one seed decides.

The engine is the real one. Whenever a process calls its log, the world may kill it, cut its connection, or let
others go first. A world's traits say which kinds of trouble it has at all.
"""

import random
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime
from types import SimpleNamespace

from simulation import steering
from simulation.actors import Act, Process
from simulation.judge import MOST_RETRIES, PERSON, Judge, require
from simulation.machines import EPOCH, Crash, Machine, Storage

from fourstate.core.decisions import DecisionDraft
from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Header, Plan, StopAsked, Work, encode
from fourstate.core.scheduling.gates import UNKNOWN_DEMANDS
from fourstate.core.scheduling.stop_request import Urgency
from fourstate.core.tasklist.identity import identify
from fourstate.engine import interventions
from fourstate.engine.run_setup import RunRequest
from fourstate.engine.snapshot import Snapshot
from fourstate.errors import Busy, Unreachable, UsageError

TRAITS = (
    "server", "join", "crashes", "races", "outages", "stalls", "clock", "limits", "failures", "retries", "steps",
    "inspect", "vague", "idempotent", "claims", "people", "signals", "changes", "hashed", "new ids", "pace", "timeout",
    "queue", "order",
)  # fmt: skip
_ODDS = {"crashes": 0.01, "races": 0.15, "outages": 0.03, "failures": 0.3, "vague": 0.3}
_GENTLE = (Urgency.FINISH_STEPS, Urgency.FINISH_TASKS)
_DEEPEST, _MOST_RUNNERS = 4, 4


class World:
    demands = UNKNOWN_DEMANDS

    def __init__(self, folder, seed=0, traits=(), size=3):
        self.random, self.traits = random.Random(seed), set(traits)
        self.has_server = "server" in self.traits
        self.hosts = [Machine(name, folder) for name in ("ash", "elm", "oak")[: 3 if self.has_server else 1]]
        self.storage, self.judge = Storage(), Judge(self)
        self.storage.write(encode([Header(1, "uid", EPOCH, "a test")]))
        self.storage.synced = 1
        self.now, self.calm, self.cap = 0.0, False, None
        self.processes, self._stack, self._in_flight = [], [], []
        self.rows = [_row(n) for n in range(size)]
        self._spare_rows = [_row(n) for n in range(size, size + 3)]
        self.task_of = {
            row[rule]: self.task_named(row) for row in self.rows + self._spare_rows for rule in ("name", "code")
        }
        self.id_column = None if "hashed" in self.traits else "name"
        self.work = Work(("act",), then=("check",) * self.random.randint(1, 2) if "steps" in self.traits else ())
        self._haste = self.random.choice((2, 5, 15))  # how soon tasks end
        self.claims = self.random.choice(["also", "script", "both"]) if "claims" in self.traits else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for act in self.live_acts():
            act.end(None)
        for process in self.processes:
            process.die()

    @property
    def current(self):
        return self._stack[-1]

    def chance(self, trait):
        return trait in self.traits and not self.calm and self.random.random() < _ODDS[trait]

    def live_acts(self):
        return [act for act in self.judge.acts if act.alive]

    def runners(self):
        return [one for one in self.processes if one.runner and not one.dead and one not in self._stack]

    def is_taken(self, id):
        return self.claims is not None and self.task_of[id].startswith("n1")

    def as_process(self, process, deed):
        self._stack.append(process)
        try:
            with suppress(Crash):
                deed()
        finally:
            self._stack.pop()

    def reach(self, process):
        if process.dead:
            raise Crash
        if process.cut_off:
            raise Unreachable("The store is out of reach.")

    def meddle(self, process):
        while len(self._stack) < _DEEPEST and self.chance("races"):
            self.move()
        if self.chance("crashes"):
            process.die()
        if process.dead:
            raise Crash

    def interfere(self, process, request=None):
        process.calls += 1
        self.judge.does_not_spin(process)
        self.meddle(process)
        self.reach(process)
        if self.has_server and self.chance("outages"):
            process.cut_off = self.random.random() < 0.3
            if request and self.random.random() < 0.5:
                self._in_flight.append(request)
            self.judge.seen["lost acknowledgement"] += 1
            raise Unreachable("The store did not answer.")

    def begin(self, process, start):
        act = Act(process, start, self.task_of[start.id])
        self.judge.begins(act)

    def cut(self, act, outcome=None):
        act.took_effect = self.random.random() < 0.5
        act.end(outcome)

    def conclude(self, act):
        cap = self.cap
        if cap and self.now < cap.end and act.start.step == cap.step:
            self.judge.hits_cap(act, cap)
            resets_at = EPOCH + cap.end + act.process.host.clock_error if cap.stated else None
            hit = LimitHit(cap.kind, "limit reached", resets_at, self.random.random() < 0.5)
            act.took_effect = hit.acted and self.random.random() < 0.5
            act.end(Outcome("interrupted", cause="limit", limit=hit))
        elif self.chance("failures"):
            act.end(Outcome("failed", cause="exit 1", detail="it broke"))
        else:
            act.took_effect = True
            act.end(Outcome("succeeded"))

    def pass_time(self, seconds):
        self.now = round(self.now + seconds, 3)
        for process in self.processes:
            process.idle_turns = 0
            if not process.dead:
                self.as_process(process, process.renew_lease)

    def launch(self, host, options, *, resume=False, inspects=False):
        process = Process(self, host)
        self.processes.append(process)
        if self.cap and options.get("now"):
            self.cap.overridden = True
        elif self.cap and any(
            act.logged_by_its_runner and act.outcome.limit for act in self.judge.acts[self.cap.first_act :]
        ):
            self.cap.forewarned.add(process)

        def join():
            try:
                process.journal.catch_up()
                ledger = process.journal.ledger
                if resume and ledger.listed and ledger.plan:
                    request = RunRequest(ledger.plan, options)
                else:
                    request = RunRequest(Plan(self.work, "", {}), options, self._listing())
                    request.order = steering.order_for(self, request.task_list, ledger)
                request.from_step = options.get("from_step")
                process.join(request, self.claims, inspects)
            except (Busy, UsageError, Unreachable):
                process.die()

        self.as_process(process, join)
        return process

    def _listing(self):
        rows = [dict(row) for row in self.rows]
        listing = identify(rows, range(len(rows)), ["name", "code", "text"], id_column=self.id_column)
        if self.id_column is None:
            self.task_of |= {id: self.task_named(row) for id, row in zip(listing.ids, rows, strict=True)}
        return listing

    def task_named(self, row):
        """Which task a row is, whatever its id."""
        return f"{row['name']} {row['text']}" if "hashed" in self.traits else row["name"]

    def move(self):
        """Let one thing happen."""
        awake = [one for one in self.runners() if not one.suspended]
        acts, runners, has = self.live_acts(), self.runners(), self.traits.__contains__
        hosts, pick = self.hosts, self.random.choice
        troubled = [one for one in self.processes if not one.dead and (one.cut_off or one.suspended)]
        asking = [one for one in awake if one.checks]
        moves = [
            (30, awake, lambda one: self.as_process(one, lambda: one.turn(self.random.random() < 0.95))),
            (self._haste, acts, self.conclude),
            (8, asking, Process.hear_answer),
            (10, (0.01, 0.25, 0.25, 0.25, 3, 45, 45, 700), self.pass_time),
            (2 if awake or not self._has_work() else 15, len(runners) < _MOST_RUNNERS and hosts, self._launch_anyhow),
            (1, has("crashes") and runners, Process.die),
            (1, has("crashes") and runners, self.kill_tree),
            (0.3, has("crashes") and hosts, self._cut_power),
            (1, has("crashes") and acts, lambda act: self.cut(act, Outcome("interrupted", cause="signal"))),
            (2, has("stalls") and runners, lambda one: setattr(one, "suspended", True)),
            (2, has("outages") and self.has_server and runners, lambda one: setattr(one, "cut_off", True)),
            (4, troubled, _heal),
            (4, self._in_flight[:], lambda request: (self._in_flight.remove(request), request())),
            (1, has("clock") and hosts, lambda host: self.jump(host, pick((-86400, -3600, -2, 2, 3600)))),
            (2, has("limits") and not (self.cap and self.now < self.cap.end) and ("cap", "rate"), self._impose_cap),
            (4, has("people") and hosts, lambda host: self.visit(host, self._decide)),
            (1, has("signals") and hosts, lambda host: self.visit(host, self._ask_to_stop)),
            (1, has("signals") and awake, lambda one: one.runner.stop_request.ask_by_signal(2, pick(_GENTLE))),
            (8, has("queue") and steering.DEEDS, lambda deed: self._steer(pick(hosts), deed)),
            (1, hosts, lambda host: self.visit(host, Snapshot)),
            (2, has("changes") and ("reorder", "add", "remove", "edit", "command", "steps"), self._change),
            (1, has("new ids") and ("name", "code"), self._change_ids),
        ]
        possible = [move for move in moves if move[1]]
        ((_, subjects, deed),) = self.random.choices(possible, [move[0] for move in possible])
        deed(pick(subjects))

    def _steer(self, host, deed):
        self.visit(host, lambda journal: steering.steer(self, journal, deed))

    def _has_work(self):
        ledger = self.judge.ledger
        return not ledger.listed or any(task.next in ("run", "wait") for _, task in ledger.shown())

    def jump(self, host, seconds):
        host.clock_error += seconds

    def _launch_anyhow(self, host):
        pick = self.random.choice
        until = datetime.fromtimestamp(EPOCH + self.now + host.clock_error + 100)
        by_trait = {
            "join": {"join": (True, True, False)},
            "limits": {"wait": (True, False), "now": (False,) * 9 + (True,)},
            "retries": {"retries": range(MOST_RETRIES + 1)},
            "failures": {"halt_after": (2, 10)},
            "idempotent": {"idempotent": (True, True, False)},
            "people": {"retry_failed": (True, False, False), "from_step": (None, None, None, 1)},
            "changes": {"changed": (None, "keep", "rerun")},
            "pace": {"rate": (None, "1/s", "1/min"), "until": (None, None, until), "max_tasks": (None, None, 0, 1, 2)},
            "timeout": {"timeout": (None, 2, 60)},
        }
        chosen = {
            name: pick(values) for t, some in by_trait.items() if t in self.traits for name, values in some.items()
        }
        options = {"jobs": pick((1, 2, 3))} | {name: value for name, value in chosen.items() if value is not None}
        self.launch(host, options, resume=pick((True, False)), inspects="inspect" in self.traits and pick((1, 1, 0)))

    def kill_tree(self, process):
        process.die()
        for act in self.live_acts():
            if act.process is process:
                self.cut(act)

    def _cut_power(self, host):
        for process in self.processes:
            if process.host is host:
                self.kill_tree(process)
        host.boots += 1
        if not self.has_server:
            self.storage.lose_power()
        self.judge.review()

    def _impose_cap(self, kind):
        self.cap = SimpleNamespace(
            kind=kind, end=self.now + self.random.choice((2, 60, 5000)), stated=self.random.random() < 0.7,
            step=self.random.randint(1, self.work.steps), hits=Counter(), forewarned=set(),
            first_act=len(self.judge.acts), overridden=any(not one.runner for one in self._stack),
        )  # fmt: skip

    def visit(self, host, deed):
        visitor = Process(self, host)
        self.processes.append(visitor)
        with suppress(Busy, UsageError, Unreachable), closing(visitor.journal.log):
            self.as_process(visitor, lambda: deed(visitor.journal))
        self.processes.remove(visitor)

    def _decide(self, journal):
        self.judge.read()
        tasks = self.judge.ledger.tasks
        ids = [id for id, task in tasks.items() for _ in range(8 if task.held else 1)]
        if ids:
            id, verdict = self.random.choice(ids), self.random.choice(("rerun", "rerun", "succeeded", "failed"))
            interventions.resolve(journal, lambda _: [id], DecisionDraft(verdict, PERSON))

    def _ask_to_stop(self, journal):
        interventions.recovered(journal)
        if journal.ledger.running and self.random.random() < 0.5:
            journal.commit(lambda: [StopAsked(journal.host.now(), PERSON, tasks=tuple(journal.ledger.running)[:1])])
        else:
            interventions.stop_runners(journal)

    def _change(self, what):
        rows, work = self.rows, self.work
        if what == "reorder":
            self.random.shuffle(rows)
        elif what == "add" and self._spare_rows:
            rows.insert(self.random.randint(0, len(rows)), self._spare_rows.pop())
        elif what == "remove" and len(rows) > 1:
            self._spare_rows.append(rows.pop(self.random.randrange(len(rows))))
        elif what == "edit" and not {"hashed", "new ids"} <= self.traits:  # else we could not tell which task is which
            self.random.choice(rows)["text"] += "!"
        elif what == "command":
            self.work = Work((*work.words, "more"), then=work.then)
        elif what == "steps":
            self.work = Work(work.words, then=self.random.choice((work.then[:-1], ("other",), ("check", "check"))))

    def _change_ids(self, column):
        self.id_column = column

    def run(self, moves):
        for _ in range(moves):
            self.move()
            self.judge.review()
        self.calm, self.cap = True, None
        for process in self.processes:
            _heal(process)
        self._in_flight.clear()
        self.judge.read()
        if self.judge.ledger.amendments.paused:
            self._steer(self.hosts[0], "unpause")
        self.settle()
        for host in self.hosts * 2:  # each has its own dead to account for
            options = {"jobs": 2, "wait": True, "changed": "keep"}
            require(not self.launch(host, options, resume=True, inspects=True).dead, "a quiet batch refused a runner")
            self.settle()
        self.judge.at_the_end()

    def settle(self):
        """Let everything run its course, with the clock leaping ever further while nothing happens."""
        leap = 0.25
        for _ in range(1000):
            commits = len(self.storage.commits)
            for act in self.live_acts():
                self.conclude(act)
            for process in self.runners():
                while process.checks:
                    process.hear_answer()
                self.as_process(process, process.turn)
            leap = 0.25 if len(self.storage.commits) > commits else min(leap * 2, 20_000)
            self.pass_time(leap if self.runners() else 60)
            if not self.runners() and not self.live_acts():
                return
        require(False, "a runner never ends", self.judge.ledger.tasks)


def _row(n):
    return {"name": f"n{n}", "code": f"c{n}", "text": "text"}


def _heal(process):
    process.cut_off = process.suspended = False
