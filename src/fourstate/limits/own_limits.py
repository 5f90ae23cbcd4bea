"""The library's `limit_on=`: the user's own ways to know a limit among exceptions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from fourstate.core.limits import LimitHit
from fourstate.errors import UsageError
from fourstate.limits.recogniser import compile_pattern, match_pattern

LimitTest: TypeAlias = type[BaseException] | str | re.Pattern[str] | Callable[[Any], object]
"""An exception class, a regular expression for "Class: message", or a function that takes the exception."""


def checked_tests(given: LimitTest | Sequence[LimitTest]) -> tuple[LimitTest, ...]:
    tests: list[Any] = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    for test in tests:
        is_other_class = isinstance(test, type) and not issubclass(test, BaseException)
        if is_other_class or not (callable(test) or isinstance(test, str | re.Pattern)):
            raise UsageError(
                f"limit_on cannot be {given!r}: give an exception class, a regular expression, "
                "a function that takes the exception, or several."
            )
    return tuple(compile_pattern(test) if isinstance(test, str) else test for test in tests)


def own_limit(error: BaseException, tests: Sequence[LimitTest], now: float) -> LimitHit | None:
    """The limit that a test finds in the error, or in one that it wraps. It is a cap unless it says otherwise."""
    from fourstate.limits.exceptions import chains, stated_reset
    from fourstate.limits.replies import reply_in, text_of
    from fourstate.limits.reports import read_report, shorten
    from fourstate.limits.resets import find_reset

    for link in (link for chain in chains(error) for link in chain):
        reply = reply_in(link)
        said = f"{type(link).__name__}: {text_of(link)}"
        for test in tests:
            resets_at = None
            if isinstance(test, re.Pattern):
                matched = match_pattern(test, said, now) or match_pattern(test, f"{text_of(link)}\n{reply.body}", now)
                if matched is None:
                    continue
                resets_at = matched.resets_at
            elif not _passes(link, test):
                continue
            worded = read_report(said, now, status=reply.status)
            return LimitHit(
                kind=worded.kind if worded else "cap",
                message=shorten(text_of(link)) or type(link).__name__,
                resets_at=resets_at or stated_reset(link, reply, now) or find_reset(said, now),
            )
    return None


def _passes(error: BaseException, test: Any) -> bool:
    if isinstance(test, type):
        return isinstance(error, test)
    try:
        return bool(test(error))
    except Exception:  # as `lambda error: error.code == 7` does for most errors
        return False
