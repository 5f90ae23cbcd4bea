"""Telling classes apart without importing their packages, and reading the fields that they declare."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

Answer = TypeVar("Answer")


def once_per_class(question: Callable[[Any], Answer]) -> Callable[[Any], Answer]:
    return lru_cache(maxsize=4096)(question)


@once_per_class
def class_names(cls: type) -> tuple[str, ...]:
    """The class and its bases, each as "package.Name"."""
    return tuple(f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in cls.__mro__)


@once_per_class
def is_model(cls: type) -> bool:
    return hasattr(cls, "model_dump") and hasattr(cls, "model_fields")


@once_per_class
def field_names(cls: Any) -> list[str] | None:
    """Of a dataclass, a pydantic model, an attrs class or a struct. None for any other."""
    if is_model(cls):
        return list(cls.model_fields)
    if hasattr(cls, "__dataclass_fields__"):
        from dataclasses import fields

        return [field.name for field in fields(cls)]
    if hasattr(cls, "__attrs_attrs__"):
        return [field.name for field in cls.__attrs_attrs__]
    return list(cls.__struct_fields__) if hasattr(cls, "__struct_fields__") else None


def fields_of(value: Any) -> dict[str, Any]:
    """Its declared fields that are set, and a model's extra ones."""
    if is_model(type(value)):
        held = vars(value)
        return {name: held[name] for name in type(value).model_fields if name in held} | (value.model_extra or {})
    return {name: getattr(value, name) for name in field_names(type(value)) or () if hasattr(value, name)}
