"""Objects with declared fields, taken apart and put together again without running their validators a second time."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import msgspec

from fourstate.executors.python.classes import field_names, is_model


def as_dict(value: Any) -> Any:
    """What a model or a struct calls itself as a dict: under aliases, and through its serializers. Else None."""
    if is_model(type(value)):
        return value.model_dump(by_alias=True, round_trip=True, warnings=False)
    if isinstance(value, msgspec.Struct):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | {field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)}
    return None


def undeclared_state(value: Any) -> dict[str, Any]:
    """A model's private attributes, or what `__post_init__` has set beside the fields."""
    if is_model(type(value)):
        return dict(value.__pydantic_private__ or {})
    declared = field_names(type(value)) or ()
    return {name: part for name, part in getattr(value, "__dict__", {}).items() if name not in declared}


def through_pydantic(leaf: Any) -> Any:
    """The JSON form of one of pydantic's own types, such as a URL. It raises unless that form reads back."""
    adapter = import_module("pydantic").TypeAdapter(type(leaf))
    form = adapter.dump_python(leaf, mode="json")
    if adapter.validate_python(form) != leaf:
        raise TypeError(f"{type(leaf).__qualname__} does not come back from its JSON form")
    return form


def from_pydantic(cls: type, form: Any) -> Any:
    return import_module("pydantic").TypeAdapter(cls).validate_python(form)


def rebuilt(cls: Any, fields: dict[str, Any], state: dict[str, Any], unset: list[str]) -> Any:
    """Fields that the class has gained since take their defaults. `unset` are those that a model was not given."""
    declared = field_names(cls) or []
    own = {name: fields[name] for name in declared if name in fields}
    if len(own) < len(declared):
        own = dict(_defaults(cls)) | own
    if lacking := [name for name in declared if name not in own]:
        raise msgspec.ValidationError(f"it has no field `{lacking[0]}`")
    if is_model(cls):
        extra = {name: part for name, part in fields.items() if name not in own}
        return _model(cls, {name: own[name] for name in declared}, extra, state, fields.keys() - unset)
    if issubclass(cls, msgspec.Struct):
        return _struct(cls, own)
    value = object.__new__(cls)
    for name, part in (own | state).items():
        object.__setattr__(value, name, part)
    return value


def _model(cls: Any, fields: dict[str, Any], extra: dict[str, Any], private: dict[str, Any], given: set[str]) -> Any:
    # As unpickling does it. `model_construct` would run `model_post_init` again.
    model = cls.__new__(cls)
    defaults = {
        name: attribute.default_factory() if attribute.default_factory else attribute.default
        for name, attribute in cls.__private_attributes__.items()
    }
    defaults = {name: part for name, part in defaults.items() if type(part).__name__ != "PydanticUndefinedType"}
    model.__setstate__(
        {
            "__dict__": fields,
            "__pydantic_fields_set__": given,
            "__pydantic_extra__": extra if cls.model_config.get("extra") == "allow" else None,
            "__pydantic_private__": defaults | private if cls.__private_attributes__ else None,
        }
    )
    return model


def _struct(cls: Any, fields: dict[str, Any]) -> Any:
    """A struct can be made only by calling it, so what `__post_init__` changes is put back."""
    struct = cls(**fields)
    for name, part in fields.items():
        msgspec.structs.force_setattr(struct, name, part)
    return struct


def _defaults(cls: Any) -> Iterator[tuple[str, Any]]:
    if is_model(cls):
        for name, field in cls.model_fields.items():
            if not field.is_required():
                yield name, field.get_default(call_default_factory=True)
    elif dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.default_factory is not dataclasses.MISSING:
                yield field.name, field.default_factory()
            elif field.default is not dataclasses.MISSING:
                yield field.name, field.default
    else:
        described: Any = msgspec.inspect.type_info(cls)
        for field in described.fields:
            if field.default_factory is not msgspec.NODEFAULT:
                yield field.name, field.default_factory()
            elif field.default is not msgspec.NODEFAULT:
                yield field.name, field.default
