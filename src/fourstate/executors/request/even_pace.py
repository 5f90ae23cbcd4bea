"""Find the pace of a limit on requests or on tokens from refusals alone, where a provider states none.

It differs from the scheduler's own pacing in what it knows and may do: each call has a weight (1, or its tokens),
the calls speed up gradually, and a refusal costs nothing, so it can probe sooner.

Calls are spaced evenly, at a little under the measured pace. The pace then creeps up, in case it was measured low or
the limit has been raised, until the next refusal adds to the measurement. The provider's allowance is used up at each
refusal, so what it accepted between two refusals, over the time between them, is the pace.
"""

from __future__ import annotations

from collections import deque
from math import inf
from typing import NamedTuple

_MILESTONES = 8  # the refusals that one measurement spans
_JUST_UNDER = 0.97
_CREEP = 0.03  # the gain after `_calls_to_creep` calls; it grows with the square of their number
LATE_BY = 0.05  # the seconds by which calls may make up for having started late
TIME_TO_HEAR = 0.04  # of a refusal
_FEW_CALLS = 4  # too few to measure by
_FIRST_CUT = 0.7
_DEEPEST_CUT = 0.4
_FAR_TOO_SLOW = 2.5  # the pace that was reached, over the one that had been measured
_TOO_SLOW = 1.1  # the same, for the first few measurements
_EARLY = 3
_STALL = 0.25  # seconds of refusal, which show that we went far too fast for a window
_SLOWEST_RESTART = 50  # calls a second, with which to begin again
_MOST_DESCENTS = 6  # if slowing down this often has not helped, the refusals are not about our pace


class _Milestone(NamedTuple):
    """A moment, and all that had been accepted by then."""

    at: float
    weight: float
    calls: int


class EvenPace:
    def __init__(self) -> None:
        self.next_start = -inf
        self._rate = inf  # weight a second
        self._weight = 0.0  # calls count as accepted until they are refused
        self._calls = 0
        self._doublings: deque[_Milestone] = deque(
            maxlen=2
        )  # the latest moments at which the count of calls had doubled
        self._refusals: deque[_Milestone] = deque(maxlen=_MILESTONES)
        self._noticed_at = -inf
        self._unmeasured: _Milestone | None = None  # the latest refusal, while more of its burst may be on the way
        self._calls_since_refusal = 0
        self._since_stall = inf  # in spells of refusals
        self._descents = 0
        self._fastest = 0.0
        self._refused_since = inf  # when the latest spell of refusals began
        self._measurements = 0

    def gap(self, weight: float) -> float:
        """How long after a call of this weight the next may start."""
        return weight / self._current_rate()

    def ready_at(self, weight_ahead: float, now: float) -> float:
        """When a call may start, if others go ahead of it. The first after a refusal goes alone."""
        if self._unmeasured and weight_ahead:
            return inf
        return max(self.next_start, now - LATE_BY) + self.gap(weight_ahead)

    def started(self, weight: float, now: float) -> None:
        is_probe = self._unmeasured is not None
        if self._unmeasured:
            self._measure(self._unmeasured._replace(weight=self._weight, calls=self._calls))
            self._unmeasured = None
            self._calls_since_refusal = 0
        if not self._doublings or self._calls > 2 * self._doublings[-1].calls:
            self._doublings.append(_Milestone(now, self._weight, self._calls))
        self._weight += weight
        self._calls += 1
        self._calls_since_refusal += 1
        if is_probe:
            self.next_start = now + max(self.gap(weight), TIME_TO_HEAR)
        else:
            self.next_start = max(self.next_start, now - LATE_BY) + self.gap(weight)

    def refused(self, weight: float, started_at: float, now: float, wait: float) -> None:
        """`wait` is how long the provider is sure to go on refusing."""
        self._weight -= weight
        self._calls -= 1
        if started_at <= self._noticed_at:  # it was on its way when we learned of the last refusal
            if self._refusals and not self._unmeasured:
                last = self._refusals.pop()
                self._refusals.append(_Milestone(last.at, last.weight - weight, last.calls - 1))
            return
        if self._calls_since_refusal > 1:
            self._refused_since = started_at
            self._since_stall += 1
        if now + wait - self._refused_since > _STALL:
            self._since_stall = 0
        self._noticed_at = now
        self._unmeasured = _Milestone(started_at, self._weight, self._calls)
        self.next_start = now + TIME_TO_HEAR

    def _measure(self, refusal: _Milestone) -> None:
        if not self._refusals:
            # The provider's saved-up allowance is in this figure, so the true pace is lower.
            self._fastest = max(self._fastest, _rate_between(self._doublings[0], refusal))
            self._rate = _FIRST_CUT * self._fastest or inf
            self._refusals.append(refusal)
        elif refusal.calls > self._refusals[-1].calls:
            self._set_rate(self._measured_rate(refusal))
            self._refusals.append(refusal)

    def _set_rate(self, rate: float) -> None:
        """Under a real limit the measurements settle. Refusals that come by chance would drag them down for ever."""
        if rate < _JUST_UNDER * self._rate or self._calls_since_refusal < _FEW_CALLS:
            self._descents += 1
        elif self._calls_since_refusal > 2 * _MILESTONES:
            self._descents = max(self._descents - 1, 0)
        self._rate = rate
        if self._descents >= _MOST_DESCENTS:
            self._descents = 0
            self._fastest = max(self._fastest, rate, _SLOWEST_RESTART * self._weight / max(self._calls, 1))
            self._rate = self._fastest
            self._refusals.clear()

    def _measured_rate(self, refusal: _Milestone) -> float:
        measured = _rate_between(self._refusals[0], refusal)
        reached = self._current_rate()
        self._measurements += 1
        too_slow = _TOO_SLOW if self._measurements <= _EARLY else _FAR_TOO_SLOW
        if reached > too_slow * self._rate and self._since_stall > 1:
            # We went too slowly for a while, and the allowance that was lost is missing from the measurement.
            self._refusals.clear()
            return (measured + reached) / 2
        few = refusal.calls - self._refusals[0].calls < _FEW_CALLS
        return max(measured, _DEEPEST_CUT * self._rate) if few and self._rate != inf else measured

    def _current_rate(self) -> float:
        progress = self._calls_since_refusal / self._calls_to_creep()
        return self._rate * (_JUST_UNDER + _CREEP * progress**2)

    def _calls_to_creep(self) -> float:
        """The more calls the measurement spans, the more it is trusted."""
        spanned = self._refusals[-1].calls - self._refusals[0].calls if self._refusals else 0
        return min(max(spanned / 2, 8.0), 60.0)


def _rate_between(earlier: _Milestone, later: _Milestone) -> float:
    return max(later.weight - earlier.weight, 0.0) / max(later.at - earlier.at, TIME_TO_HEAR)
