"""Values as trees of JSON in which `{"$": kind, "v": parts}` stands for whatever JSON cannot hold.

A dict of the user's that has the key "$" is itself stored as a tag, of the kind "dict".
"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

from fourstate.errors import UsageError
from fourstate.executors.python.classes import class_names, field_names, fields_of, is_model, once_per_class
from fourstate.executors.python.values import arrays, kinds, labelled, objects
from fourstate.executors.python.values.kinds import Kind

CODEC = "codec"
RESCUE = "rescue"
_TUPLE = "tuple"
_OBJECT = "object"
_ENUM = "enum"
_PYDANTIC = "pydantic"

_KINDS = {kind.name: kind for kind in (*kinds.STANDARD, *arrays.KINDS, *labelled.KINDS)}
_BY_CLASS = {name: kind for kind in _KINDS.values() for name in kind.classes}
_MOST_BITS = 10_000  # Python refuses to write much longer integers in decimal


@once_per_class
def kind_for(cls: type) -> Kind | None:
    names = class_names(cls)
    if "numpy.MaskedArray" in names:  # as a list it has None where it is masked; as an array it would lose that
        return None
    return next((_BY_CLASS[name] for name in names if name in _BY_CLASS), None)


def name_of(node: Any) -> str | None:
    return node.get("$") if type(node) is dict else None


def _address(cls: type) -> str:
    return f"{cls.__module__}:{cls.__name__}"


def _is_whole_text(text: str) -> bool:
    """Half of a surrogate pair has no UTF-8."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


