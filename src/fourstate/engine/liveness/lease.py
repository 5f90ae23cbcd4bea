"""A runner's proof of life for other hosts, kept by the store's server."""

from __future__ import annotations

from contextlib import suppress

from fourstate.errors import StoreError
from fourstate.stores.base import Server
from fourstate.system.host import Host

DEFAULT_LEASE = 30.0


class Lease:
    """Renewed by a thread of its own, so that a task that runs in the caller's thread cannot starve it."""

    def __init__(self, server: Server, runner: str, host: Host) -> None:
        from fourstate.stores.link import duration_from

        self._server = server
        self._runner = runner
        self._host = host
        self._seconds = duration_from("FOURSTATE_LEASE", DEFAULT_LEASE)
        self._renew()
        self._stop_renewing = host.repeat(self._try_to_renew, min(self._seconds / 6, 1.0), "lease")

    @property
    def is_current(self) -> bool:
        # The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
        by_monotonic, by_wall = self._renewed_at
        age = max(self._host.monotonic() - by_monotonic, self._host.now() - by_wall)
        return age < self._seconds * 2 / 3

    def _renew(self) -> None:
        asked_at = (self._host.monotonic(), self._host.now())
        self._server.renew(self._runner, self._seconds)
        self._renewed_at = asked_at

    def _try_to_renew(self) -> None:
        with suppress(StoreError):
            self._renew()

    def close(self) -> None:
        self._stop_renewing()
        with suppress(StoreError):
            self._server.renew(self._runner, 0)
