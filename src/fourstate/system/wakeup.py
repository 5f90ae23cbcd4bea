"""A way to end a wait on descriptors early, from another thread or from a signal."""

from __future__ import annotations

import os
import select
import signal
from contextlib import suppress


class Wakeup:
    def __init__(self) -> None:
        self.fd, self._write_end = os.pipe()
        os.set_blocking(self.fd, False)
        os.set_blocking(self._write_end, False)
        self.hears_children = False

    def hear_signals(self) -> None:
        """Be woken by each signal that has a handler, and when a child ends. Only for a process that is ours."""
        signal.set_wakeup_fd(self._write_end, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.hears_children = True

    def wake(self) -> None:
        with suppress(OSError):  # it is full, and so awake already; or it is closed
            os.write(self._write_end, b"\0")

    def take(self) -> None:
        try:  # noqa: SIM105 (once a task, and `suppress` costs as much as the call)
            os.read(self.fd, 4096)
        except BlockingIOError:
            pass

    def close(self) -> None:
        if self.hears_children:
            signal.set_wakeup_fd(-1)
        write_end = self._write_end
        self._write_end = -1
        os.close(write_end)
        os.close(self.fd)


def wait_for(fd: int, seconds: float, *, read: bool = False, write: bool = False) -> bool:
    """Wait until `fd` can be read or written. False if the time ran out."""
    poll = select.poll()
    poll.register(fd, (select.POLLIN if read else 0) | (select.POLLOUT if write else 0))
    return bool(poll.poll(seconds * 1000))


def wait_to_print(fd: int) -> None:
    select.select([], [fd], [])  # macOS cannot poll a terminal
