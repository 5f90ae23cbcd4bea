"""Find how a stream of JSON events ended, whichever program printed it, and proof that nothing was done first."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.limits import text
from fourstate.limits.json_output import Event, inner
from fourstate.limits.lines import last_lines
from fourstate.limits.reports import REPORT_CHARS, OutputSource
from fourstate.limits.resets import plausible
from fourstate.limits.wordings import role

_LAST_EVENTS = 20
_OPENINGS = ("init", "thread.started")
_BOOKKEEPING = ("system", "rate_limit_event", "token_count", "ping")
_ERRORS = ("error", "turn.failed", "response.failed", "session.error")
_COMPLETIONS = ("turn.completed", "response.completed", "message_stop")
_ONLY_AGENTS_PRINT = ("thread.started", "turn.failed", "session.error", "rate_limit_event")
_AGENTS_FIELDS = ("is_error", "session_id", "sessionID", "stats", "response")
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "edit", "replace")


def finished(events: list[Event]) -> bool:
    """Whether the last event says that the agent completed its work."""
    last = _last_word(events)
    if last.get("type") == "result":
        return not _is_failure(last)
    return last.get("type") in _COMPLETIONS


def closing_limit(events: list[Event], source: OutputSource) -> LimitHit | None:
    """The limit that ended the stream. Events that the agent's work came after are history."""
    if any(map(_is_from_an_agent, events)):
        source = replace(source, is_agent=True)
    hit = None
    rejection = None
    for event in reversed(events[-_LAST_EVENTS:]):
        kind = event.get("type")
        if kind == "rate_limit_event":
            rejection = rejection or _rejection(inner(event, "rate_limit_info"), source.ended_at)
        elif kind == "result" and not _is_failure(event):
            hit = hit or _banner_as_answer(event, events, source)
            if not hit:
                return None
        elif kind == "result" and str(event.get("subtype")).startswith("error_max_"):
            return None
        elif kind == "result" or _is_error(event):
            hit = hit or _limit_in_error(event, source)
            if not hit and kind != "result":
                break
        elif kind not in _BOOKKEEPING:
            break
    if hit and rejection and hit.kind != "auth":
        return LimitHit("cap", hit.message, rejection.resets_at or hit.resets_at)
    return hit or rejection


def closing_error(events: list[Event]) -> str | None:
    """The words of the error that ended an agent's stream, if one did."""
    last = _last_word(events)
    if last.get("type") != "result":
        return (_words_of(last) or "an error event") if _is_error(last) else None
    if _is_failure(last):
        return _words_of(last) or str(last.get("subtype") or "an error result")
    denials = last.get("permission_denials")
    for denial in denials if isinstance(denials, list) else []:
        if isinstance(denial, dict) and denial.get("tool_name") in _EDITING_TOOLS:
            return f"it was not allowed to use {denial['tool_name']}"
    return _error_as_answer(last)


def work_began(events: list[Event]) -> bool:
    return not all(map(_is_idle, events))


def did_nothing(events: list[Event]) -> bool:
    """Whether a complete stream proves that the model never answered."""
    results = [event for event in events if event.get("type") == "result"]
    from_the_start = any(event.get("type") in _OPENINGS or event.get("subtype") == "init" for event in events)
    counted_zero = any(inner(result, "usage").get("output_tokens") == 0 for result in results)
    return (from_the_start or counted_zero) and len(results) <= 1 and not work_began(events)


def _last_word(events: list[Event]) -> Event:
    return next((event for event in reversed(events) if event.get("type") not in _BOOKKEEPING), {})


def _is_from_an_agent(event: Event) -> bool:
    if event.get("type") in _ONLY_AGENTS_PRINT or _is_synthetic(event):
        return True
    return event.get("type") == "result" and any(field in event for field in _AGENTS_FIELDS)


def _is_synthetic(event: Event) -> bool:
    """Whether Claude Code wrote this assistant message, and not the model."""
    by_the_tool = inner(event, "message").get("model") == "<synthetic>" or bool(event.get("error"))
    return event.get("type") == "assistant" and by_the_tool


def _is_error(event: Event) -> bool:
    if not event.get("type"):
        return bool(event.get("error"))
    return event["type"] in _ERRORS or _is_synthetic(event)


