"""A store's batches: listing them, and forgetting one."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.core import summary
from fourstate.core.quantities import seconds
from fourstate.core.spelling import option
from fourstate.core.states import State
from fourstate.engine import lifecycle, origins
from fourstate.engine.snapshot import Snapshot
from fourstate.errors import StoreError, UsageError
from fourstate.log import batches


class Overview(Struct):
    name: str
    updated: float
    counts: dict[State, int]
    error: str | None = None


def overviews(location: Location) -> Iterator[Overview]:
    """Each of the store's batches, the latest first."""
    updated = location.store.batches()
    for name in sorted(updated, key=updated.__getitem__, reverse=True):
        yield _overview(location, name, updated[name])


def _overview(location: Location, name: str, updated: float) -> Overview:
    try:
        with batches.existing(location.store, name) as journal:
            snapshot = Snapshot(journal)
            error = "its log is damaged" if snapshot.damage else None
            return Overview(name, updated, summary.counts(snapshot.ledger), error)
    except StoreError as error:
        return Overview(name, updated, {}, str(error))


def lost_batches(location: Location) -> set[str]:
    """The batches that ran in this store, and whose logs are gone from it."""
    return origins.noted_batches(location.store) - location.store.batches().keys()


def what_forgetting_loses(location: Location) -> Overview | None:
    """None if the batch's log is gone already. It refuses a batch that is unknown or in use."""
    name = str(location.name)
    if name in lost_batches(location):
        return None
    overview = _overview(location, name, 0.0)
    lifecycle.refuse_if_in_use(location.store, name)
    return overview


def forget(location: Location) -> None:
    """Delete the batch, with its log, its output and its tasks' trees. Their branches stay."""
    name = str(location.name)
    if name in location.store.batches():
        _put_trees_away(location, name)
    lifecycle.forget(location.store, name)


def _put_trees_away(location: Location, name: str) -> None:
    from fourstate.executors.command.worktrees.batch_trees import BatchTrees, base_of

    with suppress(StoreError), batches.existing(location.store, name) as journal:
        journal.catch_up()
        if base_of(journal.ledger):
            lifecycle.refuse_if_in_use(location.store, name)
            BatchTrees(journal).put_all_away()


class OldBatches(Struct):
    finished: list[Overview] = []  # every task has succeeded
    unfinished: list[Overview] = []


def old_batches(location: Location, age: str) -> OldBatches:
    """The batches, or the one that `location` names, that have recorded nothing for as long as `age`."""
    if not age.rstrip()[-1:].isalpha():  # elsewhere that is seconds, but here it was surely meant as days
        raise UsageError(f"{option('older_than')} needs a unit, as in 30d or 12h. Nothing changed.")
    try:
        before = time.time() - seconds(age)
    except ValueError as why:
        raise UsageError(f"{option('older_than')} cannot be {age!r}: {why}.") from None
    if location.name is not None:
        location.journal().log.close()  # refuses an unknown name
    found = OldBatches()
    for name, updated in sorted(location.store.batches().items()):
        if updated < before and location.name in (None, name):
            overview = _overview(location, name, updated)
            kind = found.finished if _is_finished(location, name) else found.unfinished
            kind.append(overview)
    return found


def _is_finished(location: Location, name: str) -> bool:
    with suppress(StoreError), batches.existing(location.store, name) as journal:
        snapshot = Snapshot(journal)
        is_at_rest = not (snapshot.damage or snapshot.liveness.alive)
        return is_at_rest and summary.exit_code(snapshot.ledger) == summary.ALL_SUCCEEDED
    return False


def forget_finished(location: Location, names: Iterable[str]) -> list[str]:
    """Returns those that were deleted. One may have gained work while a person was being asked."""
    forgotten = []
    for name in names:
        if _is_finished(location, name):
            lifecycle.forget(location.store, name)
            forgotten.append(name)
    return forgotten
