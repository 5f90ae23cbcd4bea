"""Batches that edit the same files in turn, as the lines of a script do, are no change to each other."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from fourstate.core.records import Header, Result
from fourstate.errors import StoreError
from fourstate.log import history
from fourstate.log.batches import existing
from fourstate.log.journal import Journal
from fourstate.stores.base import Store


def stamps_of_later_stages(store: Store, journal: Journal) -> Iterator[str]:
    """Those in the results of the store's batches that were begun after this one."""
    began = _began(journal)
    for name, last_commit in store.batches().items():
        if last_commit < began:
            continue
        with suppress(StoreError), existing(store, name) as other:
            if _began(other) > began:
                other.catch_up()
                results = (event for _, event in history.events(other) if isinstance(event, Result))
                yield from (stamp for result in results for stamp in (result.stamp or {}).values())


def _began(journal: Journal) -> float:
    first = next(journal.scan(to_end=True), None)
    return first.at if isinstance(first, Header) else 0.0
