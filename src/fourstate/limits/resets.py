"""Read when a limit resets: an epoch time, a duration, a clock time or a date."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_HOUR = 3600
_DAY = 24 * _HOUR
# A clock time this far behind us is stale, or in another zone. Probing costs less than sleeping until tomorrow.
_JUST_PASSED = 6 * _HOUR
_EARLIEST = -7 * _DAY
_LATEST = 370 * _DAY
_LONGEST_TIME = 100  # in characters

_UNITS = {
    "milliseconds?|ms": 0.001,
    "seconds?|secs?|s": 1,
    "minutes?|mins?|m": 60,
    "hours?|hrs?|h": _HOUR,
    "days?|d": _DAY,
    "weeks?|w": 7 * _DAY,
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Only abbreviations that mean one thing in these messages; IST, say, does not.
_OFFSETS = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4}
_OFFSETS |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_REGIONS = {"PT": "America/Los_Angeles", "Pacific": "America/Los_Angeles", "ET": "America/New_York"}

_CUE = re.compile(
    r"(?:reached\||resets?(?:_?at|_in_seconds)?|resetting|try again|retry(?:.?after|.?delay)?|regain access"
    r"|available(?: again)?|renews?|refreshes|resumes?|cycle ends|come back|until|wait)(?![a-z])[\s\"':=]*",
    re.I,
)
_FILLER = re.compile(r"(?:(?:at|on|in|after|for|about|around|approximately|less than|next) |~)*", re.I)
_NUMBER = re.compile(r"\d{1,16}(?:\.\d{1,9})?(?=$|[\"'}\])]|[.,;](?!\d)| [^\w(])")
_SPAN = re.compile(
    rf"(\d{{1,12}}(?:\.\d{{1,12}})?|an?(?= )) ?(?:{'|'.join(f'({unit})' for unit in _UNITS)})"
    r"(?![a-z]),? ?(?:and )?",
    re.I,
)
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATE = re.compile(
    r"(?:(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    r"|(?P<digits>\d\d?[./]\d\d?[./]\d{4})"
    rf"|(?:(?P<named>today|tomorrow|(?:{'|'.join(_WEEKDAYS)})(?:[a-z]{{0,3}}day|r?s)?)\b,? ?)?"
    rf"(?:(?P<words>{_MONTH} \d\d?(?:st|nd|rd|th)?\b|\d\d?(?:st|nd|rd|th)? {_MONTH})"
    r"(?:,? (?P<late_year>\d{4}))?)?)(?:T|,? ?(?:at )?)",
    re.I,
)
_CLOCK = re.compile(
    r"(?P<word>midnight|noon)|(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?(?: ?(?P<half>[ap])\.?m\b\.?)?",
    re.I,
)
_ZONE = re.compile(
    r" ?\(?(?:(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
    r"|(?P<name>[A-Z]\w+(?:/[\w+-]+){1,2}|[A-Z]{1,3}T|UTC|utc|Z|Pacific)\b)"
)


def plausible(moment: object, now: float) -> float | None:
    """An epoch time in seconds or milliseconds, unless it is absurd."""
    if isinstance(moment, int | float):
        for scale in (1, 1000):
            if (now + _EARLIEST) * scale <= moment <= (now + _LATEST) * scale:
                return moment / scale
    return None


def find_reset(report: str, now: float) -> float | None:
    """The first time that follows words like "resets" or "try again"."""
    for cue in _CUE.finditer(report):
        moment = read_reset(report[cue.end() : cue.end() + _LONGEST_TIME], now)
        if moment is not None:
            return moment
    return None


def read_reset(text: str, now: float, *, may_be_past: bool = True) -> float | None:
    """The time that the text opens with. `may_be_past`: a clock time that has just gone by is taken as today's."""
    text = " ".join(text[:_LONGEST_TIME].split())
    text = _FILLER.sub("", text, count=1)
    if number := _NUMBER.match(text):
        value = float(number[0])
        is_epoch = value > _LATEST
        return plausible(value if is_epoch else now + value, now)
    seconds = _duration(text)
    if seconds is not None:
        return now + seconds if seconds <= _LATEST else None
    try:
        return plausible(_calendar_time(text, now, may_be_past), now)
    except (ValueError, OverflowError, LookupError, OSError):  # no such date, hour or zone
        return None


