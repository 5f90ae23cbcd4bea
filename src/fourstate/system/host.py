"""The machine that the engine runs on: its clocks, its name, its boot and its processes."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache

from fourstate.system import disk, filesystems, processes
from fourstate.system.kernel import native
from fourstate.system.processes import Process, Trail


def clock() -> float:
    """The time as records hold it."""
    return time.time_ns() // 1_000_000 / 1000


def host_name() -> str:
    return os.environ.get("FOURSTATE_HOST") or os.uname().nodename


def user_name() -> str:
    return _name_of(os.geteuid())


@cache
def _name_of(user: int) -> str:
    import pwd

    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)


class Host:
    """All that the engine asks of its machine. A journal carries one, so a simulation can pass in its own."""

    now = staticmethod(clock)
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)
    name = staticmethod(host_name)

    def random(self) -> float:
        from random import random  # slow to import, and only a retry needs it

        return random()

    def uptime(self) -> float:
        """Now, on the clock that dates the birth of processes."""
        return native.uptime()

    def boot(self) -> str:
        """Names the processes that can be seen from here: the kernel's boot, a slash, and the container."""
        return native.boot_id()

    def has_rebooted_since(self, boot: str) -> bool:
        return boot.partition("/")[0] != self.boot().partition("/")[0]

    def can_see(self, boot: str, user: str) -> bool:
        """Whether any process that `user` started under `boot` would be found from here, if it were alive."""
        if boot == self.boot() or self.has_rebooted_since(boot):
            return True
        return native.sees_into_containers() and user_name() in (user, "root")

    def is_alive(self, process: Process) -> bool:
        return process.alive()

    def find(self, trails: Iterable[Trail]) -> dict[str, list[Process]]:
        return processes.find(trails)

    def sync(self, fd: int) -> None:
        disk.sync(fd)

    def flush(self, folders: Iterable[str]) -> None:
        filesystems.flush(folders)

    def repeat(self, deed: Callable[[], None], seconds: float, name: str) -> Callable[[], None]:
        """Do `deed` in a thread, `seconds` apart, until the function that is returned is called."""
        is_over = threading.Event()

        def work() -> None:
            while not is_over.wait(seconds):
                deed()

        def stop() -> None:
            is_over.set()
            thread.join()

        thread = threading.Thread(target=work, name=f"fourstate-{name}", daemon=True)
        thread.start()
        return stop


THIS_HOST = Host()
