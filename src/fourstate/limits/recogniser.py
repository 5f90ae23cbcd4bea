"""Decide whether a finished command met a limit. This runs for every task, so it rules most out at once."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache

from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.core.spelling import option
from fourstate.errors import UsageError

TAIL_BYTES = 64 * 1024
_END_BYTES = 320

# How far from the end a user's pattern may match.
_LINES_AFTER_SUCCESS = 10
_LINES_AFTER_FAILURE = 100
_CHARS_BEFORE_MATCH = 80


class Recogniser:
    """The built-in recognisers, and the user's `--limit-on` patterns and `--limit-exit` codes."""

    def __init__(
        self, patterns: Sequence[str] = (), exit_codes: Collection[int] = (), *, built_in: bool = True
    ) -> None:
        self._built_in = built_in
        self._patterns = [compile_pattern(pattern) for pattern in patterns]
        self._exit_codes = frozenset(exit_codes)
        for code in self._exit_codes:
            if not 1 <= code <= 255:
                raise UsageError(
                    f"--limit-exit {code} is not the exit code of a failure. Give one from 1 to 255, "
                    "or use --limit-on for a program that exits 0 on a limit."
                )

    def read(
        self,
        exit_code: int,
        stdout: bytes,
        stderr: bytes,
        now: float,
        *,
        from_agent: bool = False,
        may_prove: bool = False,
    ) -> LimitHit | None:
        """The limit that the command met, from the tails of its output.

        `from_agent`: the command runs a known agent program, so everyday wording is believed.
        `may_prove`: that agent was all that ran, and stdout was not cut.
        """
        if not (stdout or stderr or exit_code):
            return None
        may_prove = may_prove and len(stdout) <= TAIL_BYTES
        stdout = stdout[-TAIL_BYTES:]
        stderr = stderr[-TAIL_BYTES:]
        known = None
        if self._built_in and (from_agent or _has_clue(stdout) or _has_clue(stderr)):
            from fourstate.limits.output import read_output
            from fourstate.limits.reports import OutputSource

            source = OutputSource(ended_at=now, failed=exit_code != 0, is_agent=from_agent)
            known = read_output(stdout, stderr, source, may_prove=may_prove)
        if not self._patterns and exit_code not in self._exit_codes:
            return known
        own = self._read_own(exit_code, stdout, stderr, now)
        if known and own:
            return replace(known, resets_at=own.resets_at or known.resets_at)
        return known or own

    def _read_own(self, exit_code: int, stdout: bytes, stderr: bytes, now: float) -> LimitHit | None:
        from fourstate.limits.reports import REPORT_CHARS, decode, shorten
        from fourstate.limits.resets import find_reset

        count = _LINES_AFTER_FAILURE if exit_code else _LINES_AFTER_SUCCESS
        logged, printed = ("\n".join(decode(output).rstrip().splitlines()[-count:]) for output in (stderr, stdout))
        for pattern in self._patterns:
            if hit := match_pattern(pattern, logged, now) or match_pattern(pattern, printed, now):
                return hit
        if exit_code not in self._exit_codes:
            return None
        last_line = (logged or printed).rpartition("\n")[2][:REPORT_CHARS]
        return LimitHit("cap", shorten(last_line) or f"exit {exit_code}", find_reset(last_line, now))


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"{option('limit_on')} {pattern!r} is not a regular expression: {error}. "
            "Put a backslash before a literal bracket, and write the reset group as (?P<reset>...)."
        ) from None
    if compiled.search(""):
        raise UsageError(
            f"{option('limit_on')} {pattern!r} matches empty output, so every task would count as a limit. "
            "Give some words of the message."
        )
    return compiled


def match_pattern(pattern: re.Pattern[str], text: str, now: float) -> LimitHit | None:
    """The limit at the last match of a user's pattern."""
    from fourstate.limits.reports import REPORT_CHARS, shorten
    from fourstate.limits.resets import find_reset, read_reset

    matches = list(pattern.finditer(text))
    if not matches:
        return None
    match = matches[-1]
    line_start = text.rfind("\n", 0, match.start()) + 1
    start = max(line_start, match.start() - _CHARS_BEFORE_MATCH)
    line = text[start : match.end()] + text[match.end() :].partition("\n")[0]
    stated = match.groupdict().get("reset")
    resets_at = read_reset(stated, now) if stated else find_reset(line[:REPORT_CHARS], now)
    return LimitHit("cap", shorten(line), resets_at)


@cache
def _clues() -> tuple[list[str], list[str]]:
    from fourstate.limits.wordings import clues

    return clues()


def _has_clue(output: bytes) -> bool:
    if not output:
        return False
    anywhere, near_the_end = _clues()
    text = output.lower().decode("latin-1")  # `in` is several times quicker on str than on bytes
    for clue in anywhere:
        if clue in text:
            return True
    end = text[-_END_BYTES:]
    for clue in near_the_end:  # noqa: SIM110 (a generator doubles the cost)
        if clue in end:
            return True
    return False
