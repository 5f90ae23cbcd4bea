"""The content of things that hold bulk data. What they cache, and how they lie in memory, is left out."""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from fourstate.executors.python.classes import class_names, once_per_class


def digest_of_bytes(data: Any) -> str:
    from hashlib import sha256  # it loads OpenSSL, which is slow

    return sha256(data).hexdigest()[:32]


def digest_of_builtins(container: Any) -> str | None:
    """A quick digest of a large container. None unless all that is in it is builtin."""
    try:
        # This version of the format has no back-references, which would depend on which objects are shared.
        if isinstance(container, dict):
            return digest_of_bytes(b"".join(sorted(marshal.dumps(pair, 2) for pair in container.items())))
        return digest_of_bytes(marshal.dumps(container, 2))
    except ValueError:
        return None


def _of_array(array: Any) -> Any:
    if array.dtype.names:  # the padding between its fields is arbitrary
        return {name: array[name] for name in array.dtype.names}
    if array.dtype.kind in "OT":
        return array.tolist()
    data = import_module("numpy").ascontiguousarray(array).reshape(-1).view("uint8")
    return [array.dtype.str, str(array.shape), digest_of_bytes(data)]


def _of_mapped_array(array: Any) -> Any:
    """It may be larger than memory, so all of a file is known by its size and time."""
    file = os.stat(array.filename) if array.filename else None
    if file and array.nbytes + array.offset == file.st_size:
        return [array.dtype.str, str(array.shape), file.st_size, file.st_mtime_ns]
    return _of_array(array)


def _of_tensor(tensor: Any) -> Any:
    flat = tensor.detach().cpu().to_dense().contiguous().reshape(-1)
    return [
        str(tensor.dtype),
        str(tuple(tensor.shape)),
        digest_of_bytes(flat.view(import_module("torch").uint8).numpy()),
    ]


def _cells(column: Any) -> Any:
    """Of a pandas series or index."""
    if "pandas.MultiIndex" in class_names(type(column)):
        return column.tolist()
    is_numeric = "numpy.dtype" in class_names(type(column.dtype)) and column.dtype.kind != "O"
    return column.to_numpy() if is_numeric else column.to_numpy(object, na_value=None).tolist()


def _of_image(image: Any) -> Any:
    if getattr(image, "tile", None) and getattr(image, "filename", None) and not image.tell():
        with import_module("PIL.Image").open(image.filename) as copy:  # so that the caller's stays out of memory
            return _pixels(copy)
    return _pixels(image)


def _pixels(image: Any) -> Any:
    shown = image.tell()
    frames = [shown]
    for number in range(getattr(image, "n_frames", 1)):
        image.seek(number)
        frames += [image.mode, image.size, image.getpalette(), digest_of_bytes(image.tobytes())]
    image.seek(shown)
    return frames


def _of_path(path: Any) -> str:
    """Under the working folder it is relative, so that a project may be moved."""
    return str(path.relative_to(os.getcwd()) if path.is_relative_to(os.getcwd()) else path)


_CONTENTS: dict[str, Callable[[Any], Any]] = {
    "builtins.bytearray": digest_of_bytes,
    "builtins.memoryview": lambda view: digest_of_bytes(view.tobytes()),
    "array.array": lambda array: [array.typecode, digest_of_bytes(array)],
    "pathlib.PurePath": _of_path,
    "re.Pattern": lambda pattern: [pattern.pattern, int(pattern.flags)],
    "numpy.generic": lambda number: number.item() if number.dtype.kind in "biuSU" else str(number),
    "numpy.ndarray": _of_array,
    "numpy.memmap": _of_mapped_array,
    "numpy.MaskedArray": lambda array: array.tolist(),
    "torch.Tensor": _of_tensor,
    "pandas.Index": _cells,
    "pandas.Series": lambda series: [_cells(series.index), _cells(series)],
    "polars.Series": lambda series: series.to_list(),
    "pyarrow.Array": lambda array: array.to_pylist(),
    "pyarrow.ChunkedArray": lambda array: array.to_pylist(),
    "datasets.Dataset": lambda dataset: dataset._fingerprint,
    "PIL.Image": _of_image,
}
_COLUMNS: dict[str, Callable[[Any], Any]] = {
    "pandas.DataFrame": lambda frame: frame.items(),
    "polars.DataFrame": lambda frame: ((column.name, column) for column in frame),
    "pyarrow.Table": lambda table: zip(table.column_names, table.columns, strict=True),
    "pyarrow.RecordBatch": lambda table: zip(table.column_names, table.columns, strict=True),
}


@once_per_class
def content_reader(cls: type) -> Callable[[Any], Any] | None:
    """It gives simpler values that stand for an object's content."""
    return next((_CONTENTS[name] for name in class_names(cls) if name in _CONTENTS), None)


@once_per_class
def column_reader(cls: type) -> Callable[[Any], Any] | None:
    """It gives a frame's columns, each after its label."""
    return next((_COLUMNS[name] for name in class_names(cls) if name in _COLUMNS), None)
