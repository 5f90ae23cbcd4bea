"""Ends the attempts whose runner is dead. It never waits, so a runner can do it between its own tasks."""

from __future__ import annotations

import signal
from collections.abc import Iterable

from msgspec.structs import replace

from fourstate.core.quantities import seconds
from fourstate.core.records import Start
from fourstate.core.states import Cause
from fourstate.engine.liveness import slots
from fourstate.engine.liveness.recovery import EndedOrphan, Recovery
from fourstate.log.journal import Journal
from fourstate.system import processes
from fourstate.system.processes import DEFAULT_GRACE, Trail


class Orphans:
    def __init__(self, journal: Journal, recovery: Recovery) -> None:
        self._log = journal.log
        self._host = journal.host
        self._recovery = recovery
        plan = journal.ledger.plan
        options = plan.options if plan else {}
        self.grace = seconds(options.get("grace", DEFAULT_GRACE))
        self._kill_at: dict[str, float] = {}  # by token

    def age(self, start: Start) -> float:
        """How long it has run, by the host's uptime where that was noted, since the clock may have been set."""
        trail = self._recovery.trail(start)
        if trail.leader:
            return self._host.uptime() - trail.leader_alive_at
        return self._host.now() - start.at

    def press(self, starts: Iterable[Start], cause: Cause, detail: str = "") -> bool:
        """TERM their processes the first time, and KILL them after the grace. False once that has not helped."""
        now = self._host.monotonic()
        due: dict[Trail, tuple[Start, int]] = {}
        may_still_end = False
        for start in starts:
            lock = slots.lock_path(self._log, start.runner, start.slot)
            trail = replace(self._recovery.trail(start), lock=lock)
            if trail.token not in self._kill_at:
                self._kill_at[trail.token] = now + self.grace
                due[trail] = (start, signal.SIGTERM)
            elif now >= self._kill_at[trail.token]:
                due[trail] = (start, signal.SIGKILL)
            if now < self._kill_at[trail.token] + DEFAULT_GRACE:
                may_still_end = True
        found = self._host.find(due) if due else {}
        for trail, (start, number) in due.items():
            if alive := found[trail.token]:
                processes.send(alive, number)
                self._recovery.last_seen[trail.token] = alive
                self._recovery.ended_by_us[start.id] = EndedOrphan(start, cause, detail)
        return may_still_end
