"""opencode: `opencode run --format json`.

It tells of a tool call only once that is over, so one may be open at any time between a step's start and its finish.
It waits out a cap without an event, and only its log shows that.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec.structs import replace

from fourstate.agents.client import Client, Default, Event, value_of
from fourstate.agents.transcript import KILLED_CODES, Complaint, Usage, call_in_words, short

_STEP = "step"
_READ_ONLY = ("read", "glob", "grep", "list", "webfetch", "websearch", "todowrite", "todoread")
_DENIAL = re.compile(r"rejected permission|rule which prevents|unavailable tool '(?:bash|edit|write)'")
_STREAM_ERROR = re.compile(r'message="stream error".* session\.id=(\S+) small=false.* error\.error="(?:\w+: )?(.*)"')
_OWN_TROUBLE = "Unexpected server error"  # its server is a part of itself, and only its log says what went wrong
_LOGGED_TROUBLE = re.compile(r'message=failed ref=\S+ error="((?:[^"\\]|\\.)*)"')


class Opencode(Client):
    name = "opencode"
    subcommands = ("run",)
    events_flag = Default("--format", "json")
    conversation_flags = ("-s", "--session", "-c", "--continue")
    environment: ClassVar[Mapping[str, str]] = {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}
    gone = "Session not found"
    false_starts = ("database is locked", "Failed query")  # several copies are making its database at once

    def __init__(self) -> None:
        super().__init__()
        self._step_denial = ""
        self._logged_trouble = ""

    @staticmethod
    def continuing(conversation: str) -> list[str]:
        return ["-s", conversation]

    def read_event(self, event: Event) -> None:
        transcript = self.transcript
        transcript.conversation = transcript.conversation or event.get("sessionID", "")
        match event["type"]:
            case "step_start":
                self._step_denial = ""
                transcript.model_is_at_work()
                transcript.open_calls[_STEP] = "an unfinished step, whose tool calls opencode names only at their end"
            case "text":
                transcript.said(event["part"]["text"])
            case "tool_use":
                self._read_call(event["part"])
            case "step_finish":
                self._read_finish(event["part"])
            case "error":
                transcript.open_calls.pop(_STEP, None)
                details = event["error"].get("data") or {}
                message = details.get("message") or event["error"]["name"]
                transcript.ended(Complaint(message, status=details.get("statusCode")))

    def read_log(self, line: str) -> None:
        transcript = self.transcript
        if trouble := _LOGGED_TROUBLE.search(line[:4000]):
            self._logged_trouble = trouble[1]
        found = _STREAM_ERROR.search(line[:4000])
        if found is None:
            super().read_log(line)
            return
        transcript.conversation = transcript.conversation or found[1]
        transcript.client_went_on()
        transcript.retried_error = found[2]
        transcript.tell(f"error: {short(found[2])}")

    def _read_call(self, part: Event) -> None:
        transcript = self.transcript
        id = part.get("callID", "")
        state = part["state"]
        transcript.call_began(id, call_in_words(part["tool"], state.get("input")))
        if state["status"] not in ("completed", "error"):
            return
        problem = state.get("error", "")
        if "ChildProcess.kill" in problem or (state.get("metadata") or {}).get("exit") in KILLED_CODES:
            transcript.call_was_killed(id)
            return
        if _DENIAL.search(problem or (str(state.get("input")) if part["tool"] == "invalid" else "")):
            self._step_denial = transcript.open_calls[id] if "rejected" in problem else ""
            transcript.call_denied(id, problem or state["input"].get("error", "not allowed"))
            return
        may_write = part["tool"] == "bash" if problem else part["tool"] not in _READ_ONLY
        transcript.call_ended(id, may_write=may_write, problem=problem)

    def _read_finish(self, part: Event) -> None:
        transcript = self.transcript
        transcript.open_calls.pop(_STEP, None)
        if part.get("tokens"):
            self._add_usage(part["tokens"], part.get("cost") or 0.0)
        reason = part.get("reason", "stop")
        if reason == "stop":
            transcript.ended()
        elif reason in ("length", "content-filter"):
            transcript.ended(Complaint(f"the model's reply was stopped: {reason}", is_final=True))
        elif self._step_denial:  # it gives up there, and exits 0
            transcript.ended(Complaint(f"it stopped when permission was denied: {self._step_denial}", is_final=True))

    def _add_usage(self, tokens: Event, usd: float) -> None:
        [before] = self.transcript.usage or [Usage()]
        cache_read = tokens.get("cache", {}).get("read", 0)
        cache_write = tokens.get("cache", {}).get("write", 0)
        total = Usage(
            input=before.input + tokens["input"] + cache_read + cache_write,
            output=before.output + tokens["output"] + tokens.get("reasoning", 0),
            cache_read=before.cache_read + cache_read,
            cache_write=before.cache_write + cache_write,
            usd=((before.usd or 0.0) + usd) or None,  # it says 0 of a model whose price it does not know
        )
        self.transcript.usage = [total]

    def _explain_own_trouble(self) -> None:
        """Before any reply it is such as a model that does not exist, which no wait would mend."""
        transcript = self.transcript
        if transcript.error is None or not transcript.error.message.startswith(_OWN_TROUBLE):
            return
        trouble = self._logged_trouble
        if transcript.has_replied or any(words in trouble for words in self.false_starts):
            transcript.error = Complaint(f"{transcript.error.message} {trouble}".strip())
        elif trouble:
            transcript.error = Complaint(trouble)
        else:
            transcript.error = Complaint(transcript.error.message, is_final=True)

    def complete(self, argv: Sequence[str], env: Mapping[bytes, bytes]) -> None:
        self._explain_own_trouble()
        model = (value_of(argv, "-m", "--model") or "").rpartition("/")[2]
        self.transcript.usage = [replace(usage, model=model) for usage in self.transcript.usage]
