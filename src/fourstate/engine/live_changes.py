"""Passes on to a runner what people change while it runs: added tasks and new settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from fourstate.core.ledger import Ledger
from fourstate.core.quantities import seconds
from fourstate.core.records import Start
from fourstate.engine.deadlines import Deadlines
from fourstate.system.host import Host

if TYPE_CHECKING:
    from fourstate.core.scheduling.scheduler import Scheduler


class Adapter(Protocol):
    """The side of a run that knows its executor. By default it takes everything as it comes."""

    def take_additions(self, ids: list[str]) -> list[str]:
        """Get ready for these tasks, and return those that this run can carry out."""
        return ids

    def take_settings(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return them as far as this run can follow them. None turns an option off."""
        return settings


class TakesEverything(Adapter):
    pass


class LiveChanges:
    def __init__(
        self, ledger: Ledger, scheduler: Scheduler, deadlines: Deadlines, adapter: Adapter, host: Host
    ) -> None:
        """What the ledger holds already is part of what the run began with."""
        self._ledger = ledger
        self._scheduler = scheduler
        self._deadlines = deadlines
        self._adapter = adapter
        self._host = host
        self._arrivals_read = len(ledger.amendments.arrivals)
        self._settings_read = len(ledger.amendments.settings)

    def take_in(self) -> None:
        amendments = self._ledger.amendments
        if self._arrivals_read < len(amendments.arrivals):
            ids = amendments.arrivals[self._arrivals_read :]
            self._scheduler.admit(self._adapter.take_additions(ids))
            self._arrivals_read += len(ids)
        while self._settings_read < len(amendments.settings):
            settings = self._adapter.take_settings(amendments.settings[self._settings_read].options)
            self._settings_read += 1
            self._scheduler.change(settings)
            if "timeout" in settings:
                self._change_timeout(settings["timeout"])

    def _change_timeout(self, timeout: str | float | None) -> None:
        """It holds for the tasks in hand too, from when each started."""
        self._deadlines.task_limit = None if timeout is None else seconds(timeout)
        for job in self._scheduler.hand.busy.values():
            if isinstance(job, Start):
                self._deadlines.restart(job, elapsed=max(self._host.now() - job.at, 0.0))
