"""Tell from refusals alone whether a provider counts calls in a sliding window, and keep within that window.

An even pace suits an allowance that returns steadily. A window's returns just as it was used, so there an even pace
is by turns refused and too slow. For each usual length of window, what was accepted shows the least that it holds, and
each refusal the most. A length for which the least is above the most is ruled out.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from itertools import accumulate
from math import floor, inf

from msgspec import Struct

_LENGTHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 60)  # in seconds
_TRAVEL = 0.05  # seconds by which one call may take longer than another to arrive
_MARGIN = 0.015  # the part of that which is waited for
_DOUBT = 0.04  # how far off our count of a window's tokens may be
_FEWEST_CALLS = 6  # a window that holds fewer cannot be told from a steady pace
_TELLING_SPELLS = 3
_STALL_SHARE = 0.3  # of the window
_CREEP = 0.02  # the gain after a calm spell, in case the limit is higher; it grows with the square of its length
_CALM_CALLS = 100
_TRIAL_CALLS = 3
_MOST_HASTE = 2  # times the average pace, so that few calls are on their way when one is refused


class _SentCall(Struct):
    at: float
    weight: float
    is_accepted: bool = False


class _RefusedCall(Struct):
    at: float
    weight: float
    until: float  # it would have been refused until then


class _Totals:
    def __init__(self, calls: list[_SentCall]) -> None:
        self.times = [call.at for call in calls]
        self._sums = [0.0, *accumulate(call.weight for call in calls)]

    def between(self, start: float, end: float) -> float:
        return self._sums[bisect_right(self.times, end)] - self._sums[bisect_left(self.times, start)]

    def most_within(self, seconds: float) -> float:
        return max((self.between(at - seconds, at) for at in self.times), default=0.0)


class WindowFinder:
    def __init__(self) -> None:
        self._lengths = list(_LENGTHS)  # those that are not ruled out
        self._calls: dict[int, _SentCall] = {}  # by number, in order, but for those that were refused
        self._refusals: deque[_RefusedCall] = deque(maxlen=32)
        self._spells = 0  # of refusals, with some calls between each and the next
        self._spell_began = inf
        self._longest_stall = 0.0  # seconds for which hardly anything was accepted
        self._first_at = inf
        self._look_again_at = inf
        self._length = 0.0  # of the window that has been found, if any
        self._holds = 0.0
        self._calls_since_refusal = 0

    def started(self, number: int, weight: float, now: float) -> None:
        self._first_at = min(self._first_at, now)
        self._calls_since_refusal += 1
        self._calls[number] = _SentCall(now, weight)
        forgotten = now - 3 * max(self._lengths, default=0) - 1
        while self._calls[oldest := next(iter(self._calls))].at < forgotten:
            del self._calls[oldest]

    def answered(self, number: int) -> None:
        if call := self._calls.get(number):
            call.is_accepted = True

    def refused(self, number: int, now: float, wait: float) -> None:
        """`wait` is how long the provider is sure to go on refusing."""
        if call := self._calls.pop(number, None):
            if self._calls_since_refusal >= _FEWEST_CALLS:
                self._spells += 1
                self._spell_began = call.at
            self._longest_stall = max(self._longest_stall, call.at + wait - self._spell_began)
            self._refusals.append(_RefusedCall(call.at, call.weight, call.at + wait))
            self._calls_since_refusal = 0
            self._look_again_at = now

    def ready_at(self, weight: float, weight_ahead: float, now: float) -> float | None:
        """When a call will fit, if others go ahead of it. None unless a window has been found."""
        if now >= self._look_again_at and self._lengths:
            self._look(now)
        if not self._length:
            return None
        holds = self._holds * (1 + _CREEP * (self._calls_since_refusal / _CALM_CALLS) ** 2)
        if self._spells == 1:
            holds += _DOUBT * holds + _TRIAL_CALLS * weight  # it may have been an outage, which only more calls show
        room = holds - min(weight, holds) - weight_ahead
        if room < 0:
            return inf
        latest = next(reversed(self._calls.values()), _SentCall(-inf, 0.0))
        fastest = _MOST_HASTE * holds / self._length
        spaced = max(latest.at + latest.weight / fastest, now - _MARGIN) + weight_ahead / fastest
        for call in reversed(self._calls.values()):
            room -= call.weight
            if room < 0:
                return max(call.at + self._length + _MARGIN, spaced)
        return spaced

    def _look(self, now: float) -> None:
        """Go by the shortest length that is not ruled out, since too short a one soon shows itself."""
        self._look_again_at = self._first_at + floor(now - self._first_at) + 1
        self._length = 0.0
        sent = _Totals(list(self._calls.values()))
        accepted = _Totals([call for call in self._calls.values() if call.is_accepted])
        refusals = [refusal for refusal in self._refusals if refusal.at > now - 2 * max(self._lengths)]
        for length in list(self._lengths):
            least = accepted.most_within(length - _TRAVEL)
            most = min((_most_held(sent, refusal, length) for refusal in refusals), default=inf)
            if least > most * (1 + _DOUBT):
                self._lengths.remove(length)
                continue
            if self._is_shown(length, now):
                self._length = length
            if refusals:
                last = refusals[-1]
                self._holds = max(sent.between(last.at - length, last.at) + last.weight / 4, (1 - _DOUBT) * least)
            return

    def _is_shown(self, length: float, now: float) -> bool:
        """Whether it has had the chance to be ruled out."""
        if now < self._first_at + length:
            return False
        return self._longest_stall > _STALL_SHARE * length or self._spells >= _TELLING_SPELLS


def _most_held(sent: _Totals, refusal: _RefusedCall, length: float) -> float:
    """If a window of this length held more, the call would have been accepted."""
    return sent.between(refusal.until - length - _TRAVEL, refusal.at + _TRAVEL) + refusal.weight
