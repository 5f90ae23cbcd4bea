"""Single questions about a batch's tasks, for a front that has no reader open."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any

from fourstate.api.location import Location
from fourstate.log import history


def inputs_of(location: Location, ids: Collection[str]) -> dict[str, Any]:
    with location.journal() as journal:
        journal.catch_up()
        return history.inputs(journal, set(ids))


def ids_starting_with(location: Location, prefix: str, most: int) -> list[str]:
    with location.journal() as journal:
        journal.catch_up()
        return list(islice((id for id in journal.ledger.tasks if id.startswith(prefix) and id.isprintable()), most))
