"""Loops that their caller has left open, as after `results = batch.imap(...)` and `next(results)` in a notebook.

Such a loop still holds its batch. It gives way when the same thread asks for something that needs the batch.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from threading import get_ident
from typing import Any, TypeVar

from fourstate.api.location import Location
from fourstate.errors import Busy

Each = TypeVar("Each")
POLL = 0.01
_PATIENCE = 1.0  # for a loop of coroutines, whose calls cannot end while this thread waits


class OpenLoop:
    """Enter it for as long as the loop lasts, and call `pause` and `go_on` round each `yield`."""

    def __init__(self, location: Location, end: Callable[[], None], is_over: Callable[[], bool] = lambda: True) -> None:
        self.batch = (location.address, location.name)
        self.end = end
        self.is_over = is_over
        self.is_in_use: Callable[[], bool] = bool  # as a task is under `with task:`
        self.paused_in: int | None = None  # a thread
        self.has_given_way = False

    def __enter__(self) -> OpenLoop:
        _loops.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _loops.discard(self)

    def pause(self) -> None:
        self.paused_in = get_ident()

    def go_on(self) -> None:
        self.paused_in = None
        if self.has_given_way:
            raise Busy(
                f"This loop over {self.batch[1]!r} was ended so that a later call could have the batch. "
                "Begin another for the tasks that are left."
            )


_loops: set[OpenLoop] = set()


def giving_way(location: Location, loop: Generator[Each, None, None]) -> Generator[Each, None, None]:
    with closing(loop), OpenLoop(location, loop.close) as open_loop:
        each = None
        open_loop.is_in_use = lambda: getattr(each, "is_under_way", False)
        for each in loop:
            open_loop.pause()
            yield each
            open_loop.go_on()


def ask_loops_to_end(location: Location, options: Mapping[str, Any]) -> list[OpenLoop]:
    """Those that this thread has left open on the batch, unless the call with these `options` joins them."""
    if options.get("join"):
        return []
    here = (get_ident(), (location.address, location.name))
    loops = [loop for loop in list(_loops) if (loop.paused_in, loop.batch) == here and not loop.is_in_use()]
    for loop in loops:
        loop.has_given_way = True
        _loops.discard(loop)
        loop.end()
    return loops


def end_loops(location: Location, options: Mapping[str, Any]) -> None:
    deadline = time.monotonic() + _PATIENCE
    for loop in ask_loops_to_end(location, options):
        while not loop.is_over() and time.monotonic() < deadline:
            time.sleep(POLL)
