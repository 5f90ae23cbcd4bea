"""Reading the log's inputs against a list that is given, without holding either twice."""

from __future__ import annotations

from array import array
from collections import defaultdict
from typing import Any

from fourstate.core.records import Listed, Renamed, Rows
from fourstate.core.tasklist.identity import are_equal
from fourstate.core.tasklist.inputs import InputsById, StoredInputs, at_places
from fourstate.log.history import LIST_LINES, inputs_in
from fourstate.log.journal import Journal


class _Staged:
    """The rows of a list that counts for nothing yet."""

    def __init__(self) -> None:
        self.places_as_given = array("I")
        self.others: dict[str, Any] = {}

    def take(self, rows: Rows, given: InputsById) -> None:
        places = list(map(given.places.get, rows.ids))
        given_inputs = iter(at_places(given.inputs, [place for place in places if place is not None]))
        for id, input, place in zip(rows.ids, inputs_in(rows), places, strict=True):
            if place is not None and are_equal(next(given_inputs), input):
                self.places_as_given.append(place)
            else:
                self.others[id] = input


def stored_inputs(journal: Journal, given: InputsById) -> StoredInputs:
    """The latest recorded input of each task."""
    stored = StoredInputs(given)
    staged: dict[str, _Staged] = defaultdict(_Staged)
    for record in journal.scan(*LIST_LINES):
        if isinstance(record, Rows):
            staged[record.token].take(record, given)
        elif isinstance(record, Listed) and (rows := staged.pop(record.token, None)):
            stored.put_given(rows.places_as_given)
            for id, input in rows.others.items():
                stored.put(id, input)
        elif isinstance(record, Renamed):
            moved = {new: stored[old] for old, new in record.ids.items() if old in stored}
            for old in record.ids:
                stored.discard(old)
            for new, input in moved.items():
                stored.put(new, input)
    return stored
