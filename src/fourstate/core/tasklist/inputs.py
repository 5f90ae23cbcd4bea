"""Views of a list's inputs that copy none of them, since a long list keeps its inputs on disk."""

from __future__ import annotations

from abc import abstractmethod
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import msgspec


class EncodedInputs(Sequence[Any]):
    """Inputs that are kept as JSON. Making each one anew is slow, so they can tell some things without that."""

    longest = 0  # in bytes of JSON, which are at least as many as those of its text
    may_hold_nul = False

    @abstractmethod
    def as_json(self, start: int, stop: int) -> bytes:
        """The array of those from `start` up to `stop`, of which there is at least one."""


def as_json(inputs: Sequence[Any], start: int, stop: int) -> bytes:
    if isinstance(inputs, EncodedInputs):
        return inputs.as_json(start, min(stop, len(inputs)))
    return msgspec.json.encode(inputs[start:stop])


def at_places(inputs: Sequence[Any], places: Sequence[int]) -> list[Any]:
    """Those that lie close together, in whatever order, are read at one go."""
    first = min(places, default=0)
    last = max(places, default=0)
    if last - first < 2 * len(places):
        stretch = inputs[first : last + 1]
        return [stretch[place - first] for place in places]
    return [inputs[place] for place in places]


class InputsAtPlaces(Sequence[Any]):
    """The inputs at some places of a list."""

    def __init__(self, inputs: Sequence[Any], places: Sequence[int]) -> None:
        self._inputs = inputs
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return at_places(self._inputs, self._places[index])
        return self._inputs[self._places[index]]


def selected(inputs: Sequence[Any], is_kept: bytes) -> Sequence[Any]:
    """`is_kept` has a flag for each input. Those that are in memory make a plain list."""
    if isinstance(inputs, list):
        return list(compress(inputs, is_kept))
    return InputsAtPlaces(inputs, array("I", compress(range(len(inputs)), is_kept)))


class InputsById(Mapping[str, Any]):
    def __init__(self, ids: list[str], inputs: Sequence[Any]) -> None:
        self.ids = ids
        self.inputs = inputs
        self.places = dict(zip(ids, range(len(ids)), strict=True))

    def __getitem__(self, id: str) -> Any:
        return self.inputs[self.places[id]]

    def __contains__(self, id: object) -> bool:
        return id in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


class StoredInputs:
    """The log's inputs, beside those of a list that is given. It holds only the ones that differ."""

    def __init__(self, given: InputsById) -> None:
        self.given = given
        self._is_as_given = bytearray(len(given))  # by place
        self._others: dict[str, Any] = {}

    def __getitem__(self, id: str) -> Any:
        return self.given[id] if self.is_as_given(id) else self._others[id]

    def __contains__(self, id: str) -> bool:
        return id in self._others or self.is_as_given(id)

    def is_as_given(self, id: str) -> bool:
        place = self.given.places.get(id)
        return place is not None and self._is_as_given[place] == 1

    def put_given(self, places: Sequence[int]) -> None:
        """The log has the given inputs at these places."""
        for place in places:
            self._is_as_given[place] = True

    def put(self, id: str, input: Any) -> None:
        self.discard(id)
        self._others[id] = input

    def discard(self, id: str) -> None:
        self._others.pop(id, None)
        if id in self.given.places:
            self._is_as_given[self.given.places[id]] = False
