"""Where a batch is: a store, and a name in it. Every operation begins with one."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property

from fourstate.log import batches
from fourstate.log.journal import Journal
from fourstate.stores import DEFAULT_STORE, is_default, open_store, redacted
from fourstate.stores.base import Store


class Location:
    """The store is opened when it is first needed. Enter it to have the store closed afterwards."""

    def __init__(self, address: str | None, name: str | None = None) -> None:
        """With no `address`, it is the default store. A front may fill in `name` later."""
        self.address = address
        self.name = name
        self.is_default_store = is_default(address)

    @classmethod
    def fixed(cls, address: str | os.PathLike[str] | None, name: str) -> Location:
        """One that no later change of folder or environment will move."""
        location = cls(os.fspath(address) if address else None, batches.check_name(name))
        location.address = location.address or os.environ.get("FOURSTATE_STORE") or DEFAULT_STORE
        if "://" not in location.address:
            with location:
                location.address = location.where
        return location

    def __enter__(self) -> Location:
        return self

    def __exit__(self, *_: object) -> None:
        if store := vars(self).pop("store", None):
            store.close()

    def __repr__(self) -> str:
        return f"Location({self.name!r})"  # a URL may hold a password

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "store"}

    def again(self) -> Location:
        """The same place with a connection of its own, for another operation or another thread."""
        copy = Location(self.address, self.name)
        copy.is_default_store = self.is_default_store
        return copy

    @cached_property
    def store(self) -> Store:
        return open_store(self.address)

    @property
    def where(self) -> str:
        """The store's address for people: an absolute path, or a URL without its password."""
        return self.store.where

    @property
    def safe_address(self) -> str | None:
        """The address as it was given, but for a URL's password."""
        return self.address and redacted(self.address)

    def is_found_from_here(self) -> bool:
        """Whether a command typed in this folder would use this store without being told to."""
        with suppress(FileNotFoundError):  # a task may have left the process in a folder that is gone
            return is_default(None) and self.address == os.path.realpath(DEFAULT_STORE)
        return False

    def names(self) -> list[str]:
        """The store's batches, the latest first."""
        updated = self.store.batches()
        return sorted(updated, key=updated.__getitem__, reverse=True)

    def current_names(self) -> list[str]:
        """Without those that were put away for a fresh batch of the same name."""
        names = self.names()
        return [name for name in names if batches.name_before_put_away(name) not in names]

    def other_stores_for(self, folder: str) -> list[str]:
        """The other stores in which lists under `folder` were run."""
        from fourstate.engine import origins

        return origins.stores_for(folder, self.store)

    def journal(self) -> Journal:
        """The batch's journal, not yet read. It is for api/ alone."""
        assert self.name is not None
        return batches.existing(self.store, self.name)
