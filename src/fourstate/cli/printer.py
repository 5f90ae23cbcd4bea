"""Writes a run's output from a thread of its own, so that a slow or closed terminal never delays a record."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from queue import SimpleQueue

from fourstate.core.records import Output
from fourstate.errors import StoreError
from fourstate.system.wakeup import wait_to_print
from fourstate.views.tagging import LineWriter

_MOST_WAITING = 8_000_000
_OVERHEAD = 200


class Printer:
    def __init__(
        self,
        chunks: Callable[[Output], Iterable[bytes]],
        wake: Callable[[], None],
        tags: Callable[[str], str] | None = None,
    ) -> None:
        """With `tags`, each line of a task's output begins with what that gives for its id."""
        self._tags = tags
        self._chunks = chunks
        self._wake = wake
        self._queue: SimpleQueue[tuple[int, Output | bytes, str | None, int] | None] = SimpleQueue()
        self._queued = self._written = 0  # each is changed by one thread only
        self._on_terminal = {fd: os.isatty(fd) for fd in (1, 2)}
        self.broken: set[int] = set()
        self.trouble: str | None = None
        self.make_room: Callable[[], AbstractContextManager[object]] = nullcontext
        self._thread = threading.Thread(target=self._print, daemon=True)
        self._thread.start()

    @property
    def congested(self) -> bool:
        return self._queued - self._written > _MOST_WAITING

    def put(self, fd: int, output: Output | bytes, id: str | None = None) -> None:
        """`id` is the task whose whole output it is."""
        if output and fd not in self.broken:
            tag = self._tags(id) if self._tags and id is not None else None
            weight = _OVERHEAD + len(output if isinstance(output, str | bytes) else output.data)
            self._queued += weight
            self._queue.put((fd, output, tag, weight))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _print(self) -> None:
        while item := self._queue.get():
            fd, output, tag, weight = item
            try:
                if self._on_terminal[fd]:
                    with self.make_room():
                        self._write(fd, output, tag)
                elif fd not in self.broken:
                    self._write(fd, output, tag)
            except StoreError as error:
                self.trouble = f"Some output is missing from what was printed. {error}"
            except OSError as error:
                self.broken.add(fd)
                if error.errno not in (errno.EPIPE, errno.EIO):
                    self.trouble = f"Cannot print the tasks' output: {error.strerror}. `fourstate output` has it all."
                self._wake()
            was_congested = self.congested
            self._written += weight
            if was_congested and not self.congested:
                self._wake()

    def _write(self, fd: int, output: Output | bytes, tag: str | None) -> None:
        chunks = [output] if isinstance(output, bytes) else self._chunks(output)
        for chunk in chunks if tag is None else LineWriter(tag).whole(chunks):
            while chunk:
                try:
                    chunk = chunk[os.write(fd, chunk) :]
                except BlockingIOError:  # another program on this terminal left it non-blocking
                    wait_to_print(fd)
