"""`Batch.show` and `Batch.export`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import msgspec

from fourstate.api.location import Location
from fourstate.api.reading import destination
from fourstate.api.reading.details import show
from fourstate.api.reading.reader import open_batch
from fourstate.api.reading.table import Table
from fourstate.library.notices import hints_for, say
from fourstate.views import details
from fourstate.views.table import TableWriter


class ShownTask(dict[str, Any]):
    """The fields of `fourstate show --json`, as keys and as attributes. It prints as `fourstate show` does."""

    def __init__(self, fields: dict[str, Any], text: str) -> None:
        super().__init__(fields)
        self._text = text

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"A shown task has no {name!r}. It has: {', '.join(self)}.") from None

    def __str__(self) -> str:
        return self._text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._text)


def show_task(location: Location, id: str) -> ShownTask:
    with location, open_batch(location, warn=say) as reader:
        task = show(reader, id)
        fields = msgspec.json.decode(msgspec.json.encode(details.as_json(task)))
        return ShownTask(fields, "\n".join(details.as_lines(task, hints_for(location))))


def export(location: Location, path: str | os.PathLike[str], format: str | None, delimiter: str | None) -> None:
    target = Path(path)
    writer = TableWriter(target, format, delimiter)
    with location, open_batch(location, warn=say) as reader:
        destination.save(reader, target, writer.chunks(Table(reader), for_a_file=True))
    writer.check_nothing_was_missing()
