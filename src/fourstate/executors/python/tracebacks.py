"""A traceback as Python prints it, without our own frames.

Formatting one takes several times as long as a whole task that returns. Tasks mostly fail in the same few places,
so the text for each place is kept.
"""

from __future__ import annotations

import traceback
from types import CodeType, TracebackType

_HEADING = "Traceback (most recent call last):\n"
_MOST_KEPT = 256
# By the id of each frame's code and its instruction. The code is kept too, so that no other can get its id.
_stacks: dict[tuple[tuple[int, int], ...], tuple[str, list[CodeType]]] = {}


def traceback_of(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith("fourstate."):
        frames = frames.tb_next
    is_chained = error.__cause__ is not None or error.__context__ is not None
    # A NameError's last line suggests a name from its frame.
    if is_chained or isinstance(error, BaseExceptionGroup | NameError):
        return "".join(traceback.format_exception(type(error), error, frames))
    return _stack_of(frames) + "".join(traceback.format_exception_only(error))


def _stack_of(first: TracebackType | None) -> str:
    codes = []
    places = []
    frames = first
    while frames:
        codes.append(frames.tb_frame.f_code)
        places.append((id(codes[-1]), frames.tb_lasti))
        frames = frames.tb_next
    if kept := _stacks.get(tuple(places)):
        return kept[0]
    lines = traceback.format_tb(first)
    text = "".join([_HEADING, *lines]) if lines else ""
    if len(_stacks) >= _MOST_KEPT:
        _stacks.clear()
    _stacks[tuple(places)] = (text, codes)
    return text
