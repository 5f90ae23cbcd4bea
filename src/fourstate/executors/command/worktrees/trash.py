"""Deletes finished trees on the side. A large one can take a minute, for which no result should wait."""

from __future__ import annotations

import os
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Semaphore

_PREFIX = ".trash-"  # no task's tree begins with a dot
_MOST_WAITING = 4  # or quick tasks would fill a slow disk


def delete(folder: str | Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def delete_leftovers(trees_folder: str) -> None:
    """What a killed run had not yet deleted."""
    for folder in Path(trees_folder).glob(f"{_PREFIX}*"):
        delete(folder)


class Trash:
    def __init__(self) -> None:
        self._deleter = ThreadPoolExecutor(max_workers=1, thread_name_prefix="fourstate trash")
        self._room = Semaphore(_MOST_WAITING)

    def take(self, folder: str) -> None:
        """Free the folder's name now, and its space soon."""
        moved = Path(folder).with_name(_PREFIX + secrets.token_hex(4))
        with suppress(FileNotFoundError):
            os.rename(folder, moved)
        self._room.acquire()
        self._deleter.submit(delete, moved).add_done_callback(lambda _: self._room.release())

    def close(self) -> None:
        """Wait until all of it is deleted."""
        self._deleter.shutdown()
