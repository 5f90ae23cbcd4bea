"""When the next request may start: as the provider's rate-limit headers allow or, failing those, as its refusals do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import islice
from math import inf
from typing import NamedTuple

from fourstate.core.limits import LimitHit
from fourstate.core.records import Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.executors.request.even_pace import LATE_BY, TIME_TO_HEAR, EvenPace
from fourstate.executors.request.quotas import QUANTITIES, REQUESTS, TOKENS, Quota, Size, Stated
from fourstate.executors.request.windows import WindowFinder

_MOST_AT_ONCE = 32
_FIRST_ANSWER_PATIENCE = 1.0
_FASTEST_BEGINNING = 50.0  # calls a second
_DOUBT_LASTS = 0.5
_FEWEST_IN_DOUBT = 4
_SHARE_IN_DOUBT = 0.15  # of the calls that were accepted
_FREE_REFUSALS = 4  # with these and a share of the calls refused, the headers are taken to mislead
_SHARE_REFUSED = 0.02
_SHORTEST_REST = 0.1
_LONGEST_STEP = 0.2  # from which a back-off grows
_LONGEST_REST = 60.0
_WAITS_MISLEAD_AFTER = 6  # refusals in a row
_PAUSE_AFTER = 8  # the same


class _StartedCall(NamedTuple):
    number: int
    at: float
    size: Size


class Throttle(Gate):
    """Each model has limits of its own. Only the run loop's thread may call it."""

    def __init__(
        self, describe: Callable[[str], tuple[str, Size]], clock: Callable[[], float], *, speeds_up: bool
    ) -> None:
        """`describe` gives a task's model and size. Unless it `speeds_up`, the user has said how many go at once."""
        self._describe = describe
        self._clock = clock
        self._models: defaultdict[str, _ModelLimits] = defaultdict(lambda: _ModelLimits(speeds_up))
        self._in_flight: dict[str, tuple[str, _StartedCall]] = {}  # by task, with its model

    def over(self, backlog: Backlog) -> Throttle:
        self._backlog = backlog
        return self

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        now = self._clock()
        ahead: defaultdict[str, Size] = defaultdict(Size)  # what this proposal starts, for each model
        allowed = 0
        for id in islice(self._backlog.upcoming(), min(wanted, _MOST_AT_ONCE)):
            model, size = self._describe(id)
            ready_at = self._models[model].ready_at(size, ahead[model], now)
            if ready_at > now:
                return Allowance(allowed, wake=proposal.now + (0.0 if allowed else ready_at - now))
            ahead[model] = ahead[model].plus(size)
            allowed += 1
        return Allowance(allowed, wake=proposal.now if allowed == _MOST_AT_ONCE else inf)

    def started(self, starts: list[Start]) -> None:
        now = self._clock()
        for start in starts:
            model, size = self._describe(start.id)
            self._in_flight[start.id] = (model, self._models[model].started(size, now))

    def heard(self, id: str, stated: Mapping[str, Stated], hit: LimitHit | None, heard_at: float) -> bool:
        """Take in a task's reply, which came at this wall time. True for a refusal that needs no pause in the log."""
        model, call = self._in_flight.pop(id)
        limits = self._models[model]
        if hit is None or hit.kind != "rate":
            limits.answered(call, stated, self._clock())
            return False
        wait = max(hit.resets_at - heard_at, 0.0) if hit.resets_at else 0.0
        return limits.refused(call, stated, self._clock(), wait, for_tokens="token" in hit.message.lower())


