"""The file store: a folder with one folder, and in it one log, for each batch."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fourstate.core.spelling import option
from fourstate.errors import DamagedLog
from fourstate.stores.base import Position, store_error
from fourstate.stores.file_log import (
    DISPLACED_NAME,
    LOG_NAME,
    FileLog,
    displaced_advice,
    ignore_in_git,
    is_batch,
)
from fourstate.stores.framing import frame
from fourstate.system import disk
from fourstate.system.host import THIS_HOST, Host


class FileStore:
    def __init__(self, folder: str, host: Host = THIS_HOST) -> None:
        self.host = host
        self.where = os.path.realpath(os.path.expanduser(folder))

    def _path(self, name: str) -> str:
        return os.path.join(self.where, name)

    def reach_ahead(self) -> None:
        pass

    def others_can_write(self, name: str) -> bool:
        folder = self._path(name)
        with self._reporting("read"):
            return not (disk.is_ours(folder) and disk.is_ours(f"{folder}/{LOG_NAME}"))

    def batches(self) -> dict[str, float]:
        with self._reporting("read"):
            if not disk.exists(self.where):
                return {}
            found = {}
            for name in os.listdir(self.where):
                folder = self._path(name)
                log = f"{folder}/{LOG_NAME}"
                if not name.startswith(".") and is_batch(folder):
                    found[name] = os.path.getmtime(log if disk.exists(log) else folder)
            return found

    def open(self, name: str) -> FileLog | None:
        folder = self._path(name)
        with self._reporting("read"):
            if not disk.exists(folder):
                return None
            log = f"{folder}/{LOG_NAME}"
            if not disk.exists(log) or not os.path.getsize(log):
                raise DamagedLog(
                    f"The batch folder {folder} is there, but its {LOG_NAME} is missing or empty, so nothing is "
                    f"known of what ran. Put the log back, or start afresh "
                    f"with {option('new', True)} or `fourstate forget`."
                )
            if disk.exists(kept := f"{folder}/{DISPLACED_NAME}"):
                raise DamagedLog(
                    f"The log {log} was replaced under a runner, and lacks tasks that ran. {displaced_advice(kept)}"
                )
            return FileLog(folder, self.host)

    def create(self, name: str, header: bytes) -> None:
        with self._reporting("write to"):
            disk.make_folder(self.where)
            ignore_in_git(self.where)
            draft = self._path(f".{os.urandom(6).hex()}.draft")
            try:
                disk.make_folder(
                    f"{draft}/live", durably=False
                )  # both of the folders that gain a name are synced below
                disk.write_file(f"{draft}/{LOG_NAME}", frame(Position(), header)[0])
                os.rename(draft, self._path(name))
            except OSError as error:
                import shutil

                shutil.rmtree(draft, ignore_errors=True)
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            disk.sync_folder(self.where)

    def rename(self, name: str, new_name: str) -> None:
        with self._reporting("write to"):
            os.rename(self._path(name), self._path(new_name))
            disk.sync_folder(self.where)

    def delete(self, name: str) -> None:
        import shutil

        doomed = f".{os.urandom(6).hex()}.deleted"
        self.rename(name, doomed)
        with self._reporting("write to"):
            shutil.rmtree(self._path(doomed))

    def close(self) -> None:
        pass

    @contextmanager
    def _reporting(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise store_error(f"{doing} the store {self.where}", error) from error
