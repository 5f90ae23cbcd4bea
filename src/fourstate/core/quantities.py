"""Durations, rates, clock times and counts, as people type them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

_UNITS = {
    name: size
    for size, names in {
        0.001: "ms",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for name in names.split()
}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?|\.\d{1,12}"


def seconds(value: float | str | timedelta) -> float:
    """A duration: 90, "90s", "30m", "1h30m" or a timedelta."""
    total = 0.0
    if isinstance(value, timedelta):
        total = value.total_seconds()
    elif isinstance(value, int | float):
        total = float(value)
    elif re.fullmatch(_NUMBER, text := str(value).strip().lower()):
        total = float(text)
    elif re.fullmatch(rf"(?:(?:{_NUMBER}) ?[a-z]+ ?)+", text):
        parts = re.findall(rf"({_NUMBER}) ?([a-z]+)", text)
        if all(unit in _UNITS for _, unit in parts):
            total = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not 0 < total < float("inf"):
        raise ValueError("give a duration above zero, such as 90s, 30m or 1h30m")
    return total


def interval(rate: str) -> float:
    """The seconds between starts for a rate such as "50/min" or "100/5h"."""
    found = re.fullmatch(rf"({_NUMBER}) ?/ ?({_NUMBER})? ?([a-z]+)", str(rate).strip().lower())
    if not found or found[3] not in _UNITS or not float(found[1]) or not float(found[2] or 1):
        raise ValueError("give a count and a period, such as 50/min, 2/s or 100/5h")
    return float(found[2] or 1) * _UNITS[found[3]] / float(found[1])


def moment(value: str | datetime | timedelta, now: float = 86400.0) -> float:
    """The next local "07:00" or "7am" after `now`, a full date and time, or a time from `now`, in epoch seconds."""
    if isinstance(value, timedelta):
        return now + value.total_seconds()
    if isinstance(value, datetime):
        return value.timestamp()
    text = str(value).strip()
    try:
        found = re.fullmatch(r"(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?([ap]m)?", text.lower())
        if not found or not (found[2] or found[4]) or (found[4] and int(found[1]) > 12):
            return datetime.fromisoformat(text).timestamp()
        hour = int(found[1]) % 12 + 12 * (found[4] == "pm") if found[4] else int(found[1])
        minute = int(found[2] or 0)
        second = int(found[3] or 0)
        today = datetime.fromtimestamp(now).replace(hour=hour, minute=minute, second=second, microsecond=0)
    except ValueError:
        raise ValueError("give a time such as 07:00, 7am or '2027-01-31 07:00'") from None
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def dollars(value: float | str) -> float:
    """An amount such as 20, "2.50" or "$20"."""
    text = str(value).strip().removeprefix("$")
    if not re.fullmatch(rf"(?:{_NUMBER}|\d+\.\d+)(?:e-\d\d?)?", text):
        raise ValueError("give an amount in US dollars, such as 20 or 2.50")
    return float(text)


def exit_codes(lists: Iterable[str]) -> frozenset[int]:
    """Codes from comma-separated lists that may hold ranges: "1,75,100-110"."""
    codes: set[int] = set()
    for part in ",".join(lists).split(","):
        found = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= 255:
            raise ValueError("give exit codes from 1 to 255, such as 75 or 1,100-110")
        codes.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return frozenset(codes)


def at_least(least: int) -> Callable[[object], None]:
    def check(value: object) -> None:
        if not isinstance(value, int) or value < least:
            raise ValueError(f"give a whole number, {least} or more")

    return check
