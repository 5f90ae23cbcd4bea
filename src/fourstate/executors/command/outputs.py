"""Tells the files that a command only reads from those that its tasks write, by what has changed when a run ends.

In `render --config site.yaml {} index.js`, nothing says that the last word is an output. But a file that a run has
made or changed is no part of the work, and a fact in the log says so to later runs.
"""

from __future__ import annotations

from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.records import Fact, Result, Start, Work
from fourstate.core.states import FAILED
from fourstate.core.tasklist.reads import ABSENT
from fourstate.executors.command.reads import PassedFile, WorkReads
from fourstate.log import history
from fourstate.log.journal import Journal

_OUTPUTS = "outputs"


class Outputs:
    def __init__(self, work: Work, ledger: Ledger, list_file: str | None) -> None:
        self._work = work
        self._list_file = list_file
        recorded = _recorded(ledger)
        found = WorkReads(work, recorded["names"], list_file)
        self._at_start = found.passed
        self._left: dict[str, str] = dict(recorded["left"])  # by name, the digests that tasks seem to have left
        self.doubted: list[str] = []
        """Files that have changed since a run was cut off, and are taken for its outputs."""
        before = {name: digest for step in (ledger.plan.reads if ledger.plan else ()) for name, digest in step.items()}
        for name, file in found.passed.items():
            is_changed = before.get(name, file.digest) != file.digest and self._left.get(name) != file.digest
            if is_changed and not file.is_like_an_input and recorded["attempts"] != _attempts(ledger):
                self._left[name] = file.digest
                self.doubted.append(name)
            if name in before and self._left.get(name) == file.digest:
                found.restore(name, before[name])
        self.reads = found.by_step()

    def fact(self, journal: Journal) -> Fact | None:
        """What to record as the run ends, unless the log says it already."""
        recorded = _recorded(journal.ledger)
        passed = WorkReads(self._work, recorded["names"], self._list_file).passed
        if not passed:
            return None
        names = set(recorded["names"])
        for name, file in passed.items():
            at_start = self._at_start.get(name)
            if at_start and at_start.digest == file.digest:
                continue
            if at_start is None or at_start.digest == ABSENT or not file.is_like_an_input:
                names.add(name)
            elif _changed_in_last_task(file, journal):  # else a person edited it, and later tasks left it alone
                self._left[name] = file.digest
        data = {"names": sorted(names), "left": self._left, "attempts": _attempts(journal.ledger)}
        return None if data == recorded else Fact(_OUTPUTS, journal.host.now(), data)


def _recorded(ledger: Ledger) -> dict[str, Any]:
    fact = ledger.fact(_OUTPUTS)
    return fact.data if fact else {"names": [], "left": {}, "attempts": 0}


def _attempts(ledger: Ledger) -> int:
    return sum(task.attempts for task in ledger.tasks.values())


def _changed_in_last_task(file: PassedFile, journal: Journal) -> bool:
    """Whether it has changed since the last task began that did not fail."""
    from fourstate.engine.file_stamps import look_at

    began: dict[str, float] = {}
    latest = 0.0
    for id, event in history.events(journal):
        if isinstance(event, Start) and event.step == 1:
            began[id] = event.at
        elif isinstance(event, Result) and event.exit == 0 and event.state != FAILED:
            latest = max(latest, began.get(id, 0.0))
    found = look_at("", file.path)
    return found is not None and found.may_have_changed_since(latest)
