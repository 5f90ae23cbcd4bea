"""`diff`: what a task has done in its own tree, committed or not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fourstate.api.reading.reader import Reader
from fourstate.core.decisions import find
from fourstate.core.prefixes import full_id
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.executors.command.worktrees.batch_trees import BatchTrees, Choice, base_of, review_of
from fourstate.system.git import GitError, changed_files, shown


class TaskBranch(NamedTuple):
    branch: str
    tree: str | None  # its folder, while that is there
    base: str
    files: list[tuple[str, str]]  # a path, and how it changed
    kept: list[str]  # refs that hold what is not on the branch
    choice: Choice | None
    problem: str | None = None
    by_products: Sequence[str] = ()  # the files of its latest work that one of `kept` holds


def branch_of(reader: Reader, id: str) -> TaskBranch | None:
    """None if the task has no branch."""
    trees = BatchTrees(reader.snapshot.journal)
    tree = trees.tree_of(id)
    if tree is None:
        return None
    placement = tree.placement
    review = review_of(trees.journal.ledger, id)
    found = TaskBranch(
        branch=placement.branch,
        tree=placement.folder if tree.exists else None,
        base=placement.base,
        files=[],
        kept=[],
        choice=review.choice if review else None,
    )
    try:
        git = trees.repository.git
        listed = git("diff-tree", "-r", "-z", "--name-status", placement.base, trees.work_of(id))
        kept = git("for-each-ref", "--format=%(refname)", f"refs/{placement.branch}/").split()
        by_products = tree.by_product_names()
    except (GitError, OSError) as error:
        return found._replace(problem=shown(str(error)))
    files = [(shown(path), how) for path, how in changed_files(listed)]
    return found._replace(files=files, kept=kept, by_products=by_products)


def diff_of(reader: Reader, id: str, *, stat: bool = False, binary: bool = False) -> str:
    """A patch from the task's base. Bytes that are not UTF-8 are as `os.fsdecode` gives them."""
    id = full_id(reader.ledger, id)
    find(reader.ledger, id)
    trees = BatchTrees(reader.snapshot.journal)
    refuse_without_worktrees(trees)
    tree = trees.tree_of(id)
    if tree is None:
        return ""
    form = ["--stat"] if stat else ["--patch", *(["--binary"] if binary else [])]
    text = trees.repository.git("diff-tree", "-r", "--find-renames", *form, tree.placement.base, trees.work_of(id))
    return text and text + "\n"


def readable_diff(reader: Reader, id: str) -> str:
    try:
        return shown(diff_of(reader, id))
    except (GitError, OSError) as error:
        return shown(f"[The diff cannot be read: {error}]")


def refuse_without_worktrees(trees: BatchTrees) -> None:
    if base_of(trees.journal.ledger) is None:
        raise UsageError(
            f"The tasks of the batch {trees.journal.log.name!r} have no branches of their own. "
            f"They get them with {option('worktree', True)}, or with {option('agent')} in a git repository."
        )
