"""Beginning, putting away and deleting batches, so that no work is repeated unasked."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from fourstate.core.records import Header, Plan
from fourstate.engine.run_setup import name_runner
from fourstate.errors import Busy, DamagedLog, StoreError, UsageError
from fourstate.log.batches import existing, find, make
from fourstate.log.journal import Journal
from fourstate.stores import DEFAULT_STORE, open_store
from fourstate.stores.base import Store

if TYPE_CHECKING:
    from fourstate.engine.origins import Origin


def for_run(
    store: Store,
    name: str,
    *,
    new: bool,
    origin: Origin | None,
    default_store: bool,
    say: Callable[[str], None],
    found: Journal | None = None,
) -> Journal:
    """The batch to run: the one there is, or a new one where that cannot repeat work unasked."""
    if new and (kept := put_away(store, name)):
        say(f"The earlier batch is kept as {kept!r}.")
    journal = found or find(store, name)
    if origin is None:
        return journal or make(store, name)
    from fourstate.engine import origins

    if journal is None and default_store and not new:
        origins.refuse_if_made_before(origin, store)
    journal = journal or make(store, name)
    try:
        if new:
            origins.forget_origin(origin)
        origins.note(origin, store, name)
    except OSError as error:
        say(f"Cannot note this batch's place ({error}), so the loss of its store would go unnoticed.")
    return journal


def put_away(store: Store, name: str) -> str | None:
    """Keep the batch under another name, which is returned."""
    taken = store.batches()
    if name not in taken and not _is_there(store, name):
        return None
    refuse_if_in_use(store, name)
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    kept = next(kept for n in range(len(taken) + 1) if (kept := f"{stem}-{n + 1}" if n else stem) not in taken)
    store.rename(name, kept)
    return kept


def forget(store: Store, name: str) -> None:
    from fourstate.engine import origins

    if _is_there(store, name):
        refuse_if_in_use(store, name)
        store.delete(name)
    origins.forget_batch(store, name)


def _is_there(store: Store, name: str) -> bool:
    try:
        journal = find(store, name)
    except DamagedLog:
        return name in store.batches()
    if journal:
        journal.log.close()
    return journal is not None


def refuse_if_in_use(store: Store, name: str) -> None:
    from fourstate.engine.snapshot import Snapshot

    with suppress(DamagedLog), existing(store, name) as journal:
        liveness = Snapshot(journal).liveness
        if liveness.alive or liveness.orphans:
            who = name_runner(liveness.alive[0]) if liveness.alive else f"Task {liveness.orphans[0].id!r}"
            raise Busy(f"{who} is still at work in the batch {name!r}. Wait, or end it with `fourstate stop`.")
        for job in journal.ledger.submissions.values():
            if not job.cancel and any(start.runner == job.runner for start in journal.ledger.running.values()):
                raise Busy(
                    f"The batch {name!r} has a job at {job.url}, which would be billed and never collected. "
                    "Collect it with send(), or cancel it with `fourstate stop`."
                )


def refuse_if_run_before(store: Store, name: str, origin: Origin) -> None:
    """Besides our notes, look beside the list: cron may run with another home, or as another user."""
    from fourstate.core.tasklist.likeness import purpose_of
    from fourstate.engine import origins

    origins.refuse_if_made_before(origin, store)
    beside = open_store(os.path.join(os.path.dirname(origin.source), DEFAULT_STORE))
    if beside.where != store.where and name in beside.batches():
        from fourstate.log import history

        with existing(beside, name) as journal:
            if origin.purpose in map(purpose_of, history.works(journal)):
                raise origins.made_before(origin, beside.where, name)


def refuse_if_a_copy(store: Store, journal: Journal) -> None:
    """A copy of a batch would act in the original's folder and log here, so the original would repeat its tasks."""
    plan = journal.ledger.plan
    if plan is None or not is_a_copy(store, journal):
        return
    raise UsageError(
        f"This batch is a copy of the one in {_first_store(plan)}, and its tasks run in {plan.folder}. The original "
        "would not know what ran, and would run it again. Nothing ran. To carry on with the original, do so from "
        "there. To make this copy a job of its own, type the `run` command again here."
    )


def is_a_copy(store: Store, journal: Journal) -> bool:
    """Whether the store in which the batch last ran still has it, and is not this one."""
    plan = journal.ledger.plan
    if plan is None or not plan.folder or journal.log.server:
        return False
    from fourstate.stores.file import FileStore

    first = FileStore(_first_store(plan))
    with suppress(StoreError, OSError):
        if not os.path.samefile(first.where, store.where) and (original := find(first, journal.log.name)):
            with original:
                header = next(original.scan(b'{"type":"batch"', to_end=True), None)
            return isinstance(header, Header) and header.uid == journal.ledger.uid
    return False


def _first_store(plan: Plan) -> str:
    return plan.store or os.path.join(plan.folder, DEFAULT_STORE)
