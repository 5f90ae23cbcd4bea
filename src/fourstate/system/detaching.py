"""Carrying on in the background, with no terminal and no parent."""

from __future__ import annotations

import os

from fourstate.system import disk
from fourstate.system.signals import Signals


def detach(signals: Signals, messages: str) -> None:
    """From now on, stderr goes to the file `messages`."""
    disk.make_folder(disk.parent_of(messages))
    errors = disk.create(messages, os.O_WRONLY | os.O_APPEND)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.dup2(errors, 2)
    os.close(nothing)
    os.close(errors)
    signals.leave_the_session()
