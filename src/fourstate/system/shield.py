"""Marks the functions that a signal handler must not raise into.

A timeout or a second Ctrl-C ends a call by raising wherever the main thread happens to be. If that were between
a write to the log and its bookkeeping, the ledger would no longer match the log. So a handler asks
`is_shielded` first, and tries again a moment later.

The mark is on the function's code, so it costs nothing when the function is called.
"""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
_shielded: set[CodeType] = set()


def shielded(function: Function) -> Function:
    """Shield `function`, and everything that it calls."""
    _shielded.add(function.__code__)
    return function


def is_shielded(frame: FrameType | None) -> bool:
    while frame and frame.f_code not in _shielded:
        frame = frame.f_back
    return frame is not None
