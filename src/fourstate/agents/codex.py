"""Codex: `codex exec --json`.

Its events do not name the model, give no figures for a turn that failed, and leave out a command that the sandbox
refused. The conversation's own file has all three.
"""

from __future__ import annotations

import glob
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fourstate.agents.client import Client, Default, Event, value_of
from fourstate.agents.transcript import KILLED_CODES, Complaint, Usage, call_in_words, short

_CALLS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")
_REFUSAL = re.compile(
    r"Read-only file system|Operation not permitted|^(?:patch )?rejected\b|rejected by user|Rejected\("
)
_WORTH_READING = re.compile(rb'"(?:turn_context|task_started|token_count|(?:function|custom_tool)_call_output)"')
_SANDBOX_RIVALS = ("--sandbox", "--full-auto", "--approve-for-me", "--yolo", "sandbox_mode")  # the last follows -c


class Codex(Client):
    name = "codex"
    subcommands = ("exec", "e")
    events_flag = Default("--json", rivals=("--experimental-json",))
    defaults = (
        Default("-s", "workspace-write", rivals=(*_SANDBOX_RIVALS, "--dangerously-bypass-approvals-and-sandbox")),
        Default("--skip-git-repo-check"),
    )
    conversation_flags = ("resume", "--last")
    gone = "no rollout found"
    is_cumulative = True
    exit_on_term = 1

    @staticmethod
    def continuing(conversation: str) -> list[str]:
        return ["resume", conversation, "-"]

    def read_event(self, event: Event) -> None:
        transcript = self.transcript
        match event["type"]:
            case "thread.started":
                transcript.conversation = event["thread_id"]
            case "item.started" | "item.completed":
                self._read_item(event["item"], is_over=event["type"] == "item.completed")
            case "turn.completed":
                transcript.usage = [_usage(event["usage"])] if event.get("usage") else []
                transcript.ended()
            case "turn.failed":
                transcript.ended(Complaint(event["error"]["message"]))
            case "error":  # also sent for each try that it is about to repeat
                transcript.error = Complaint(event["message"])

    def _read_item(self, item: Event, *, is_over: bool) -> None:
        transcript = self.transcript
        kind = item["type"]
        if kind == "agent_message" and is_over:
            transcript.said(item["text"])
        if kind not in _CALLS:
            return
        transcript.call_began(item["id"], _call(item))
        if not is_over:
            return
        if item.get("exit_code") in KILLED_CODES:
            transcript.call_was_killed(item["id"])
            return
        status = item.get("status")
        refusal = _refusal_in(item.get("aggregated_output") or "") if status == "failed" else None
        if status == "declined" or (kind == "file_change" and status == "failed"):
            transcript.call_denied(item["id"], status)
            return
        problem = f"exit {item.get('exit_code')}" if status == "failed" else ""
        transcript.call_ended(item["id"], may_write=kind != "web_search", problem=problem)
        if refusal:
            transcript.denied(refusal)

    def complete(self, argv: Sequence[str], env: Mapping[bytes, bytes]) -> None:
        transcript = self.transcript
        home = Path(os.fsdecode(env.get(b"CODEX_HOME") or os.path.join(env.get(b"HOME", b""), b".codex")))
        saved = _SavedTurn()
        if transcript.conversation:
            for path in home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(transcript.conversation)}.jsonl"):
                saved.read(path)
        for refusal in saved.refusals:
            if refusal not in transcript.denials:
                transcript.denied(refusal)
        model = saved.model or _chosen_model(argv, home)
        transcript.usage = [replace(usage, model=model) for usage in transcript.usage or saved.usage]


class _SavedTurn:
    """The last turn in a conversation's file. Its format is no promise of Codex's, so what is odd is passed over."""

    def __init__(self) -> None:
        self.model = ""
        self.usage: list[Usage] = []
        self.refusals: list[str] = []

    def read(self, path: Path) -> None:
        with suppress(OSError), open(path, "rb") as file:
            for line in file:
                if _WORTH_READING.search(line, 0, 200):
                    with suppress(ValueError, LookupError, TypeError):
                        self._read_entry(json.loads(line))

    def _read_entry(self, entry: Event) -> None:
        payload = entry["payload"]
        if entry["type"] == "turn_context":
            self.model = payload["model"]
        elif payload["type"] == "task_started":
            self.refusals.clear()
        elif payload["type"] == "token_count":
            self.usage = [_usage(payload["info"]["total_token_usage"])]
        elif "exited with code 0" not in payload["output"][:300] and (refusal := _refusal_in(payload["output"])):
            self.refusals.append(refusal)


def _refusal_in(output: str) -> str | None:
    return next((short(line) for line in output[-2000:].splitlines() if _REFUSAL.search(line)), None)


def _call(item: Event) -> str:
    if item["type"] == "file_change":
        return short("edit: " + ", ".join(change["path"] for change in item.get("changes", ())))
    return call_in_words("shell" if "command" in item else str(item.get("tool", item["type"])), item)


def _usage(figures: Event) -> Usage:
    return Usage(
        input=figures.get("input_tokens", 0),
        output=figures.get("output_tokens", 0),
        cache_read=figures.get("cached_input_tokens", 0),
        cache_write=figures.get("cache_write_input_tokens", 0),
    )


def _chosen_model(argv: Sequence[str], home: Path) -> str:
    if model := value_of(argv, "-m", "--model") or value_of(argv, "model"):  # the second is in `-c model=NAME`
        return model.strip("\"'")
    with suppress(OSError, ValueError):
        return str(tomllib.loads((home / "config.toml").read_text()).get("model", ""))
    return ""
