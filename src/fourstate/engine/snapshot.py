"""A batch as it stands now, for those who only read: the log, plus what the kernel says of its runners."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from fourstate.core.ledger import Ledger
from fourstate.core.records import Decision, Note, Result
from fourstate.engine.liveness import Liveness, live_folder
from fourstate.errors import DamagedLog
from fourstate.log.journal import Journal

if TYPE_CHECKING:
    from fourstate.engine.liveness.recovery import Recovery


class Snapshot:
    """Its journal is for reading only, since its ledger holds findings that the log does not have yet."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.liveness = Liveness()
        self.findings: list[Result] = []  # in the ledger, and not in the log
        self.damage: DamagedLog | None = None
        try:
            if self._has_live_files() or self._has_runners():
                self._recovery.check_files()
        except DamagedLog as damage:
            self.damage = damage
        self.refresh()

    @property
    def ledger(self) -> Ledger:
        return self.journal.ledger

    @cached_property
    def _recovery(self) -> Recovery:
        """A batch that every runner has left needs none, and its status comes sooner without the import."""
        from fourstate.engine.liveness.recovery import Recovery

        return Recovery(self.journal)

    def _has_live_files(self) -> bool:
        try:
            return bool(os.listdir(live_folder(self.journal.log)))
        except OSError:
            return False

    def _has_runners(self) -> bool:
        self.journal.catch_up()
        return bool(self.ledger.runners)

    def refresh(self) -> None:
        """Look again. A damaged log is shown as `repair` would leave it."""
        if self.damage is None:
            try:
                self._look()
                return
            except DamagedLog as damage:
                self.damage = damage
        from fourstate.engine.repair.in_memory import rebuild

        self.liveness = rebuild(self.journal, self.damage).liveness
        self.findings = []

    def _look(self) -> None:
        ledger = self.ledger
        ledger.retract()
        if not self._has_runners():
            self.liveness = Liveness()
            self.findings = []
            return
        self.liveness = self._recovery.look()
        found = [
            record for record in self._recovery.records(self.liveness) if isinstance(record, Result | Note | Decision)
        ]
        self.findings = [record for record in found if isinstance(record, Result)]
        ledger.suppose(found)
