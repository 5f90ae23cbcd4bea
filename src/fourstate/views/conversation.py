"""An agent's conversation, for `show` and `review`."""

from __future__ import annotations

from typing import Any

from msgspec.structs import asdict

from fourstate.api.reading.details import ShownConversation
from fourstate.views.words import one_line, only_ignored


def as_json(conversation: ShownConversation | None) -> dict[str, Any] | None:
    return asdict(conversation) if conversation else None


def remarks(conversation: ShownConversation | None) -> list[str]:
    """What the answer may not admit."""
    if conversation is None:
        return []
    who = "Its last follow-up" if conversation.is_follow_up else "It"
    what = only_ignored(conversation.ignored) if conversation.ignored else "changed nothing"
    lines = [f"{who} {what}."] if conversation.changed is False else []
    lines += [f"Denied: {one_line(denial)}" for denial in conversation.denials]
    return lines + [f"Open when it was cut off: {one_line(call)}" for call in conversation.open_calls]


def as_lines(conversation: ShownConversation) -> list[str]:
    lines = [*remarks(conversation), f"Raw events: {one_line(conversation.events)}"]
    title = f"Conversation with {conversation.agent} {conversation.id}".rstrip()
    return [one_line(title), *(f"  {line}" for line in lines)]
