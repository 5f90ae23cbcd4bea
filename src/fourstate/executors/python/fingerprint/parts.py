"""Taking objects and classes apart, without running the user's properties or `__getattr__`."""

from __future__ import annotations

import copyreg
import inspect
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, EnumType
from functools import cached_property
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Final

from fourstate.executors.python.classes import class_names, is_model, once_per_class
from fourstate.executors.python.fingerprint.contents import column_reader
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.uses import Access, Hop


class Lookup(Enum):
    UNDEFINED = "there is no such name or key"
    UNCLEAR = "only running code could tell, so all of the object counts"


UNDEFINED: Final = Lookup.UNDEFINED
UNCLEAR: Final = Lookup.UNCLEAR


def is_a(value: object, classes: Any) -> bool:
    """Unlike `isinstance`, it does not wake a lazy proxy."""
    return issubclass(type(value), classes)


def is_a_path(value: object) -> bool:
    """Text, or one of pathlib's."""
    return is_a(value, str) or "pathlib.Path" in class_names(type(value))


def instance_dict(value: object) -> dict[str, Any]:
    try:
        held = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return held if isinstance(held, dict) else {}


def attributes(value: Any) -> dict[str, Any]:
    """All that it holds in its dict and its slots, but for what a `cached_property` has worked out."""
    cls: type = type(value)
    held = dict(instance_dict(value))
    if is_model(cls):
        held |= (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    else:
        for name, slot in _slots(cls):
            with suppress(AttributeError):
                held[name] = slot.__get__(value)
    for name in _cached_names(cls):
        held.pop(name, None)
    return held


@once_per_class
def _slots(cls: type) -> list[tuple[str, Any]]:
    with_slots = (base for base in cls.__mro__ if "__slots__" in vars(base) or "__struct_fields__" in vars(base))
    members = (member for base in with_slots for member in vars(base).items())
    return [(name, slot) for name, slot in members if isinstance(slot, MemberDescriptorType) and name[:2] != "__"]


@once_per_class
def _cached_names(cls: type) -> list[str]:
    return [name for base in cls.__mro__ for name, member in vars(base).items() if is_a(member, cached_property)]


def public(value: object, held: dict[str, Any]) -> dict[str, Any]:
    """A library's private attributes are mostly caches and handles. One counts if a property gives it out."""
    return {
        name: part
        for name, part in held.items()
        if not name.startswith("_") or is_a(getattr(type(value), name.lstrip("_"), None), property)
    }


def pickled_state(value: Any) -> list[Any]:
    """What pickle would keep of it. It raises if pickle would."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return [reduced]
    padded: list[Any] = [*reduced, None, None, None]
    _, arguments, state, items, pairs = padded[:5]
    if type(state) is dict:
        state = {name: part for name, part in state.items() if name not in _cached_names(type(value))}
    arguments = [part for part in arguments if part is not type(value)]
    return [arguments, state, list(items or ()), dict(pairs or ())]


def members(cls: Any) -> Iterator[tuple[str, Any]]:
    """What the body of one of the user's classes defines. A model's docstring is part of its schema."""
    if is_a(cls, EnumType):
        yield from ((name, member.value) for name, member in cls.__members__.items())
    elif is_model(cls):
        yield "__doc__", cls.__doc__
        for name, field in cls.model_fields.items():
            yield name, [field.annotation, field.default, field.description, field.alias, field.metadata]
    elif annotations := inspect.get_annotations(cls):
        yield "__annotations__", annotations
    for name, member in list(vars(cls).items()):
        if is_a(member, property):
            yield name, [member.fget, member.fset]
        elif is_a(member, cached_property):
            yield name, member.func
        elif is_a(member, classmethod | staticmethod):
            yield name, member.__func__
        elif is_a(member, FunctionType) or not _is_bookkeeping(cls, name, member):
            yield name, member


def has_methods(cls: type, own: Ownership) -> bool:
    """Whether the user has given it any code besides that which makes its objects."""
    return any(
        is_a(member, property | cached_property) or (is_a(member, FunctionType) and own.of_function(member))
        for base in filter(own.of_class, cls.__mro__)
        for name, member in vars(base).items()
        if name not in ("__init__", "__post_init__")
    )


def _is_bookkeeping(cls: type, name: str, member: object) -> bool:
    """Whether Python or a base class has put it there."""
    is_reserved = name.startswith("_") and (name.endswith("_") or name.startswith(("_abc_", "_field", "_is_")))
    return is_reserved or hasattr(type(member), "__get__") or (is_a(cls, EnumType) and is_a(member, cls))


def part_at(value: Any, hop: Hop, own: Ownership) -> Any:
    """Where one hop leads from `value`. A method or a property of the user's comes bound."""
    if hop.access != Access.ATTRIBUTE:
        return _item(value, hop)
    name = hop.key
    if is_a(value, ModuleType):
        return vars(value).get(name, UNCLEAR) if own.of_namespace(vars(value)) else UNCLEAR
    if name == "__doc__" and is_a(value, FunctionType | type):
        return value.__doc__
    if is_a(value, type):
        return _of_class(value, name, None, own)
    if is_a(value, tuple) and name in getattr(type(value), "_fields", ()):
        return value[type(value)._fields.index(name)]
    held = attributes(value)
    return held[name] if name in held else _of_class(type(value), name, value, own)


def _item(value: Any, hop: Hop) -> Any:
    cls: Any = type(value)
    if is_a(value, dict) and cls.__getitem__ is dict.__getitem__:
        return dict.get(value, hop.key, UNCLEAR if hasattr(cls, "__missing__") else UNDEFINED)
    if hop.access == Access.LOOKUP:
        return UNCLEAR
    if cls in (list, tuple) and isinstance(hop.key, int) and -len(value) <= hop.key < len(value):
        return value[hop.key]
    if isinstance(hop.key, str) and (columns := column_reader(cls)):
        return dict(columns(value)).get(hop.key, UNCLEAR)
    return UNCLEAR


def _of_class(cls: type, name: str, instance: object, own: Ownership) -> Any:
    home = next((base for base in cls.__mro__ if name in vars(base)), None)
    if home is None or not own.of_class(home):
        return UNCLEAR
    member = vars(home)[name]
    if is_a(member, staticmethod):
        return member.__func__
    if is_a(member, classmethod):
        return MethodType(member.__func__, cls)
    if not hasattr(type(member), "__get__"):
        return member
    if instance is None:
        return member if is_a(member, FunctionType) else UNCLEAR
    if is_a(member, property) and member.fget:
        return MethodType(member.fget, instance)
    if is_a(member, cached_property):
        return MethodType(member.func, instance)
    return MethodType(member, instance) if callable(member) else UNCLEAR
