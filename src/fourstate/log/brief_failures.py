"""For a reader that only sums a batch up: failures beyond the first many lose their last lines and times.

They can then share one state, so that a million failures cost little more than their ids.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Result
from fourstate.core.states import FAILED
from fourstate.core.transitions import TaskState

_KEPT_OF_EACH_CAUSE = 50_000


class BriefFailures:
    def __init__(self) -> None:
        self._seen: Counter[str | None] = Counter()
        self._shared: dict[TaskState, TaskState] = {}

    @property
    def has_dropped_any(self) -> bool:
        return bool(self._shared)

    def shorten(self, ledger: Ledger, records: Iterable[Record]) -> None:
        """`records` have just been folded into `ledger`."""
        by_cause: defaultdict[str | None, list[str]] = defaultdict(list)
        for record in records:
            if type(record) is Result and record.state is FAILED:
                by_cause[record.cause].append(record.id)
        for cause, ids in by_cause.items():
            room = max(_KEPT_OF_EACH_CAUSE - self._seen[cause], 0)
            self._seen[cause] += len(ids)
            ledger.abridge(ids[room:], self._shared)