def _duration(text: str) -> float | None:
    seconds = 0.0
    position = 0
    while span := _SPAN.match(text, position):
        count, *unit_names = span.groups()
        unit = next(size for size, name in zip(_UNITS.values(), unit_names, strict=True) if name)
        seconds += unit * (float(count) if count[0].isdigit() else 1)  # "a minute"
        position = span.end()
    return seconds if position else None


def _calendar_time(text: str, now: float, may_be_past: bool) -> float | None:
    day = _DATE.match(text)
    assert day  # every part of it is optional
    clock = _CLOCK.match(text, day.end())
    if not (clock or day["year"] or day["digits"] or day["words"] or day["named"]):
        return None
    zone = _zone(text[(clock or day).end() :])
    time_of_day = _time_of_day(clock) if clock else time()
    # Tools cut the seconds off, so "3:45pm" is only sure to have come by 3:46.
    slack = 60 if clock and clock["hour"] and not clock["second"] else 0
    moments = [
        datetime.combine(candidate, time_of_day.replace(fold=fold), zone).timestamp() + slack
        for candidate in _days(day, datetime.fromtimestamp(now, zone).date())
        for fold in (0, 1)  # when clocks go back, one time of day comes twice
    ]
    past = max((moment for moment in moments if moment <= now), default=None)
    coming = min((moment for moment in moments if moment > now), default=None)
    if past is None or coming is None:
        return coming or past
    if not may_be_past or coming - now <= _HOUR:
        return coming
    longest_ago = coming - now if day["words"] else _JUST_PASSED
    return past if now - past <= longest_ago else coming


def _time_of_day(clock: re.Match[str]) -> time:
    if clock["word"]:
        return time(12 if clock["word"].lower() == "noon" else 0)
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0))


def _days(day: re.Match[str], today: date) -> list[date]:
    """Every nearby date that the words could mean."""
    if day["year"]:
        return [date(int(day["year"]), int(day["month"]), int(day["day"]))]
    if day["digits"]:
        return [_date_in_digits(day["digits"])]
    if day["words"]:
        years = [int(day["late_year"])] if day["late_year"] else [today.year - 1, today.year, today.year + 1]
        return _dates_in_words(day["words"].lower(), years)
    named = (day["named"] or "").lower()
    if named == "today":
        return [today]
    if named == "tomorrow":
        return [today + timedelta(days=1)]
    week = [today + timedelta(days=ahead) for ahead in range(-1, 8)]
    if not named:
        return week
    return [candidate for candidate in week if named.startswith(_WEEKDAYS[candidate.weekday()])]


def _date_in_digits(digits: str) -> date:
    """Whoever writes 02.01.2027 puts the day first. With slashes, the month comes first if it can."""
    first, second, year = map(int, re.split(r"\D", digits))
    if "/" in digits and first <= 12:
        return date(year, month=first, day=second)
    return date(year, month=second, day=first)


def _dates_in_words(words: str, years: list[int]) -> list[date]:
    month = next(number for number, name in enumerate(_MONTHS, 1) if name in words)
    day = int(re.sub(r"\D", "", words))
    dates = []
    for year in years:
        with suppress(ValueError):  # 29 February
            dates.append(date(year, month, day))
    return dates


def _zone(text: str) -> tzinfo | None:
    """The zone that the text opens with, or None for this machine's."""
    zone = _ZONE.match(text)
    if not zone:
        return None
    if zone["sign"]:
        offset = timedelta(hours=int(zone["hours"]), minutes=int(zone["minutes"] or 0))
        return timezone(-offset if zone["sign"] == "-" else offset)
    name = zone["name"]
    if name in _OFFSETS or name in ("Z", "UTC", "utc", "GMT"):
        return timezone(timedelta(hours=_OFFSETS.get(name, 0)))
    return ZoneInfo(_REGIONS.get(name, name))
