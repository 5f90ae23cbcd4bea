"""What is found out about the repository before any task starts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from fourstate.core.records import Work
from fourstate.core.spelling import either, option
from fourstate.errors import UsageError
from fourstate.executors.command.worktrees.repository import ref_name
from fourstate.system.git import Git, GitError, shown

_RUNS_A_FILE = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl")
_MOST_NAMED = 5


def is_in_repository() -> bool:
    try:
        return bool(Git(".").top())
    except GitError:
        return False


def first_commit(git: Git, batch: str) -> str:
    """The commit that a new batch's tasks begin from."""
    try:
        git.top()
        head = git.commit_of("HEAD")
    except GitError as error:
        raise UsageError(
            f"{option('worktree', True)} needs a git repository, and this folder is in none ({error}). Nothing ran."
        ) from None
    if head is None:
        raise UsageError(
            "This repository has no commit yet, so the tasks' branches have nowhere to begin. Nothing ran. "
            f"Make a first commit, or say {option('no_worktree', True)}."
        )
    for branch in "fourstate", f"fourstate/{ref_name(batch)}":
        if git.commit_of(f"refs/heads/{branch}"):
            raise UsageError(
                f"The branch {branch} keeps git from making the tasks' branches under {branch}/. Nothing ran. "
                f"Rename it: git branch -m {branch} {branch}-work"
            )
    return head


def left_out(git: Git, base: str, list_file: str | None) -> Iterator[str]:
    """Notices about what the user has, and the tasks will not."""
    if git.commit_of("HEAD") != base:
        how = either(command="with -b NAME", library="under another name")
        yield (
            f"Tasks begin from {base[:7]}, the commit that this batch began with, and not from your HEAD. "
            f"A list of new tasks, run as a batch of its own {how}, begins from HEAD."
        )
    top = git.top()
    paths = [path for path in git.uncommitted() if os.path.join(top, path) != list_file]
    if paths:
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        yield (
            f"Each task begins from the commit {base[:7]}, so your uncommitted edits are left out: "
            f"{shown(', '.join(paths[:_MOST_NAMED]))}{more}."
        )


def has_file(git: Git, commit: str, path: str) -> bool:
    """By a path from git's folder. An absolute one names the user's own file, and never the commit's."""
    return not os.path.isabs(path) and not git.attempt("cat-file", "-e", f"{commit}:./{path}", codes=(0, 1, 128))[0]


def refuse_missing_programs(git: Git, base: str, work: Work, inspect: str | None) -> None:
    """A checker that is missing from the trees would fail each task after its work had been paid for."""
    commands = [list(work.words)]
    for script in filter(None, (work.script, *work.then, inspect)):
        commands += [command.split() for command in re.split(r"[;&|\n(]", script)]
    for words in filter(None, commands):
        is_interpreted = len(words) > 1 and _RUNS_A_FILE.fullmatch(os.path.basename(words[0]))
        programs = [words[0]] if "/" in words[0] else []
        programs += words[1:2] if is_interpreted else []
        for program in programs:
            if os.path.isabs(program) or not os.path.isfile(program):
                continue
            if not has_file(git, base, program):
                raise UsageError(
                    f"{program} is not in the commit {base[:7]}, so it will be missing from the tasks' trees. Nothing "
                    f"ran. Give its full path, {os.path.abspath(program)}, or put it there with {option('setup')}."
                )
