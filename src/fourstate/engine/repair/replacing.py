"""Replacing a damaged log with its rebuilt copy."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from fourstate.core.states import Cause
from fourstate.engine.liveness import live_folder, slots
from fourstate.engine.liveness.recovery import Recovery
from fourstate.engine.repair.in_memory import Rebuilt, rebuild
from fourstate.errors import Busy, DamagedLog, StoreError
from fourstate.log.journal import Journal
from fourstate.stores.base import store_error
from fourstate.stores.file_log import LOG_NAME, FileLog
from fourstate.system import disk, processes


class Repair(NamedTuple):
    damage: DamagedLog
    rebuilt: Rebuilt
    held: list[str]
    original: Path


def repair(journal: Journal, *, dry_run: bool = False) -> Repair | None:
    """Mend the log, which `journal` has not read yet. None if it is sound. The journal is of no more use."""
    log = journal.log
    try:
        Recovery(journal).check_files()
        return None
    except DamagedLog as error:
        damage = error
    if not isinstance(log, FileLog):
        raise StoreError(
            f"{damage}\nBut `repair` mends only a log in a folder, and this one is on a server, so nothing changed. "
            "Restore it from the server's backup. Or see what is left with `fourstate status` and `fourstate export`, "
            "and run the tasks that you know did not act as a new batch (--new)."
        )
    stamp = time.strftime("%Y%m%d-%H%M%S")
    first_name = f"{LOG_NAME}.damaged-{stamp}"
    names = chain([first_name], (f"{first_name}-{number}" for number in count(2)))
    try:
        with log.turn():
            if not log.is_in_place():
                raise Busy(f"Another process has just replaced {log.where}. Look at it again with `fourstate status`.")
            original = next(path for name in names if not (path := Path(log.folder, name)).exists())
            left_behind = list(Path(live_folder(log)).glob("*"))
            if any(not path.suffix and disk.is_locked(path) for path in left_behind):
                raise Busy(_in_use("A runner", log))
            found = rebuild(journal, damage, "" if dry_run else original.name)
            _refuse_if_alive(journal, found, left_behind)
            if not dry_run:
                log.replace(found.log.commits, original)
                _clear_away(left_behind, original.with_name(original.name.replace(LOG_NAME, "output")))
    except OSError as error:
        raise store_error(f"write to {log.folder}", error) from error
    held = [id for id, task in journal.ledger.shown() if task.cause == Cause.DAMAGED_LOG and task.held]
    return Repair(damage, found, held, original)


def _in_use(who: str, log: FileLog) -> str:
    return f"{who} is still at work in the batch {log.name!r}, so nothing changed. Wait for it, or end it, then repair."


def _refuse_if_alive(journal: Journal, found: Rebuilt, files: list[Path]) -> None:
    """The damage may hide an orphan's start, so go by the slots' files too."""
    ledger = journal.ledger
    log = found.log.original
    assert isinstance(log, FileLog)
    if found.liveness.alive:
        raise Busy(_in_use(f"A runner (pid {found.liveness.alive[0].pid})", log))
    marks = {path: slots.read_mark(path) for path in files if path.suffix == ".lock"}
    if not marks and not found.liveness.orphans:
        return
    ids = {slots.task_key(ledger, id): id for id in ledger.tasks}
    alive = processes.find(processes.Trail(mark.token if mark else "?", lock=str(path)) for path, mark in marks.items())
    for path, mark in marks.items():
        token = mark.token if mark else "?"
        id = ids.get(token.partition("-")[0])
        # What an attempt with a result left running, such as a daemon, blocks nothing.
        ended = id is not None and id not in ledger.running and ledger.tasks[id].cause != Cause.DAMAGED_LOG
        if not ended and (alive[token] or disk.is_locked(path)):
            pids = ", ".join(str(process.pid) for process in alive[token][:10]) or "unknown"
            raise Busy(_in_use(f"{'A task' if id is None else f'Task {id!r}'} (pid {pids})", log))
    if found.liveness.orphans:
        raise Busy(_in_use(f"Task {found.liveness.orphans[0].id!r}", log))


def _clear_away(files: list[Path], keep_in: Path) -> None:
    """The slots' files speak of the old log's commits. What they hold of output may be evidence."""
    for path in files:
        with suppress(FileNotFoundError):
            if path.suffix[1:] in slots.STREAMS and path.stat().st_size:
                disk.make_folder(keep_in)
                os.rename(path, keep_in / path.name)
            else:
                os.unlink(path)
    if files:
        disk.sync_folder(files[0].parent)
