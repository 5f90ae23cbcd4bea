"""Rows of a table, whose column names match whatever their case and spacing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

MAX_TASKS = 10_000_000
MAX_INPUT_BYTES = 16_000_000

Item = str | Mapping[str, str]
"""One task of a list file: a line's text, or a row of text cells."""


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The form in which two spellings of one column name are equal."""
    if not name.isascii():
        from unicodedata import normalize

        name = normalize("NFC", name)
    return "_".join(name.casefold().replace("_", " ").split())


def column_keys(names: Iterable[str] | None) -> frozenset[str]:
    return frozenset(map(column_key, names or ()))


def numbered_columns(count: int) -> list[str]:
    """The names of columns that have no header."""
    return [str(number) for number in range(1, count + 1)]


def cell_text(cell: object) -> str:
    """Text as it is, and anything else as JSON."""
    if type(cell) is int:  # the commonest other kind, and far quicker so
        return str(cell)
    return cell if isinstance(cell, str) else msgspec.json.format(msgspec.json.encode(cell), indent=0).decode()


class Row(dict[str, str]):
    """A dict of text cells, keyed by the header as typed, that also answers to other spellings."""

    __slots__ = ()

    def __missing__(self, name: str) -> str:
        wanted = column_key(name) if isinstance(name, str) else None
        for column, cell in self.items():
            if column_key(column) == wanted:
                return cell
        raise KeyError(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        try:
            return self[name]
        except KeyError:
            return default
