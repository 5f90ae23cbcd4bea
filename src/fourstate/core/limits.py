"""What a usage cap, a rate limit or a lost login does to a batch."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

LimitKind = Literal["cap", "rate", "auth", "outage"]
_PASSING = ("rate", "outage")


class LimitHit(Struct, frozen=True):
    """A limit that one attempt met."""

    kind: LimitKind
    message: str
    resets_at: float | None = None
    acted: bool = True  # False only on proof that the attempt did nothing first
    refused: bool = False  # the call was turned away, so only what led up to it can have acted
    paced: bool = False  # the executor waits this one out by itself, so the batch is not paused


_SHORT_WAIT = 120.0
_SHORT_TRIES = 8
_TRUSTED_TRIES = 3  # after this many, a stated reset that keeps proving wrong yields to the back-off
_LONGEST_BACK_OFF = 3600.0


def pause_end(hit: LimitHit, streak: int, now: float) -> tuple[float, bool]:
    """When to try again, and whether that is the provider's own word rather than our back-off."""
    # A rate limit's "try again in 20ms" may be over by the time that it is read.
    out_of_date = now - 1.0 if hit.kind == "rate" else now
    if hit.resets_at is None or hit.resets_at <= out_of_date:
        return now + _back_off(hit.kind, streak), False
    if streak >= _TRUSTED_TRIES:
        our_own = now + _back_off(hit.kind, streak - _TRUSTED_TRIES)
        if our_own > hit.resets_at:
            return our_own, False
    return hit.resets_at, True


def _back_off(kind: LimitKind, tries: int) -> float:
    tries = min(tries, 20)
    seconds = 2.0 * 3.0**tries if kind in _PASSING else 30.0 * 2.0**tries
    return min(seconds, _LONGEST_BACK_OFF)


def is_short(kind: LimitKind, seconds_left: float, streak: int) -> bool:
    """Whether a pause is a passing rate limit or outage, which is waited out without being asked."""
    return kind in _PASSING and seconds_left <= _SHORT_WAIT and streak < _SHORT_TRIES
