"""Class the text of an error: a limit, with its kind, one telling line and its reset time, or a cutoff."""

from __future__ import annotations

import re

from msgspec import Struct

from fourstate.core.colours import without_colours
from fourstate.core.limits import LimitHit
from fourstate.limits import wordings

REPORT_CHARS = 6000
_MESSAGE_CHARS = 240

_CONTROL = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"
_ESCAPED_NEWLINE = r"\\{1,8}n"
_ESCAPE_OF_QUOTE = r"\\{1,8}(?=[\"'])"
_BODY_MESSAGE = r"""\bmessage["']?: ?(["'])(?![\[{])(.{4,}?)\1 ?[,}]"""


class OutputSource(Struct, frozen=True):
    """What is known of the program whose output is being read."""

    ended_at: float
    failed: bool
    is_agent: bool

    def limit_in(self, report: str, *, headline: str = "", status: object = None) -> LimitHit | None:
        """Any program may print everyday words about limits, so only an agent is taken at its word."""
        believed = self.is_agent or status in wordings.statuses() or is_signed(report, failed=self.failed)
        return read_report(report, self.ended_at, headline=headline, status=status) if believed else None


def read_report(report: str, now: float, *, headline: str = "", status: object = None) -> LimitHit | None:
    """The limit in text that is known to report an error, if it names one."""
    report = _plain(report)
    kind = wordings.kind_of(report, status)
    if kind is None:
        return None
    message = message_of(report, headline)
    if kind == "auth":
        return LimitHit(kind, message)
    from fourstate.limits.resets import find_reset, read_reset

    if is_googles_daily_quota(report):
        return LimitHit("cap", message, read_reset("midnight Pacific", now, may_be_past=False))
    return LimitHit(kind, message, find_reset(report, now))


def message_of(report: str, headline: str = "") -> str:
    """One line for people: the message of a JSON body, if the report quotes one."""
    quoted = re.search(_BODY_MESSAGE, _plain(report))
    return shorten(quoted[2] if quoted else headline) or shorten(report)


def is_signed(report: str, *, failed: bool) -> bool:
    """Whether the report is in a vendor's own words or, from a program that failed, gives a protocol's status."""
    report = _plain(report)
    if wordings.in_reports("signatures").search(report):
        return True
    return failed and wordings.in_reports("statuses").search(report) is not None


def is_cut_off(report: str) -> bool:
    """Whether an error says that a stream dropped, a call timed out or the server broke, so the work is in doubt."""
    return is_dropped(report) or wordings.in_reports("server_errors").search(_plain(report)) is not None


def is_dropped(report: str) -> bool:
    return wordings.in_reports("dropped").search(_plain(report)) is not None


def is_googles_daily_quota(report: str) -> bool:
    """Google says "retry in 30s" even of a quota for the day, which returns at midnight in California."""
    return wordings.in_reports("googles_daily_quota").search(report) is not None


def decode(output: bytes) -> str:
    """Output as text, without terminal escapes."""
    return without_colours(output.decode(errors="replace"))


def flatten(text: str) -> str:
    """One line of plain text, however it was wrapped."""
    return " ".join(re.sub(_CONTROL, " ", text[:REPORT_CHARS]).replace("’", "'").split())


def shorten(text: str) -> str:
    text = flatten(text)
    return text if len(text) <= _MESSAGE_CHARS else text[: _MESSAGE_CHARS - 1] + "…"


def _plain(report: str) -> str:
    """Reports often hold JSON inside a JSON string."""
    report = re.sub(_ESCAPED_NEWLINE, " ", report[:REPORT_CHARS])
    return flatten(re.sub(_ESCAPE_OF_QUOTE, "", report))
