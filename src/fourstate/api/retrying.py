"""Which tasks a retry is for."""

from __future__ import annotations

from collections.abc import Collection
from shlex import quote

from fourstate.core.decisions import find, in_state
from fourstate.core.ledger import Ledger
from fourstate.core.prefixes import full_ids
from fourstate.core.spelling import either, option
from fourstate.core.states import FAILED, SUCCEEDED
from fourstate.errors import UsageError


def failed_tasks(ledger: Ledger, ids: Collection[str] | None) -> set[str]:
    """`ids`, if each of them has failed. With None, every task that has."""
    if ids is None:
        return _failed_and_wanted(ledger)
    ids = full_ids(ledger, ids)
    for id in ids:
        if id in ledger.removed:
            raise UsageError(
                f"Task {id!r} is no longer on the list. Put it back, and run it with {option('retry_failed', True)}."
            )
        state = find(ledger, id).state
        if state != FAILED:
            command = f"fourstate resolve {quote(id)} --as rerun"
            rerun = either(command=command, library=f'batch.resolve({id!r}, "rerun")')
            if state == SUCCEEDED:
                rerun = either(command=f"{command} --again", library=f'batch.resolve({id!r}, "rerun", again=True)')
            raise UsageError(
                f"Task {id!r} has not failed, so it is not retried: it is {state}. To clear it for a run: {rerun}"
            )
    return set(ids)


def tasks_to_follow_up(ledger: Ledger, ids: Collection[str] | None, say: str) -> set[str]:
    """`ids`, in whatever state they ended. With None, every task that has failed."""
    if not say.strip() or say != say.encode(errors="replace").decode():
        raise UsageError(f"{option('say')} needs some words for the agent, in UTF-8.")
    ids = ids and full_ids(ledger, ids)
    for id in ids or ():
        find(ledger, id)
        if id in ledger.removed:
            raise UsageError(f"Task {id!r} is no longer on the list. Put it back first.")
    return _failed_and_wanted(ledger) if ids is None else set(ids)


def _failed_and_wanted(ledger: Ledger) -> set[str]:
    """A task whose work was discarded runs again only if it is named."""
    failed = set(in_state(ledger, FAILED))
    if not ledger.has_worktrees:
        return failed
    from fourstate.executors.command.worktrees.batch_trees import is_discarded

    return {id for id in failed if not is_discarded(ledger, id)}
