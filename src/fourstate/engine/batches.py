"""Finding, making and putting away a store's batches."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from fourstate.core.identity import Listing
from fourstate.core.records import FORMAT, Header, Plan, Work, encode
from fourstate.core.revision import first_changed_step
from fourstate.engine import history, origins
from fourstate.engine.enrolment import name_runner
from fourstate.engine.journal import Journal, clock
from fourstate.engine.snapshot import Snapshot
from fourstate.errors import Busy, DamagedLog, StoreError, UsageError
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


def find(store: Store, name: str) -> Journal | None:
    """The batch's journal, not yet read."""
    log = store.open(check_name(name))
    return Journal(log) if log else None


def existing(store: Store, name: str) -> Journal:
    if journal := find(store, name):
        return journal
    names = ", ".join(sorted(store.batches()))
    raise UsageError(
        f"There is no batch {name!r} in {store.where}. "
        + (f"It has: {names}." if names else "It has none yet; --store names another store.")
    )


def make(store: Store, name: str) -> Journal:
    """The batch's journal, making the batch unless another process just has."""
    store.create(check_name(name), encode([Header(FORMAT, os.urandom(16).hex(), clock(), __version__)]))
    return existing(store, name)


def for_run(
    store: Store,
    name: str,
    *,
    new: bool,
    origin: origins.Origin | None,
    default_store: bool,
    say: Callable[[str], None],
    found: Journal | None = None,
) -> Journal:
    """The batch to run: the one there is, or a new one where that cannot repeat work unasked."""
    if new and (kept := put_away(store, name)):
        say(f"The earlier batch is kept as {kept!r}.")
    journal = found or find(store, name)
    if journal is None and origin and default_store and not new:
        origins.refuse_if_made_before(origin, store)
    journal = journal or make(store, name)
    if origin:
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
    with suppress(DamagedLog), existing(store, name) as journal:
        survey = Snapshot(journal).survey
        if survey.alive or survey.orphans:
            who = name_runner(survey.alive[0]) if survey.alive else f"Task {survey.orphans[0].id!r}"
            raise Busy(f"{who} is still at work in the batch {name!r}. Wait, or end it with `fourstate stop`.")


def refuse_renamed_copy(store: Store, new_name: str, listing: Listing, work: Work) -> None:
    """Refuse to make a batch when another in the store has run the same command on some of its tasks."""
    for name in store.batches().keys() - {new_name}:
        with suppress(StoreError), existing(store, name) as journal:
            if not _has_run(journal, work):
                continue
            journal.catch_up()
            ours = set(map(listing.fingerprint, listing.inputs))
            ids, ledger = set(listing.ids), journal.ledger
            shared = [
                id
                for id, input in history.inputs(journal).items()
                if ledger.attempted(id) and (id in ids or listing.fingerprint(input) in ours)
            ]
            if shared:
                raise UsageError(
                    f"The batch {name!r} has already run this command on {len(shared):,} of these tasks "
                    f"(such as {shared[0]!r}), so this list may be a renamed copy. Nothing ran. To carry on with "
                    f"that batch, add `-b {name}`. To run every task again, say --new."
                )


def _has_run(journal: Journal, work: Work) -> bool:
    plans = journal.scan(b'{"type":"plan"', to_end=True)
    return any(
        isinstance(plan, Plan) and plan.work != Work() and first_changed_step(plan.work, work) != 1 for plan in plans
    )