def _is_failure(result: Event) -> bool:
    if result.get("is_error") or result.get("status") == "error":
        return True
    return str(result.get("subtype")).startswith("error")


def _rejection(window: Event, now: float) -> LimitHit | None:
    if window.get("status") != "rejected" or window.get("isUsingOverage"):
        return None
    return LimitHit("cap", "Usage limit reached", plausible(window.get("resetsAt"), now))


def _banner_as_answer(result: Event, events: list[Event], source: OutputSource) -> LimitHit | None:
    """Qwen Code and some releases of Claude Code call a limit a success, with its banner as the answer."""
    if error := _error_as_answer(result):
        return source.limit_in(error)
    speaker = next((event for event in reversed(events) if event.get("type") == "assistant"), None)
    if result.get("stop_reason") == "end_turn" or (speaker and not _is_synthetic(speaker)):
        return None
    answer = result.get("result")
    return text.after_success(last_lines(answer), source) if isinstance(answer, str) else None


def _error_as_answer(result: Event) -> str | None:
    answer = result.get("result")
    if not isinstance(answer, str) or result.get("stop_reason") == "end_turn":
        return None
    report = text.closing_error(last_lines(answer), is_log=False)
    return " ".join(report) if report and role("agent_error").match(report[0]) else None


def _error_object(event: Event) -> Event:
    return inner(event, "error") or inner(inner(event, "response"), "error") or inner(event, "data")


def _words_of(event: Event) -> str:
    error = _error_object(event)
    said = [
        error.get("message"),
        inner(error, "data").get("message"),
        event.get("message"),
        event.get("result"),
        event.get("errors"),
    ]
    return " ".join(_strings(said)) or " ".join(_strings([event.get("error")]))


def _limit_in_error(event: Event, source: OutputSource) -> LimitHit | None:
    words = _words_of(event)
    if role("retrying").search(words[:REPORT_CHARS]):
        return None
    error = _error_object(event)
    code = " ".join(_strings([event.get("error"), event.get("code")]))
    status = event.get("api_error_status") or error.get("code") or inner(error, "data").get("statusCode")
    if event.get("error") == "rate_limit":
        status = 429
    try:
        details = msgspec.json.encode({key: error[key] for key in error if key != "message"}).decode()
    except RecursionError:
        details = ""
    hit = source.limit_in(f"{words} {code} {details}", headline=words or code, status=status)
    if hit and (stated := plausible(error.get("resets_at"), source.ended_at)):
        return replace(hit, resets_at=stated)
    return hit


def _strings(values: list[Any]) -> list[str]:
    """The text in plain strings, lists of them, and the content blocks of a message."""
    found = []
    for value in values:
        content = value.get("content") if isinstance(value, dict) else value
        for item in content if isinstance(content, list) else [content]:
            words = item.get("text") if isinstance(item, dict) else item
            if isinstance(words, str):
                found.append(words)
    return found


def _is_idle(event: Event) -> bool:
    """Whether the event is one that comes before the model has answered."""
    kind = event.get("type")
    if kind == "result":
        signs_of_work = [
            inner(event, "usage").get("input_tokens"),
            inner(event, "usage").get("output_tokens"),
            inner(event, "stats").get("output_tokens"),
            inner(event, "stats").get("tool_calls"),
            event.get("total_cost_usd"),
            event.get("modelUsage"),
            event.get("permission_denials"),
        ]
        return not any(signs_of_work) and event.get("num_turns", 0) in (0, 1)
    if kind == "system":
        return event.get("subtype") in ("init", "api_retry", "status", "hook_started", "hook_response")
    if kind == "message":
        return event.get("role") == "user"
    if kind == "item.completed":
        return inner(event, "item").get("type") == "error"
    return kind in (*_OPENINGS, *_ERRORS, "turn.started", "rate_limit_event") or _is_notice(event)


def _is_notice(event: Event) -> bool:
    """Whether this is text from Claude Code itself, with nothing from the model in it."""
    message = inner(event, "message")
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    only_text = all(isinstance(block, dict) and block.get("type") == "text" for block in blocks)
    return _is_synthetic(event) and only_text and not inner(message, "usage").get("output_tokens")
