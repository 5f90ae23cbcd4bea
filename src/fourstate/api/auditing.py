"""The four states for a list and the logs that another program wrote, and making a batch of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from fourstate.api.lists import GivenList
from fourstate.api.location import Location
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, SUCCEEDED, State
from fourstate.core.tasklist.rows import column_key
from fourstate.engine import adoption, lifecycle
from fourstate.errors import UsageError
from fourstate.lists.audit import foreign
from fourstate.lists.audit.foreign import Audit as Audit
from fourstate.log import batches


def audit(
    given: GivenList, logs: Sequence[str], *, id_field: str | None, state_field: str | None, words: Sequence[str]
) -> Audit:
    """`words` give the logs' names for states, as in "done=succeeded". `id_field` may name the list's ids too."""
    vocabulary = foreign.build_vocabulary(id_field, state_field, words)
    columns = given.content.columns
    if given.id_column is None and id_field and column_key(id_field) in map(column_key, columns or ()):
        given.id_column = id_field
    if columns is None and given.id_column is None:
        ids: list[Any] = list(given.content.items)  # a line is its own id, and there may be millions
    else:
        ids = given.identified(None, "once").ids
    return foreign.audit(ids, logs, vocabulary)


def adopt(
    location: Location, given: GivenList, found: Audit, say: Callable[[str], None], *, hold: bool | None, new: bool
) -> int:
    """Make a batch, and return how many tasks are held because no log has them.

    By default those are held if a log has no starts, since it would not show one that acted and was cut off.
    """
    task_list = given.identified(None, "once")
    if found.unlisted and len(found.no_trace) == len(task_list.ids):
        raise UsageError("No logged id is on the list, so nothing was adopted: every task would run again.")
    if hold is None:
        hold = bool(found.without_starts)
    held = found.no_trace if hold else []
    states = {id: State(state) for id, state in found.unlisted.items()}
    states.update(dict.fromkeys(found.succeeded, SUCCEEDED))
    states.update(dict.fromkeys(found.failed, FAILED))
    states.update(dict.fromkeys(found.interrupted, INTERRUPTED))
    states.update(dict.fromkeys(held, NO_TRACE))
    if location.name is None:
        location.name = batches.name_from_file(given.file or "stdin")
    with lifecycle.for_run(
        location.store, location.name, new=new, origin=None, default_store=False, say=say
    ) as journal:
        adoption.adopt(journal, task_list, states, ", ".join(found.logs))
    return len(held)
