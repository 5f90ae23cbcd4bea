"""What is in a task's tree and is not the task's work, such as the files that --setup made."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from fourstate.core.hashing import blake2b
from fourstate.executors.command.worktrees import setup_files
from fourstate.executors.command.worktrees.ignored import files_under, ignored_files, untracked_caches
from fourstate.system.git import Git, shown

Stamps = dict[str, tuple[int, int]]  # by path: its size and its time
_MOST_DIGESTED_BYTES = 1_000_000


class Extras(Struct):
    """Files are extras for as long as they stay as they were found. Paths are from the top of the tree."""

    of_setup: Stamps = {}
    of_checkers: Stamps = {}
    digests: dict[str, str] = {}  # of setup's links and small files, since making one again as it was is no edit
    folders: tuple[str, ...] = ()  # setup's clones and caches, such as node_modules/. They never go on the branch
    repositories: dict[str, str] = {}  # the commits of setup's clones and submodules
    set_up_at: int = 0  # in nanoseconds

    def came_from_setup(self, path: str) -> bool:
        return shown(path) in self.of_setup or self._is_in_a_folder(path)

    def _is_in_a_folder(self, path: str) -> bool:
        return f"{shown(path)}/".startswith(self.folders)

    def is_as_setup_left_it(self, git: Git, path: str) -> bool:
        name = shown(path)
        if self._is_in_a_folder(path) or self.of_setup.get(name) == stamp_of(git, path):
            return True
        return name in self.digests and self.digests[name] == _digest(git, path)

    def written_in_folders(self, git: Git) -> list[str]:
        """The files in setup's folders and submodules that have been written since."""
        paths = [path for top in self.repositories for path in files_under(git.folder, top)]
        if self.folders:
            paths += filter(self._is_in_a_folder, git.uncommitted())
        files = (path for path in paths if "__pycache__/" not in path and not Path(git.folder, path).is_dir())
        return [path for path in files if stamp_of(git, path)[1] > self.set_up_at]

    def has_inner_commits(self, git: Git) -> bool:
        """Whether the task has made any in setup's clones or submodules, where no ref of ours can keep them."""
        still_there = (path for path in self.repositories if is_a_repository(git, path))
        return any(_commits(git, path) != self.repositories[path] for path in still_there)


def after_setup(git: Git) -> Extras:
    caches = tuple(untracked_caches(git))
    submodules = _submodules(git)
    uncommitted = [path for path in git.uncommitted() if not path.startswith(caches)]
    clones = [path for path in uncommitted if is_a_repository(git, path) and path not in submodules]
    folders = [*caches, *(f"{path}/" for path in clones)]
    made = uncommitted + ignored_files(git)
    extras = Extras(
        of_setup=stamps_of(git, made),
        digests={shown(path): digest for path in made if (digest := _digest(git, path))},
        folders=tuple(map(shown, folders)),
        repositories={path: _commits(git, path) for path in clones + submodules if path == shown(path)},
        set_up_at=time.time_ns(),
    )
    setup_files.list_as_ignored(git, folders + made)
    return extras


def is_a_repository(git: Git, path: str) -> bool:
    return Path(git.folder, path, ".git").exists()


def _submodules(git: Git) -> list[str]:
    """Those that are checked out."""
    if not Path(git.folder, ".gitmodules").exists():
        return []
    entries = git("ls-files", "-z", "--stage").split("\0")
    links = (entry.partition("\t")[2] for entry in entries if entry.startswith("160000"))
    return [path for path in links if is_a_repository(git, path)]


def _commits(git: Git, path: str) -> str:
    inner = git.inside(os.path.join(git.folder, path))
    return shown(f"{inner.commit_of('HEAD')} {inner('for-each-ref', 'refs/heads', 'refs/stash')}")


def stamps_of(git: Git, paths: list[str]) -> Stamps:
    return {shown(path): stamp_of(git, path) for path in paths}


def stamp_of(git: Git, path: str) -> tuple[int, int]:
    try:
        found = os.lstat(os.path.join(git.folder, path))
    except OSError:
        return 0, 0
    return found.st_size, found.st_mtime_ns


def _digest(git: Git, path: str) -> str | None:
    file = Path(git.folder, path)
    with suppress(OSError):
        if file.is_symlink():
            return f"-> {shown(os.readlink(file))}"
        if file.is_file() and file.stat().st_size <= _MOST_DIGESTED_BYTES:
            return blake2b(file.read_bytes(), digest_size=16).hexdigest()
    return None
