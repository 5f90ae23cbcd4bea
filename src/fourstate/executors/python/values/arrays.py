"""NumPy's arrays: numbers in binary, and anything else item by item. Both keep their dtype and shape."""

from __future__ import annotations

import base64
import math
import struct
from importlib import import_module
from typing import Any

from fourstate.executors.python.values.kinds import Kind, first, to_base64

# The dtypes that Python can unpack by itself, so that showing an array needs no NumPy.
_STRUCT_CODES = {
    "b1": "?", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q",
    "f2": "e", "f4": "f", "f8": "d",
}  # fmt: skip


def _numpy() -> Any:
    return import_module("numpy")


def _write(array: Any) -> dict[str, Any]:
    dtype = array.dtype
    parts = {"dtype": _numpy().lib.format.dtype_to_descr(dtype) if dtype.names else dtype.str, "shape": [*array.shape]}
    if dtype.str[1:] in _STRUCT_CODES:
        return parts | {"data": to_base64(array.tobytes())}
    if dtype.kind == "T":  # text of any length, whose dtype has no spelling of this sort
        parts["dtype"] = "T"
    flat = array.ravel()
    return parts | {"items": list(flat) if dtype.kind in "Mm" else flat.tolist()}


def _read(parts: dict[str, Any]) -> Any:
    numpy = _numpy()
    dtype = numpy.lib.format.descr_to_dtype(parts["dtype"])
    if "data" in parts:
        flat = numpy.frombuffer(bytearray(base64.b64decode(parts["data"])), dtype)
    elif dtype.kind == "O":
        flat = numpy.fromiter(parts["items"], dtype)
    else:
        flat = numpy.array(parts["items"], dtype)
    return flat.reshape(parts["shape"])


def as_lists(parts: dict[str, Any]) -> Any:
    """What the array's `tolist` would give."""
    if "items" in parts:
        return _nested(parts["items"], parts["shape"])
    dtype = parts["dtype"]
    order = ">" if dtype[0] == ">" else "<"
    layout = f"{order}{math.prod(parts['shape'])}{_STRUCT_CODES[dtype[1:]]}"
    return _nested(list(struct.unpack(layout, base64.b64decode(parts["data"]))), parts["shape"])


def _nested(flat: list[Any], shape: list[int]) -> Any:
    if not shape:
        return flat[0]
    if len(shape) == 1:
        return flat
    size = math.prod(shape[1:])
    return [_nested(flat[row * size : (row + 1) * size], shape[1:]) for row in range(shape[0])]


ARRAY = Kind("array", ("numpy.ndarray",), _write, _read, as_lists)
KINDS = (
    ARRAY,
    Kind(
        "numpy time",
        ("numpy.datetime64", "numpy.timedelta64"),
        write=lambda moment: [str(moment), moment.dtype.str, int(moment.astype("int64"))],
        read=lambda parts: _numpy().int64(parts[2]).astype(parts[1]),
        show=first,
    ),
)
