"""Notes, kept outside every store, of where each list's batch is, so a missing store never looks new."""

from __future__ import annotations

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from fourstate.core.hashing import blake2b
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.stores import DEFAULT_STORE
from fourstate.stores.base import Store
from fourstate.system import disk


class Origin(Struct):
    source: str  # the list's file, or the script that calls the library
    purpose: str = ""  # the command, or the library's batch name. A note has only its digest: it may hold a key


class _Whereabouts(Struct):
    origin: Origin
    store: str
    batch: str


def _folder() -> str:
    return f"{disk.state_home()}/origins"


def _digest(value: object) -> str:
    return blake2b(repr(value).encode(errors="backslashreplace"), digest_size=12).hexdigest()


def _notes(first: str = "", last: str = "") -> dict[str, _Whereabouts]:
    """The notes whose names begin and end so."""
    try:
        names = [name for name in os.listdir(_folder()) if name.startswith(first) and name.endswith(last)]
    except OSError:
        return {}
    found = {}
    for path in (f"{_folder()}/{name}" for name in names):
        with suppress(OSError, ValueError):
            found[path] = msgspec.json.decode(disk.read_file(path), type=_Whereabouts)
    return found


def _key(origin: Origin) -> str:
    return _digest((origin.source, origin.purpose))


def note(origin: Origin, store: Store, batch: str) -> None:
    path = f"{_folder()}/{_key(origin)}-{_digest((store.where, batch))}"
    content = msgspec.json.encode(_Whereabouts(Origin(origin.source), store.where, batch))
    if not disk.exists(path) or disk.read_file(path) != content:  # 0.1.0 wrote the command into it
        disk.write_file(path, content)


def refuse_if_made_before(origin: Origin, store: Store) -> None:
    for earlier in _notes(_key(origin)).values():
        if earlier.store != store.where or earlier.batch not in store.batches():
            raise made_before(origin, earlier.store, earlier.batch)


def made_before(origin: Origin, store: str, batch: str) -> UsageError:
    if "://" not in store and not os.path.exists(f"{store}/{batch}"):
        fate = "Its log is gone from there, so nothing says which tasks have acted. Put it back if you can."
    elif os.path.basename(store) == DEFAULT_STORE:
        fate = f"To carry on with it, run this from {disk.parent_of(store)}, or else use {option('store', store)}."
    else:
        fate = f"To carry on with it, use {option('store', store)}."
    return UsageError(
        f"{origin.source} was run like this before, as the batch {batch!r} in {store}. "
        f"{fate} Nothing ran. To run every task again, say {option('new', True)}."
    )


def forget_origin(origin: Origin) -> None:
    for path in _notes(_key(origin)):
        disk.remove_file(path)


def noted_batches(store: Store) -> set[str]:
    return {found.batch for found in _notes().values() if found.store == store.where}


def stores_for(folder: str, other_than: Store) -> list[str]:
    """The other stores in which lists under `folder` were run."""
    notes = _notes().values()
    return sorted({one.store for one in notes if one.origin.source.startswith(f"{folder}/")} - {other_than.where})[:5]


def forget_batch(store: Store, batch: str) -> None:
    for path in _notes(last=_digest((store.where, batch))):
        disk.remove_file(path)
