"""A data frame's rows as dicts: any frame that narwhals knows, and Hugging Face's datasets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from itertools import islice
from typing import Any

from fourstate.core.tasklist.rows import MAX_TASKS
from fourstate.errors import UsageError
from fourstate.executors.python.classes import class_names

_FRAMES = ("DataFrame", "LazyFrame", "Table", "RecordBatch", "DuckDBPyRelation")
_DATASETS = ("datasets.Dataset", "datasets.IterableDataset")
_COLUMNS = (
    "pandas.Series", "pandas.Index", "pandas.ExtensionArray", "numpy.ndarray", "polars.Series", "pyarrow.Array",
    "pyarrow.ChunkedArray", "datasets.Column",
)  # fmt: skip

Rows = list[dict[Any, Any]]


def is_frame(items: object) -> bool:
    names = class_names(type(items))
    if "datasets.DatasetDict" in names or "datasets.IterableDatasetDict" in names:
        raise UsageError('These are several datasets. Give one of them, such as items["train"].')
    has_columns = hasattr(type(items), "columns") and any(name.partition(".")[2] in _FRAMES for name in names)
    return has_columns or any(name in _DATASETS for name in names)


def is_column(items: object) -> bool:
    return any(name in _COLUMNS for name in class_names(type(items)))


def cells_of(column: Any) -> list[Any]:
    """A missing cell is None, as in a frame's rows. Among floats, NaN stays the number that it is."""
    if hasattr(type(column), "to_pylist"):
        return list(column.to_pylist())
    kind = class_names(type(column))[0]
    if kind.startswith("pandas.") and kind != "pandas.MultiIndex" and column.dtype.kind != "f":
        return [None if is_missing else cell for cell, is_missing in zip(column, column.isna(), strict=True)]
    return list(column)


def places_of(items: Any) -> list[int] | None:
    """The numbers in a pandas index, which rows keep when some are picked."""
    return items.index[: MAX_TASKS + 1].tolist() if _has_index(items) and items.index.dtype.kind in "iu" else None


def _has_index(items: Any) -> bool:
    return not {"pandas.Series", "pandas.DataFrame"}.isdisjoint(class_names(type(items)))


def index_named(items: Any, name: str) -> list[Any] | None:
    """That level of a pandas series's index, or of a frame's unless a column has the name."""
    if not _has_index(items) or name not in items.index.names or (items.ndim == 2 and name in items.columns):
        return None
    return list(items.index.get_level_values(name)[: MAX_TASKS + 1])


def rows_of(frame: Any, wanted: Sequence[Any] | None) -> Rows:
    """With the `wanted` columns, or all. A missing cell is None, whatever stood for it in the frame."""
    names = class_names(type(frame))
    if any(name in _DATASETS for name in names):
        return _of_dataset(frame, wanted)
    if "pyarrow.RecordBatch" in names:
        frame = import_module("pyarrow").Table.from_batches([frame])
    elif "pandas.DataFrame" in names and wanted:
        levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    import narwhals

    try:
        table = narwhals.from_native(frame)
    except (TypeError, narwhals.exceptions.NarwhalsError) as why:
        raise UsageError(
            f"This frame cannot be read ({why}). Nothing ran. Give its rows, as a list of dicts."
        ) from None
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    labels = _checked(wanted, table.columns)
    columns = [_cells(table.get_column(label).head(MAX_TASKS + 1)) for label in labels]
    return [dict(zip(labels, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _cells(column: Any) -> list[Any]:
    cells: list[Any] = column.to_list()
    if not column.null_count():
        return cells
    return [None if is_missing else cell for cell, is_missing in zip(cells, column.is_null().to_list(), strict=True)]


def _of_dataset(dataset: Any, wanted: Sequence[Any] | None) -> Rows:
    if wanted and dataset.column_names:
        dataset = dataset.select_columns(_checked(wanted, dataset.column_names))  # so that no other is decoded
    rows = list(islice(dataset.with_format(None), MAX_TASKS + 1))
    return narrowed(rows, wanted) if wanted else rows


def narrowed(rows: Iterable[Any], wanted: Sequence[Any]) -> Rows:
    found: Rows = []
    for row in rows:
        if not isinstance(row, Mapping):
            raise UsageError("columns= picks from a frame, or from rows that are dicts. These items are neither.")
        try:
            found.append({label: row[label] for label in wanted})
        except KeyError as lack:
            raise UsageError(f"The row at index {len(found)} has no column {lack}. Nothing ran.") from None
    return found


def _checked(wanted: Sequence[Any] | None, labels: list[Any]) -> list[Any]:
    for label in wanted or ():
        if label not in labels:
            raise UsageError(f"The frame has no column {label!r}. It has {', '.join(map(repr, labels))}. Nothing ran.")
    return list(wanted or labels)
