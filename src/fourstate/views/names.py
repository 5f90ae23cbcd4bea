"""What a task is called where a person reads it. Commands and JSON always have its id."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.summary import has_hashed_ids
from fourstate.views.words import one_line

_MOST_CELLS = 12
_ROOM = 100
_MOST_CLEANED = 400
_LEAST_ROOM_A_CELL = 20


def name_of(ledger: Ledger, id: str, input: Any, clean: Callable[[str], str] = str) -> str:
    """A row whose id is a hash goes by its cells, as in "lr=0.25 seed=9". Any other task goes by its id.

    `clean` is given each cell before it is cut short.
    """
    if not has_hashed_ids(ledger):
        return id
    from fourstate.core.tasklist.rows import cell_text, numbered_columns  # most statuses never need it

    if isinstance(input, dict) and list(input) == numbered_columns(len(input)):
        input = list(input.values())  # "a 1", as GNU parallel tags it
    if isinstance(input, dict):
        cells = [(f"{name}=", cell) for name, cell in list(input.items()) if not isinstance(cell, str) or cell]
    elif isinstance(input, list | tuple):
        cells = [("", cell) for cell in input]
    else:
        return id
    del cells[_MOST_CELLS:]
    room = max(_ROOM // max(len(cells), 1), _LEAST_ROOM_A_CELL)
    try:
        words = [
            one_line(label, room) + one_line(clean(cell_text(cell)[:_MOST_CLEANED]), room) for label, cell in cells
        ]
    except TypeError:  # a caller's own object, which has no JSON
        return id
    _, _, copy_number = id.partition("#")
    if copy_number:
        words.append(f"#{copy_number}")
    return " ".join(words) or id


class Names:
    """Gives each id its name. `input_of` is asked only in a batch with hashed ids, and may not know."""

    def __init__(self, ledger: Ledger, input_of: Callable[[str], Any] | None = None) -> None:
        self._ledger = ledger
        self._input_of = input_of

    def __call__(self, id: str) -> str:
        if self._input_of is None or not has_hashed_ids(self._ledger):
            return id
        return name_of(self._ledger, id, self._input_of(id))
