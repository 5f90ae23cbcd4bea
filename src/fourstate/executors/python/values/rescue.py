"""The fullest copy that can be made of a value that cannot be stored. Only `Batch.rescue` ever loads one."""

from __future__ import annotations

import base64
import pickle
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from fourstate.executors.python.values import tags
from fourstate.executors.python.values.kinds import to_base64

_DEEPEST = 20


def as_tag(value: object) -> dict[str, Any]:
    pickled = _pickled(value) or _pickled(_what_can_be_kept(value, set())) or pickle.dumps(_described(value))
    return {"$": tags.RESCUE, "v": to_base64(pickled)}


def load(node: dict[str, Any]) -> Any:
    return pickle.loads(base64.b64decode(node["v"]))


def _pickled(value: object) -> bytes | None:
    """None unless it loads again. cloudpickle, for those who have it, can also take local classes and functions."""
    for package in ("pickle", "cloudpickle"):
        with suppress(Exception):
            pickled: bytes = import_module(package).dumps(value)
            pickle.loads(pickled)
            return pickled
    return None


def _what_can_be_kept(value: Any, outer: set[int]) -> Any:
    """An object that cannot be kept whole becomes a dict of its attributes, and a socket or the like its repr."""
    if _pickled(value):
        return value
    if id(value) in outer or len(outer) > _DEEPEST:
        return _described(value)
    outer = outer | {id(value)}
    with suppress(Exception):
        if isinstance(value, list | tuple | set | frozenset):
            return [_what_can_be_kept(part, outer) for part in value]
        if parts := value if isinstance(value, Mapping) else vars(value):
            return {key if _pickled(key) else repr(key): _what_can_be_kept(part, outer) for key, part in parts.items()}
    return _described(value)


def _described(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return object.__repr__(value)
