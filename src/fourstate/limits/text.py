"""Find a limit in the last lines of plain output."""

from __future__ import annotations

import re

from fourstate.core.limits import LimitHit
from fourstate.limits import wordings
from fourstate.limits.lines import (
    MOST_STRAYS,
    after_last,
    count_strays,
    headline,
    is_preamble,
    is_quoted,
    joined,
    last_error,
    says_something,
)
from fourstate.limits.reports import OutputSource, flatten
from fourstate.limits.wordings import role

_BANNER_LINES = 12
_BANNER_CHARS = 700
_MOST_CAUSES = 4
_CAUSE = "The above exception was the direct cause of the following exception:"


def after_success(lines: list[str], source: OutputSource, *, is_log: bool = False) -> LimitHit | None:
    """At exit 0 a limit must be all that was said, or the last word of an agent program itself.

    `is_log`: the lines are stderr, where what comes before the limit is no answer.
    """
    if report := closing_error(lines, is_log=is_log):
        return _limit_in(report, source)
    start = after_last(lines, role("retrying").search)
    for first in range(max(start, len(lines) - _BANNER_LINES), len(lines)):
        if not (is_log or is_preamble(lines[start:first])):
            break
        said = flatten(" ".join(lines[first:]))
        if len(said) <= _BANNER_CHARS and wordings.opens_with_banner(said):
            talked_of = role("talk").search(said) or is_quoted(lines, first)
            if talked_of or count_strays(lines[first:]):
                return None
            return _limit_in(lines[first:], source)
    return _closing_banner(lines, source, look_back=_BANNER_LINES)


def after_failure(lines: list[str], source: OutputSource) -> LimitHit | None:
    """After a failure, the last error or banner decides."""
    start = after_last(lines, is_not_final)
    error = last_error(lines, start)
    if error is not None and count_strays(lines[error:]) <= MOST_STRAYS and not is_quoted(lines, error):
        if hit := _limit_in(lines[error:], source):
            return hit
        causes = [number for number, line in enumerate(lines[:error]) if line == _CAUSE]
        if 0 < len(causes) <= _MOST_CAUSES:
            return after_failure(lines[: causes[-1]], source)
        return None
    for first in range(max(start, error or 0, len(lines) - _BANNER_LINES), len(lines)):
        said = flatten(" ".join(lines[first:]))
        if _announces_limit(said) and count_strays(lines[first:]) <= MOST_STRAYS:
            talked_of = role("talk").search(said) or is_quoted(lines, first)
            return None if talked_of else _limit_in(lines[first:], source)
    return _closing_banner(lines, source, look_back=0)


def is_not_final(line: str) -> bool:
    """Whether the line shows that the errors before it were only quoted, or were got over."""
    return bool(role("listing").match(line.lstrip()) or role("retrying").search(line))


def closing_error(lines: list[str], *, is_log: bool) -> list[str] | None:
    """The error report that ends the output of a program that exited 0, if it is the program's own and no answer."""
    start = after_last(lines, role("retrying").search)
    error = last_error(lines, start)
    if error is None or is_quoted(lines, error) or count_strays(lines[error:]):
        return None
    before = [] if is_log else lines[start:error]
    report = lines[error:]
    if role("agent_error").match(report[0]):
        introduced = before and says_something(before[-1]) and role("quoting").search(before[-1])
        return None if introduced else report
    return report if is_preamble(before) and _is_from_a_tool(report) else None


def _closing_banner(lines: list[str], source: OutputSource, look_back: int) -> LimitHit | None:
    """A tool's own banner as the very last words, where nothing in the lines before leads up to a quotation."""
    if not lines:
        return None
    last = len(lines) - 1
    banner = role("closing_banner").search(lines[last])
    if not banner or is_quoted(lines, last) or role("talk").search(banner[0]):
        return None
    lead = lines[last][: banner.start()].strip()
    if lead and not lead.endswith((".", "…")) and not role("intent").match(lead):
        return None
    before = [*lines[max(last - look_back, 0) : last], lead]
    if any(role("quoting").search(line) or role("finished").search(line) for line in before):
        return None
    return _limit_in([banner[0]], source)


def _announces_limit(said: str) -> bool:
    """Whether a wording opens the text, or follows labels such as "agent: " or "HTTP 429 "."""
    labels = role("label").match(said)
    starts = [0, *(gap.end() for gap in re.finditer(" ", labels[0] if labels else ""))]
    return any(wordings.opens_with_banner(said[start:]) or wordings.opens_with_phrase(said[start:]) for start in starts)


def _is_from_a_tool(report: list[str]) -> bool:
    """Whether a lone error at exit 0 is a tool's, not an answer such as "Error: too many requests"."""
    said = flatten(" ".join(report))
    if role("talk").search(said):
        return False
    after_labels = (said[colon.end() :] for colon in re.finditer(": ", said[:_BANNER_CHARS]))
    return bool(role("api_error").match(said)) or any(map(wordings.opens_with_banner, after_labels))


def _limit_in(report: list[str], source: OutputSource) -> LimitHit | None:
    return source.limit_in(joined(report), headline=headline(report))
