"""Claude Code: `claude -p --output-format stream-json`."""

from __future__ import annotations

from collections.abc import Sequence

from fourstate.agents.client import Client, Default, Event, value_of
from fourstate.agents.transcript import KILLED_CODES, Complaint, Usage, call_in_words

_READ_ONLY = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", "TodoWrite", "ToolSearch")
_KILLED = "This command was cut off"  # as it shuts down, it gives its open call a result
_KILLED_EXITS = tuple(f"Exit code {code}" for code in (*KILLED_CODES, 144))  # the last, if TERM reached its own shell
_OWN_LIMITS = ("error_max_turns", "error_max_budget_usd", "error_max_structured_output_retries")


class Claude(Client):
    name = "claude"
    events_flag = Default("--output-format", "stream-json")
    defaults = (
        Default("-p", rivals=("--print",)),
        Default("--verbose"),
        Default("--permission-mode", "acceptEdits", rivals=("--dangerously-skip-permissions",)),
    )
    conversation_flags = ("--resume", "-r", "--continue", "-c", "--session-id")
    gone = "No conversation found"
    is_cumulative = True

    def __init__(self) -> None:
        super().__init__()
        self._resets_at: float | None = None
        self._denied_ids: set[str] = set()

    @staticmethod
    def continuing(conversation: str) -> list[str]:
        return ["--resume", conversation]

    @classmethod
    def prints_result(cls, words: Sequence[str]) -> bool:
        return value_of(words, "--output-format") in ("json", "stream-json")

    def read_event(self, event: Event) -> None:
        transcript = self.transcript
        transcript.conversation = event.get("session_id") or transcript.conversation
        match event["type"]:
            case "assistant" if event["message"].get("model") != "<synthetic>":  # that is its own error, repeated
                self._read_reply(event)
            case "user" if isinstance(event["message"]["content"], list):
                self._read_tool_results(event["message"]["content"])
            case "system" if event.get("subtype") == "permission_denied":
                self._denied_ids.add(event["tool_use_id"])
                transcript.call_denied(event["tool_use_id"], event.get("message", "not allowed"))
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                self._resets_at = limit.get("resetsAt") if limit.get("status") == "rejected" else None
            case "result":
                self._read_result(event)

    def _read_reply(self, event: Event) -> None:
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                self.transcript.call_began(block["id"], call_in_words(block["name"], block.get("input")))
            elif block["type"] == "text" and not event.get("parent_tool_use_id"):
                self.transcript.said(block["text"])

    def _read_tool_results(self, blocks: list[Event]) -> None:
        for block in blocks:
            call = self.transcript.open_calls.get(block.get("tool_use_id", ""))
            if call is None or _KILLED in str(block.get("content"))[-2000:]:
                continue
            tool = call.partition(":")[0]
            failed = bool(block.get("is_error"))
            may_write = tool == "Bash" if failed else tool not in _READ_ONLY
            problem = str(block.get("content")) if failed else ""
            if problem.startswith(_KILLED_EXITS):
                self.transcript.call_was_killed(block["tool_use_id"])
            else:
                self.transcript.call_ended(block["tool_use_id"], may_write=may_write, problem=problem)

    def _read_result(self, event: Event) -> None:
        transcript = self.transcript
        for denial in event.get("permission_denials") or ():
            if denial.get("tool_use_id") not in self._denied_ids:
                transcript.open_calls.pop(denial.get("tool_use_id"), None)
                transcript.denied(call_in_words(denial["tool_name"], denial.get("tool_input")))
        self._read_figures(event)
        subtype = event.get("subtype", "success")
        if subtype == "success" and not event.get("is_error"):
            if event.get("num_turns") == 0 and not (transcript.has_replied or transcript.usage):
                # As when it takes the prompt for one of its own slash commands.
                words = f"the prompt never reached the model: {event.get('result') or 'no reason was given'}"
                transcript.ended(Complaint(words, is_final=True))
                return
            transcript.ended(answer=event.get("result"))
            return
        status = event.get("api_error_status")
        error = Complaint(
            message=event.get("result") or "; ".join(event.get("errors") or ()) or subtype,
            status=status,
            resets_at=self._resets_at if status in (429, None) else None,
            is_final=subtype in _OWN_LIMITS,
        )
        transcript.ended(error)

    def _read_figures(self, event: Event) -> None:
        """`usage` is of this run, but leaves subagents out. The cost and `modelUsage` are of the whole conversation."""
        own = event.get("usage") or {}
        own_input = sum(own.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
        models = list((event.get("modelUsage") or {}).values())
        kinds = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        usage = Usage(
            input=sum(model.get(kind, 0) for model in models for kind in kinds) or own_input,
            output=sum(model.get("outputTokens", 0) for model in models) or own.get("output_tokens", 0),
            usd=event.get("total_cost_usd"),
        )
        self.transcript.own_input = own_input
        self.transcript.usage = [usage] if usage.input or usage.usd else []
