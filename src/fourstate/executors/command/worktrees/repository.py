"""The user's repository, as far as the tasks' trees share it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fourstate.core.hashing import blake2b
from fourstate.system import disk
from fourstate.system.git import Git, GitError

_LONGEST_NAME = 60


def ref_name(text: str) -> str:
    """`text` as one part of a branch's name. If it has to change, a hash keeps it apart from others."""
    safe = re.sub(r"[^\w.-]+|\.\.+|\.(?=lock$)", "-", text)
    safe = safe.encode()[:_LONGEST_NAME].decode(errors="ignore").strip(".-")
    if safe == text:
        return safe
    return f"{safe}-{blake2b(text.encode(), digest_size=4).hexdigest()}".lstrip("-")


class Combined(NamedTuple):
    commit: str | None  # None if they conflict
    conflicts: list[str]


class Repository:
    def __init__(self, git: Git) -> None:
        self.git = git

    @cached_property
    def shared_folder(self) -> Path:
        """The .git folder that all of its worktrees share."""
        return Path(self.git.folder, self.git("rev-parse", "--git-common-dir"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """git trips over a worktree that is half registered, so ours come and go one at a time."""
        with disk.locked(self.shared_folder):
            yield

    def tip(self, branch: str) -> str | None:
        return self.git.commit_of(f"refs/heads/{branch}")

    def checked_out_in(self, branch: str) -> str:
        return self.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")

    def move(self, branch: str, commit: str | None) -> None:
        """Point one of our branches at `commit`. None deletes it."""
        self._update(f"refs/heads/{branch}", commit)

    def keep(self, branch: str, commit: str, label: str) -> str:
        """Keep a commit under a ref that is no branch, and return that."""
        stem = f"refs/{branch}/{label}"
        number = 1
        while self.git.commit_of(f"{stem}-{number}") not in (None, commit):
            number += 1
        self._update(f"{stem}-{number}", commit)
        return f"{stem}-{number}"

    def last_kept(self, branch: str, label: str) -> str | None:
        pattern = f"refs/{branch}/{label}-*"
        return self.git("for-each-ref", "--count=1", "--sort=-version:refname", "--format=%(refname)", pattern) or None

    def _update(self, ref: str, commit: str | None) -> None:
        with suppress(OSError):  # a kill may have left the ref's lock, and nobody else writes this ref
            os.unlink(self.shared_folder / f"{ref}.lock")
        self.git("update-ref", *([ref, commit] if commit else ["-d", ref]))

    def are_alike(self, one: str, other: str) -> bool:
        """Whether two commits hold the same files."""
        return self.git.holds("diff-tree", "--quiet", one, other)

    def brought_in_by(self, commit: str) -> list[str]:
        """The commits that merging this one would add to HEAD. There are none if a rebase or a squash took them in."""
        commits = self.git("rev-list", "--no-merges", commit, "^HEAD").split()
        if not commits:
            return []
        combined = self.combine("HEAD", commit, "A trial").commit
        return [] if combined and self.are_alike("HEAD", combined) else commits

    def combine(self, ours: str, theirs: str, message: str) -> Combined:
        """Merge two commits without touching any work tree, index or ref."""
        git = self.git
        if git.contains(ours, theirs):
            return Combined(ours, [])
        if git.contains(theirs, ours):
            return Combined(theirs, [])
        code, output = git.attempt(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs, codes=(0, 1, 129)
        )
        if code == 129:
            raise GitError("Merging needs git 2.38 or later. Upgrade git, or merge the tasks' branches by hand.")
        tree, *conflicts = output.rstrip("\0").split("\0")
        return Combined(None if code else git.commit_tree(tree, [ours, theirs], message), conflicts)
