"""The layout of plain output: where its last error report begins, and which lines belong to it."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice, pairwise

from fourstate.limits import wordings
from fourstate.limits.reports import REPORT_CHARS
from fourstate.limits.wordings import role

MOST_STRAYS = 2  # what a wrapper script may add around a report
_LAST_LINES = 300  # Node prints a whole response object after an error
_WRAPPED_CHARS = 30  # a shorter line was not broken by wrapping
_DECORATION = re.compile(r"^\s{0,8}(?:[⎿■✕✖✗×❌⚠⚡⛔🖐●⏺│]\ufe0f?\s{0,4}){1,3}")


def last_lines(text: str) -> list[str]:
    """The last lines that say anything, without the symbols that a terminal program draws before them."""
    lines = [line for line in text.splitlines() if line and not line.isspace()]
    return [_DECORATION.sub("", line[:REPORT_CHARS].rstrip()) for line in lines[-_LAST_LINES:]]


def is_answer(lines: list[str]) -> bool:
    """Whether there is more here than notices and progress."""
    return any(map(says_something, lines))


def says_something(line: str) -> bool:
    return not (role("chatter").match(line) or role("trailer").match(line))


def is_preamble(lines: list[str]) -> bool:
    """Whether a wrapper could have printed all this: notices, and a terse line or two that is not prose."""
    said = list(islice(filter(says_something, reversed(lines)), MOST_STRAYS + 1))
    if len(said) > MOST_STRAYS:
        return False
    return not any(role("prose").match(line) or role("quoting").search(line) for line in said)


def after_last(lines: list[str], test: Callable[[str], object]) -> int:
    """The number of the line after the last that passes the test, or 0."""
    for number in reversed(range(len(lines))):
        if test(lines[number]):
            return number + 1
    return 0


def last_error(lines: list[str], start: int) -> int | None:
    """Where the last error report opens. A wrapped one may have several lines that look like openings."""
    opening = None
    summary = after_last(lines, role("summary").match) - 1
    for number in reversed(range(start, len(lines))):
        line = lines[number]
        if opening is None:
            looks_like_opening = role("error").match(line)
        else:
            # aider sums up a report that began further up, in its own format.
            began_earlier = opening < summary and not role("agent_error").match(lines[opening])
            if not (began_earlier or _runs_on(line)):
                break
            looks_like_opening = role("agent_error").match(line)
        if looks_like_opening and not _is_trailer(line):
            opening = number
    return opening


def count_strays(report: list[str]) -> int:
    """How many lines after the first are no part of the report."""
    summary = max(after_last(report, role("summary").match) - 1, 0)
    strays = 0
    open_braces = 0
    for before, line in pairwise(report[summary:]):
        open_braces += before.count("{") - before.count("}")
        belongs = (
            open_braces > 0
            or line[:1] in " \t{"
            or (_runs_on(before) and _continues(before, line))
            or role("trailer").match(line)
            or wordings.opens_with_banner(line)
            or (role("advice").search(line) and not role("talk").search(line))
        )
        if not belongs:
            strays += 1
    return strays


def is_quoted(lines: list[str], number: int) -> bool:
    """Whether the line is in a code fence, or a sentence introduces it."""
    fences_before = sum(line.lstrip().startswith("```") for line in lines[:number])
    if fences_before % 2 and "```" in "".join(lines[number:]):
        return True
    before = lines[number - 1] if number else ""
    if not before.endswith(":") or len(before.split()) <= 2:
        return False
    leads_to_a_tool_call = role("intent").match(before) and not role("shows").search(before)
    return not (role("error").match(before) or leads_to_a_tool_call)


def joined(report: list[str]) -> str:
    """The report as one text, without its stack frames."""
    return " ".join(line.strip() for line in report if not line.startswith("    at "))


def headline(report: list[str]) -> str:
    """The report's first line, made whole if it was wrapped."""
    end = 1
    while end < len(report) and _runs_on(report[end - 1]) and not role("trailer").match(report[end]):
        end += 1
    return " ".join(report[:end])


def _is_trailer(line: str) -> bool:
    return bool(role("trailer").match(line)) and wordings.kind_of(line) is None


def _runs_on(line: str) -> bool:
    return len(line) >= _WRAPPED_CHARS and not line.endswith((".", "!", "?", "}", "]", ")"))


def _continues(before: str, line: str) -> bool:
    was_broken = len(before) >= 2 * _WRAPPED_CHARS or not line[:1].isupper() or line.isupper()
    return was_broken and not role("talk").search(line)
