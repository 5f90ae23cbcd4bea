"""`export`: a batch as a table, with the input's columns and then what became of each task."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.status import next_of
from fourstate.api.reading.tasks import LoggedTask, read_tasks
from fourstate.core.spend import TotalSpend
from fourstate.core.states import NO_TRACE
from fourstate.core.summary import runs_a_function
from fourstate.core.tasklist.identity import BY_COLUMN
from fourstate.core.tasklist.rows import Row, column_key
from fourstate.log import history

_MOST_COLUMNS = 1000


class Table:
    """In a row, times are epoch seconds, and the cell at `output_at` is a `StoredOutput`."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.holds_values = runs_a_function(reader.ledger)
        self._inputs = _InputColumns(reader)
        columns = self._inputs.names
        output = "value" if self.holds_values else "output"
        own = ["state", "cause", "step", "attempts", "started", "ended", "seconds", "exit_code"]
        own += [output, "detail", "next", "decided_by"]
        self._has_spend = reader.ledger.spent.is_reported
        if self._has_spend:
            own += ["usd", "input_tokens", "output_tokens", "usd_note"]
        if self._inputs.some_are_not_rows:
            own.insert(0, "input")
        # Without columns the id leads. With them it comes last, unless a column is the id already.
        if not columns:
            own.insert(0, "id")
        elif not self._inputs.hold_the_id:
            own.append("id")
        self._own = own
        taken = set(map(column_key, columns))
        self.header = [*columns, *(_unlike(name, taken) for name in own)]
        self.output_at = len(columns) + own.index(output)
        self.times_at = [len(columns) + own.index(name) for name in ("started", "ended")]

    def rows(self) -> Iterator[list[Any]]:
        columns = self._inputs.names
        for task in read_tasks(self._reader):
            own = self._own_cells(task)
            if self._has_spend:
                own |= _spend_cells(task.spent())
            row: dict[str, Any] = {}
            if columns and isinstance(task.input, dict):
                row = Row(task.input) if self._inputs.are_from_a_header else task.input
                own["input"] = None
            yield [*map(row.get, columns), *map(own.get, self._own)]

    def _own_cells(self, task: LoggedTask) -> dict[str, Any]:
        current = task.current
        started, ended = history.times(task.attempts)
        result = task.attempts[-1].result if task.attempts else None
        cause = current.cause
        if not cause and result and result.state == current.state:
            cause = result.cause
        decision = task.decision
        output = task.value() if self.holds_values else task.output(partial=False)
        return {
            "id": task.id,
            "input": task.input,
            "state": current.state,
            "cause": cause,
            "step": None if current.state == NO_TRACE else current.open_step or current.step,
            "attempts": current.attempts,
            "started": started,
            "ended": ended,
            "seconds": round(ended - started, 3) if started and ended else None,
            "exit_code": result.exit if result else None,
            "output": output,
            "value": output,
            "detail": current.detail,
            "next": next_of(self._reader.ledger, task.id, current),
            "decided_by": ": ".join(filter(None, (decision.by, decision.note))) if decision else None,
        }


def _spend_cells(spent: TotalSpend) -> dict[str, Any]:
    if not spent.is_reported:
        return {}
    notes = []
    if spent.estimated:
        notes.append("estimate")
    if spent.unpriced:
        notes.append("at least" if spent.priced else "unknown")
    return {
        "usd": spent.usd,
        "input_tokens": spent.input_tokens if spent.has_figures else None,
        "output_tokens": spent.output_tokens if spent.has_figures else None,
        "usd_note": ", ".join(notes) or None,
    }


class _InputColumns:
    """A file's header gives them. Otherwise they are the keys that the inputs have."""

    def __init__(self, reader: Reader) -> None:
        listed = reader.ledger.listed
        self.names: list[str] = []
        self.are_from_a_header = False  # only then may a row spell a column in another way
        self.some_are_not_rows = False  # an input that is merely its id needs no column
        self.hold_the_id = True
        if listed and listed.columns:
            self.names = listed.columns
            self.are_from_a_header = True
            self.hold_the_id = listed.rule == BY_COLUMN + "id"
        else:
            self._gather(reader)

    def _gather(self, reader: Reader) -> None:
        keys: dict[str, None] = {}
        for task in read_tasks(reader, events=False):
            if isinstance(task.input, dict) and task.input:
                keys.update(dict.fromkeys(task.input))
                self.hold_the_id &= str(task.input.get("id")) == task.id
            else:
                self.some_are_not_rows |= task.input != task.id
                self.hold_the_id = False
            if len(keys) > _MOST_COLUMNS:
                self.some_are_not_rows = True
                return
        self.names = list(keys)


def _unlike(name: str, taken: set[str]) -> str:
    """Our column gives way to the user's: an address has a state too."""
    return _unlike(f"task_{name}", taken) if name in taken else name
