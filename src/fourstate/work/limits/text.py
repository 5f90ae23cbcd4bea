"""Find a limit in the last lines of plain output."""

import re

from fourstate.core.limits import LimitHit
from fourstate.work.limits import wordings
from fourstate.work.limits.reports import REPORT_CHARS, flatten, read_report
from fourstate.work.limits.wordings import line as part

_LAST_LINES = 300  # Node prints a whole response object after an error
_BANNER_LINES = 12
_BANNER_CHARS = 700
_WRAPPED_CHARS = 30  # a shorter line was not broken by wrapping
_STRAY_LINES = 2  # what a wrapper script may add after a failure

_DECORATION = re.compile(r"\s{0,8}(?:[⎿■✕✖✗×❌⚠⛔🖐●⏺│]\ufe0f?\s{0,4}){1,3}")
_CAUSE = "The above exception was the direct cause of the following exception:"


def last_lines(text: str) -> list[str]:
    lines = [line[:REPORT_CHARS].rstrip() for line in text.splitlines() if line and not line.isspace()]
    return [
        line[mark.end() :] if (mark := _DECORATION.match(line)) else line for line in lines[-_LAST_LINES:]
    ]


def is_answer(lines: list[str]) -> bool:
    """Whether there is more here than notices and progress."""
    return any(not (part("chatter").match(line) or part("trailer").match(line)) for line in lines)


def after_success(lines: list[str], now: float) -> LimitHit | None:
    """At exit 0 a limit must be all that was said, or the last word of an agent program itself."""
    start = _after_retries(lines)
    head = _last_error(lines, start)
    if head is not None:
        alone = not is_answer(lines[:head]) and _is_from_a_tool(lines[head:])
        if (alone or part("agent_error").match(lines[head])) and not _is_quoted(lines, head):
            return _read(lines[head:], now) if not _strays(lines[head:]) else None
    for head in range(max(start, len(lines) - _BANNER_LINES), len(lines)):
        if is_answer(lines[max(start - 1, 0) : head]) and not (head == start > 0):
            return None
        said = flatten(" ".join(lines[head:]))
        if len(said) <= _BANNER_CHARS and wordings.opens_with_banner(said):
            if part("talk").search(said) or _strays(lines[head:]) or _is_quoted(lines, head):
                return None
            return _read(lines[head:], now)
    return None


def after_failure(lines: list[str], now: float) -> LimitHit | None:
    """After a failure, the last error or banner decides."""
    if any(part("listing").match(line.lstrip()) for line in lines[-4:]):
        return None
    start = _after_retries(lines)
    error = _last_error(lines, start)
    if error is not None and _strays(lines[error:]) <= _STRAY_LINES and not _is_quoted(lines, error):
        if hit := _read(lines[error:], now):
            return hit
        causes = [number for number, line in enumerate(lines[:error]) if line == _CAUSE]
        return after_failure(lines[: causes[-1]], now) if 0 < len(causes) < 5 else None
    for head in range(max(start, error or 0, len(lines) - _BANNER_LINES), len(lines)):
        said = flatten(" ".join(lines[head:]))
        if _announces_limit(said) and _strays(lines[head:]) <= _STRAY_LINES:
            talked_of = part("talk").search(said) or _is_quoted(lines, head)
            return None if talked_of else _read(lines[head:], now)
    return None


def _announces_limit(said: str) -> bool:
    """Whether a wording opens the text, or follows labels such as "agent: " or "HTTP 429 "."""
    label = part("label").match(said)
    starts = [0, *(gap.end() for gap in re.finditer(" ", label[0] if label else ""))]
    return any(
        wordings.opens_with_banner(said[start:]) or wordings.opens_with_phrase(said[start:])
        for start in starts
    )


def _is_from_a_tool(report: list[str]) -> bool:
    """Whether a lone error at exit 0 is a tool's, not an answer such as "Error: too many requests"."""
    said = flatten(" ".join(report))
    if part("talk").search(said):
        return False
    return bool(part("api_error").match(said)) or wordings.opens_with_banner(said.partition(": ")[2])


def _after_retries(lines: list[str]) -> int:
    for number in reversed(range(len(lines))):
        if part("retrying").search(lines[number]):
            return number + 1
    return 0


def _last_error(lines: list[str], start: int) -> int | None:
    """Where the last error report opens. A wrapped one may have several lines that look like openings."""
    found = None
    for number in reversed(range(start, len(lines))):
        line = lines[number]
        if found is not None and (found - number > _BANNER_LINES or not _runs_on(line)):
            break
        if part("error").match(line) and not part("trailer").match(line):
            if found is None or part("agent_error").match(line):
                found = number
    return found


def _runs_on(line: str) -> bool:
    return len(line) >= _WRAPPED_CHARS and not line.endswith((".", "!", "?", "}", "]", ")"))


def _strays(report: list[str]) -> int:
    """How many lines after the first are no part of the report."""
    strays = depth = 0
    for before, line in zip(report, report[1:], strict=False):
        depth += before.count("{") - before.count("}")
        belongs = (
            depth > 0
            or line[:1] in " \t{"
            or (_runs_on(before) and (len(before) >= 2 * _WRAPPED_CHARS or not line[:1].isupper()))
            or part("trailer").match(line)
            or wordings.opens_with_banner(line)
            or (part("advice").search(line) and not part("talk").search(line))
        )
        strays += not belongs
    return strays


def _is_quoted(lines: list[str], head: int) -> bool:
    """Whether the line is in a code fence, or a sentence introduces it."""
    if sum(line.lstrip().startswith("```") for line in lines[:head]) % 2 and "```" in "".join(lines[head:]):
        return True
    before = lines[head - 1] if head else ""
    return before.endswith(":") and len(before.split()) > 2 and not part("error").match(before)


def _read(report: list[str], now: float) -> LimitHit | None:
    end = 1
    while end < len(report) and _runs_on(report[end - 1]) and not part("trailer").match(report[end]):
        end += 1
    frames_dropped = (line.strip() for line in report if not line.startswith("    at "))
    return read_report(" ".join(frames_dropped), now, headline=" ".join(report[:end]))
