"""Notes, kept outside every store, of where each list's batch is, so a missing store never looks new."""

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

from fourstate.errors import UsageError
from fourstate.stores import disk
from fourstate.stores.base import Store


class Origin(Struct):
    source: str  # the list's file, or the script that calls the library
    purpose: str  # the command, or the library's batch name


class _Whereabouts(Struct):
    origin: Origin
    store: str
    batch: str


def _folder() -> Path:
    return disk.state_home() / "origins"


def _digest(value: object) -> str:
    return blake2b(repr(value).encode(errors="backslashreplace"), digest_size=12).hexdigest()


def _notes(pattern: str) -> dict[Path, _Whereabouts]:
    found = {}
    for path in _folder().glob(pattern):
        with suppress(OSError, ValueError):
            found[path] = msgspec.json.decode(path.read_bytes(), type=_Whereabouts)
    return found


def note(origin: Origin, store: Store, batch: str) -> None:
    path = _folder() / f"{_digest((origin.source, origin.purpose))}-{_digest((store.where, batch))}"
    if not path.exists():
        disk.write_file(path, msgspec.json.encode(_Whereabouts(origin, store.where, batch)))


def refuse_if_made_before(origin: Origin, store: Store) -> None:
    for earlier in _notes(f"{_digest((origin.source, origin.purpose))}-*").values():
        if earlier.store == store.where and earlier.batch in store.batches():
            continue
        if "://" in earlier.store or Path(earlier.store, earlier.batch).exists():
            fate = f"Its log is in another store. To carry on with it, use `--store {earlier.store}`."
        else:
            fate = "Its log is gone from there, so nothing says which tasks have acted. Put it back if you can."
        raise UsageError(
            f"{origin.source} was run like this before, as the batch {earlier.batch!r} in {earlier.store}. "
            f"{fate} Nothing ran. To run every task again, say --new."
        )


def forget_origin(origin: Origin) -> None:
    for path in _notes(f"{_digest((origin.source, origin.purpose))}-*"):
        path.unlink(missing_ok=True)


def noted_batches(store: Store) -> set[str]:
    return {found.batch for found in _notes("*-*").values() if found.store == store.where}


def forget_batch(store: Store, batch: str) -> None:
    for path in _notes(f"*-{_digest((store.where, batch))}"):
        path.unlink(missing_ok=True)
