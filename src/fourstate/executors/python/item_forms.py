"""An item's form in the log: plain JSON that is the same in every run, and differs if the item's content does.

What JSON can show is shown. The rest, such as an image's pixels or an object's private attributes, is a digest.
"""

from __future__ import annotations

import argparse
import datetime
import decimal
import math
import os
import uuid
from collections.abc import Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any

import msgspec

from fourstate.executors.python.classes import class_names, field_names
from fourstate.executors.python.fingerprint import parts
from fourstate.executors.python.fingerprint.of_items import digest_of_item
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.values.kinds import FLOAT

_CONTENT = "$content"
_MOST_CELLS_SHOWN = 10_000
_WRITTEN_AS_TEXT = (
    bytes, bytearray, memoryview, decimal.Decimal, uuid.UUID,
    datetime.date, datetime.datetime, datetime.time, datetime.timedelta,
)  # fmt: skip
_MISSING_CELLS = ("pandas.NAType", "pandas.NaTType")


def form_of(item: Any) -> Any:
    """Raises TypeError if some of its content cannot be read."""
    try:
        return _form(item)
    except RecursionError:  # it refers to itself
        return _as_digest(item)


def _form(item: Any) -> Any:
    cls = type(item)
    if item is None or cls in (bool, int):
        return item
    if cls is str:
        return item if item.isascii() or item == item.encode(errors="replace").decode() else _as_digest(item)
    if cls is float:
        return _of_float(item)
    if cls in _WRITTEN_AS_TEXT:
        return msgspec.to_builtins(item)
    if isinstance(item, Enum):
        return _form(item.value)
    if isinstance(item, os.PathLike):
        return _form(os.fspath(item))
    if field_names(cls) is None and not parts.instance_dict(item):
        if isinstance(item, Mapping):
            return _of_mapping(item)
        if isinstance(item, list | tuple):
            return list(map(_form, item))
        if isinstance(item, set | frozenset):
            return _in_order(list(map(_form, item)))
        if isinstance(item, str):
            return _form(str.__str__(item))
    return _of_other(item)


def _of_float(number: float) -> Any:
    if math.isnan(number):
        return None  # a missing cell
    return number if math.isfinite(number) else FLOAT.write(number)


def _of_mapping(mapping: Mapping[Any, Any]) -> Any:
    form = {_key(key): _form(part) for key, part in mapping.items()}
    return form if len(form) == len(mapping) else _as_digest(mapping)  # as with the keys 1 and "1"


def _key(key: Any) -> str:
    form = _form(key)
    return form if isinstance(form, str) else msgspec.json.encode(form).decode()


def _in_order(forms: list[Any]) -> list[Any]:
    try:
        return sorted(forms)
    except TypeError:
        return sorted(forms, key=msgspec.json.Encoder(order="sorted").encode)


def _of_other(item: Any) -> Any:
    cls = type(item)
    names = class_names(cls)
    if names[0] in _MISSING_CELLS:
        return None
    if isinstance(item, datetime.date | datetime.time) or "pandas.Timedelta" in names:
        return item.isoformat()
    if "pandas.Period" in names or "pydantic._BaseUrl" in names:
        return str(item)
    if "numpy.generic" in names and item.dtype.kind in "Mm":
        return None if str(item) == "NaT" else str(item)
    if ("numpy.generic" in names or "numpy.ndarray" in names) and item.size <= _MOST_CELLS_SHOWN:
        return _form(item.tolist())
    if "pandas.Series" in names and item.size <= _MOST_CELLS_SHOWN and item.index.is_unique:
        return _of_mapping(dict(item.items()))
    is_users = all(map(Ownership().of_class, cls.__mro__[:-1])) and not isinstance(item, type)
    if is_users or field_names(cls) is not None or cls in (SimpleNamespace, argparse.Namespace):
        return _of_attributes(item)
    return _as_digest(item)


def _of_attributes(item: Any) -> Any:
    held = parts.attributes(item)
    if not held and field_names(type(item)) is None:
        raise TypeError(f"a {type(item).__qualname__} has no content by which to tell it from another")
    form = {}
    for name, part in held.items():
        try:
            if not name.startswith("_"):
                form[name] = _form(part)
        except TypeError:
            continue  # it may be a client or a logger, which the digest passes over
    if rest := {name: part for name, part in held.items() if name not in form}:
        form[_CONTENT] = digest_of_item(rest)
    return form


def _as_digest(item: Any) -> dict[str, str]:
    if callable(item) and not parts.attributes(item):
        raise TypeError(f"a {type(item).__qualname__} is code, not data")
    # An image is the same whether it came from a PNG file or from memory.
    name = "Image" if "PIL.Image" in class_names(type(item)) else type(item).__name__
    return {"$class": name, _CONTENT: digest_of_item(item)}
