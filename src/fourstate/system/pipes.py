"""Reading a pipe that another program is still filling."""

from __future__ import annotations

import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

_BLOCK = 1 << 20
_GATHERING = 0.05  # the seconds for which a burst of writes is taken as one
_MOST_AT_ONCE = 8 << 20


@contextmanager
def if_slow_to_end(fd: int, seconds: float, tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` if `fd` is a pipe whose writer is still there after `seconds`."""
    if not has_writer(fd):
        yield
        return

    def look() -> None:
        if has_writer(fd):
            tell()

    timer = Timer(seconds, look)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def has_writer(fd: int) -> bool:
    """Whether it is a pipe to which more may yet be written."""
    mode = os.fstat(fd).st_mode
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return False
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return not any(events & select.POLLHUP for _, events in poll.poll(0))


def bursts(fd: int) -> Iterator[bytes]:
    """What is written to `fd`, as it comes."""
    while burst := os.read(fd, _BLOCK):
        deadline = time.monotonic() + _GATHERING
        while len(burst) < _MOST_AT_ONCE and (left := deadline - time.monotonic()) > 0:
            if not select.select([fd], [], [], left)[0]:
                break
            more = os.read(fd, _BLOCK)
            if not more:
                yield burst
                return
            burst += more
        yield burst
