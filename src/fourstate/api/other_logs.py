"""Other stores and logs, read to see whether anybody else has taken a task."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from fourstate.core.records import Listed
from fourstate.core.spelling import option
from fourstate.core.states import Cause
from fourstate.core.tasklist.identity import id_under
from fourstate.errors import UsageError
from fourstate.log import batches, history
from fourstate.log.journal import Journal
from fourstate.stores import open_store
from fourstate.stores.file_log import LOG_NAME


class OtherLogs:
    """Called with an id, it reads what is new in each place and says where the task was seen, if anywhere.

    The asking batch may be among them: it only asks about tasks of which it has no trace.
    """

    def __init__(self, addresses: Sequence[str], ids: Sequence[str], rule: str) -> None:
        """A GNU parallel joblog names no tasks, so it is read against the list's `ids`, which `rule` gave."""
        self._places = [_open(address, ids, rule) for address in addresses]
        self("")  # so that a place that cannot be read is refused before anything starts

    def __call__(self, id: str) -> str | None:
        return next((where for place in self._places if (where := place.find(id))), None)

    def close(self) -> None:
        for place in self._places:
            place.close()


class _OtherStore:
    def __init__(self, address: str | Path, rule: str, only: str | None = None) -> None:
        self._store = open_store(address)
        self._only = only
        self._rule = rule
        self._translations: dict[str, tuple[Listed, dict[str | None, str]]] = {}
        self._journals: dict[str, Journal] = {}

    def find(self, id: str) -> str | None:
        for name in [self._only] if self._only else self._store.batches():
            if name not in self._journals:
                self._journals[name] = batches.existing(self._store, name)
        for journal in self._journals.values():
            journal.catch_up()
            if journal.ledger.attempted(theirs := self._their_id(journal, id)):
                task = journal.ledger.tasks[theirs]
                if task.attempts > 1 or task.cause != Cause.NOT_STARTED:
                    return f"{task.state} in {journal.log.where}"
        return None

    def _their_id(self, journal: Journal, id: str) -> str:
        """The other batch may know the same row by another rule."""
        listed = journal.ledger.listed
        name = journal.log.name
        if listed is None or listed.rule == self._rule:
            return id
        if self._translations.get(name, (None,))[0] is not listed:
            stored = history.inputs(journal).items()
            self._translations[name] = listed, {id_under(self._rule, input): theirs for theirs, input in stored}
        return self._translations[name][1].get(id, id)

    def close(self) -> None:
        for journal in self._journals.values():
            journal.log.close()
        self._store.close()


class _OtherLog:
    def __init__(self, path: Path, ids: Sequence[str]) -> None:
        self._path = path
        self._ids = ids
        self._version: tuple[int, ...] = ()
        self._states: dict[str, str] = {}

    def find(self, id: str) -> str | None:
        from fourstate.lists.audit.foreign import read_log

        try:
            found = os.stat(self._path)
        except OSError as error:
            problem = f"{option('also')} {self._path}: {error.strerror}"
            raise UsageError(f"{problem}. Name a store or a log that exists.") from None
        if (version := (found.st_ino, found.st_size, found.st_mtime_ns)) != self._version:
            self._states = read_log(self._path, ids=self._ids).states
            self._version = version
        return f"{self._states[id]} in {self._path}" if id in self._states else None

    def close(self) -> None:
        pass


def _open(address: str, ids: Sequence[str], rule: str) -> _OtherStore | _OtherLog:
    if "://" in address:
        return _OtherStore(address, rule)
    path = Path(address).absolute()
    if path.name == LOG_NAME and (path.parent / "live").is_dir():
        path = path.parent
    if (path / "live").is_dir() and (path / LOG_NAME).exists():
        return _OtherStore(path.parent, rule, path.name)
    if (path / LOG_NAME).exists():
        return _OtherLog(path / LOG_NAME, ids)
    if not path.is_dir():
        return _OtherLog(path, ids)
    if (path / ".fourstate").is_dir():
        return _OtherStore(path / ".fourstate", rule)
    if any(not entry.name.startswith(".") for entry in path.iterdir()) and not open_store(path).batches():
        raise UsageError(
            f"{option('also')} {path} is a folder with no fourstate batch in it. Name a store, or the log itself."
        )
    return _OtherStore(path, rule)
