"""Places to keep a log: a folder, PostgreSQL or Redis."""

from __future__ import annotations

import os

from fourstate.errors import UsageError, missing_extra
from fourstate.stores.base import Store

DEFAULT_STORE = ".fourstate"
_FORMS = "Use a folder, postgresql://USER@HOST:PORT/DATABASE or redis://HOST:PORT/NUMBER."
_ODD_FOLDER = "If it is a folder's name, begin it with ./"
_KINDS = {"postgresql": "postgres", "postgres": "postgres", "redis": "redis", "rediss": "redis"}
"""By scheme: the module here whose `connect` makes a `remote.Session`, and the extra of the same name."""


def open_store(address: str | os.PathLike[str] | None) -> Store:
    """The store at a path or URL; by default `FOURSTATE_STORE`, or else `.fourstate`."""
    text = os.fspath(address or os.environ.get("FOURSTATE_STORE") or DEFAULT_STORE)
    if _is_plain_path(text):
        return _in_folder(text)
    from fourstate.stores import addresses

    if "://" not in text and (os.path.isdir(text) or not addresses.is_garbled(text)):
        return _in_folder(text)
    url = addresses.parse(text)
    if "://" not in text:
        raise UsageError(f"The store's address looks like a server's, but is no URL. {_FORMS} {_ODD_FOLDER}")
    if not url.well_formed:
        raise UsageError(f"The store's address is not a well-formed URL. {_FORMS}")
    if url.scheme not in _KINDS:
        raise UsageError(f"There is no store for {url.scheme}:// addresses. {_FORMS}")
    from importlib import import_module

    from fourstate.collector import CollectorPaused
    from fourstate.stores.remote import RemoteStore

    kind = _KINDS[url.scheme]
    try:
        with CollectorPaused():
            driver = import_module(f"{__name__}.{kind}")
    except ImportError as error:
        raise missing_extra(kind, f"A {url.scheme}:// store ({str(error).splitlines()[0]})") from None
    return RemoteStore(url, driver.connect)


def _in_folder(path: str) -> Store:
    from fourstate.stores.file import FileStore

    return FileStore(path)


def redacted(address: str | os.PathLike[str]) -> str:
    """An address that is safe to show or record: a path as it is, or a URL without its passwords."""
    text = os.fspath(address)
    if _is_plain_path(text):
        return text
    from fourstate.stores import addresses

    return addresses.redacted(text)


def absolute(address: str | os.PathLike[str]) -> str:
    """An address that means the same from any folder."""
    text = os.fspath(address)
    return text if "://" in text else os.path.abspath(text)


def is_default(address: object) -> bool:
    return not address and not os.environ.get("FOURSTATE_STORE")


def _is_plain_path(text: str) -> bool:
    return ":" not in text and "=" not in text
