"""From a client's transcript, and how its process ended, to an outcome. The events count for more than the exit."""

from __future__ import annotations

import re
import time

from msgspec.structs import replace

from fourstate.agents.client import Client
from fourstate.agents.transcript import Complaint
from fourstate.core.limits import LimitHit
from fourstate.core.options import CommandOptions
from fourstate.core.outcomes import Outcome
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED, Cause
from fourstate.executors.command.exits import last_line
from fourstate.limits import Recogniser
from fourstate.limits.reports import decode, is_cut_off, message_of, read_report, shorten

AGENT_ERROR = "agent error"
DENIED = "permission denied"
_LAST_WORDS = 2000
_ERROR_LINE = re.compile(r"^.{0,20}\b(?:error|unknown|invalid)\b.*", re.IGNORECASE | re.MULTILINE)
_OUTAGE = re.compile(r"experiencing high demand|unable to connect|cannot connect|ECONNREFUSED|ENOTFOUND", re.IGNORECASE)


class ErrorReader:
    def __init__(self, options: CommandOptions) -> None:
        self._knows_limits = not options.get("no_limits")
        self._own_limits = Recogniser(options.get("limit_on", ()), built_in=False)

    def limit_in(self, error: Complaint) -> LimitHit | None:
        now = time.time()
        own = self._own_limits.read(1, b"", error.message.encode(errors="replace"), now)
        if own or error.is_final or not self._knows_limits:
            return own
        if error.resets_at:
            return LimitHit("cap", shorten(error.message), error.resets_at)
        return read_report(error.message, now, status=error.status)

    def verdict(self, client: Client, ended: Outcome, stderr: bytes) -> Outcome:
        """`ended` is what the process's end alone would mean. `stderr` is the last of what it wrote there."""
        transcript = client.transcript
        if ended.state == INTERRUPTED:
            return replace(ended, detail="")
        if error := transcript.error:
            return self._of_error(error, ended)
        if transcript.has_ended:
            return replace(ended, state=SUCCEEDED, cause=None, detail="", limit=None, recoverable=False)
        if transcript.has_events:
            cause = Cause.SIGNAL if ended.exit == client.exit_on_term else Cause.NOT_FINISHED
            detail = f"{client.name} ended without a result. {last_line(b'', stderr)}".strip()
            return replace(ended, state=INTERRUPTED, cause=cause, detail=detail)
        if ended.state == SUCCEEDED:
            return replace(ended, state=FAILED, cause=AGENT_ERROR, detail=f"{client.name} printed no events")
        last_words = decode(stderr)[-_LAST_WORDS:]
        if any(words in last_words for words in client.false_starts):
            ended = replace(ended, recoverable=True)
        found = _ERROR_LINE.search(last_words)
        return self._of_error(Complaint(last_words[found.start() :] if found else last_words), ended)

    def _of_error(self, error: Complaint, ended: Outcome) -> Outcome:
        if limit := self.limit_in(error):
            return replace(ended, state=INTERRUPTED, cause=Cause.LIMIT, detail=limit.message, limit=limit)
        detail = message_of(error.message)
        if not error.is_final and _is_cutoff(error):
            return replace(ended, state=INTERRUPTED, cause=Cause.LOST_CONNECTION, detail=detail)
        return replace(ended, state=FAILED, cause=ended.cause or AGENT_ERROR, detail=detail)


def _is_cutoff(error: Complaint) -> bool:
    if error.status:
        return error.status >= 500 or error.status == 408
    return is_cut_off(error.message) or _OUTAGE.search(error.message) is not None


def denied(outcome: Outcome, denials: tuple[str, ...]) -> Outcome:
    """For a success that changed nothing, though the agent tried to."""
    return replace(outcome, state=FAILED, cause=DENIED, detail=f"nothing changed, and it was denied {denials[0]}")
