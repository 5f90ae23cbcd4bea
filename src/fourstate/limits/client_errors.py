"""Find the error that a known agent program ended on, since many exit 0 after one."""

from __future__ import annotations

from msgspec import Struct

from fourstate.core.limits import LimitHit
from fourstate.limits import events, text
from fourstate.limits.json_output import split
from fourstate.limits.lines import (
    MOST_STRAYS,
    after_last,
    count_strays,
    headline,
    is_answer,
    is_quoted,
    joined,
    last_error,
    says_something,
)
from fourstate.limits.output import ends_in_own_events, own_lines
from fourstate.limits.reports import decode, is_cut_off, is_dropped, message_of, read_report
from fourstate.limits.wordings import role

_SHORT_LOG_LINES = 8
_GIVING_UP_LINES = 15  # aider follows its notice with figures and advice


class ClientError(Struct, frozen=True):
    message: str
    cut_off: bool  # its stream dropped, or the server broke, after work may have begun
    limit: LimitHit | None = None


def client_error(stdout: bytes, stderr: bytes, now: float, *, failed: bool) -> ClientError | None:
    printed = split(decode(stdout))
    logged = split(decode(stderr))
    if ends_in_own_events(printed, failed=failed):
        if words := events.closing_error(printed.events):
            cut_off = is_cut_off(words) if events.work_began(printed.events) else is_dropped(words)
            return ClientError(message_of(words, words), cut_off)
        if events.finished(printed.events):
            return None
    answer = own_lines(printed)
    report = _error_in_answer(answer, failed=failed)
    if report is None and ends_in_own_events(logged, failed=failed, is_log=True) and (failed or not is_answer(answer)):
        words = events.closing_error(logged.events)
        report = [words] if words else None
    if report is None:
        report = _error_in_log(own_lines(logged), answer, failed=failed)
    if report is None:
        return None
    said = joined(report)
    # Text cannot show that no work was done, so a server's error counts as a cutoff.
    return ClientError(
        message=message_of(said, headline(report)),
        cut_off=is_cut_off(said),
        limit=read_report(said, now, headline=headline(report)),
    )


def _error_in_answer(lines: list[str], *, failed: bool) -> list[str] | None:
    """On stdout, where the model speaks too, only the client's own formats count."""
    report = text.closing_error(lines, is_log=failed)
    if report and (role("agent_error").match(report[0]) or role("api_error").match(report[0])):
        return report
    recovered = after_last(lines, role("recovered").match)
    for number in range(max(recovered, len(lines) - _GIVING_UP_LINES), len(lines)):
        if role("gave_up").match(lines[number]) and not is_quoted(lines, number):
            return lines[number : number + 1]
    if len(lines) == 1 and role("lone_failure").match(lines[0]):
        return lines
    return None


def _error_in_log(lines: list[str], answer: list[str], *, failed: bool) -> list[str] | None:
    """Clients log errors that they get over, so one that exited 0 with an answer must have said that it gave up."""
    start = after_last(lines, text.is_not_final)
    error = last_error(lines, start)
    if error is not None and not is_quoted(lines, error):
        report = lines[error:]
        is_last_word = count_strays(report) <= MOST_STRAYS
        if failed:
            return report if is_last_word or len(report) <= _SHORT_LOG_LINES else None
        if not is_answer(answer):
            return report if is_last_word else None
        echoed = report[0] in answer  # Codex logs its own answer
        return report if is_last_word and role("fatal_log").match(report[0]) and not echoed else None
    said = [line for line in lines[start:] if says_something(line)]
    if not said or len(said) > _SHORT_LOG_LINES or any(role("talk").search(line) for line in said):
        return None
    if failed or (not is_answer(answer) and role("failure_notice").match(said[0])):
        return said
    return None
