"""What a provider's rate-limit headers say is left, and when there will be enough for the next call."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from math import ceil, inf
from typing import NamedTuple

from fourstate.limits.resets import read_reset

REQUESTS = "requests"
TOKENS = "tokens"
INPUT_TOKENS = "input-tokens"
OUTPUT_TOKENS = "output-tokens"
QUANTITIES = (REQUESTS, TOKENS, INPUT_TOKENS, OUTPUT_TOKENS)

_HEADER_FORMS = ("x-ratelimit-{field}-{quantity}", "anthropic-ratelimit-{quantity}-{field}")
_MINUTE = 60.0
_DOUBT = 0.15  # how far off our count of a call's tokens may be
_TRAVEL = 0.05  # seconds by which one call may take longer than another to arrive
_SENDING = 0.005  # seconds of a client's work for one call, so that a burst goes out one call after another
_LONGEST_QUEUE = 0.5


class Size(NamedTuple):
    """What some calls are expected to count for."""

    requests: int = 0
    input: float = 0.0
    output: float = 0.0

    def plus(self, other: Size) -> Size:
        return Size(self.requests + other.requests, self.input + other.input, self.output + other.output)

    def weight(self, quantity: str) -> float:
        if quantity == REQUESTS:
            return self.requests
        if quantity == TOKENS:
            return self.input + self.output
        return self.input if quantity == INPUT_TOKENS else self.output


class Stated(NamedTuple):
    limit: float
    remaining: float
    full_in: float | None  # seconds
    is_rounded: bool = False  # to a whole second


class _CountedCall(NamedTuple):
    number: int
    at: float
    weight: float
    sent_by: float
    knew_of_window: bool  # if not, its refusal says nothing of how much the window holds


def stated_in(headers: Mapping[str, str], now: float) -> dict[str, Stated]:
    """The limits in a response's headers, by the quantity that each is on."""
    found = {}
    for quantity in QUANTITIES:
        for form in _HEADER_FORMS:
            limit = _number(headers.get(form.format(field="limit", quantity=quantity)))
            remaining = _number(headers.get(form.format(field="remaining", quantity=quantity)))
            if not limit or remaining is None:
                continue
            reset = headers.get(form.format(field="reset", quantity=quantity))
            full_at = read_reset(reset, now) if reset else None
            full_in = None if full_at is None else max(full_at - now, 0.0)
            found[quantity] = Stated(limit, remaining, full_in, is_rounded=form.startswith("anthropic"))
    if INPUT_TOKENS in found and OUTPUT_TOKENS in found:
        found.pop(TOKENS, None)  # Anthropic's repeats whichever limit is nearest
    return found


