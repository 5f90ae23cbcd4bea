"""What a kind of tagged value is made of, and the kinds in Python's own library."""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import fractions
import ipaddress
import os
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec


def as_is(data: Any) -> Any:
    return data


class Kind(NamedTuple):
    name: str  # its tag
    classes: tuple[str, ...]  # as `class_names` gives them, so that no package is imported in order to ask
    write: Callable[[Any], Any]  # a value's parts, which may need tags of their own
    read: Callable[[Any], Any]  # the value, from its parts
    show: Callable[[Any], Any] = as_is  # plain JSON, from the shown parts. It must work without the package


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def first(parts: list[Any]) -> Any:
    return parts[0]


def _write_moment(moment: datetime.datetime | datetime.time) -> list[Any]:
    zone = moment.tzinfo.key if isinstance(moment.tzinfo, zoneinfo.ZoneInfo) else None
    return [moment.isoformat(), zone, moment.fold]


def _read_moment(cls: Any, parts: list[Any]) -> Any:
    text, zone, fold = parts
    moment = cls.fromisoformat(text).replace(fold=fold)
    return moment.replace(tzinfo=zoneinfo.ZoneInfo(zone)) if zone else moment


def _write_path(path: pathlib.PurePath) -> list[str]:
    return [os.fspath(path), type(path).__name__]


def _read_path(parts: list[str]) -> pathlib.PurePath:
    pure = {"PurePosixPath": pathlib.PurePosixPath, "PureWindowsPath": pathlib.PureWindowsPath}
    return pure.get(parts[1], pathlib.Path)(parts[0])


def _in_order(members: Any) -> list[Any]:
    try:
        return sorted(members)
    except TypeError:
        return list(members)


def _show_pairs(pairs: list[list[Any]]) -> dict[str, Any]:
    return {key if isinstance(key, str) else msgspec.json.encode(key).decode(): value for key, value in pairs}


_UNUSUAL_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

# These four are for what JSON cannot hold of a class that it otherwise can.
FLOAT = Kind("float", (), lambda number: _UNUSUAL_FLOATS[float.__repr__(number)], float)
HUGE_INT = Kind("int", (), hex, lambda text: int(text, 16))
BROKEN_TEXT = Kind(
    "str",
    (),
    write=lambda text: text.encode("unicode_escape").decode(),
    read=lambda escaped: escaped.encode().decode("unicode_escape"),
    show=lambda escaped: escaped.encode().decode("unicode_escape").encode(errors="backslashreplace").decode(),
)
PAIRS = Kind("dict", (), lambda mapping: list(map(list, mapping.items())), dict, _show_pairs)

STANDARD = (
    FLOAT,
    HUGE_INT,
    BROKEN_TEXT,
    PAIRS,
    Kind("bytes", ("builtins.bytes", "builtins.memoryview"), lambda data: to_base64(bytes(data)), base64.b64decode),
    Kind("bytearray", ("builtins.bytearray",), to_base64, lambda text: bytearray(base64.b64decode(text))),
    Kind("set", ("builtins.set",), _in_order, set),
    Kind("frozenset", ("builtins.frozenset",), _in_order, frozenset),
    Kind("deque", ("collections.deque",), list, collections.deque),
    Kind("range", ("builtins.range",), lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    Kind("complex", ("builtins.complex",), complex.__repr__, complex),
    Kind("decimal", ("decimal.Decimal",), str, decimal.Decimal),
    Kind("fraction", ("fractions.Fraction",), str, fractions.Fraction),
    Kind("uuid", ("uuid.UUID",), str, uuid.UUID),
    Kind("ip", ("ipaddress.IPv4Address", "ipaddress.IPv6Address"), str, ipaddress.ip_address),
    Kind("interface", ("ipaddress.IPv4Interface", "ipaddress.IPv6Interface"), str, ipaddress.ip_interface),
    Kind("network", ("ipaddress.IPv4Network", "ipaddress.IPv6Network"), str, ipaddress.ip_network),
    Kind("path", ("pathlib.PurePath",), _write_path, _read_path, first),
    Kind("date", ("datetime.date",), datetime.date.isoformat, datetime.date.fromisoformat),
    Kind("time", ("datetime.time",), _write_moment, lambda parts: _read_moment(datetime.time, parts), first),
    Kind(
        "datetime",
        ("datetime.datetime",),
        write=_write_moment,
        read=lambda parts: _read_moment(datetime.datetime, parts),
        show=first,
    ),
    Kind(
        "timedelta",
        ("datetime.timedelta",),
        write=lambda span: [span.days, span.seconds, span.microseconds],
        read=lambda parts: datetime.timedelta(*parts),
        show=lambda parts: msgspec.to_builtins(datetime.timedelta(*parts)),
    ),
)
