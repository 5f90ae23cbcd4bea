"""Places to keep a log: a folder, PostgreSQL or Redis."""

import os

from fourstate.errors import UsageError
from fourstate.stores.base import Store
from fourstate.stores.file import FileStore

DEFAULT_STORE = ".fourstate"


def open_store(address: str | os.PathLike[str] | None) -> Store:
    """The store at a path or URL; by default `FOURSTATE_STORE`, or else `.fourstate`."""
    text = os.fspath(address or os.environ.get("FOURSTATE_STORE") or DEFAULT_STORE)
    scheme, is_url, _ = text.partition("://")
    if not is_url:
        return FileStore(text)
    raise UsageError(f"There is no store for {scheme}:// addresses. Use a folder, postgresql:// or redis://.")


def is_default(address: object) -> bool:
    return not address and not os.environ.get("FOURSTATE_STORE")