class TagWriter:
    def __init__(self, *, exact: bool = False, in_model: bool = False) -> None:
        """Only if it is `exact` does it tell tuples from lists, as it must inside keys, sets and objects."""
        self._exact = exact
        self._in_model = in_model
        self.has_tagged = False

    def write(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls is bool:
            return value
        if cls is str:
            return value if _is_whole_text(value) else self._of_kind(kinds.BROKEN_TEXT, value)
        if cls is float:
            return value if math.isfinite(value) else self._of_kind(kinds.FLOAT, value)
        if cls is int:
            return value if value.bit_length() < _MOST_BITS else self._of_kind(kinds.HUGE_INT, value)
        if cls is list:
            return list(map(self.write, value))
        if cls is dict:
            return self._dict(value)
        return self._other(value)

    def write_dumped(self, dumped: Any) -> Any:
        return self._tag(CODEC, self._exactly(dumped))

    def _tag(self, name: str, parts: Any, **more: Any) -> dict[str, Any]:
        self.has_tagged = True
        return {"$": name, "v": parts, **more}

    def _exactly(self, value: Any) -> Any:
        return TagWriter(exact=True, in_model=self._in_model).write(value)

    def _dict(self, value: Mapping[Any, Any]) -> Any:
        if "$" not in value and all(type(key) is str and _is_whole_text(key) for key in value):
            return {key: self.write(part) for key, part in value.items()}
        return self._tag(kinds.PAIRS.name, [[self._exactly(key), self.write(part)] for key, part in value.items()])

    def _of_kind(self, kind: Kind, value: Any) -> Any:
        node = self._tag(kind.name, self._exactly(kind.write(value)))
        if kind in labelled.CHECKED and not TagReader().read(node).equals(value):
            raise TypeError(f"this {type(value).__qualname__} has cells that would not come back as they are")
        return node

    def _other(self, value: Any) -> Any:
        cls: type = type(value)
        if isinstance(value, Enum):
            return self._tag(_ENUM, self._exactly(value.value), cls=_address(cls))
        if kind := kind_for(cls):
            return self._of_kind(kind, value)
        if field_names(cls) is not None:
            return self._model(value) if is_model(cls) else self._object(value)
        if isinstance(value, tuple):
            parts = list(map(self.write, value))
            return self._tag(_TUPLE, parts, cls=_address(cls)) if self._exact else parts
        if isinstance(value, Mapping):
            return self._dict(dict(value))
        if (plainer := _as_builtin(value)) is not value:
            return self.write(plainer)
        if self._in_model:
            return self._tag(_PYDANTIC, self._exactly(objects.through_pydantic(value)), cls=_address(cls))
        raise TypeError(f"{cls.__qualname__} has no stored form")

    def _model(self, model: Any) -> Any:
        try:
            node = TagWriter(in_model=True)._object(model)
        except TypeError:  # it holds something that only its own serializers can write, and its validators read
            return self.write(model.model_dump(mode="json", by_alias=True, round_trip=True))
        self.has_tagged = True
        if unset := [name for name in type(model).model_fields if name not in model.model_fields_set]:
            node["unset"] = unset
        return node

    def _object(self, value: Any) -> Any:
        fields = fields_of(value)
        node = self._tag(_OBJECT, self._exactly(fields), cls=_address(type(value)))
        state = {}
        for name, part in objects.undeclared_state(value).items():
            with suppress(TypeError, RecursionError):  # such as a client or a lock, which is no part of the value
                state[name] = TagWriter(exact=True).write(part)
        if state:
            node["state"] = state
        if (own_dict := objects.as_dict(value)) is not None:
            written = self.write(own_dict)
            if shown(written) != shown(node):
                node["dict"] = written
        return node


def _as_builtin(value: Any) -> Any:
    """The builtin that it stands for, or itself."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(type(value), "tolist") and type(listed := value.tolist()) is not type(value):
        return listed
    if isinstance(value, str):
        return str.__str__(value)
    builtins: tuple[Any, ...] = (list, int, float)
    return next((builtin(value) for builtin in builtins if isinstance(value, builtin)), value)


class TagReader:
    def __init__(self, *, exact: bool = False, wanted: Callable[[str], type | None] = lambda address: None) -> None:
        """Unless it is `exact`, tuples and arrays are lists. An object is a dict unless its class is `wanted`."""
        self._exact = exact
        self._wanted = wanted

    def read(self, node: Any) -> Any:
        if type(node) is list:
            return list(map(self.read, node))
        if type(node) is not dict:
            return node
        name = node.get("$")
        if name is None:
            return {key: self.read(part) for key, part in node.items()}
        parts = node["v"]
        if name == _OBJECT:
            return self._object(node)
        if name == _TUPLE:
            return self._tuple(node)
        if name == _ENUM:
            return self._member(node)
        if name == _PYDANTIC:
            cls = _loaded_class(node["cls"])
            return objects.from_pydantic(cls, self.read(parts)) if cls and self._exact else self.read(parts)
        if name == kinds.PAIRS.name:
            return {_EXACT.read(key): self.read(part) for key, part in parts}
        if name == arrays.ARRAY.name and not self._exact:
            return arrays.as_lists(self.read(parts))
        try:
            # The members of sets and the cells of frames have to be what they were.
            return _KINDS[name].read(_EXACT.read(parts))
        except ImportError as lack:
            raise UsageError(f"A stored value has a {name} in it, and reading that needs {lack.name}.") from None

    def _object(self, node: dict[str, Any]) -> Any:
        cls = self._wanted(node["cls"])
        if cls is None or field_names(cls) is None:
            return self.read(node.get("dict", node["v"]))
        inside = TagReader(exact=True, wanted=lambda address: self._wanted(address) or _loaded_class(address))
        state = inside.read(node.get("state", {}))
        return objects.rebuilt(cls, inside.read(node["v"]), state, node.get("unset", []))

    def _tuple(self, node: dict[str, Any]) -> Any:
        parts = self.read(node["v"])
        if not self._exact:
            return parts
        cls: Any = self._wanted(node["cls"])
        return tuple.__new__(cls, parts) if hasattr(cls, "_fields") and issubclass(cls, tuple) else tuple(parts)

    def _member(self, node: dict[str, Any]) -> Any:
        """Its value stands in for it if its class is out of reach, or no longer has it."""
        value = _EXACT.read(node["v"])
        cls = self._wanted(node["cls"]) or _loaded_class(node["cls"])
        if cls and issubclass(cls, Enum):
            with suppress(ValueError):
                return cls(value)
        return value


def _loaded_class(address: str) -> type | None:
    """Nothing is imported on a log's word."""
    module, _, name = address.partition(":")
    found = getattr(sys.modules.get(module.replace("__mp_main__", "__main__")), "__dict__", {}).get(name)
    return found if isinstance(found, type) else None


_EXACT = TagReader(exact=True, wanted=_loaded_class)


def shown(node: Any) -> Any:
    """Plain JSON. It needs none of the packages that the value came from, but for Arrow's format."""
    if type(node) is list:
        return list(map(shown, node))
    if type(node) is not dict:
        return node
    name = node.get("$")
    if name is None:
        return {key: shown(part) for key, part in node.items()}
    if name == RESCUE:
        return None
    parts = shown(node.get("dict", node["v"]))
    return _with_named_floats(_KINDS[name].show(parts)) if name in _KINDS else parts


def _with_named_floats(plain: Any) -> Any:
    if type(plain) is list:
        return list(map(_with_named_floats, plain))
    if type(plain) is dict:
        return {key: _with_named_floats(part) for key, part in plain.items()}
    return kinds.FLOAT.write(plain) if type(plain) is float and not math.isfinite(plain) else plain
