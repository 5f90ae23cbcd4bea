"""Each task's number, for `{#}`: its place among all the tasks that the batch has ever listed.

The numbers follow from the order of the log's list records, so they take no room and never change.
"""

from __future__ import annotations

from fourstate.core.records import Listed, Renamed, Repaired, Rows
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.log.history import LIST_LINES
from fourstate.log.journal import Journal


class TaskNumbers:
    def __init__(self, journal: Journal | None) -> None:
        self.by_id: dict[str, int] = {}
        self._count = 0
        staged: dict[str, list[str]] = {}
        for record in journal.scan(*LIST_LINES, b'{"type":"repair"') if journal else ():
            if isinstance(record, Rows):
                staged.setdefault(record.token, []).extend(record.ids)
            elif isinstance(record, Listed):
                for id in staged.pop(record.token, ()):
                    self.give(id)
            elif isinstance(record, Renamed):
                moved = {new: self.by_id.pop(old) for old, new in record.ids.items() if old in self.by_id}
                self.by_id.update(moved)
            elif isinstance(record, Repaired) and record.listing != "whole":
                raise UsageError(
                    "Part of this batch's list was lost to damage, so {#} could give a task another's number. "
                    f"Nothing ran. Name the results by {{id}} instead, or start afresh with {option('new', True)}."
                )

    def give(self, id: str) -> int:
        """The task's number: the next one, if it has none yet."""
        if id not in self.by_id:
            self._count += 1
            self.by_id[id] = self._count
        return self.by_id[id]
