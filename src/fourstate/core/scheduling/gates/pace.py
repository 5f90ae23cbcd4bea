"""After a rate limit's first refusal, starts keep to the provider's pace.

A refused task may be held for a person, so refusals are dear. Each is followed by a rest, and few calls at a time
go out unconfirmed. Short rests are taken here. A long one, or a run of refusals, is left to a pause in the log.
"""

from __future__ import annotations

from collections import deque

from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Result, Start
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.provider_pace import ProviderPace

_SLOWEST_REFUSAL = 10.0  # a limit that a task meets later than this says nothing about the pace of starts
_LONGEST_DOUBT = 2.0
_SHARE_REFUSED = 0.04  # of the tasks, besides one refusal for each job
_LATE_BY = 0.05  # the seconds by which calls may make up for having started late
_SHORTEST_REST = 0.1
_LONGEST_STATED_REST = 1.5
_LONGEST_DROUGHT = 75.0  # a window of a minute has reopened by then
_FREE_TRIES = 5
_ACCEPTED_FOR_EACH_TRY = 20


def is_refusal(start: Start, hit: LimitHit, now: float) -> bool:
    return hit.kind == "rate" and not hit.paced and now - start.at <= _SLOWEST_REFUSAL


class PaceGate(Gate):
    def __init__(self, clock: ForwardClock, *, started: int, jobs: int, tasks: int) -> None:
        """`started` counts the starts up to the first refusal."""
        self._clock = clock
        self._pace = ProviderPace(started)
        self._refusals_to_spare = jobs + _SHARE_REFUSED * tasks
        self._in_doubt = _StartsInDoubt()
        self._drought = _Drought()
        self._next_start = -NEVER
        self._since_refusal = 0  # starts

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        now = self._clock.now
        if now < self._next_start:
            return Allowance(0, wake=self._clock.on_the_wall(self._next_start))
        if not self._since_refusal:  # the first starts after a rest must already keep to what it showed
            self._pace.learn(self._drought.refused_at, rest=now - self._drought.refused_at)
        in_doubt = self._in_doubt.count(now)
        room = self._most_in_doubt(in_doubt) - in_doubt
        if room <= 0:
            return Allowance(0, wake=self._clock.on_the_wall(self._in_doubt.first_ends()))
        rate = self._pace.rate
        if rate == NEVER:
            return Allowance(min(wanted, room), wake=proposal.now + self._in_doubt.lasts)
        late_by = min(now - self._next_start, _LATE_BY) if self._since_refusal else 0.0
        due = 1 + int(late_by * rate)
        return Allowance(min(wanted, room, due), wake=proposal.now - late_by + due / rate)

    def _most_in_doubt(self, in_doubt: int) -> int:
        if self._since_refusal <= in_doubt and not self._drought.end_was_stated:
            return 1  # until one gets through
        pace = self._pace
        if pace.rate == NEVER:
            return max(1, int(min(self._refusals_to_spare / 3, pace.burst + self._since_refusal)))
        return 2 + int(2 * pace.rate * self._in_doubt.lasts)

    def started(self, starts: list[Start]) -> None:
        now = self._clock.now
        if not self._since_refusal:
            self._next_start = now
        self._next_start = max(self._next_start, now - _LATE_BY) + len(starts) / self._pace.rate
        self._since_refusal += len(starts)
        for start in starts:
            self._pace.started(now)
            self._in_doubt.add(start, now)

    def ended(self, start: Start, outcome: Outcome, result: Result) -> None:
        self._in_doubt.remove(start)

    def refused(self, start: Start, hit: LimitHit) -> bool:
        """Slow down. True if a rest is enough, so that the batch need not pause."""
        clock = self._clock
        drought = self._drought
        took = max(clock.wall - start.at, 0.0)
        self._in_doubt.refusal_took(took)
        self._refusals_to_spare -= 1
        self._pace.refused()
        if self._since_refusal and clock.now - took < drought.noticed_at:
            return self._rest_is_enough(hit)  # a straggler from before the last rest
        if self._since_refusal or not drought.tries:
            drought.note(clock.now - took, clock.now, self._pace.accepted)
            self._since_refusal = 0
        drought.recount(self._pace.accepted)
        rest = max(_SHORTEST_REST, 1 / self._pace.rate, drought.back_off(clock.now))
        stated = self._stated_rest(hit)
        drought.end_was_stated = stated is not None and drought.tries == 1
        if stated is not None:
            rest = stated if drought.tries == 1 else max(stated, rest)
        rest = max(rest, self._in_doubt.lasts)  # the calls that are on their way must be heard of first
        self._next_start = max(self._next_start, clock.now + rest)
        return self._rest_is_enough(hit)

    def _stated_rest(self, hit: LimitHit) -> float | None:
        if hit.resets_at is None:
            return None
        stated = hit.resets_at - self._clock.wall
        # Retry-After counts whole seconds, so 1 stands for any part of one. A measured pace tells which part.
        if 0.9 < stated <= 1.001 and self._pace.rate != NEVER and self._drought.tries <= 2:
            return None
        return min(stated, _LONGEST_STATED_REST)

    def _rest_is_enough(self, hit: LimitHit) -> bool:
        if hit.resets_at is not None and hit.resets_at - self._clock.wall > _LONGEST_STATED_REST:
            return False
        accepted = self._pace.accepted
        may_try_again = self._drought.tries <= _FREE_TRIES + accepted // _ACCEPTED_FOR_EACH_TRY
        return accepted > 0 and may_try_again and self._clock.now - self._drought.began < _LONGEST_DROUGHT


class _Drought:
    """Refusals in a row, with a rest after each and nothing accepted between them."""

    def __init__(self) -> None:
        self.began = -NEVER
        self.tries = 0
        self.refused_at = -NEVER  # when the last of them had started
        self.noticed_at = -NEVER
        self.end_was_stated = False
        self._accepted = 0  # calls, before the drought

    def note(self, started_at: float, now: float, accepted: int) -> None:
        if accepted > self._accepted or not self.tries:
            self.began = now
            self.tries = 0
        self.tries += 1
        self.refused_at = started_at
        self.noticed_at = now

    def recount(self, accepted: int) -> None:
        self._accepted = accepted

    def back_off(self, now: float) -> float:
        lasted = now - self.began
        return min(lasted, 1 + lasted / 6)


class _StartsInDoubt:
    """The starts that are so recent that they may yet be refused."""

    def __init__(self) -> None:
        self.lasts = 0.001
        self._starts: deque[tuple[float, Start]] = deque()

    def refusal_took(self, seconds: float) -> None:
        self.lasts = min(max(1.3 * seconds, 0.8 * self.lasts, 0.001), _LONGEST_DOUBT)

    def add(self, start: Start, now: float) -> None:
        self._starts.append((now, start))

    def remove(self, start: Start) -> None:
        self._starts = deque(entry for entry in self._starts if entry[1] is not start)

    def count(self, now: float) -> int:
        while self._starts and self.first_ends() <= now:
            self._starts.popleft()
        return len(self._starts)

    def first_ends(self) -> float:
        return self._starts[0][0] + self.lasts
