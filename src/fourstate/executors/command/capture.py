"""One stream of a slot's output. It goes to disk as it comes, so that it survives a kill."""

from __future__ import annotations

import os

from fourstate.core.records import Output, Payload
from fourstate.engine.liveness import live_folder
from fourstate.limits import TAIL_BYTES
from fourstate.log import payloads
from fourstate.stores.base import Log
from fourstate.system import disk


class Capture:
    def __init__(self, log: Log, path: str) -> None:
        self._log = log
        self._name = os.path.basename(path)
        self._fd = -1
        self.size = 0
        self.tail = b""
        self.error: OSError | None = None

    @property
    def _path(self) -> str:
        return f"{live_folder(self._log)}/{self._name}"  # the batch may have been moved

    def reset(self) -> None:
        if self.size and self._fd >= 0:
            if self.error or not os.fstat(self._fd).st_nlink:
                self.close()
            else:
                os.ftruncate(self._fd, 0)
        self.size = 0
        self.tail = b""
        self.error = None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self.tail = (self.tail + data)[-TAIL_BYTES:]
        if self.error is None:
            try:
                if self._fd < 0:
                    self._fd = self._create()
                disk.write_all(self._fd, data)
            except OSError as error:
                self.error = error

    def _create(self) -> int:
        flags = os.O_RDWR | os.O_APPEND | os.O_TRUNC
        try:
            return disk.create(self._path, flags)
        except FileNotFoundError:
            # The store was deleted. Making the folder again would get in the way of putting it back.
            from tempfile import TemporaryFile

            with TemporaryFile() as nameless:
                return os.dup(nameless.fileno())

    def keep(self, name: str) -> Output:
        """The output, safe to be named in a record. After an `error`, only its end."""
        if self.size <= payloads.INLINE_BYTES:
            self.error = None
            return payloads.inline(self.tail)
        if self.error is None:
            try:
                return payloads.adopt(self._log, name, self._path, self._fd)
            except OSError as error:
                self.error = error
            finally:
                self.close()
        return Payload(self.size, self.tail[-payloads.INLINE_BYTES :])

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
