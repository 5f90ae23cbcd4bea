"""Gemini CLI: `gemini -o stream-json`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from fourstate.agents.client import Client, Default, Event, value_of
from fourstate.agents.transcript import Complaint, Usage, call_in_words

_READ_ONLY = re.compile(r"read_|list_|glob|grep_|search_|google_web_search|web_fetch|update_topic|write_todos")
# With nobody to ask, it hides the tools that would need approval.
_HIDDEN_TOOLS = ("run_shell_command", "write_file", "replace", "web_fetch")
_DENIAL = re.compile(r"policy_violation|permission_denied|not.in.workspace|denied by|requires user confirmation")
_TURN_LIMIT = re.compile(r"Maximum session turns|max session turns|Loop detected|Agent execution stopped")
_KILLED = "Command cancelled by user"  # as it shuts down, it calls its open call a success
_HIDDEN_TOOL_CALLED = re.compile(
    rf'Tool "(?:{"|".join(_HIDDEN_TOOLS)})" not found|Path not in workspace|denied by policy'
)
_STACK_FRAME = re.compile(r"\s+at .*(?:\d|\)| \{)$")


class Gemini(Client):
    name = "gemini"
    events_flag = Default("-o", "stream-json", rivals=("--output-format",))
    defaults = (
        Default("--approval-mode", "auto_edit", rivals=("-y", "--yolo")),
        Default("--skip-trust"),  # in a folder that it has not seen before, it would otherwise not edit
    )
    conversation_flags = ("--resume", "-r", "--session-id")
    shows_killed_calls = False
    gone = "Error resuming session"
    keeps_unanswered = False

    def __init__(self) -> None:
        super().__init__()
        self._stopped_by: Complaint | None = None

    @staticmethod
    def continuing(conversation: str) -> list[str]:
        return ["--resume", conversation]

    @classmethod
    def prints_result(cls, words: Sequence[str]) -> bool:
        return value_of(words, "-o", "--output-format") in ("json", "stream-json")

    def read_result(self, stdout: Iterable[bytes], stderr: bytes) -> None:
        """With `-o json` it prints one document over many lines, and only stderr shows a denial."""
        chunks = iter(stdout)
        first = next(chunks, b"")
        if not first.startswith(b"{\n"):
            super().read_result(chain([first], chunks), stderr)
            return
        with suppress(ValueError, LookupError, TypeError):
            document = json.loads(first + b"".join(chunks))
            models = {
                model: {"input_tokens": one["tokens"]["prompt"], "total_tokens": one["tokens"]["total"]}
                for model, one in document["stats"]["models"].items()
            }
            self._read_result({"status": "success", "error": document.get("error"), "stats": {"models": models}})
            self.transcript.has_events = True
        for denial in _HIDDEN_TOOL_CALLED.findall(stderr.decode(errors="replace")):
            self.transcript.denied(denial)

    def read_event(self, event: Event) -> None:
        transcript = self.transcript
        match event["type"]:
            case "init":
                transcript.conversation = event["session_id"]
            case "message" if event["role"] == "assistant":
                transcript.said_more(event["content"])
            case "tool_use":
                self._stopped_by = None
                transcript.call_began(event["tool_id"], call_in_words(event["tool_name"], event.get("parameters")))
            case "tool_result":
                self._read_tool_result(event)
            case "error":
                is_final = _TURN_LIMIT.search(event["message"]) is not None
                if is_final or event.get("severity") == "error":  # the result that follows may still say "success"
                    self._stopped_by = Complaint(event["message"], is_final=is_final)
            case "result":
                self._read_result(event)

    def read_log(self, line: str) -> None:
        if not _STACK_FRAME.match(line):
            super().read_log(line)

    def _read_tool_result(self, event: Event) -> None:
        if str(event.get("output")).startswith(_KILLED):
            return
        id = event["tool_id"]
        tool = self.transcript.open_calls.get(id, "").partition(":")[0]
        error = event.get("error") or {}
        problem = error.get("message", "error") if event["status"] != "success" else ""
        is_hidden = error.get("type") == "tool_not_registered" and tool in _HIDDEN_TOOLS
        if is_hidden or _DENIAL.search(f"{error.get('type')} {problem}"):
            self.transcript.call_denied(id, problem)
            return
        may_write = tool == "run_shell_command" if problem else not _READ_ONLY.match(tool)
        self.transcript.call_ended(id, may_write=may_write, problem=problem)

    def _read_result(self, event: Event) -> None:
        stats = event.get("stats") or {}
        by_model = stats.get("models") or {"": stats}
        self.transcript.usage = [_usage(model, one) for model, one in by_model.items() if one.get("input_tokens")]
        error = self._stopped_by
        if event.get("error"):
            message = event["error"]["message"]
            error = Complaint(message, is_final=_TURN_LIMIT.search(message) is not None)
        elif event["status"] != "success":
            error = error or Complaint(f"its result was {event['status']}")
        self.transcript.ended(error)


def _usage(model: str, figures: Event) -> Usage:
    tokens_in = figures["input_tokens"]
    # Thoughts are billed as output, but only the total counts them.
    tokens_out = max(figures.get("output_tokens", 0), figures.get("total_tokens", 0) - tokens_in)
    return Usage(input=tokens_in, output=tokens_out, cache_read=figures.get("cached", 0), model=model)
