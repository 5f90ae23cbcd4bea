"""A batch's trees, as its log has them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from fourstate.core.ledger import BASE_FACT, Ledger
from fourstate.core.records import Fact
from fourstate.core.spelling import abridged
from fourstate.core.states import SUCCEEDED
from fourstate.executors.command.worktrees import trash
from fourstate.executors.command.worktrees.repository import Repository
from fourstate.executors.command.worktrees.task_tree import Placement, TaskTree
from fourstate.log.journal import Journal
from fourstate.system.git import Git, GitError
from fourstate.system.host import clock

TREE_FACT = "worktree"
REVIEW_FACT = "review"


class Base(Struct):
    """Where every task of the batch begins."""

    commit: str
    folder: str  # the folder for the tasks' trees


class Choice(StrEnum):
    MERGED = "merged"
    DISCARDED = "discarded"
    SKIPPED = "skipped"


class Review(Struct):
    """What a person chose to do with an attempt's work."""

    choice: Choice
    by: str
    commit: str | None = None  # the work that it was about


def as_fact(kind: str, data: Struct, id: str = "", attempt: int = 0) -> Fact:
    return Fact(kind, clock(), msgspec.to_builtins(data), id, attempt)


def base_of(ledger: Ledger) -> Base | None:
    """None unless the batch has worktrees."""
    fact = ledger.fact(BASE_FACT)
    return msgspec.convert(fact.data, Base) if fact else None


def review_of(ledger: Ledger, id: str) -> Review | None:
    """What was chosen about the task's latest attempt."""
    fact = ledger.fact(REVIEW_FACT, id)
    if fact is None or fact.attempt != ledger.tasks[id].attempts:
        return None
    return msgspec.convert(fact.data, Review)


def is_discarded(ledger: Ledger, id: str) -> bool:
    review = review_of(ledger, id)
    return review is not None and review.choice == Choice.DISCARDED


class BatchTrees:
    def __init__(self, journal: Journal, env: Mapping[str, str] | None = None) -> None:
        """`env` is for the git processes that it starts."""
        self.journal = journal
        self._ledger = journal.ledger
        plan = self._ledger.plan
        self.repository = Repository(Git(plan.folder if plan else ".", env))

    def tree_of(self, id: str) -> TaskTree | None:
        """None if the task was never given one."""
        fact = self._ledger.fact(TREE_FACT, id)
        return TaskTree(self.repository, msgspec.convert(fact.data, Placement)) if fact else None

    def work_of(self, id: str) -> str:
        """A git tree or commit with all that the task has done, even if that was discarded."""
        tree = self.tree_of(id)
        assert tree
        review = self._ledger.fact(REVIEW_FACT, id)
        if work := tree.work() or (review and review.data["commit"]):
            return str(work)
        raise GitError(f"The branch {tree.placement.branch} is gone, and the task's work with it.")

    def commit_of(self, id: str) -> str:
        """`work_of`, once what was uncommitted has been put on the branch. Nothing of the task may be alive."""
        tree = self.tree_of(id)
        return tree.commit(self.message(id)) if tree and tree.exists else self.work_of(id)

    def later_base(self, id: str, tip: str) -> str | None:
        """The commit of the user's that the task has merged or rebased onto. What that holds is not the task's work."""
        tree = self.tree_of(id)
        assert tree
        git = self.repository.git
        in_common = git.attempt("merge-base", "HEAD", tip, codes=(0, 1, 128))[1]
        if in_common in ("", tip, tree.placement.base) or not git.contains(in_common, tree.placement.base):
            return None
        review = self._ledger.fact(REVIEW_FACT, id)
        merged_before = review and review.data["commit"]
        return None if merged_before and git.contains(merged_before, in_common) else in_common

    def folder_to_inspect(self, id: str, env: dict[bytes, bytes]) -> str:
        """The task's folder in its own tree. The user's own tree would tell an inspection nothing about it.

        With `env` as this leaves it, git shows the inspection what it showed the task.
        """
        tree = self.tree_of(id)
        if tree is None:
            raise GitError("it was cut off before it had a tree")
        if not tree.exists:
            tree.make(tree.work() or tree.placement.base)
        tree.hide_setup_files(env)
        return os.path.join(tree.placement.folder, self.repository.git("rev-parse", "--show-prefix"))

    def message(self, id: str, item: Any = None) -> str:
        """A commit message for the task's work."""
        prompt = item.get("prompt") if isinstance(item, Mapping) else item
        subject = abridged(" ".join(str(prompt or id).split()))
        return f"{subject}\n\nFourstate-Batch: {self.journal.log.name}\nFourstate-Task: {abridged(id)}"

    def tidy(self, id: str) -> None:
        """Finish what a decision about the task, or a kill, has left undone."""
        tree = self.tree_of(id)
        task = self._ledger.tasks.get(id)
        if tree is None or task is None or task.start:
            return
        if is_discarded(self._ledger, id):
            if os.path.exists(tree.placement.folder) or self.repository.tip(tree.placement.branch):
                tree.remove()
                tree.delete_branch()
        elif task.state == SUCCEEDED and task.next is None:
            if tree.exists:
                tree.put_away(self.message(id))
            elif os.path.exists(tree.placement.folder):
                tree.remove()

    def put_all_away(self) -> None:
        """Before the log goes, since nothing else knows the trees. Their work stays on their branches."""
        for id in list(self._ledger.facts):
            tree = self.tree_of(id)
            if tree and tree.exists:
                with suppress(GitError, OSError):  # its repository may be gone, and then the tree is all there is
                    tree.put_away(self.message(id))
        self._remove_folder()

    def tidy_all(self, say: Callable[[str], None]) -> None:
        for id in list(self._ledger.facts):
            try:
                self.tidy(id)
            except (GitError, OSError) as error:
                say(f"The tree of task {id!r} could not be put away, so it is kept: {error}")
        self._remove_folder()

    def _remove_folder(self) -> None:
        if base := base_of(self._ledger):
            trash.delete_leftovers(base.folder)
            with suppress(OSError):  # some trees are still there
                os.rmdir(base.folder)
