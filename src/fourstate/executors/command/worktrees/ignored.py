"""The files in a tree that git ignores. Some are a task's results, and some are only caches."""

from __future__ import annotations

import os

from fourstate.system.git import Git

_CACHE_NAMES = frozenset(("node_modules", "__pycache__", ".git"))
_CACHE_MARKS = frozenset(("CACHEDIR.TAG", "pyvenv.cfg"))  # cargo, pytest, mypy, ruff, uv and venv leave these


def ignored_files(git: Git) -> list[str]:
    """Their paths from the top of the tree, but for caches and installed dependencies, which can be made again."""
    return [path for path in _others(git, "--ignored") if not path.endswith("/")]


def untracked_caches(git: Git) -> list[str]:
    """The folders of caches and dependencies that git has not been told to ignore. Each ends with a slash."""
    return [path for path in _others(git) if path.endswith("/")]


def _others(git: Git, *options: str) -> list[str]:
    paths = []
    for entry in git("ls-files", "-z", "--others", *options, "--exclude-standard", "--directory").split("\0")[:-1]:
        if entry.endswith("/"):
            paths += files_under(git.folder, entry.rstrip("/"))
        else:
            paths.append(entry)
    return list(dict.fromkeys(paths))


def files_under(top: str, start: str) -> list[str]:
    """A cache stands as its folder."""
    paths = []
    for folder, subfolders, names in os.walk(os.path.join(top, start)):
        if os.path.basename(folder) in _CACHE_NAMES or not _CACHE_MARKS.isdisjoint(names):
            paths.append(os.path.relpath(folder, top) + "/")
            subfolders.clear()
            continue
        for name in names:
            path = os.path.join(folder, name)
            if name != ".git" and (os.path.isfile(path) or os.path.islink(path)):
                paths.append(os.path.relpath(path, top))
    return paths
