"""Who is still alive, and what to record for the attempts of those who are not.

The log shows a start with no result. Either the attempt is still going, or it was cut off, and the log cannot
tell which. So recovery asks the kernel, in two steps.

Is its runner alive? A runner holds a lock on its presence file, which the kernel frees at its death, however it
dies. The runner of another host has a lease on the store's server instead. A lease that has run out proves no
death: that runner is only *out of contact*.

If the runner is dead, is anything of the attempt alive? Its processes inherit a lock of their own, carry its token
in their environment, and share a session. While any of those is found, the attempt is an *orphan*, and is still
running. Finding nothing proves something only where the processes would have been seen, and a container does not
see into another.

    the runner          the attempt's processes       what is recorded
    alive               (not asked)                   nothing
    out of contact      (cannot be asked)             interrupted, `lost contact`
    dead                some are found                nothing: it is an orphan
    dead                out of sight                  interrupted, `lost contact`
    dead                none                          interrupted, `runner died`

Both causes are presumptions, so the attempt's own result may still replace them. `lost contact` also means that it
may be running yet, so no inspection can clear it for a rerun. Its runner therefore stays in the ledger until
somebody who can see its processes has looked. Otherwise a dead runner with no orphan is recorded as having left.

Order matters: the probes come first, and the log is read after them. A runner that is found dead can write no
more, so that reading has all that it ever wrote, and no true result is mistaken for a missing one. Results that
it could not send lie in its presence file, and are recorded for it.

A runner whose host has rebooted may also have lost the files of its last successes, so those are held: see
unsynced.py.

Looking is apart from recording. `look` changes nothing, so `status` needs no right to write. `recover` commits
what `look` found, and looks again if another writer got there first.
"""

from __future__ import annotations

import os
from contextlib import suppress
from enum import Enum, auto

from msgspec import Struct

from fourstate.core.outcomes import Outcome, ResultRules, delivery
from fourstate.core.records import Joined, Left, Record, Result, Start
from fourstate.core.spend import UNREPORTED
from fourstate.core.states import INTERRUPTED, PRESUMED, Cause, StopReason
from fourstate.core.transitions import UNTOUCHED
from fourstate.engine.liveness import Liveness, presence, slots, unsynced
from fourstate.errors import DamagedLog
from fourstate.log.journal import Journal
from fourstate.system import disk
from fourstate.system.processes import Process, Trail

_BEAT_SLACK = 0.5  # a runner beats more often than this, so it was dead by then


class _Life(Enum):
    ALIVE = auto()
    DEAD = auto()
    OUT_OF_CONTACT = auto()


class EndedOrphan(Struct, frozen=True):
    start: Start
    cause: Cause
    detail: str


