"""Keeps a laptop from going to sleep while a run is under way."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from fourstate.system.programs import find_program

_ARGUMENTS = {
    "caffeinate": ["-i"],
    "systemd-inhibit": ["--what=idle:sleep", "--who=fourstate", "--why=A batch is running"],
}
_CAME_WITH_LINUX = ("/usr/bin/systemd-inhibit", "/bin/systemd-inhibit")


@contextmanager
def kept_awake() -> Iterator[None]:
    """The helper runs `cat` on a pipe of ours, so it ends with this process, even after a kill -9."""
    with ExitStack() as undo:
        if command := _helper_command():
            from subprocess import DEVNULL, PIPE, Popen

            with suppress(OSError):
                # It has a session of its own, since Ctrl-C lets the tasks finish, which may take long.
                helper = Popen([*command, "cat"], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
                undo.enter_context(helper)
                undo.callback(helper.terminate)
        yield


def _helper_command() -> list[str] | None:
    for name, arguments in _ARGUMENTS.items():
        path = find_program(name)
        # Servers have it too. They do not sleep, and they log each refused request as a failed authorisation.
        if path and (path not in _CAME_WITH_LINUX or _has_a_battery()):
            return [path, *arguments]
    return None


def _has_a_battery() -> bool:
    with suppress(OSError):
        return any(name.startswith("BAT") for name in os.listdir("/sys/class/power_supply"))
    return False
