"""Writing an export or a report: whole or not at all, and never over a list or a log."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fourstate.api.reading.reader import Reader
from fourstate.core.records import Listed
from fourstate.core.spelling import either
from fourstate.errors import UsageError
from fourstate.log.journal import Journal
from fourstate.system import disk

_LOG_START = b'{"type":"batch"'


def save(reader: Reader, target: Path, chunks: Iterable[bytes]) -> None:
    _refuse_if_precious(target, reader.snapshot.journal)
    write_whole(target, chunks)


def _refuse_if_precious(target: Path, journal: Journal) -> None:
    real = Path(os.path.realpath(target))
    remedy = either(command="Give -o another name.", library="Give another name.")
    for what, path in _precious(journal):
        with suppress(OSError):
            if real.samefile(path):
                raise UsageError(f"{target} is {what}, so it was left as it is. {remedy}")
    with suppress(OSError):
        in_batch = real.is_relative_to(os.path.realpath(journal.log.folder))
        if in_batch or (real.is_file() and _begins_as_a_log(real)):
            raise UsageError(f"{target} belongs to a batch's log, so nothing was written. {remedy}")


def _begins_as_a_log(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_LOG_START)) == _LOG_START


def _precious(journal: Journal) -> Iterator[tuple[str, Path]]:
    plan = journal.ledger.plan
    folders = [Path(), Path(plan.folder)] if plan else [Path()]
    for listed in journal.scan(b'{"type":"list"'):
        if isinstance(listed, Listed) and listed.source:
            yield from (("this batch's list", folder / listed.source) for folder in folders)
    for other in plan.options.get("also", ()) if plan else ():
        yield from (("a log that this batch checks", folder / other) for folder in folders)


def write_whole(target: Path, chunks: Iterable[bytes]) -> None:
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".fourstate-{os.urandom(6).hex()}.tmp")
    try:
        if target.exists() and not target.is_file():  # a pipe or a device
            with open(target, "wb") as file:
                file.writelines(chunks)
            return
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(real, draft)
            file.writelines(chunks)
            file.flush()
            disk.sync(file.fileno())
        os.replace(draft, real)
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = either(command="Give -o another place.", library="Give another place.")
        raise UsageError(f"Cannot write {target}: {error.strerror}. Nothing changed. {remedy}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