class Recovery:
    def __init__(self, journal: Journal, me: str | None = None) -> None:
        self._journal = journal
        self._log = journal.log
        self._host = journal.host
        self._me = me
        self._given_up: dict[str, list[Start]] = {}  # by dead runner: its attempts that were found `lost contact`
        self._flushed_for: dict[str, bool] = {}  # by dead runner: whether the flush on its behalf worked
        self.last_seen: dict[str, list[Process]] = {}  # by token
        self.ended_by_us: dict[str, EndedOrphan] = {}  # by id

    def check_files(self, *, writing: bool = False) -> None:
        """Catch up, and refuse a log that ends before the start of an attempt that left its file."""
        marks = slots.marks(self._log)
        self._journal.catch_up()
        hosts = {runner.host for runner in self._journal.ledger.runners.values()}
        if self._log.server is None:
            from fourstate.stores.mounts import refuse_second_host

            refuse_second_host(self._log, self._host.name(), hosts, writing=writing)
        for path, mark in marks.items():
            if mark and mark.commit > self._journal.position.commit:
                self._log.notices.clear()  # what looked torn had been acknowledged
                raise DamagedLog(
                    f"The log {self._log.where} ends at commit {self._journal.position.commit}, but {path} is from "
                    f"a task that began after commit {mark.commit}. The log is damaged and has lost a start, so "
                    "nothing runs. `fourstate repair` holds each task that could have begun."
                )

    def look(self, *, to_record: bool = False) -> Liveness:
        """Change nothing in the log. `to_record` first makes safe the files that the findings speak of."""
        ledger = self._journal.ledger
        lives = self._probe_runners()
        self._journal.catch_up()
        liveness = Liveness(runners=set(ledger.runners))
        for runner in list(ledger.runners.values()):
            life = lives.get(runner.runner, _Life.ALIVE)  # else it has only just joined
            if life == _Life.DEAD:
                self._account_for(runner, liveness, to_record)
            elif life == _Life.OUT_OF_CONTACT:
                liveness.results += [self._lost_contact(start, runner) for start in self._running_under(runner)]
            elif runner.runner != self._me:
                liveness.alive.append(runner)
        return liveness

    def recover(self) -> tuple[Liveness, list[Record]]:
        """Record what `look` finds."""
        liveness = Liveness()

        def decide() -> list[Record]:
            nonlocal liveness  # anew after a lost race: the winner may be a dead runner's last append, still on its way
            liveness = self.look(to_record=True)
            return self.records(liveness)

        records = self._journal.commit(decide)
        for runner in liveness.dead:
            slots.remove_files(self._log, runner.runner)
        return liveness, records

    def records(self, liveness: Liveness) -> list[Record]:
        ledger = self._journal.ledger
        records: list[Record] = []
        findings = [(ledger.tasks.get(result.id, UNTOUCHED), result) for result in liveness.results]
        # A note on a late result repeats its task's state, so it goes before any result that changes that state.
        findings.sort(key=lambda finding: finding[0].awaits(finding[1]))
        for task, result in findings:
            if result.cause not in PRESUMED:
                records += delivery(task, result)
            elif task.awaits(result) and task.cause != result.cause:
                records.append(result)
        records += liveness.holds
        for runner in liveness.dead:
            if runner.runner in ledger.runners:
                reason = StopReason.REBOOTED if self._host.has_rebooted_since(runner.boot) else StopReason.DIED
                records.append(Left(runner.runner, self._host.now(), reason))
        return records

    def is_here(self, runner: Joined) -> bool:
        """Whether this host's kernel can speak for the runner."""
        if self._log.server is None:
            return True
        if runner.host != self._host.name():
            return False
        return runner.boot == self._host.boot() or disk.exists(presence.presence_path(self._log, runner.runner))

    def live_runners(self) -> list[str]:
        """Those of the ledger's runners that are alive. It needs nothing of the ledger's tasks."""
        return [runner for runner, life in self._probe_runners().items() if life == _Life.ALIVE]

    def _probe_runners(self) -> dict[str, _Life]:
        others = [runner for runner in self._journal.ledger.runners.values() if runner.runner != self._me]
        leases: set[str] = set()
        if self._log.server and not all(map(self.is_here, others)):
            leases = self._log.server.present()
        return {runner.runner: self._life(runner, leases) for runner in others}

    def _life(self, runner: Joined, leases: set[str]) -> _Life:
        if not self.is_here(runner):
            return _Life.ALIVE if runner.runner in leases else _Life.OUT_OF_CONTACT
        is_alive = None
        with suppress(PermissionError):
            is_alive = disk.is_locked(presence.presence_path(self._log, runner.runner))
        if is_alive is None:  # its file is gone, or is another user's
            is_alive = runner.boot == self._host.boot() and self._host.is_alive(Process(runner.pid, runner.born))
        return _Life.ALIVE if is_alive else _Life.DEAD

    def _running_under(self, runner: Joined) -> list[Start]:
        return [start for start in self._journal.ledger.running.values() if start.runner == runner.runner]

    def _lost_under(self, runner: Joined) -> list[Start]:
        """Its attempts that somebody who could not see them has given up for lost."""
        tasks = self._journal.ledger.tasks
        if runner.runner not in self._given_up:  # a batch may be large, so it is searched once for each death
            open_starts = (task.start for task in tasks.values() if task.start)
            self._given_up[runner.runner] = [start for start in open_starts if start.runner == runner.runner]
        return [
            start
            for start in self._given_up[runner.runner]
            if (task := tasks.get(start.id, UNTOUCHED)).cause == Cause.LOST_CONTACT and task.start == start
        ]

    def _account_for(self, runner: Joined, liveness: Liveness, to_record: bool) -> None:
        """Add to `liveness` what became of each attempt of a dead runner."""
        starts = self._running_under(runner) + self._lost_under(runner)
        if unsent := [
            one for one in presence.unsent_results(self._log, runner.runner) if self._is_current(one, runner)
        ]:
            known = {(result.id, result.attempt, result.step) for result in unsent}
            starts = [start for start in starts if (start.id, start.attempt, start.step) not in known]
            liveness.results += self._not_in_log(unsent)
        living = self._living(starts)
        liveness.orphans += living
        living_ids = {start.id for start in living}
        unfound = [start for start in starts if start.id not in living_ids]
        if unfound and not self._host.can_see(runner.boot, runner.user):
            liveness.results += [self._lost_contact(start, runner) for start in unfound]
            return
        liveness.results += [self._cut_off(start, to_record) for start in unfound]
        if not living:
            liveness.dead.append(runner)
            if why := self._why_unflushed(runner, to_record):
                self._hold_unflushed(runner, liveness, why)

    def _why_unflushed(self, runner: Joined, to_record: bool) -> str | None:
        """While its host stays up, a dead runner's last flush can be made up for."""
        if not runner.flushes:
            return None
        if self._host.has_rebooted_since(runner.boot):
            return "the host went down before a sync"
        if to_record and runner.runner not in self._flushed_for:
            self._flushed_for[runner.runner] = False
            with suppress(OSError):
                self._host.flush([os.curdir])
                self._flushed_for[runner.runner] = True
        return None if self._flushed_for.get(runner.runner, True) else "the disk failed to sync"

    def _hold_unflushed(self, runner: Joined, liveness: Liveness, why: str) -> None:
        ledger = self._journal.ledger
        if ledger.omitted:
            self._journal.read_in_full()
        coming = [result for result in liveness.results if ledger.tasks.get(result.id, UNTOUCHED).awaits(result)]
        liveness.holds += unsynced.holds(self._journal, runner.runner, why, coming)

    def _is_current(self, result: Result, runner: Joined) -> bool:
        """A start that never reached the log may have been made again since, under the same number."""
        if result.cause != Cause.NOT_STARTED:
            return True
        start = self._journal.ledger.tasks.get(result.id, UNTOUCHED).start
        return start is not None and start.runner == runner.runner and start.at <= result.at

    def _not_in_log(self, results: list[Result]) -> list[Result]:
        waiting = {_identity(result): result for result in results}
        for record in self._journal.scan(*{b'"at":%a' % result.at for result in results}):
            logged = getattr(record, "late", record)
            if isinstance(logged, Result):
                waiting.pop(_identity(logged), None)
        return [result for result in waiting.values() if result.id in self._journal.ledger.tasks]

    def _lost_contact(self, start: Start, runner: Joined) -> Result:
        place = f"in another container ({runner.host})" if self.is_here(runner) else f"on {runner.host}"
        outcome = Outcome(INTERRUPTED, cause=Cause.LOST_CONTACT, detail=f"it may still be running {place}")
        if self._journal.ledger.has_agent and start.step == 1:
            outcome.spent = UNREPORTED
        return self._presumed(start, outcome)

    def _cut_off(self, start: Start, keep_output: bool) -> Result:
        out, err = slots.output_so_far(self._log, self._journal.ledger, start, keep=keep_output)
        outcome = Outcome(INTERRUPTED, out=out, err=err, cause=Cause.RUNNER_DIED)
        ended = self.ended_by_us.get(start.id)
        if ended and ended.start == start:
            outcome.cause = ended.cause
            outcome.detail = ended.detail
        if self._journal.ledger.has_agent:
            from fourstate.engine.liveness.lost_agents import add_evidence

            runner = self._journal.ledger.runners[start.runner]
            add_evidence(self._journal, start, outcome, rebooted=self._host.has_rebooted_since(runner.boot))
        return self._presumed(start, outcome)

    def _presumed(self, start: Start, outcome: Outcome) -> Result:
        return ResultRules().result(self._journal.ledger.tasks[start.id], start, outcome, self._host.now())

    def _living(self, starts: list[Start]) -> list[Start]:
        """The cheap signs are tried first: the lock, then the processes that were found last time."""
        trails = {
            start.id: self.trail(start)
            for start in starts
            if not disk.is_locked(slots.lock_path(self._log, start.runner, start.slot))
        }
        seen = self.last_seen
        if cold := [trail for trail in trails.values() if not any(map(self._host.is_alive, seen.get(trail.token, ())))]:
            seen.update(self._host.find(cold))
        return [start for start in starts if start.id not in trails or seen[trails[start.id].token]]

    def trail(self, start: Start) -> Trail:
        """How to find the processes of an attempt whose runner is on this host."""
        ledger = self._journal.ledger
        token = slots.token(slots.task_key(ledger, start.id), start)
        mark = slots.read_mark(slots.lock_path(self._log, start.runner, start.slot))
        runner = ledger.runners.get(start.runner)
        if mark is None or mark.token != token or runner is None or runner.boot != self._host.boot():
            return Trail(token)
        watched_until = max(presence.last_beat(self._log, start.runner), mark.alive_at) + _BEAT_SLACK
        return Trail(token, leader=mark.pid, leader_alive_at=mark.alive_at, watched_until=watched_until)


def _identity(result: Result) -> tuple[object, ...]:
    return (result.id, result.attempt, result.step, result.at, result.cause)
