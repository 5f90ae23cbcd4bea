"""What a run or `status` found, and the values, which stay in the store until they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

from fourstate.api.location import Location
from fourstate.api.values import RAISE, MissingValues, Moment, ValueForm, empty_moment, how_to_rescue, this_moment
from fourstate.core import summary
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.spend import TotalSpend
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED, State, StopReason
from fourstate.errors import Incomplete, UsageError
from fourstate.library.notices import hints_for, say
from fourstate.views.words import some, tasks

Value = TypeVar("Value", covariant=True)
Missing = TypeVar("Missing")


class Report(Generic[Value]):
    """A whole batch at one moment, earlier runs included. Lists of ids are in list order."""

    def __init__(self, moment: Moment, stop: Stop | None, form: ValueForm, row_ids: list[str] | None = None) -> None:
        """For a frame, `row_ids` has each row's task."""
        status = moment.status
        self._moment = moment
        self._ledger = status.ledger
        self._form = form
        self._row_ids = row_ids
        self.name = str(moment.location.name)
        self.counts = {state.value: count for state, count in status.counts.items()}
        self.damage = status.damage
        """What is wrong with the log, if it is damaged. The states are then those that a repair would leave."""
        self.exit_code = status.exit_code
        """What the command would exit with."""
        self.complete = self.exit_code == summary.ALL_SUCCEEDED
        stop = stop if stop and stop.reason and not self.complete else None
        self.stopped = stop.reason.value if stop else None
        """Why the run ended early: "limit", "halt", "max tasks", "until", "signal" and so on."""
        self.stopped_detail = stop.detail if stop else ""
        pause = self._ledger.pause
        self.resets_at = pause.until if pause and not self.complete else None
        """When a limit's pause ends, in epoch seconds."""

    @classmethod
    def of_store(
        cls, location: Location, form: ValueForm, stop: Stop | None = None, row_ids: list[str] | None = None
    ) -> Report[Any]:
        moment = this_moment(location, say)
        if stop is None and (left := moment.status.left):
            stop = Stop(left.reason, left.detail)
        return cls(moment, stop, form, row_ids)

    @classmethod
    def of_nothing(cls, location: Location) -> Report[Any]:
        return cls(empty_moment(location), None, ValueForm())

    def _ids(self, state: State) -> list[str]:
        return [id for id, task in self._ledger.shown() if task.state == state]

    @cached_property
    def succeeded(self) -> list[str]:
        return self._ids(SUCCEEDED)

    @cached_property
    def failed(self) -> list[str]:
        return self._ids(FAILED)

    @cached_property
    def interrupted(self) -> list[str]:
        return self._ids(INTERRUPTED)

    @cached_property
    def no_trace(self) -> list[str]:
        return self._ids(NO_TRACE)

    @cached_property
    def running(self) -> list[str]:
        return self._ids(RUNNING)

    @cached_property
    def held(self) -> list[str]:
        """The tasks that wait for an inspection or a person before they may run."""
        return [id for id, task in self._ledger.shown() if task.held]

    @cached_property
    def errors(self) -> dict[str, str]:
        """The cause and message of each task that failed, was interrupted, or has a value that was not stored."""
        bad = (
            (id, task) for id, task in self._ledger.shown() if task.state in (FAILED, INTERRUPTED) or task.lacks_value
        )
        return {id: ": ".join(dict.fromkeys(filter(None, (task.cause, task.detail)))) for id, task in bad}

    @property
    def spent(self) -> TotalSpend:
        """What the whole batch has reported: `usd` (None if it has no price), `input_tokens` and `output_tokens`."""
        return self._ledger.spent

    @cached_property
    def cut_short(self) -> list[str]:
        """The requests whose answers were ended by a limit on tokens."""
        from fourstate.api.sending import was_cut_short

        values = self._moment.values(self.succeeded, ValueForm(), None)
        return [id for id, value in values if isinstance(value, dict) and was_cut_short(value)]

    def traceback(self, id: str) -> str:
        """The traceback of the task's last attempt, if that raised."""
        (id,) = self._known(id)
        return self._moment.traceback(id)

    @overload
    def values(self) -> list[Value]: ...
    @overload
    def values(self, *, missing: Missing) -> list[Value | Missing]: ...
    def values(self, *, missing: Any = RAISE) -> list[Any]:
        """Every task's value or, for a frame, every row's. Raises `Incomplete` for a gap, unless given `missing`."""
        if self._row_ids is not None:
            by_id = dict(self._read(list(dict.fromkeys(self._row_ids)), missing))
            return [by_id[id] for id in self._row_ids]
        return [value for _, value in self.items(missing=missing)]

    @overload
    def items(self) -> Iterator[tuple[str, Value]]: ...
    @overload
    def items(self, *, missing: Missing) -> Iterator[tuple[str, Value | Missing]]: ...
    def items(self, *, missing: Any = RAISE) -> Iterator[tuple[str, Any]]:
        """Each id with its value. Large values are read one at a time."""
        if missing is RAISE and (self._ledger.listed is None or self._ledger.list_in_doubt):
            raise Incomplete(f"The log does not have the whole list, so any value may be missing.\n{self}")
        removed = self._ledger.removed
        return self._read([id for id in self._ledger.tasks if id not in removed], missing)

    def value(self, id: str | int) -> Value:
        ((_, value),) = self._read(self._known(id), RAISE)
        return value  # type: ignore[no-any-return]

    def _known(self, id: str | int) -> list[str]:
        from fourstate.core.prefixes import full_id

        whole = full_id(self._ledger, str(id))
        if whole not in self._ledger.tasks:
            raise UsageError(f"This batch has no task {id!r}.")
        return [whole]

    def _read(self, ids: list[str], missing: Any) -> Iterator[tuple[str, Any]]:
        try:
            yield from self._moment.values(ids, self._form, missing)
        except MissingValues as lack:
            raise Incomplete(self._why_missing(lack.ids)) from None

    def _why_missing(self, ids: list[str]) -> str:
        text = f"There is no value for {tasks(len(ids))}: {some(ids[:20], len(ids), 60)}.\n"
        done = [id for id in ids if self._ledger.tasks[id].state == SUCCEEDED and self._ledger.tasks[id].next is None]
        if unstored := [id for id in done if self._ledger.tasks[id].lacks_value]:
            text += f"{how_to_rescue(unstored)}\n"
        if settled := [id for id in done if not self._ledger.tasks[id].lacks_value]:
            text += (
                f"Marked succeeded, with no value: {', '.join(map(repr, settled))}. Give it one with "
                f'batch.resolve({settled[0]!r}, "succeeded", value=...), or clear it with "rerun" and again=True.\n'
            )
        return f"{text}{self!r}\nprint(report) says what to do. For the values that there are: values(missing=None)."

    def __str__(self) -> str:
        from fourstate.views.status import as_lines

        notes = [self.damage] if self.damage else []
        if self.stopped == StopReason.LIMIT:
            notes.append("Run it again after that. wait=True sleeps until then, and now=True lifts the pause.")
        if self.held:
            notes.append(
                "A held task may have acted, so it does not run again by itself. Give inspect= a function that "
                'finds out, or decide with batch.resolve(id, "succeeded" | "failed" | "rerun").'
            )
        if self.failed and self.stopped != StopReason.HALT:
            notes.append("report.errors says why tasks failed, and retry_failed=True runs them again.")
        return "\n".join(as_lines(self._moment.status, hints_for(self._moment.location), notes=notes))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {state}" for state, count in self.counts.items() if count or state != RUNNING)
        why = f"; stopped: {self.stopped}" if self.stopped else ""
        return f"<Report of {self.name!r}: {counts}{why}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


Item = TypeVar("Item", covariant=True)


class Finished(Generic[Item, Value]):
    """One task's durable result."""

    __slots__ = ("_read", "error", "id", "item", "state")

    def __init__(self, id: str, item: Item, state: State, error: str, read: Callable[[], Value] | None) -> None:
        self.id = id
        self.item = item
        self.state: str = state.value
        self.error = error
        self._read = read

    @property
    def ok(self) -> bool:
        return self._read is not None

    @property
    def value(self) -> Value:
        """Raises `Incomplete` unless the task is `ok`."""
        if self._read is None:
            raise Incomplete(f"Task {self.id!r} has no value: {self.state} ({self.error}). Look at .ok first.")
        return self._read()

    def __repr__(self) -> str:
        error = f" ({self.error})" if self.error else ""
        return f"<Finished {self.id!r}: {self.state}{error}>"
