"""A digest of all that an item holds."""

from __future__ import annotations

from typing import Any

from fourstate.executors.python.fingerprint import exclusions, parts
from fourstate.executors.python.fingerprint.data import DataWalk, Parts
from fourstate.executors.python.fingerprint.exclusions import Ignored, Mutations
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.source import digest


def digest_of_item(item: object) -> str:
    """Raises TypeError if some of its content cannot be read."""
    walk = _ItemWalk(Ownership(), Mutations(), Ignored())
    walk.walk(item, "", 0)
    return digest(walk.entries)


class _ItemWalk(DataWalk):
    """Nothing is left out but the clients, locks and loggers that an object holds."""

    def text(self, text: str, name: str) -> None:
        self.note(name, text)

    def code(self, value: Any, name: str) -> None:
        if getattr(value, "__closure__", None) or not hasattr(value, "__name__") or value.__name__ == "<lambda>":
            self.unknown(value, name)
        self.note(name, value.__name__)

    def unknown(self, value: object, name: str) -> None:
        raise TypeError(f"the content of a {type(value).__qualname__} cannot be read")

    def live(self, value: Any, name: str) -> None:
        if hasattr(type(value), "getvalue"):  # a file in memory
            self.walk(value.getvalue(), name, 0)
        elif not name or exclusions.is_stream(type(value)):
            self.unknown(value, name)

    def columns(self, columns: list[tuple[Any, Any]], name: str, room: int) -> None:
        self.walk(columns, name, 0)

    def object_parts(self, value: Any) -> Parts:
        if type(value) is object:
            raise TypeError("it is nothing but itself")
        if self.own.of_class(type(value)) and all(map(self.own.of_class, type(value).__mro__[:-1])):
            return [("[:]", parts.attributes(value))]  # its `__getstate__` may leave something out
        return [("[:]", parts.pickled_state(value))]
