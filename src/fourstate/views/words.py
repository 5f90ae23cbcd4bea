"""What every view shares: pieces of text, and what kind of screen there is."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from msgspec import Struct

from fourstate.core.raw_bytes import STAND_INS, bytes_of, to_os

# Control characters, and those that reorder or break a line: a terminal would act on them.
_ACTIVE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff" + STAND_INS
# None of them is printable, so most text needs no search, and most commands never compile these.
_IN_TEXT = f"[{_ACTIVE}]"
_IN_LINE = f"[\t\n{_ACTIVE}]"


def _escape(found: re.Match[str]) -> str:
    return to_os(found[0]).encode("unicode_escape").decode().replace("\\udc", "\\x")


def plain(text: str) -> str:
    """`text` with nothing in it that a terminal would act on, but for line breaks and tabs."""
    return text if text.replace("\n", "").isprintable() else re.sub(_IN_TEXT, _escape, text)


def wrapped(sentence: str, width: int) -> list[str]:
    """Its lines, broken between words. All but the first are indented."""
    if len(sentence) <= width:
        return [sentence]
    from textwrap import wrap  # slow to import, and most sentences fit

    return wrap(sentence, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def one_line(text: str, width: int | None = None) -> str:
    line = text if width is None else text[: width + 1]
    if not line.isprintable():
        line = re.sub(_IN_LINE, _escape, line)
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def shell_word(text: str) -> str:
    """`text` as one word that can be pasted into a shell, with no control character in it."""
    import shlex

    if text.isprintable() or not re.search(_IN_LINE, text):
        return shlex.quote(text)

    def in_octal(found: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in bytes_of(found[0]))

    return "$'" + re.sub(_IN_LINE, in_octal, text.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def tasks(count: int) -> str:
    return "1 task" if count == 1 else f"{count:,} tasks"


def with_detail(text: str, *details: str | None) -> str:
    """`text`, then a colon and each detail that there is."""
    return ": ".join(filter(None, (text, *details)))


def span(seconds: float) -> str:
    """A length of time, in its two largest units."""
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def when(at: float) -> str:
    """A local time, with its date unless that is today."""
    moment = time.localtime(at)
    return time.strftime("%H:%M:%S" if moment[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", moment)


class Hints(Struct, frozen=True):
    """Writes commands that can be pasted as they are: with --store and -b wherever those are needed."""

    store: str | None = None
    batch: str | None = None

    def command(self, name: str, *options: str, ids: Sequence[str] = ()) -> str:
        place = []
        if self.store:
            place += ["--store", self.store]
        if self.batch:
            place += ["-b", self.batch]
        dashed = any(id.startswith("-") for id in ids)
        words = [*options, *place, "--", *ids] if dashed else [*ids, *options, *place]
        return " ".join(map(shell_word, ["fourstate", name, *words]))


def timestamp(at: float | None) -> str | None:
    """ISO 8601 in local time, with its offset."""
    from datetime import datetime

    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="milliseconds") if at else None


def some(ids: Sequence[str], count: int, room: int) -> str:
    """As many of `ids` as fit in `room` columns, and how many of the `count` that leaves."""
    text = ""
    for shown in range(1, len(ids) + 1):
        rest = f" and {count - shown:,} more" if count > shown else ""
        longer = ", ".join(one_line(id, max(room - len(rest), 16)) for id in ids[:shown]) + rest
        if text and len(longer) > room + len(rest):
            break
        if not text or len(longer) <= room:
            text = longer
    return text


def only_ignored(paths: Sequence[str]) -> str:
    """What an agent did whose branch shows no change."""
    return f"changed only files that git ignores, such as {one_line(', '.join(paths), 200)}"


def is_terminal(stream: TextIO | None) -> bool:
    """Whether `stream` is a terminal that can be drawn on."""
    with suppress(AttributeError, ValueError):  # a stand-in for a stream, or closed
        return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
    return False


def is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel") and "IPython.display" in sys.modules