class Quota:
    """One limit. We keep our own count of what is left, and correct it by what each answer states.

    OpenAI and Anthropic give the allowance back steadily, so the time until it is full grows as it is used. Where
    that time does not grow, the server counts calls in a window, and each call's share returns a window later.
    """

    def __init__(self, quantity: str) -> None:
        self._quantity = quantity
        self._doubt = 0.0 if quantity == REQUESTS else _DOUBT
        self._calls: deque[_CountedCall] = deque()  # those of the last minute that were not refused
        self._first: Stated | None = None
        self._capacity = 0.0
        self._left = 0.0
        self._left_at = 0.0
        self._rate = 0.0  # at which it returns steadily
        self._window = 0.0
        self._is_windowed = False
        self._window_holds = 0.0  # by our own count
        self._lowered_at = -inf

    def started(self, number: int, size: Size, now: float) -> None:
        weight = size.weight(self._quantity)
        self._left = self._left_by(now) - weight
        self._left_at = now
        in_turn = self._calls[-1].sent_by + _SENDING if self._calls else now
        sent_by = min(max(now, in_turn), now + _LONGEST_QUEUE)
        self._calls.append(_CountedCall(number, now, weight, sent_by, self._is_windowed))
        while self._calls[0].at < now - _MINUTE - 1:
            self._calls.popleft()

    def answered(self, number: int, stated: Stated | None, now: float, *, was_refused: bool) -> None:
        if stated is None and (self._first is None or not was_refused):
            return
        call = next((call for call in reversed(self._calls) if call.number == number), None)
        if call is None:
            return
        if was_refused:
            self._calls.remove(call)
        if stated is None:
            return
        self._learn_limit(stated, 0.0 if was_refused else call.weight)
        self._correct_count(stated, call, now)
        is_news = call.at > self._lowered_at + self._window  # calls that are refused together show one mistake
        if was_refused and is_news and call.knew_of_window and stated.remaining < call.weight:
            self._lowered_at = now
            self._window_holds = max(0.98 * self._window_holds, 0.5 * self._capacity)

    def ready_at(self, size: Size, ahead: Size) -> float:
        """When a call will fit, if those `ahead` of it start first."""
        if self._first is None:
            return -inf
        weight = size.weight(self._quantity)
        taken = ahead.weight(self._quantity)
        # A call that is larger than the whole allowance goes once that is full, and the provider decides.
        needed = min(weight * (1 + self._doubt) + self._reserve(), self._capacity) + taken
        if self._left >= needed:
            return -inf
        if self._is_windowed:
            return self._window_frees(min(weight, self._window_holds) + taken)
        if needed > self._capacity:
            return inf
        return self._left_at + (needed - self._left) / self._rate

    def _reserve(self) -> float:
        """Calls overtake each other on the way, so a little is kept back."""
        return min(self._rate * _TRAVEL, self._capacity / 4)

    def _left_by(self, moment: float) -> float:
        if self._is_windowed:
            return self._left
        return min(self._left + self._rate * (moment - self._left_at), self._capacity)

    def _learn_limit(self, stated: Stated, weight: float) -> None:
        first = self._first = self._first or stated
        # A limit for a minute may be enforced over a shorter time, so the most that was ever left is a better guide.
        seen = stated.remaining + weight
        capacity = stated.limit if seen > stated.limit / 2 else seen
        if capacity > self._capacity:
            self._capacity = self._window_holds = capacity
        by_the_minute = stated.limit / _MINUTE
        if not stated.full_in or not first.full_in:
            self._rate = max(self._rate, by_the_minute)
        elif stated.full_in > _MINUTE + 1:  # a limit for a day, say
            self._rate = max(stated.limit - stated.remaining, 1.0) / stated.full_in
        elif not self._is_windowed:
            used = self._capacity - stated.remaining
            used_at_first = max(self._capacity - first.remaining, 1.0)
            self._window = max(self._window, float(ceil(stated.full_in - _TRAVEL)))
            has_not_grown = used >= 3 * used_at_first and stated.full_in <= first.full_in + _TRAVEL / 10
            rounding_hides_growth = stated.is_rounded and first.full_in <= 1 + used_at_first / by_the_minute
            self._is_windowed = has_not_grown and not rounding_hides_growth
            self._rate = max((used - 1) / stated.full_in, by_the_minute)  # what remains is rounded down
        else:
            self._window = max(self._window, float(ceil(stated.full_in - _TRAVEL)))

    def _correct_count(self, stated: Stated, call: _CountedCall, now: float) -> None:
        """Calls that began at about the same time as this one may or may not be counted in what it states."""
        later = 0.0
        alongside = 0.0
        for other in reversed(self._calls):
            if other.at < call.at - _TRAVEL:
                break
            if other.at > call.at + _TRAVEL:
                later += other.weight
            elif other is not call:
                alongside += other.weight
        returned = 0.0 if self._is_windowed else self._rate * (now - call.at)
        most = stated.remaining + returned - later + 1
        least = most - 1 - alongside - min(returned, self._rate * _TRAVEL) - self._doubt * later
        self._left = min(max(self._left_by(now), least), most, self._capacity)
        self._left_at = now

    def _window_frees(self, weight: float) -> float:
        """When enough of our own calls will have left the window."""
        room = self._window_holds - weight
        if room < 0:
            return inf
        margin = _TRAVEL / 2 * min(max(self._window, 1.0), 4.0)  # a longer window can afford a wider one
        for call in reversed(self._calls):
            room -= call.weight
            if room < 0:
                return call.sent_by + self._window + margin
        return -inf


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number < inf else None  # Azure writes -1 for "not known"
