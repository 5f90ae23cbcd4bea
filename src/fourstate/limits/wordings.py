"""The contents of recognisers.toml, loaded and compiled on first use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import Struct

from fourstate.core.limits import LimitKind

# A banner ends its clause. "Usage limit reached errors are retried" is a sentence about one.
_CLAUSE_END = (
    r"(?=\s*(?:$|[^\w\s\"'`?])"
    r"| (?:for|on|to|in|set|and|or|because|by|until|of|with|at|but|resets|try|please)\b)"
)


class _Family(Struct, frozen=True):
    """One [[limit]] entry."""

    kind: LimitKind
    banners: re.Pattern[str]
    phrases: re.Pattern[str]
    statuses: list[int]


def clues() -> tuple[list[str], list[str]]:
    """The strings to look for anywhere, and those to look for near the end."""
    return _data()["clues"]["anywhere"], _data()["clues"]["near_the_end"]


@cache
def role(name: str) -> re.Pattern[str]:
    """The pattern for lines that play this role: a key of the [lines] table."""
    return _any_of(_data()["lines"][name])


@cache
def in_reports(name: str) -> re.Pattern[str]:
    """The pattern for a key of the [reports] table."""
    return _any_of(_data()["reports"][name])


@cache
def statuses() -> list[int]:
    """The HTTP statuses that mean a limit."""
    return [status for entry in _data()["limit"] for status in entry.get("statuses", ())]


def opens_with_banner(text: str) -> bool:
    return _any_banner().match(text) is not None


def opens_with_phrase(text: str) -> bool:
    return any(family.phrases.match(text) for family in _families())


def kind_of(report: str, status: object = None) -> LimitKind | None:
    """The kind of limit named by text that is known to report an error."""
    if in_reports("hopeless").search(report):
        return None
    report = in_reports("unrelated").sub("#", report)
    for family in _families():
        if family.banners.search(report) or family.phrases.search(report):
            return family.kind
    for family in _families():
        if status in family.statuses:
            return family.kind
    return None


@cache
def _data() -> dict[str, Any]:
    import tomllib

    with open(os.path.join(os.path.dirname(__file__), "recognisers.toml"), "rb") as file:
        return tomllib.load(file)


@cache
def _families() -> list[_Family]:
    return [
        _Family(
            kind=entry["kind"],
            banners=_any_of(entry.get("banners", ())),
            phrases=_any_of(entry.get("phrases", ())),
            statuses=entry.get("statuses", []),
        )
        for entry in _data()["limit"]
    ]


@cache
def _any_banner() -> re.Pattern[str]:
    banners = [banner for entry in _data()["limit"] for banner in entry.get("banners", ())]
    return _any_of(banners, then=_CLAUSE_END)


def _any_of(patterns: Iterable[str], then: str = "") -> re.Pattern[str]:
    matches_nothing = "(?!)"
    return re.compile(f"(?:{'|'.join(patterns) or matches_nothing}){then}", re.IGNORECASE)
