"""Series, frames and tables, with their labels and dtypes: pandas', polars', Arrow's and xarray's."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from importlib import import_module
from typing import Any

import msgspec

from fourstate.executors.python.values.kinds import PAIRS, Kind, first, to_base64


def _pandas() -> Any:
    return import_module("pandas")


def _write_column(column: Any) -> dict[str, Any]:
    """The cells of a series or an index."""
    dtype = column.dtype
    if dtype.name == "category":
        return {"cells": column.tolist(), "categories": dtype.categories, "ordered": dtype.ordered}
    if dtype.name in ("string", "str"):
        return {"cells": column.tolist(), "text": [dtype.storage, dtype.na_value]}
    return {"cells": column.tolist(), "dtype": str(dtype)}


def _read_column(parts: dict[str, Any]) -> Any:
    pandas = _pandas()
    if "categories" in parts:
        dtype = pandas.CategoricalDtype(parts["categories"], parts["ordered"])
    elif "text" in parts:
        storage, missing = parts["text"]
        dtype = pandas.StringDtype(storage) if missing is pandas.NA else pandas.StringDtype(storage, missing)
    else:
        dtype = parts["dtype"]
    return pandas.Series(parts["cells"], dtype=dtype)


def _write_index(index: Any) -> dict[str, Any]:
    if type(index).__name__ == "RangeIndex":
        return {"range": range(index.start, index.stop, index.step), "names": [index.name]}
    levels = [_write_column(index.get_level_values(level)) for level in range(index.nlevels)]
    return {"levels": levels, "names": list(index.names), "freq": getattr(index, "freqstr", None)}


def _read_index(parts: dict[str, Any]) -> Any:
    pandas = _pandas()
    if "range" in parts:
        return pandas.RangeIndex.from_range(parts["range"], name=parts["names"][0])
    levels = list(map(_read_column, parts["levels"]))
    if len(levels) > 1:
        return pandas.MultiIndex.from_arrays(levels, names=parts["names"])
    index = pandas.Index(levels[0], dtype=levels[0].dtype, name=parts["names"][0])
    if parts["freq"] and isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex):
        index.freq = parts["freq"]
    return index


def _show_index(parts: dict[str, Any]) -> list[Any]:
    if "range" in parts:
        return list(range(*parts["range"]))
    levels = [level["cells"] for level in parts["levels"]]
    return levels[0] if len(levels) == 1 else list(map(list, zip(*levels, strict=True)))


def _labelled(labels: list[Any], cells: list[Any]) -> Any:
    """A dict, unless a label repeats, which would lose a cell."""
    pairs = list(map(list, zip(labels, cells, strict=True)))
    by_label = PAIRS.show(pairs)
    return by_label if len(by_label) == len(pairs) else pairs


def _write_series(series: Any) -> dict[str, Any]:
    return {"name": series.name, "index": series.index, "column": _write_column(series)}


def _read_series(parts: dict[str, Any]) -> Any:
    series = _read_column(parts["column"]).set_axis(parts["index"])
    series.name = parts["name"]
    return series


def _write_frame(frame: Any) -> dict[str, Any]:
    columns = [_write_column(column) for _, column in frame.items()]
    return {"index": frame.index, "labels": frame.columns, "columns": columns}


def _read_frame(parts: dict[str, Any]) -> Any:
    columns = dict(enumerate(map(_read_column, parts["columns"])))
    frame = _pandas().DataFrame(columns, index=range(len(parts["index"])))
    return frame.set_axis(parts["index"]).set_axis(parts["labels"], axis="columns")


def _show_frame(parts: dict[str, Any]) -> Any:
    """A list of rows, or each row under its label if the labels are more than row numbers."""
    labels = parts["index"]
    rows = [
        _labelled(parts["labels"], [column["cells"][at] for column in parts["columns"]]) for at in range(len(labels))
    ]
    return rows if labels == list(range(len(labels))) else _labelled(labels, rows)


def _write_timestamp(moment: Any) -> list[Any]:
    zone = getattr(moment.tz, "key", None) or getattr(moment.tz, "zone", None)
    return [moment.isoformat(), zone, moment.unit]


def _read_timestamp(parts: list[Any]) -> Any:
    text, zone, unit = parts
    moment = _pandas().Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


def _write_arrow(table: Any) -> str:
    stream = io.BytesIO()
    with import_module("pyarrow").ipc.new_stream(stream, table.schema) as writer:
        writer.write(table)
    return to_base64(stream.getvalue())


def _read_arrow(text: str) -> Any:
    return import_module("pyarrow").ipc.open_stream(base64.b64decode(text)).read_all()


def _write_arrow_column(column: Any) -> str:
    return _write_arrow(import_module("pyarrow").table([column], names=[""]))


def _write_polars(frame: Any) -> str:
    return to_base64(frame.write_ipc_stream(None).getvalue())


def _read_polars(text: str) -> Any:
    return import_module("polars").read_ipc_stream(base64.b64decode(text))


def _in_arrow_format(name: str, cls: str, write: Any, read: Any, as_lists: Callable[[Any], Any]) -> Kind:
    def show(text: str) -> Any:
        try:
            return msgspec.to_builtins(as_lists(read(text)), str_keys=True, enc_hook=str)
        except ImportError as lack:
            return f"<{name}: showing it needs {lack.name}>"

    return Kind(name, (cls,), write, read, show)


def _of_xarray(cls: str) -> Kind:
    return Kind(
        f"xarray {cls}",
        (f"xarray.{cls}",),
        write=lambda data: data.to_dict(data="array"),
        read=lambda parts: getattr(import_module("xarray"), cls).from_dict(parts),
    )


# pandas has many dtypes, and other packages add more. So these are read back before they count as stored.
CHECKED = (
    Kind("index", ("pandas.Index",), _write_index, _read_index, _show_index),
    Kind(
        "series",
        ("pandas.Series",),
        write=_write_series,
        read=_read_series,
        show=lambda parts: _labelled(parts["index"], parts["column"]["cells"]),
    ),
    Kind("frame", ("pandas.DataFrame",), _write_frame, _read_frame, _show_frame),
)
KINDS = (
    *CHECKED,
    Kind("timestamp", ("pandas.Timestamp",), _write_timestamp, _read_timestamp, first),
    Kind("NaT", ("pandas.NaTType",), lambda _: None, lambda _: _pandas().NaT),
    Kind("NA", ("pandas.NAType",), lambda _: None, lambda _: _pandas().NA),
    Kind(
        "pandas timedelta",
        ("pandas.Timedelta",),
        write=lambda span: [span.isoformat(), span.to_timedelta64()],
        read=lambda parts: _pandas().Timedelta(parts[1]),
        show=first,
    ),
    Kind(
        "period",
        ("pandas.Period",),
        write=lambda period: [str(period), period.ordinal, period.freqstr],
        read=lambda parts: _pandas().Period(ordinal=parts[1], freq=parts[2]),
        show=first,
    ),
    Kind(
        "interval",
        ("pandas.Interval",),
        write=lambda interval: {"left": interval.left, "right": interval.right, "closed": interval.closed},
        read=lambda parts: _pandas().Interval(**parts),
    ),
    _in_arrow_format("polars frame", "polars.DataFrame", _write_polars, _read_polars, lambda frame: frame.to_dicts()),
    _in_arrow_format(
        "polars series",
        "polars.Series",
        write=lambda series: _write_polars(series.to_frame()),
        read=lambda text: _read_polars(text).to_series(),
        as_lists=lambda series: series.to_list(),
    ),
    _in_arrow_format("arrow table", "pyarrow.Table", _write_arrow, _read_arrow, lambda table: table.to_pylist()),
    _in_arrow_format(
        "arrow batch",
        "pyarrow.RecordBatch",
        write=_write_arrow,
        read=lambda text: _read_arrow(text).to_batches()[0],
        as_lists=lambda rows: rows.to_pylist(),
    ),
    _in_arrow_format(
        "arrow chunks",
        "pyarrow.ChunkedArray",
        write=_write_arrow_column,
        read=lambda text: _read_arrow(text)[0],
        as_lists=lambda column: column.to_pylist(),
    ),
    _in_arrow_format(
        "arrow array",
        "pyarrow.Array",
        write=_write_arrow_column,
        read=lambda text: _read_arrow(text)[0].combine_chunks(),
        as_lists=lambda column: column.to_pylist(),
    ),
    _of_xarray("DataArray"),
    _of_xarray("Dataset"),
)
