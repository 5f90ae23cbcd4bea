"""Reading the log's inputs against a list that is given, without holding either twice."""

from array import array
from collections import defaultdict
from typing import Any

from fourstate.core.records import Listed, Renamed, Rows
from fourstate.core.tasklist.identity import are_equal
from fourstate.core.tasklist.inputs import InputsById, StoredInputs
from fourstate.log.history import LIST_LINES, inputs_in
from fourstate.log.journal import Journal


class _Staged:
    """The rows of a list that counts for nothing yet."""

    def __init__(self) -> None:
        self.places_as_given = array("I")
        self.others: dict[str, Any] = {}

    def take(self, rows: Rows, given: InputsById) -> None:
        inputs = inputs_in(rows)
        start = given.places.get(rows.ids[0], 0) if rows.ids else 0
        stop = start + len(rows.ids)
        # So it is in most of an edited list.
        if given.ids[start:stop] == rows.ids and all(map(are_equal, given.inputs[start:stop], inputs)):
            self.places_as_given.extend(range(start, stop))
            return
        for id, input in zip(rows.ids, inputs, strict=True):
            place = given.places.get(id)
            if place is not None and are_equal(given.inputs[place], input):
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
