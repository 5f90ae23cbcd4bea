"""The file store: a folder with one folder, and in it one log, for each batch."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fourstate.core.spelling import option
from fourstate.errors import DamagedLog
from fourstate.stores.base import Position
from fourstate.stores.file_log import (
    DISPLACED_NAME,
    LOG_NAME,
    FileLog,
    displaced_advice,
    ignore_in_git,
    is_batch,
    store_error,
)
from fourstate.stores.framing import frame
from fourstate.system import disk
from fourstate.system.host import THIS_HOST, Host


class FileStore:
    def __init__(self, folder: str, host: Host = THIS_HOST) -> None:
        self.host = host
        self._folder = Path(os.path.realpath(os.path.expanduser(folder)))
        self.where = str(self._folder)

    def others_can_write(self, name: str) -> bool:
        folder = self._folder / name
        with self._reporting("read"):
            return not (disk.is_ours(folder) and disk.is_ours(folder / LOG_NAME))

    def batches(self) -> dict[str, float]:
        with self._reporting("read"):
            if not self._folder.exists():
                return {}
            found = {}
            for folder in self._folder.iterdir():
                log = folder / LOG_NAME
                if not folder.name.startswith(".") and is_batch(folder):
                    found[folder.name] = (log if log.exists() else folder).stat().st_mtime
            return found

    def open(self, name: str) -> FileLog | None:
        folder = self._folder / name
        with self._reporting("read"):
            if not folder.exists():
                return None
            log = folder / LOG_NAME
            if not log.exists() or not log.stat().st_size:
                raise DamagedLog(
                    f"The batch folder {folder} is there, but its {LOG_NAME} is missing or empty, so nothing is "
                    f"known of what ran. Put the log back, or start afresh "
                    f"with {option('new', True)} or `fourstate forget`."
                )
            if (kept := folder / DISPLACED_NAME).exists():
                raise DamagedLog(
                    f"The log {log} was replaced under a runner, and lacks tasks that ran. {displaced_advice(kept)}"
                )
            return FileLog(folder, self.host)

    def create(self, name: str, header: bytes) -> None:
        with self._reporting("write to"):
            disk.make_folder(self._folder)
            ignore_in_git(self._folder)
            draft = self._folder / f".{os.urandom(6).hex()}.draft"
            try:
                disk.make_folder(draft / "live")
                disk.write_file(draft / LOG_NAME, frame(Position(), header)[0])
                os.rename(draft, self._folder / name)
            except OSError as error:
                import shutil

                shutil.rmtree(draft, ignore_errors=True)
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            disk.sync_folder(self._folder)

    def rename(self, name: str, new_name: str) -> None:
        with self._reporting("write to"):
            os.rename(self._folder / name, self._folder / new_name)
            disk.sync_folder(self._folder)

    def delete(self, name: str) -> None:
        import shutil

        doomed = f".{os.urandom(6).hex()}.deleted"
        self.rename(name, doomed)
        with self._reporting("write to"):
            shutil.rmtree(self._folder / doomed)

    def close(self) -> None:
        pass

    @contextmanager
    def _reporting(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise store_error(f"{doing} the store {self._folder}", error) from error
