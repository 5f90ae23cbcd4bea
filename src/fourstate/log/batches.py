"""Naming, finding and making a store's batches."""

from __future__ import annotations

import os
import re

from fourstate.core.records import FORMAT, Header, encode
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.log.journal import Journal
from fourstate.stores.base import Store
from fourstate.version import __version__

_LONGEST_NAME = 200


def check_name(name: str) -> str:
    if not name or name[0] == "." or "/" in name or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
        raise UsageError(
            f"{name!r} cannot name a batch. Use up to {_LONGEST_NAME} bytes of printable text, "
            "with no slash and no leading dot."
        )
    return name


def name_from(text: str) -> str:
    """A usable batch name for a file's stem or a program."""
    printable = "".join(letter if letter.isprintable() and letter != "/" else "_" for letter in text)
    return printable.lstrip(".").encode()[: _LONGEST_NAME - 30].decode(errors="ignore") or "batch"


def name_from_file(path: str) -> str:
    return name_from(os.path.splitext(os.path.basename(path))[0])


def name_before_put_away(name: str) -> str | None:
    """A batch that is put away gets the date and time after its name."""
    found = re.fullmatch(r"(.+)-\d{8}-\d{6}(-\d+)?", name)
    return found and found[1]


def find(store: Store, name: str) -> Journal | None:
    """The batch's journal, not yet read."""
    log = store.open(check_name(name))
    return Journal(log, store.host) if log else None


def existing(store: Store, name: str) -> Journal:
    if journal := find(store, name):
        return journal
    names = ", ".join(sorted(store.batches()))
    raise UsageError(
        f"There is no batch {name!r} in {store.where}. "
        + (f"It has: {names}." if names else f"It has none yet; {option('store')} names another store.")
    )


def make(store: Store, name: str) -> Journal:
    """The batch's journal, making the batch unless another process just has."""
    store.create(check_name(name), encode([Header(FORMAT, os.urandom(16).hex(), store.host.now(), __version__)]))
    return existing(store, name)
