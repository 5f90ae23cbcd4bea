"""Split output into the JSON events that end it, and the lines around them."""

from __future__ import annotations

from typing import Any

import msgspec

Event = dict[str, Any]


class SplitOutput(msgspec.Struct):
    text: str
    before: list[str]
    events: list[Event]
    after: list[str]


def split(output: str) -> SplitOutput:
    """The output is read from its end, since its beginning may have been cut off."""
    lines = output.split("\n")
    before: list[str] = []
    events: list[Event] = []
    after: list[str] = []
    end = len(lines)
    while end:
        start = _opening_line(lines, end - 1)
        value = "\n".join(lines[start:end]).strip().removeprefix("data: ")
        if parsed := _parse(value):
            events.extend(reversed(parsed))
        elif start < end - 1:
            break
        elif value:
            text_lines = before if events else after
            text_lines.append(lines[start])
        end = start
    text_lines = before if events else after
    text_lines.extend(reversed(lines[:end]))
    return SplitOutput(text=output, before=before[::-1], events=events[::-1], after=after[::-1])


def inner(event: Event, key: str) -> Event:
    """The object under this key, or an empty one."""
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def _opening_line(lines: list[str], last: int) -> int:
    """Where the value that ends on this line starts: further up if it is pretty-printed."""
    if lines[last].rstrip() not in ("}", "]"):
        return last
    return next((number for number in reversed(range(last)) if lines[number][:1] in ("{", "[")), 0)


def _parse(value: str) -> list[Event]:
    if not value.endswith(("}", "]")):
        return []
    candidates = [value] if value.startswith(("{", "[")) else []
    # Claude Code's --verbose JSON is one array on one line, whose start may have been cut off.
    if value.endswith("}]") and (result := value.rfind(',{"type":"result"')) >= 0:
        candidates.append('[{"type":"cut"}' + value[result:])
    for candidate in candidates:
        try:
            parsed = msgspec.json.decode(candidate)
        except (msgspec.DecodeError, RecursionError):
            continue
        items = parsed if isinstance(parsed, list) else [parsed]
        # Early releases of Codex wrap each event in "msg".
        return [inner(item, "msg") or item for item in items if isinstance(item, dict)]
    return []
