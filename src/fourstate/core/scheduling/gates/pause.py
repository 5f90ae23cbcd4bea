"""The two pauses: a limit's, and a person's."""

from __future__ import annotations

from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.limits import LimitHit, is_short, pause_end
from fourstate.core.records import Pause, Result, Start, Unpause
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import INTERRUPTED, Cause, StopReason

_SKEW = 60.0  # hosts' clocks may differ by this much without one having been set back


class PauseGate(Gate):
    """When a limit's pause ends, one task goes first as a probe, and lifts it by getting through."""

    def __init__(self, ledger: Ledger, backlog: Backlog, clock: ForwardClock, *, waits: bool, deadline: float) -> None:
        self.probe_size = 1  # in tasks
        self._ledger = ledger
        self._backlog = backlog
        self._clock = clock
        self._waits = waits
        self._deadline = deadline
        self._timed: Pause | None = None  # the pause that `_end` belongs to
        self._end = -NEVER  # on the forward clock
        self._probed: Pause | None = None

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        pause = proposal.pause
        if pause is None:
            return Allowance(wanted)
        end = self._end_of(pause)
        if proposal.now >= end:
            return Allowance(0 if self._probe_is_out(proposal) else min(wanted, self.probe_size))
        waits = self._waits or is_short(pause.kind, end - proposal.now, pause.streak)
        if waits and (end < self._deadline or not self._backlog.has_more()):
            return Allowance(0, wake=end)
        if pause.until - end > _SKEW:
            # The clock was set back. Unless the log hears of it, each later run finds the whole pause still to go.
            proposal.records.append(replace(pause, at=proposal.now, until=round(end, 3)))
        return Allowance(0, stop=Stop(StopReason.LIMIT, pause.message))

    def _probe_is_out(self, proposal: Proposal) -> bool:
        ended = {record.id for record in proposal.records if isinstance(record, Result)}
        running = [start for id, start in self._ledger.running.items() if id not in ended]
        return any(start.probe for start in running + proposal.starts)

    def started(self, starts: list[Start]) -> None:
        if starts[-1].probe:
            self._probed = self._timed

    def after_limit(self, proposal: Proposal, start: Start, hit: LimitHit) -> None:
        self.propose(proposal, hit, task=start.id, step=start.step, by_probe=start.probe)

    def propose(self, proposal: Proposal, hit: LimitHit, *, task: str, step: int = 1, by_probe: bool) -> None:
        """Propose a pause, unless the one in force covers this hit."""
        pause = proposal.pause
        streak = pause.streak if pause else 0
        if pause and by_probe:
            streak += 1
        until, stated = pause_end(hit, streak, proposal.now)
        if pause is None or by_probe or until > self._end_of(pause):
            proposal.pause = Pause(
                at=proposal.now,
                until=round(until, 3),
                kind=hit.kind,
                message=hit.message,
                task=task,
                stated=stated,
                streak=streak,
                step=step,
            )
            proposal.records.append(proposal.pause)

    def after_probe(self, proposal: Proposal, start: Start, result: Result, steps: int) -> None:
        """Lift the pause, if the probe got through the step that had met the limit."""
        pause = proposal.pause
        ended_by_itself = result.state != INTERRUPTED or result.cause == Cause.BETWEEN_STEPS
        if pause and ended_by_itself and start.step == min(pause.step, steps):
            lift(proposal, self._probed, f"task {start.id} got through")

    def _end_of(self, pause: Pause) -> float:
        if pause != self._timed:
            self._timed = pause
            self._end = self._clock.due(pause.at, pause.until)
        return self._clock.on_the_wall(self._end)


def lift(proposal: Proposal, probed: Pause | None, why: str) -> None:
    """A probe got through. That says nothing of a pause that came after it set out."""
    if proposal.pause and proposal.pause == probed:
        proposal.pause = None
        proposal.records.append(Unpause(proposal.now, why))


class PersonGate(Gate):
    """`fourstate pause`: nothing starts until a person says so.

    A run that is under way waits. One that finds the batch paused ends, or each run of a cron job would pile up.
    """

    def __init__(self, ledger: Ledger, backlog: Backlog, *, waits: bool) -> None:
        self._ledger = ledger
        self._backlog = backlog
        self._not_waited_for = None if waits else ledger.amendments.paused

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        paused = self._ledger.amendments.paused
        if paused is None:
            return Allowance(wanted)
        if paused == self._not_waited_for and self._backlog.has_more():
            return Allowance(0, stop=Stop(StopReason.PAUSED))
        return Allowance(0)
