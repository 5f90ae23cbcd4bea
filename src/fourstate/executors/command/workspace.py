"""Noting a git work tree's state without touching it, and telling what has changed since.

A state is a git tree, made with a private index. Only its listings are stored, in a folder of ours. No file is copied.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import msgspec

from fourstate.core.records import Note
from fourstate.core.spelling import option
from fourstate.core.states import RUNNING
from fourstate.errors import UsageError
from fourstate.executors.command.phases import CommandAttempt, Companion
from fourstate.stores.base import Log
from fourstate.system import disk
from fourstate.system.git import Git, GitError, changed_files, how_changed, shown
from fourstate.system.host import clock


class Changes(msgspec.Struct):
    commits: list[str] = []
    """Each as "shorthash subject", oldest first. They may be on any branch, or in the stash."""
    files: list[tuple[str, str]] = []
    """Each path, from the top of the work tree, with "added", "modified" or "deleted"."""
    problem: str | None = None
    """What else a person should know, such as why the lists are missing."""


class WorkspaceNotes(Companion):
    """Notes the work tree's state before each attempt."""

    def __init__(self, folder: str) -> None:
        check(folder)
        self._folder = folder

    def prepare(self, attempt: CommandAttempt) -> None:
        start = attempt.start
        data = {"folder": self._folder, "state": snapshot(self._folder, objects_of(attempt.journal.log))}
        note = Note(id=start.id, state=RUNNING, attempt=start.attempt, at=clock(), kind="workspace", data=data)
        attempt.record([note])


def objects_of(log: Log) -> Path:
    return Path(log.folder, "workspace")


def check(folder: str) -> None:
    try:
        Git(folder).top()
    except GitError as error:
        raise UsageError(
            f"{option('workspace')} needs a git work tree, and {folder} is not usable as one ({error}). "
            "Name a folder inside a checkout, or leave the option out."
        ) from None


def snapshot(folder: str, objects: Path) -> dict[str, Any]:
    """HEAD, the branch, the tips of all branches and stashes, and the files' tree; or else {"error": why}."""
    try:
        git = Git(Git(folder).top())
        head = git.commit_of("HEAD")
        branch = git.branch()
        tips = git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
        if git.commit_of("refs/stash"):
            tips += git("rev-list", "--walk-reflogs", "refs/stash").split()
        tree = _write_tree(git, head, git.uncommitted(), objects)
    except (GitError, OSError) as error:
        return {"error": shown(str(error))}
    return {"head": head, "branch": branch and shown(branch), "tips": sorted(set(tips)), "tree": tree}


def _write_tree(git: Git, head: str | None, uncommitted: list[str], objects: Path) -> str:
    disk.make_folder(objects)
    files = ""
    links = ""  # what git would not hash: it stands in the tree as a submodule does
    for path in uncommitted:
        place = Path(git.folder, path)
        if (place / ".git").exists() and not place.is_symlink():
            inner = git.inside(str(place))
            links += f"160000 {_write_tree(inner, inner.commit_of('HEAD'), inner.uncommitted(), objects)}\t{path}\0"
        elif place.is_fifo() or place.is_socket() or (place.is_file() and not os.access(place, os.R_OK)):
            links += f"160000 {git('hash-object', '--stdin', input=str(place.stat().st_mtime_ns))}\t{path}\0"
        else:
            files += f"{path}\0"
    with git.with_private_index() as private:
        private("read-tree", head or "--empty")
        private("update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin", input=files)
        if links:
            private("update-index", "-z", "--index-info", input=links)
        return private.with_env(GIT_OBJECT_DIRECTORY=str(objects))("write-tree", "--missing-ok")


def changes(folder: str, objects: Path, before: dict[str, Any], after: dict[str, Any] | None = None) -> Changes:
    """The commits and files changed between two snapshots, or between one and now."""
    after = after or snapshot(folder, objects)
    for when, state in ("before", before), ("after", after):
        if "error" in state:
            return Changes(problem=f"the work tree could not be read {when} the attempt: {state['error']}")
    try:
        return _compare(Git(Git(folder).top()), objects, before, after)
    except GitError as error:
        return Changes(problem=f"the history could not be read: {error}")


def _compare(git: Git, objects: Path, before: dict[str, Any], after: dict[str, Any]) -> Changes:
    old_tips = [before["head"], *before.get("tips", ())]
    new_tips = [after["head"], *(after["tips"] if "tips" in before else ())]
    commits = _commits(git, new_tips, without=old_tips)
    problems = []
    if before["branch"] != after["branch"]:
        problems.append(f"HEAD moved from {_position(before)} to {_position(after)}")
    if dropped := _commits(git, [before["head"]], without=[after["head"]]):
        problems.append(f"HEAD no longer holds {len(dropped)} of its commits, the latest being {dropped[-1]}")
    files = _files_between(git, objects, before, after)
    if aside := _log(
        git,
        new_tips,
        [*old_tips, after["head"]],
        "--format=",
        "--diff-merges=first-parent",
        "--name-status",
        "--no-renames",
        "-z",
    ):
        problems.append("some changes are on another branch or in the stash, and not in the work tree")
        for path, how in changed_files(aside):
            files.setdefault(path, how)
    return Changes(commits, sorted((shown(path), how) for path, how in files.items()), "; ".join(problems) or None)


def _files_between(git: Git, objects: Path, before: dict[str, Any], after: dict[str, Any]) -> dict[str, str]:
    old_tree = before.get("tree") or _write_tree(git, before["head"], [], objects)
    ours = git.with_env(GIT_OBJECT_DIRECTORY=str(objects))
    fields = ours("diff-tree", "-r", "-z", "--no-renames", old_tree, after["tree"]).split("\0")
    # Log format 1 has no tree. It has the mode and short hash of each file that differed from HEAD.
    was: dict[str, str] = before.get("files", {})
    files = dict.fromkeys(was, "modified")
    for details, path in zip(fields[::2], fields[1::2], strict=False):
        _, mode, _, blob, status = details.split()
        now = "" if status == "D" else f"{mode} {blob[:16]}"
        if was.get(path) == now:
            del files[path]
        else:
            files.setdefault(path, how_changed(status))
    return files


def _position(state: dict[str, Any]) -> str:
    return str(state["branch"] or f"commit {state['head'][:7]}")


def _commits(git: Git, tips: list[str | None], *, without: list[str | None]) -> list[str]:
    return shown(_log(git, tips, without, "--reverse", "--encoding=UTF-8", "--format=%h %s")).splitlines()


def _log(git: Git, tips: list[str | None], without: list[str | None], *options: str) -> str:
    wanted = [tip for tip in tips if tip and tip not in without]
    if not wanted:
        return ""
    revisions = [*wanted, *(f"^{tip}" for tip in without if tip)]
    return git("log", "--no-show-signature", *options, "--stdin", input="\n".join(revisions) + "\n")
