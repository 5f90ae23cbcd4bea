"""Which file a program's name stands for. The checks before a run and the start of each task both ask here.

The C library's search would pass over a script with a bad #! line, and run another of that name.
"""

from __future__ import annotations

import os
from functools import lru_cache


def find_program(name: str, path: str | None = None, folder: str | None = None) -> str | None:
    """The file that a shell in `folder` would run now. An earlier task may have changed which that is."""
    if path is None:
        path = os.environ.get("PATH", os.defpath)
    for file in _candidates(name, path, folder):
        if os.access(file, os.X_OK) and not os.path.isdir(file):
            return file
    return None


@lru_cache(maxsize=64)
def _candidates(name: str, path: str, folder: str | None) -> list[str]:
    """Only the names are remembered. Which of them exist is asked at every start."""
    files = [name] if "/" in name else [f"{place or '.'}/{name}" for place in dict.fromkeys(path.split(os.pathsep))]
    return [os.path.join(folder, file) for file in files] if folder else files


def find_bash() -> str | None:
    """Its full path. Under cron, PATH may lack it."""
    found = find_program("bash") or find_program("bash", os.defpath)
    return found and os.path.abspath(found)
