"""Python values as JSON, and back.

A value that JSON can hold is stored as it is. Any other is stored with tags (see `tags`), inside an envelope that no
plain value can be mistaken for. Reading a value never unpickles anything.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

from fourstate.core.records import ABSENT, Decision, Output, Payload, Result, Step
from fourstate.errors import FourstateError, UsageError
from fourstate.log import payloads
from fourstate.stores.base import Log

NULL = Raw(b"null")
_DEEPEST = 200
ALWAYS_INLINE = 2 * _DEEPEST
_INLINE_ARRAY_BYTES = 100_000  # so that embeddings do not cost a file each

# The dollar sign is written as an escape. No release has ever written a user's dollar sign so, which is why
# no dict of a user's, in any log, starts with these bytes.
_ENVELOPE = b'{"\\u0024tagged":'
_TAGGED_FILE = ".tagged.json"

Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]


class UnstorableValue(FourstateError, TypeError):
    """A function returned something that cannot be stored. `ids` are the tasks that did."""

    ids: tuple[str, ...] = ()


class ValueForm(Struct, frozen=True):
    """How the caller wants values kept and given back: its `type=` and its `codec=`."""

    type: Any = None
    codec: Codec | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> ValueForm:
        """It refuses a type that no value could come back as."""
        form = cls(keywords.get("type"), keywords.get("codec"))
        if form.codec is not None and not is_codec(form.codec):
            raise UsageError(f"codec cannot be {form.codec!r}: give two functions, as (dump, load).")
        if form.type is not None and form.codec is None:
            from fourstate.executors.python.values import typed

            typed.check(form.type)
        return form

    @property
    def dump(self) -> Callable[[Any], Any] | None:
        return self.codec[0] if self.codec else None

    def decode(self, data: bytes) -> Any:
        is_tagged = data.startswith(_ENVELOPE)
        if data == b"null" or (self.type is None and not is_tagged):
            return msgspec.json.decode(data)
        from fourstate.executors.python.values import tags, typed

        if not is_tagged:
            return typed.from_json(data, self.type)
        tree = _opened(data)
        if tags.name_of(tree) == tags.CODEC:
            dumped = tags.TagReader(exact=True).read(tree["v"])
            return self.codec[1](dumped) if self.codec else dumped
        return tags.TagReader().read(tree) if self.type is None else typed.from_tags(tree, self.type)


def is_codec(given: object) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and all(map(callable, given))


def encode(value: object, dump: Callable[[Any], Any] | None = None) -> Raw:
    """Raises for what would not come back."""
    if value is None:
        return NULL
    if dump is None:
        try:
            plain = msgspec.json.encode(value)
            if type(value) is str or type(value) is int or msgspec.json.decode(plain) == value:
                return Raw(plain)
        except (TypeError, ValueError, msgspec.MsgspecError):
            pass
    from fourstate.executors.python.values import tags

    writer = tags.TagWriter()
    tree = writer.write(value) if dump is None else writer.write_dumped(dump(value))
    return _enveloped(tree) if writer.has_tagged else Raw(msgspec.json.encode(tree))


def rescue_copy(value: object) -> Raw:
    """As much as can be kept of a value that `encode` refused."""
    from fourstate.executors.python.values import rescue

    return _enveloped(rescue.as_tag(value))


def rescued(data: bytes) -> Any:
    """Load a rescue copy. This runs whatever code the copy names."""
    from fourstate.executors.python.values import rescue

    return rescue.load(_opened(data))


def is_tagged(output: Output) -> bool:
    """Whether a record's `value` or `value_file` has tags. No file is read."""
    if isinstance(output, str):
        return output.startswith(_ENVELOPE.decode())
    return output.file.endswith(_TAGGED_FILE) or output.data.startswith(_ENVELOPE)


def as_plain_json(data: bytes) -> bytes:
    """A tagged value for people and for other programs."""
    from fourstate.executors.python.values import tags

    return msgspec.json.encode(tags.shown(_opened(data)))


def _enveloped(tree: Any) -> Raw:
    return Raw(b"".join((_ENVELOPE, msgspec.json.encode(tree), b"}")))


def _opened(data: bytes) -> Any:
    return msgspec.json.decode(data)["$tagged"]


def place(log: Log, value: Raw) -> tuple[Raw, Payload | None]:
    """A record's `value` and `value_file`. What is long, or may nest too deep to read, goes in a file."""
    if len(value) <= ALWAYS_INLINE:
        return value, None
    data = bytes(value)
    has_tags = data.startswith(_ENVELOPE)
    room = _INLINE_ARRAY_BYTES if has_tags and b'{"$":"array"' in data else payloads.INLINE_BYTES
    if len(data) <= room and data.count(b"[") + data.count(b"{") <= _DEEPEST:
        return value, None
    name = os.urandom(12).hex() + (_TAGGED_FILE if has_tags else ".json")
    return ABSENT, payloads.keep_in_file(log, name, data)


def stored(log: Log, record: Result | Decision | Step) -> bytes:
    return payloads.read(log, record.value_file) if record.value_file else bytes(record.value or NULL)
