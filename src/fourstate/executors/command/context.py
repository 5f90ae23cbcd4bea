"""What a task, or a script that is asked about it, is given: its input and its environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, MutableMapping
from contextlib import suppress
from typing import Any

from fourstate.core.raw_bytes import bytes_of
from fourstate.core.records import Note, Output, Record, Result
from fourstate.core.states import SUCCEEDED, Cause
from fourstate.engine.liveness import slots
from fourstate.log import history, payloads
from fourstate.log.journal import Journal
from fourstate.system import disk

_LONGEST_ID = 32_000


class Context:
    def __init__(self, journal: Journal, owner: str, inputs: MutableMapping[str, Any]) -> None:
        """`owner` names the scratch files that it makes; `slots.remove_files` clears them away."""
        self._journal = journal
        self._owner = owner
        self._inputs = inputs
        self._numbers: dict[str, int] = {}
        self._step_outputs: dict[tuple[str, int], Output] = {}
        self._copies: dict[int, str] = {}  # by slot, the last of `_previous_output`
        self.base = {name: value for name, value in os.environb.items() if name != b"FOURSTATE_PREVIOUS"}
        self.base[b"FOURSTATE_BATCH"] = journal.log.name.encode()
        self.base[b"PWD"] = _this_folder(self.base.get(b"PWD", b""))

    def input(self, id: str) -> Any:
        try:
            return self._inputs[id]
        except KeyError:  # a removed row, or one that another runner added
            self.load_inputs()
            return self._inputs[id]

    def number(self, id: str) -> int:
        if id not in self._numbers:  # the first to be asked for, or one that was added since
            from fourstate.log.numbers import TaskNumbers

            self._numbers = TaskNumbers(self._journal).by_id
        return self._numbers[id]

    def load_inputs(self) -> None:
        tasks = self._journal.ledger.tasks
        known = self._inputs
        unfinished = {id for id, task in tasks.items() if task.next or task.state != SUCCEEDED}
        known.update(history.inputs(self._journal, unfinished.difference(known)))

    def environment(self, id: str, key: str, attempt: int, step: int | str, slot: int) -> dict[bytes, bytes]:
        env = self.base.copy()
        # An id that no variable can hold belongs to a task that takes its input on stdin.
        env[b"FOURSTATE_ID"] = bytes_of(id if len(id) < _LONGEST_ID and "\0" not in id else key)
        env[b"FOURSTATE_KEY"] = key.encode()
        env[b"FOURSTATE_ATTEMPT"] = b"%d" % attempt
        env[b"FOURSTATE_SLOT"] = b"%d" % (slot + 1)
        env[b"FOURSTATE_STEP"] = str(step).encode()
        if isinstance(step, int) and step > 1:
            env[b"FOURSTATE_PREVIOUS"] = self._previous_output(id, step, slot, f"{key}-{attempt}-{step}")
        return env

    def note_outputs(self, records: Iterable[Record], steps: int) -> None:
        """Keep each step's output at hand for the next step, until the task has succeeded."""
        for record in records:
            if isinstance(record, Result) and record.cause == Cause.BETWEEN_STEPS:
                self._step_outputs[record.id, record.step] = record.out
            elif isinstance(record, Result) and record.state == SUCCEEDED:
                for step in range(1, steps + 1):
                    self._step_outputs.pop((record.id, step), None)

    def _previous_output(self, id: str, step: int, slot: int, name: str) -> bytes:
        journal = self._journal
        if (id, step - 1) not in self._step_outputs:
            midway = {other for other, task in journal.ledger.tasks.items() if task.step > 1 and task.next} | {id}
            for other, event in history.events(journal, midway):
                if isinstance(event, Result):
                    self._step_outputs[other, event.step] = event.out
                elif isinstance(event, Note) and event.kind == "steps" and event.data:
                    outputs = {new: self._step_outputs.pop((other, old), "") for old, new in event.data["moved"]}
                    self._step_outputs.update(((other, new), output) for new, output in outputs.items())
        # A copy, so that a checker that moves or edits the file does no harm to what is stored.
        # No two have one name, or what a step made beside it, as gzip does, would be found by another task.
        if slot in self._copies:
            disk.remove_file(self._copies[slot])
        path = self._copies[slot] = slots.output_path(journal.log, self._owner, slot, f"{name}.previous")
        fd = _create(path)
        try:
            for chunk in payloads.chunks(journal.log, self._step_outputs.get((id, step - 1), "")):
                disk.write_all(fd, chunk)
        finally:
            os.close(fd)
        return os.fsencode(path)


def _create(path: str) -> int:
    try:
        return disk.create(path)
    except FileNotFoundError:
        disk.make_folder(disk.parent_of(path))
        return disk.create(path)


def _this_folder(inherited: bytes) -> bytes:
    """PWD as a shell sets it, since a task may start without one. A name that leads here through a link is kept."""
    with suppress(OSError):
        if os.path.isabs(inherited) and os.path.samefile(inherited, "."):
            return inherited
    return os.getcwdb()
