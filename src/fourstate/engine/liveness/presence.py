"""A runner's proof of life: a lock on its host and, with a store on a server, a lease."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from msgspec.structs import replace

from fourstate.core.records import Joined, Result, decode, encode
from fourstate.engine.liveness import live_folder, slots
from fourstate.log import payloads
from fourstate.stores.base import Log, Server, store_error
from fourstate.system import disk
from fourstate.system.host import Host, user_name
from fourstate.system.processes import in_forked_child

if TYPE_CHECKING:
    from fourstate.engine.liveness.lease import Lease

_BEAT_BYTES = 32
_LEAST_RESERVE = 1 << 16
_RESERVE_A_SLOT = 2 * payloads.INLINE_BYTES + 1024
_MOST_RESERVE = 1 << 22
_held: WeakSet[Presence] = WeakSet()


def presence_path(log: Log, runner: str) -> str:
    return f"{live_folder(log)}/{runner}"


class Presence:
    """The lock file also holds the runner's last sign of life, and results that the log would not take.

    Room for those is claimed beforehand, since a full disk is one reason for the log to refuse.
    """

    def __init__(self, log: Log, host: Host, jobs: int, *, flushes: bool) -> None:
        self._log = log
        self._host = host
        self.joined = Joined(
            runner=os.urandom(4).hex(),
            at=host.now(),
            host=host.name(),
            user=user_name(),
            pid=os.getpid(),
            boot=host.boot(),
            born=round(host.uptime() + 0.001, 3),
            jobs=jobs,
            flushes=flushes,
        )
        self._fd = -1
        self._lease: Lease | None = None
        try:
            self._hold()
            if log.server:
                self._lease = self._take_lease(log.server)
        except BaseException as error:
            self.close(left=True)
            if isinstance(error, OSError):
                raise store_error(f"write to {live_folder(self._log)}", error) from error
            raise
        _held.add(self)

    def _take_lease(self, server: Server) -> Lease:
        from fourstate.engine.liveness.lease import Lease

        return Lease(server, self.joined.runner, self._host)

    @property
    def _path(self) -> str:
        return presence_path(self._log, self.joined.runner)

    def _hold(self) -> None:
        disk.make_folder(self._log.folder)
        disk.make_folder(live_folder(self._log), durably=False)  # `_keep` syncs it, if it comes to matter
        self._drop_lock()
        draft = f"{self._path}.draft"  # so that the file is never there without its lock
        self._fd = disk.create(draft)
        disk.lock(self._fd)
        reserve = _LEAST_RESERVE + (self.joined.jobs - 1) * _RESERVE_A_SLOT
        disk.reserve(self._fd, min(reserve, _MOST_RESERVE))
        os.rename(draft, self._path)

    @property
    def may_start(self) -> bool:
        return self._lease is None or self._lease.is_current

    def beat(self) -> None:
        with suppress(OSError):
            if not os.fstat(self._fd).st_nlink and (self._log.server or os.path.exists(self._log.where)):
                self._hold()  # the store was deleted, and is back
            disk.write_at(self._fd, (b"%.3f" % self._host.uptime()).ljust(_BEAT_BYTES), 0)

    def keep_unsent(self, results: list[Result]) -> bool:
        """Leave results where the next fourstate on this host will find them. False if that failed too."""
        if self._keep(results):
            return True
        return self._keep([replace(one, out=payloads.lost(one.out), err=payloads.lost(one.err)) for one in results])

    def _keep(self, results: list[Result]) -> bool:
        data = encode(results) + b"\0"
        try:
            if disk.write_at(self._fd, data, _BEAT_BYTES) < len(data):
                return False
            self._host.sync(self._fd)
            disk.sync_folder(live_folder(self._log))
            disk.sync_folder(self._log.folder)
            return os.fstat(self._fd).st_nlink > 0
        except OSError:
            return False

    def clear_slots(self) -> None:
        slots.remove_files(self._log, self.joined.runner, but_presence=True)

    def close(self, *, left: bool) -> None:
        """Unless the log says that the runner `left`, its files stay for whoever recovers its tasks."""
        if self._lease:
            self._lease.close()
        if left:
            slots.remove_files(self._log, self.joined.runner)
        self._drop_lock()
        _held.discard(self)

    def _drop_lock(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1


def _drop_locks_in_child() -> None:
    # A child that user code forked must not keep a dead runner looking alive.
    for presence in _held:
        presence._drop_lock()


in_forked_child(_drop_locks_in_child)


def last_beat(log: Log, runner: str) -> float:
    with suppress(OSError, ValueError), open(presence_path(log, runner), "rb") as file:
        return float(file.read(_BEAT_BYTES))
    return 0.0


def unsent_results(log: Log, runner: str) -> list[Result]:
    results = []
    with suppress(OSError, ValueError):
        for line in disk.read_file(presence_path(log, runner))[_BEAT_BYTES:].partition(b"\0")[0].splitlines():
            results += [record for record in decode(line) if isinstance(record, Result)]
    return results
