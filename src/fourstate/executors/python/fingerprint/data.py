"""The half of the walk that goes through data. It gives each part a name, such as `settings.model`, and a digest."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, get_args, get_origin

from fourstate.core.secrets import hide_secrets
from fourstate.executors.python.classes import class_names, field_names
from fourstate.executors.python.fingerprint import contents, exclusions, parts
from fourstate.executors.python.fingerprint.exclusions import Ignored, Mutations
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.parts import is_a
from fourstate.executors.python.fingerprint.signs import is_written_by_hand
from fourstate.executors.python.fingerprint.source import digest

ROOM = 2000
"""How many of one value's parts may have entries of their own. Past that, several share a digest."""
_LARGE = 200  # a container of more is tried in one go
_DEEPEST = 60
_KEY_DEPTH = 4
_SCALARS = (type(None), bool, int, float, complex, range)
_CODE = (FunctionType, MethodType, BuiltinFunctionType, partial, type, ModuleType)
_READABLE_KEY = r"[A-Za-z_][\w-]{0,29}"

Parts = list[tuple[str, Any]]
"""Each part of a value, after what it adds to the value's name."""


class DataWalk:
    """What is no setting gets no entry at all. A subclass deals with code."""

    def __init__(self, own: Ownership, mutations: Mutations, ignored: Ignored) -> None:
        self.entries: dict[str, str] = {}
        self.own = own
        self.mutations = mutations
        self.ignored = ignored
        self.skips_bulk = False  # for a walk that only looks for code
        self.reads_what_changes = False  # whether it has left out something that the function changes
        self.names_a_file = False  # whether it has met the name of one that any call may read
        self._sink = self.entries
        self._seen: dict[int, tuple[object, str]] = {}  # within the value that is being walked
        self._depth = 0

    def code(self, value: Any, name: str) -> None:
        """A function, a method, a class or a module."""
        raise NotImplementedError

    def unknown(self, value: object, name: str) -> None:
        """Something whose content cannot be read."""

    def live(self, value: object, name: str) -> None:
        """A client, a lock, a logger or a stream."""

    def note(self, name: str, *facts: object) -> None:
        self._sink[name] = digest(*facts)

    def whole(self, value: object, name: str) -> None:
        self._seen.clear()
        self.walk(value, name, ROOM)

    def walk(self, value: Any, name: str, room: int) -> None:
        if name in self.ignored:
            return
        cls = type(value)
        self.names_a_file |= is_written_by_hand(value)
        if self.mutations.has_whole(value):
            self.reads_what_changes = True
            if exclusions.opens_with_instructions(value):
                self.walk(value[0], f"{name}[0]", room)
        elif cls is str:
            self.text(value, name)
        elif cls in _SCALARS:
            self.note(name, hex(value) if cls is int else value)
        elif cls is bytes:
            self._bytes(value, name)
        elif issubclass(cls, _CODE):
            self.code(value, name)
        elif id(value) in self._seen:
            self.note(name, "the same as", self._seen[id(value)][1])
        elif self._depth > _DEEPEST:
            self.unknown(value, name)
        else:
            if cls not in (tuple, frozenset):  # Python shares these as it likes
                self._seen[id(value)] = (value, name)
            self._depth += 1
            try:
                self._compound(value, name, room)
            finally:
                self._depth -= 1

    def text(self, text: str, name: str) -> None:
        if not self.skips_bulk and (kept := exclusions.without_secrets(name, text, self.ignored.secrets)) is not None:
            self.note(name, kept)

    def _bytes(self, data: bytes, name: str) -> None:
        if len(data) <= _LARGE:
            self.text(data.decode("latin-1"), name)
        elif not self.skips_bulk:
            self.note(name, contents.digest_of_bytes(data))

    def _compound(self, value: Any, name: str, room: int) -> None:
        cls = type(value)
        if cls in (list, tuple, set, frozenset, dict):
            self._container(value, name, room)
        elif read_content := contents.content_reader(cls):
            if not self.skips_bulk and (content := self._tried(read_content, value, name)) is not parts.UNCLEAR:
                self.note(name, self._folded([("", content)], name))
        elif read_columns := contents.column_reader(cls):
            if not self.skips_bulk:
                changed = self.mutations.parts_of(value)
                self.columns([column for column in read_columns(value) if column[0] not in changed], name, room)
        elif issubclass(cls, Enum):
            self._with_parts(name, value.name, [(".value", value.value)], room)
        elif origin := get_origin(value) if cls.__module__ in ("typing", "types") else None:
            self._with_parts(name, "a type", self._numbered([origin, *get_args(value)]), 0)
        elif self._is_live(value):
            self.live(value, name)
        elif not self.own.of_class(cls) and "__wrapped__" in parts.instance_dict(value):
            self.code(value, name)
        elif (found := self._tried(self.object_parts, value, name)) is not parts.UNCLEAR:
            self._with_parts(name, cls.__name__, found, room)
            self.class_of(value, name)

    def class_of(self, value: object, name: str) -> None:
        """Follow an object's methods."""

    def _tried(self, read: Callable[[Any], Any], value: object, name: str) -> Any:
        try:
            return read(value)
        except Exception:  # it is another package's code, on an object in any state
            pass
        self.unknown(value, name)
        return parts.UNCLEAR

    def columns(self, columns: list[tuple[Any, Any]], name: str, room: int) -> None:
        """The list of a frame's columns has no entry, so that adding the result column is no change."""
        self.note(name, "a frame")
        found = [(f"[{self._label(label)}]", column) for label, column in columns]
        if len(found) > room or len(dict(found)) < len(found):
            self.note(name, self._folded([(f"{at}{label}", column) for at, (label, column) in enumerate(found)], name))
            return
        for label, column in found:
            self.walk(column, name + label, 0)

    def _is_live(self, value: object) -> bool:
        cls = type(value)
        if field_names(cls) is not None or issubclass(cls, dict | list | tuple | str):
            return False
        if any(exclusions.is_live(base) and not self.own.of_class(base) for base in cls.__mro__):
            return True
        # What a library guards with a lock is shared and changing.
        return not self.own.of_class(cls) and any(map(exclusions.is_lock, parts.instance_dict(value).values()))

    def _container(self, value: Any, name: str, room: int) -> None:
        is_large = len(value) > _LARGE and not self.mutations.parts_of(value)
        if is_large and (quick := contents.digest_of_builtins(value)):
            self.note(name, quick)
        elif isinstance(value, dict):
            self._with_parts(name, "a dict", self._keyed(value), room)
        elif isinstance(value, list | tuple):
            is_flat = all(type(part) in (str, *_SCALARS) for part in value)
            self._with_parts(name, "a list", self._numbered(value), 0 if is_flat else room)
        else:
            self._with_parts(name, "a set", self._keyed({member: member for member in value}), 0)

    def _numbered(self, values: Iterable[Any]) -> Parts:
        return [(f"[{at}]", part) for at, part in enumerate(values)]

    def _keyed(self, mapping: Mapping[Any, Any]) -> Parts:
        """In an order that does not depend on hashing."""
        changed = self.mutations.parts_of(mapping)
        self.reads_what_changes |= bool(changed)
        found = [(f"[{self._label(key)}]", part) for key, part in list(mapping.items()) if key not in changed]
        found.sort(key=lambda pair: pair[0])
        if len(dict(found)) < len(found):  # keys that differ only deep down
            return [(f"{label}{at}", part) for at, (label, part) in enumerate(found)]
        return found

    def _label(self, key: Any) -> str:
        """A key for people to read, if it is surely no secret. Otherwise a digest."""
        if type(key) is str:
            is_readable = re.fullmatch(_READABLE_KEY, key) and hide_secrets(key, self.ignored.secrets) == key
            return repr(key) if is_readable and sum(map(str.isdigit, key)) < 3 else f"~{digest(key)}"
        if type(key) in _SCALARS:
            return repr(key)
        if is_a(key, _CODE):
            return str(getattr(key, "__name__", ""))
        return f"~{self._digest_of_key(key, _KEY_DEPTH)}"

    def _digest_of_key(self, key: Any, depth: int) -> str:
        """Only near its surface: an object that is a key may lead to every other."""
        if type(key) in (str, bytes, *_SCALARS):
            return digest(key)
        if is_a(key, Enum):
            return digest(key.name)
        if depth == 0 or is_a(key, (*_CODE, list, dict, set)):
            return digest(type(key).__name__)
        if is_a(key, tuple | frozenset):
            inner = [self._digest_of_key(part, depth - 1) for part in key]
            return digest(inner if is_a(key, tuple) else sorted(inner))
        read_content = contents.content_reader(type(key))
        held = parts.attributes(key)
        if read_content or not held:  # such as a path or a date
            content = self._tried(read_content or _pickled_arguments, key, "")
            return self._digest_of_key(tuple(content) if type(content) is list else content, depth - 1)
        return digest([(name, self._digest_of_key(held[name], depth - 1)) for name in sorted(held, key=str)])

    def object_parts(self, value: Any) -> Parts:
        cls = type(value)
        if {"pydantic.SecretStr", "pydantic.SecretBytes", "pydantic.Secret"} & set(class_names(cls)):
            return []
        held = parts.attributes(value)
        if not self.own.of_class(cls) and "torch.Module" not in class_names(cls):
            held = parts.public(value, held) or held
        changed = self.mutations.parts_of(value)
        self.reads_what_changes |= bool(changed)
        found = [(f".{name}", held[name]) for name in sorted(held, key=str) if name not in changed]
        if is_a(value, Mapping):
            factory = [(".default_factory", value.default_factory)] if is_a(value, defaultdict) else []
            return self._keyed(value) + factory + (found if self.own.of_class(cls) else [])
        for builtin in (str, bytes, int, float, list, tuple, deque, set, frozenset):
            if is_a(value, builtin):
                content = list(value) if builtin is deque else _as_exactly(builtin, value)
                return [*found, ("[:]", content)]
        if held or self.own.of_class(cls.__mro__[-2] if cls is not object else cls):
            return found
        return [("[:]", parts.pickled_state(value))]

    def _with_parts(self, name: str, heading: str, found: Parts, room: int) -> None:
        found = [(label, part) for label, part in found if not self.mutations.has_whole(part)]
        if len(found) > room:
            self.note(name, heading, self._folded(found, name))
            return
        self.note(name, heading, [label for label, _ in found])
        for label, part in found:
            self.walk(part, name + label, room // len(found))

    def _folded(self, found: Parts, name: str) -> str:
        """One digest for all of these parts."""
        outer = self._sink
        inner = self._sink = {}
        try:
            for label, part in found:
                self.walk(part, name + label, 0)
        finally:
            self._sink = outer
        return digest([(entry[len(name) :], value) for entry, value in inner.items()])


def _pickled_arguments(value: Any) -> tuple[Any, ...]:
    """The arguments from which pickle would make it."""
    return tuple(parts.pickled_state(value)[0])


def _as_exactly(builtin: Any, value: Any) -> Any:
    return str.__str__(value) if builtin is str else builtin(value)
