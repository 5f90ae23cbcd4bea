"""Find a provider's pace from its refusals, and stay just under it.

At a refusal the provider's allowance is used up. That gives two measures of its pace.

- What it accepted between two refusals, over the time between them. This is never too high, but it is too low if
  some of the allowance went unused while we rested.
- How fast we were sending just before the refusal. This is never too low, but it is too high if we were living on
  an allowance that had been saved up.

The first is exact for a large bucket, and the second for a window or a small bucket. We are not told which it is, so
we begin at the first, speed up until a refusal gives the second, and settle a little under that. If that is refused
too, we close in on the first. From then on the pace creeps up, in case the limit has been raised.
"""

from __future__ import annotations

from collections import deque
from math import inf, sqrt
from typing import NamedTuple

_JUST_UNDER = 0.98
_SEARCH_GAIN = 0.22  # for the first stride, and more for each after it
_SHORTEST_STRIDE = 3
_CREEP = 0.03  # the gain after a calm spell; it grows with the cube of the spell's length
_CALM_CALLS = 100
_CALM_RESTS = 30  # a calm spell is also this many rests long, so that rests cost little
_WIDEST_BRACKET = 4.0
_MOST_DESCENTS = 6  # if slowing down this often has not helped, the refusals are not about our pace
_SHORTEST_SPAN = 0.01
_TELLING = 5  # a refusal after fewer calls than this shows too little to end the search


class _Refusal(NamedTuple):
    at: float
    accepted: int  # calls, up to it


class ProviderPace:
    def __init__(self, accepted: int) -> None:
        self.accepted = accepted  # calls count as accepted until they are refused
        self.burst = 0  # how many the provider took before its first refusal
        self._rate = inf
        self._starts: deque[float] = deque(maxlen=10_000)  # of accepted calls
        self._refusals: deque[_Refusal] = deque(maxlen=8)
        self._calls = 0  # since the last of them
        self._is_searching = True
        self._descents = 0
        self._calm_calls = float(_CALM_CALLS)

    @property
    def rate(self) -> float:
        """Calls a second. It is infinite until there is something to measure."""
        if self._is_searching:
            strides = self._calls / self._stride
            return self._rate * (1 + _SEARCH_GAIN * strides * (1 + strides / 2))
        return self._rate * (1 + _CREEP * (self._calls / self._calm_calls) ** 3)

    @property
    def _stride(self) -> float:
        """The calls for each gain of the search. After a small burst, a first measure may be far too low."""
        if self.burst >= _CALM_CALLS:
            return _CALM_CALLS
        return max(min(self.burst, self._rate), _SHORTEST_STRIDE)

    def started(self, now: float) -> None:
        self._starts.append(now)
        self.accepted += 1
        self._calls += 1

    def refused(self) -> None:
        """Calls are refused in about the order that they start, so the latest start stands for this one."""
        self.accepted -= 1
        if self._starts:
            self._starts.pop()

    def learn(self, refused_at: float, rest: float) -> None:
        """Call it after the rest that follows a refusal, when the calls that were on their way have been heard of."""
        refusal = _Refusal(refused_at, self.accepted)
        if not self._refusals:
            self.burst = self.accepted
        elif refusal.accepted <= self._refusals[-1].accepted:
            return  # nothing got through, which shows an outage and no pace
        elif self._rate == inf or (self._is_searching and refusal.accepted - self._refusals[-1].accepted < _TELLING):
            self._rate = self._at_least(refusal)
        else:
            self._close_in(refusal)
        self._refusals.append(refusal)
        self._calls = 0
        self._calm_calls = max(_CALM_CALLS, _CALM_RESTS * min(rest, 1.0) * self._rate)

    def _close_in(self, refusal: _Refusal) -> None:
        at_least = self._at_least(refusal)
        at_most = max(self._at_most(refusal), at_least)
        if self._is_searching or self._calls > self._calm_calls / 2:
            self._descents = 0
            self._rate = _JUST_UNDER * min(at_most, _WIDEST_BRACKET * at_least, max(self.rate, at_least))
        else:
            self._descents += 1
            self._rate = _JUST_UNDER * sqrt(at_least * min(at_most, max(self.rate, at_least)))
        self._is_searching = False
        if self._descents == _MOST_DESCENTS:
            self._rate = inf
            self._is_searching = True

    def _at_least(self, refusal: _Refusal) -> float:
        """A window's allowance returns in lumps, so a span of less than a burst is used only for want of better."""
        spans = [earlier for earlier in self._refusals if refusal.accepted - earlier.accepted >= 0.9 * self.burst]
        return max(
            (refusal.accepted - earlier.accepted) / max(refusal.at - earlier.at, _SHORTEST_SPAN)
            for earlier in spans or [self._refusals[0]]
        )

    def _at_most(self, refusal: _Refusal) -> float:
        calls = min(max(self.burst, 1), len(self._starts))
        return calls / max(refusal.at - self._starts[-calls], _SHORTEST_SPAN) if calls else inf
