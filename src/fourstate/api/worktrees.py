"""Whether a run gives each task a worktree, and the checks that come first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.spelling import option
from fourstate.core.tasklist.reads import Reads
from fourstate.errors import UsageError
from fourstate.executors.command.command_lines import CommandLines
from fourstate.executors.command.worktrees import checks
from fourstate.executors.command.worktrees.batch_trees import BatchTrees, base_of
from fourstate.executors.command.worktrees.companion import Worktrees
from fourstate.log.journal import Journal
from fourstate.system.git import Git


def worktrees_for(
    name: str,
    ledger: Ledger,
    commands: CommandLines,
    options: Mapping[str, Any],
    say: Callable[[str], None],
    *,
    list_file: str | None,
    for_agent: bool = False,
) -> Worktrees | None:
    """A batch that has worktrees keeps them, or its next task would edit the user's own tree."""
    base = base_of(ledger)
    if base and options.get("no_worktree"):
        raise UsageError(
            f"This batch's tasks have worktrees, so {option('no_worktree', True)} would mix two ways of working. "
            f"Nothing ran. Leave it out, or start afresh with {option('new', True)}."
        )
    by_default = for_agent and not options.get("no_worktree") and checks.is_in_repository()
    if not (base or options.get("worktree") or by_default):
        if "setup" in options:
            raise UsageError(f"{option('setup')} prepares a task's worktree, so it needs {option('worktree', True)}.")
        return None
    git = Git(".")
    if base is None:
        _refuse_if_midway(ledger)
    commit = base.commit if base else checks.first_commit(git, name)
    if base and git.attempt("cat-file", "-e", commit, codes=(0, 1, 128))[0]:
        raise UsageError(
            f"This batch's tasks begin from the commit {commit[:7]}, and this folder's repository does not have it. "
            f"Nothing ran. Run it in the repository where it began, or start afresh with {option('new', True)}."
        )
    if "setup" not in options:
        checks.refuse_missing_programs(git, commit, commands.work, options.get("inspect"))
    if not ledger.tasks or list_file or any(task.next for task in ledger.tasks.values()):
        source = list_file or (ledger.listed.source if ledger.listed else None)
        for notice in checks.left_out(git, commit, source):
            say(notice)
    return Worktrees(commands, commit, steps_only_check=for_agent)


def without_files_of_base(reads: Iterable[Reads], ledger: Ledger) -> tuple[dict[str, str], ...]:
    """Tasks read those from the batch's base commit, so an edit or a merge in the user's tree changes no step."""
    base = base_of(ledger)
    assert base
    git = Git(".")
    return tuple(
        {name: digest for name, digest in step.items() if not checks.has_file(git, base.commit, name)} for step in reads
    )


def refuse_if_checked_out(journal: Journal, ids: Iterable[str]) -> None:
    """Before these tasks are cleared to run, since git gives a branch to only one tree."""
    trees = BatchTrees(journal)
    for id in ids:
        tree = trees.tree_of(id)
        if tree and not tree.exists:
            tree.refuse_if_in_use_elsewhere()


def _refuse_if_midway(ledger: Ledger) -> None:
    for id, task in ledger.shown():
        if task.next and task.attempts and (task.held or task.step > 1):
            raise UsageError(
                f"Task {id!r} is partway through in your own tree, where a worktree would not see its work. Nothing "
                f"ran. Finish it without {option('worktree', True)}, or start afresh with {option('new', True)}."
            )
