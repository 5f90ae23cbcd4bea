"""`type=`: which types a value can come back as, and giving it back as one."""

from __future__ import annotations

import os
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib import import_module
from types import UnionType
from typing import Annotated, Any, get_args, get_origin

import msgspec

from fourstate.errors import UsageError
from fourstate.executors.python.classes import field_names, is_model
from fourstate.executors.python.values import arrays, tags

_LENIENT_PACKAGES = ("openai", "anthropic")
"""Their clients build responses unchecked, all the way down, since servers leave out fields and add new values."""
_REMEDY = "Nothing ran. Give a dataclass, a pydantic model, a JSON type or np.ndarray; or give codec=(dump, load)."


def check(wanted: Any) -> None:
    try:
        if isinstance(wanted, str):
            raise TypeError("it is text, and not the class itself")
        _decoder(wanted)
    except (TypeError, NameError) as why:
        raise UsageError(f"type cannot be {wanted!r}: {why}. {_REMEDY}") from None
    for cls in _classes_in(wanted, set(), into_models=False):
        is_unknown = isinstance(msgspec.inspect.type_info(cls), msgspec.inspect.CustomType)
        if is_unknown and not (is_model(cls) or tags.kind_for(cls) or issubclass(cls, os.PathLike) or cls is object):
            raise UsageError(f"type cannot be {_name(wanted)}: a {cls.__name__} cannot be stored. {_REMEDY}")


def from_json(data: bytes, wanted: Any) -> Any:
    with _explained(wanted):
        return _decoder(wanted).decode(data)


def from_tags(tree: Any, wanted: Any) -> Any:
    with _explained(wanted):
        return _fitted(tags.TagReader(exact=True, wanted=_finder(wanted)).read(tree), wanted)


@contextmanager
def _explained(wanted: Any) -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as why:
        raise UsageError(
            f"A stored value does not fit type={_name(wanted)}: {why}. It is kept as it was; leave type= out to see it."
        ) from None


def _name(wanted: Any) -> str:
    return wanted.__name__ if isinstance(wanted, type) else repr(wanted)


@lru_cache(maxsize=64)
def _decoder(wanted: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(wanted, dec_hook=_made_from)


def _made_from(wanted: Any, plain: Any) -> Any:
    """An object of a class that msgspec does not know, from a value that was not one when it was stored."""
    cls = get_origin(wanted) or wanted
    if isinstance(plain, cls):
        return plain
    if is_model(cls) and cls.__module__.partition(".")[0] in _LENIENT_PACKAGES and isinstance(plain, dict):
        return cls.model_construct(**plain)
    if is_model(cls):
        try:
            return cls.model_validate_json(msgspec.json.encode(plain))
        except TypeError:
            return cls.model_validate(plain)
    if tags.kind_for(cls) is arrays.ARRAY:
        return import_module("numpy").array(plain)
    if issubclass(cls, os.PathLike) or tags.kind_for(cls):
        return cls(plain)
    raise TypeError(f"a {type(plain).__name__} is no {cls.__name__}")


def _fitted(value: Any, wanted: Any) -> Any:
    """What already is of the wanted type is left alone, so that nothing is validated twice."""
    origin = get_origin(wanted)
    inner = get_args(wanted)
    if wanted is Any or (_is_class(wanted) and not typing.is_typeddict(wanted) and isinstance(value, wanted)):
        return value
    if origin in (typing.Union, UnionType):
        for choice in sorted(inner, key=lambda choice: choice is not type(value)):
            with suppress(msgspec.ValidationError):
                return _fitted(value, choice)
    elif origin in (dict, Mapping) and inner and isinstance(value, dict):
        return {_converted(key, inner[0]): _fitted(part, inner[1]) for key, part in value.items()}
    elif typing.is_typeddict(wanted) and isinstance(value, dict) and wanted.__required_keys__ <= value.keys():
        hints = _hints(wanted)
        return {key: _fitted(part, hints.get(key, Any)) for key, part in value.items()}
    elif isinstance(value, list | tuple) and inner:
        if origin in (list, Sequence):
            return [_fitted(part, inner[0]) for part in value]
        if origin is tuple and inner[-1] is Ellipsis:
            return tuple(_fitted(part, inner[0]) for part in value)
        if origin is tuple and len(inner) == len(value):
            return tuple(map(_fitted, value, inner))
    return _converted(value, wanted)


def _converted(value: Any, wanted: Any) -> Any:
    convert = partial(msgspec.convert, type=wanted, str_keys=True, dec_hook=_made_from)
    try:
        return convert(value)
    except msgspec.ValidationError:  # it may fit once arrays are lists and objects are dicts
        return convert(tags.TagReader().read(tags.TagWriter().write(value)))


def _is_class(annotation: Any) -> bool:
    return isinstance(annotation, type) and annotation is not Any


@lru_cache(maxsize=64)
def _finder(wanted: Any) -> Callable[[str], type | None]:
    """Finds a stored object's class among those that `wanted` mentions. It may have moved to another module."""
    classes = list(_classes_in(wanted, set(), into_models=True))
    for cls in classes:  # the list grows, to take in subclasses of subclasses
        if field_names(cls) is not None:
            subclasses: list[type] = type.__subclasses__(cls)
            classes += [subclass for subclass in reversed(subclasses) if subclass not in classes]
    by_name = {cls.__name__: cls for cls in reversed(classes)}
    by_address = {f"{cls.__module__}:{cls.__name__}": cls for cls in reversed(classes)}
    return lambda address: by_address.get(address) or by_name.get(address.partition(":")[2])


def _classes_in(annotation: Any, seen: set[type], *, into_models: bool) -> Iterator[type]:
    origin = get_origin(annotation)
    inner: Sequence[Any] = get_args(annotation)
    cls = origin or annotation
    if origin is Annotated:
        inner = inner[:1]
    elif _is_class(cls) and cls is not UnionType and cls not in seen:
        seen.add(cls)
        yield cls
        if tags.kind_for(cls) is arrays.ARRAY:  # its arguments are a shape and a dtype
            inner = ()
        elif into_models or not is_model(cls):
            inner = [*inner, *_hints(cls).values()]
    for part in inner:
        yield from _classes_in(part, seen, into_models=into_models)


def _hints(cls: Any) -> dict[str, Any]:
    """The types of its fields."""
    if is_model(cls):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    names = field_names(cls) or getattr(cls, "_fields", None)
    if names is None and not typing.is_typeddict(cls):
        return {}
    try:
        hints = typing.get_type_hints(cls)
    except NameError:
        return {}
    return {name: hint for name, hint in hints.items() if names is None or name in names}
