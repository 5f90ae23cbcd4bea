"""Where a `Batch` is kept, and where it is used from."""

from __future__ import annotations

import os
import sys

from fourstate.api.location import Location
from fourstate.views.words import Hints


def hints_for(location: Location) -> Hints:
    """Commands that name the batch, and its store unless a command typed in this folder would find that."""
    return Hints(None if location.is_found_from_here() else location.safe_address, location.name)


def running_script() -> str:
    """The program that is running. A notebook or a prompt has no file, so its folder stands for it."""
    main = sys.modules.get("__main__")
    path: str | None = getattr(main, "__file__", None)
    # A launcher (pytest, ipykernel, a task runner) is the same file for everything that it launches.
    if path and os.path.isfile(path) and not _is_installed(path):
        return os.path.realpath(path)
    return f"Python in {os.getcwd()}"


def _is_installed(path: str) -> bool:
    beside_python = os.path.dirname(path) == os.path.dirname(sys.executable)
    return beside_python or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