class _ModelLimits:
    def __init__(self, speeds_up: bool) -> None:
        self._quotas = {name: Quota(name) for name in QUANTITIES}
        self._paces = {REQUESTS: EvenPace(), TOKENS: EvenPace()}
        self._windows = {REQUESTS: WindowFinder(), TOKENS: WindowFinder()}
        self._limited_by = REQUESTS
        self._speed_up = _SpeedUp() if speeds_up else None
        self._has_headers = False
        self._headers_mislead = False
        self._started = 0
        self._refusals = _Refusals()
        self._resume_at = -inf

    def ready_at(self, size: Size, ahead: Size, now: float) -> float:
        times = [self._resume_at, *(quota.ready_at(size, ahead) for quota in self._quotas.values())]
        if self._speed_up:
            times.append(self._speed_up.ready_at(ahead.requests, now))
        if self._headers_mislead or not self._has_headers:
            times.append(self._ready_by_refusals(size, ahead, now))
        return max(times)

    def _ready_by_refusals(self, size: Size, ahead: Size, now: float) -> float:
        name = self._limited_by
        in_window = self._windows[name].ready_at(size.weight(name), ahead.weight(name), now)
        return self._paces[name].ready_at(ahead.weight(name), now) if in_window is None else in_window

    def started(self, size: Size, now: float) -> _StartedCall:
        self._started += 1
        for quota in self._quotas.values():
            quota.started(self._started, size, now)
        for name, pace in self._paces.items():
            pace.started(size.weight(name), now)
            self._windows[name].started(self._started, size.weight(name), now)
        if self._speed_up:
            self._speed_up.started(self._started, now)
        return _StartedCall(self._started, now, size)

    def answered(self, call: _StartedCall, stated: Mapping[str, Stated], now: float) -> None:
        """The call was not refused, whatever else came of it."""
        self._take_in(call, stated, now, was_refused=False)
        self._refusals.got_through(call)
        for window in self._windows.values():
            window.answered(call.number)
        if self._speed_up:
            self._speed_up.answered(call, now)

    def refused(
        self, call: _StartedCall, stated: Mapping[str, Stated], now: float, wait: float, *, for_tokens: bool
    ) -> bool:
        """`wait` is the provider's Retry-After, or 0. False if a rest is not enough."""
        self._take_in(call, stated, now, was_refused=True)
        self._limited_by = TOKENS if for_tokens else REQUESTS
        # Retry-After counts whole seconds, so 1 may stand for any part of one.
        sure_wait = 0.0 if 0.95 < wait < 1.001 else wait
        for name, pace in self._paces.items():
            pace.refused(call.size.weight(name), call.at, now, sure_wait)
            self._windows[name].refused(call.number, now, _least_meant_by(wait))
        refusals = self._refusals
        if refusals.add(call, self._started):
            self._resume_at = now + min(self._rest(call.size, now, wait, sure_wait), _LONGEST_REST)
        if refusals.count > _FREE_REFUSALS + _SHARE_REFUSED * self._started:
            self._headers_mislead = True
        if self._speed_up and self._speed_up.has_begun:
            self._speed_up = None
        elif self._speed_up:
            self._speed_up = _SpeedUp()  # nothing has got through yet, so the next call goes alone too
        if wait > _LONGEST_REST or refusals.in_a_row >= _PAUSE_AFTER:
            self._resume_at = now  # the pause takes over
            return False
        return True

    def _take_in(self, call: _StartedCall, stated: Mapping[str, Stated], now: float, *, was_refused: bool) -> None:
        for name, quota in self._quotas.items():
            quota.answered(call.number, stated.get(name), now, was_refused=was_refused)
        if stated:
            self._has_headers = True
            self._speed_up = None

    def _rest(self, size: Size, now: float, wait: float, sure_wait: float) -> float:
        tries = self._refusals.in_a_row
        gap = self._paces[self._limited_by].gap(size.weight(self._limited_by))
        # Multiplying a long gap would lower the next measurement, and so lengthen the gap again.
        back_off = max(gap, min(max(gap, _SHORTEST_REST), _LONGEST_STEP) * 1.6 ** min(tries - 1, _PAUSE_AFTER))
        opening = self._windows[self._limited_by].ready_at(size.weight(self._limited_by), 0.0, now)
        if opening is not None and (tries == 1 or opening > now + _SHORTEST_REST):
            return max(sure_wait, opening - now, TIME_TO_HEAR)
        if wait and tries < _WAITS_MISLEAD_AFTER:
            return max(sure_wait, min(back_off, wait))
        return max(wait, back_off)


def _least_meant_by(wait: float) -> float:
    """A wait of whole seconds may have been rounded up."""
    is_whole = abs(wait - round(wait)) < 0.05
    return max(wait - 1, 0.0) if is_whole else wait


class _Refusals:
    """Those of calls that were already on their way when one was noticed count as that one."""

    def __init__(self) -> None:
        self.count = 0
        self.in_a_row = 0
        self._started_by_then = 0

    def add(self, call: _StartedCall, started: int) -> bool:
        """True if it is a new one."""
        if call.number <= self._started_by_then:
            return False
        others_went_first = call.number > self._started_by_then + 1
        self.in_a_row = 1 if others_went_first else self.in_a_row + 1
        self.count += 1
        self._started_by_then = started
        return True

    def got_through(self, call: _StartedCall) -> None:
        if call.number > self._started_by_then:
            self.in_a_row = 0


class _SpeedUp:
    """The first call goes alone. Then the pace doubles in about the time that it took.

    Few calls at a time are so recent that they may yet be refused, in case refusals are slow to be heard.
    """

    def __init__(self) -> None:
        self._next_start = -inf
        self._first_answer_at: float | None = None
        self._doubling_time = 0.0
        self._started = 0
        self._in_doubt: dict[int, float] = {}  # when each began, by its number

    @property
    def has_begun(self) -> bool:
        return self._first_answer_at is not None

    def ready_at(self, calls_ahead: int, now: float) -> float:
        if self._first_answer_at is None and calls_ahead:
            return inf
        self._in_doubt = {number: at for number, at in self._in_doubt.items() if at > now - _DOUBT_LASTS}
        accepted = self._started - len(self._in_doubt)
        if len(self._in_doubt) + calls_ahead >= _FEWEST_IN_DOUBT + accepted * _SHARE_IN_DOUBT:
            return min(self._in_doubt.values(), default=now) + _DOUBT_LASTS
        return max(self._next_start, now - LATE_BY) + calls_ahead * self._gap(now)

    def started(self, number: int, now: float) -> None:
        self._started += 1
        self._in_doubt[number] = now
        self._next_start = max(self._next_start, now - LATE_BY) + self._gap(now)

    def answered(self, call: _StartedCall, now: float) -> None:
        self._in_doubt.pop(call.number, None)
        if self._first_answer_at is None:
            self._first_answer_at = now
            self._next_start = now
            self._doubling_time = min(max(now - call.at, 0.1), 2.0)

    def _gap(self, now: float) -> float:
        if self._first_answer_at is None:
            return _FIRST_ANSWER_PATIENCE
        doublings = min((now - self._first_answer_at) / self._doubling_time, 30)
        return float(1 / (min(5 / self._doubling_time, _FASTEST_BEGINNING) * 2**doublings))
