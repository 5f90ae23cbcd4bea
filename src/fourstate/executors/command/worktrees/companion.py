"""Gives each attempt its task's tree, and commits what the attempt leaves there."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fourstate.core.ledger import BASE_FACT
from fourstate.core.outcomes import Outcome
from fourstate.core.states import FAILED, SUCCEEDED
from fourstate.engine.loop import Dispatcher
from fourstate.executors.command.command_lines import CommandLines
from fourstate.executors.command.phases import CommandAttempt, Companion
from fourstate.executors.command.worktrees.batch_trees import (
    TREE_FACT,
    Base,
    BatchTrees,
    as_fact,
    base_of,
    is_discarded,
)
from fourstate.executors.command.worktrees.repository import ref_name
from fourstate.executors.command.worktrees.setup_script import run_setup
from fourstate.executors.command.worktrees.task_tree import Placement, TaskTree
from fourstate.executors.command.worktrees.trash import Trash
from fourstate.system import disk
from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.git import REDIRECTS, Git, GitError


class Worktrees(Companion):
    def __init__(
        self,
        commands: CommandLines,
        first_commit: str,
        *,
        steps_only_check: bool = False,
    ) -> None:
        """An attempt that continues the last one gets its tree as it is. Any other starts clean.

        If the later `steps_only_check`, the new files that they leave stay off the branch.
        """
        self._commands = commands
        self._first_commit = first_commit
        self._steps_only_check = steps_only_check
        self._trash = Trash()
        self._latest_attempts: dict[str, int] = {}  # by task
        self._top = Git(".").top()
        self._subfolder = Git(".")("rev-parse", "--show-prefix")

    def open(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        journal = dispatcher.journal
        # Outside the repository, so that no task finds the user's own files above it, and no `git clean` reaches it.
        folder = Path(disk.state_home()).resolve() / "trees" / f"{ref_name(journal.log.name)}-{journal.ledger.uid[:8]}"
        fact = as_fact(BASE_FACT, Base(self._first_commit, str(folder)))
        journal.commit(lambda: [] if base_of(journal.ledger) else [fact])

    def after_run(self) -> None:
        self._trash.close()
        BatchTrees(self._dispatcher.journal).tidy_all(self._dispatcher.say)

    def prepare(self, attempt: CommandAttempt) -> Outcome | None:
        start = attempt.start
        trees = self._trees(attempt)
        tree = trees.tree_of(start.id)
        for name in REDIRECTS:
            attempt.env.pop(name.encode(), None)
        continuation = attempt.journal.ledger.tasks[start.id].continuation
        if tree and (start.step > 1 or (continuation and not continuation.afresh)):
            self._go_on_in(tree, attempt)
            if self._steps_only_check and start.step > 1 and self._latest_attempts.get(start.id) != start.attempt:
                # A person may have added files since the last step, and they must not pass for the checker's.
                tree.commit(trees.message(start.id, attempt.item))
        else:
            base = self._base_for(start.id, trees)
            if isinstance(base, Outcome):
                return base
            tree = self._start_clean(tree, base, trees, attempt)
        self._enter(tree, attempt)
        tree.hide_setup_files(attempt.env)
        self._latest_attempts[start.id] = start.attempt
        attempt.tree_content = tree.work
        attempt.ignored_since = tree.ignored_since
        return None

    def finish(self, attempt: CommandAttempt, outcome: Outcome) -> Outcome:
        start = attempt.start
        trees = self._trees(attempt)
        tree = trees.tree_of(start.id)
        assert tree
        if not tree.exists:
            raise GitError(f"its tree, {tree.placement.folder}, was deleted while it ran")
        if start.step > 1 and self._steps_only_check:
            tree.set_aside_new_files()
        if outcome.state != SUCCEEDED:
            return outcome
        message = trees.message(start.id, attempt.item)
        is_last = start.step == self._commands.work.steps
        tip = tree.put_away(message, self._trash.take) if is_last else tree.commit(message)
        if base := trees.later_base(start.id, tip):
            attempt.record([as_fact(TREE_FACT, replace(tree.placement, base=base), start.id, start.attempt)])
        return outcome

    def _trees(self, attempt: CommandAttempt) -> BatchTrees:
        """git carries the attempt's token, so that the task counts as running while git outlives a killed runner."""
        return BatchTrees(attempt.journal, {TOKEN_VARIABLE: attempt.token})

    def _base_for(self, id: str, trees: BatchTrees) -> str | Outcome:
        """A task begins from the work of those that it follows."""
        base = base_of(trees.journal.ledger)
        assert base
        commit = base.commit
        for earlier in trees.journal.ledger.after.get(id, ()):
            if trees.tree_of(earlier) and not is_discarded(trees.journal.ledger, earlier):
                combined = trees.repository.combine(commit, trees.commit_of(earlier), f"Merge the work of {earlier}")
                if combined.commit is None:
                    detail = f"the tasks that it follows conflict in {', '.join(combined.conflicts[:5])}"
                    return Outcome(FAILED, cause="conflict", detail=detail)
                commit = combined.commit
        return commit

    def _go_on_in(self, tree: TaskTree, attempt: CommandAttempt) -> None:
        if tree.exists:
            tree.clear_locks()
        else:
            kept = tree.kept_by_products()
            self._make(tree, self._trees(attempt).work_of(attempt.start.id), attempt)
            if kept:
                tree.bring_back(kept)

    def _start_clean(self, old: TaskTree | None, base: str, trees: BatchTrees, attempt: CommandAttempt) -> TaskTree:
        start = attempt.start
        repository = trees.repository
        if old:
            placement = replace(old.placement, base=base)
            tip = old.commit(trees.message(start.id, attempt.item)) if old.exists else old.work()
            if tip and tip != old.placement.base:
                repository.keep(placement.branch, tip, "attempt")
            attempt.record([as_fact(TREE_FACT, placement, start.id, start.attempt)])
        else:
            with repository.locked():
                placement = self._new_placement(start.id, base, trees)
                attempt.record([as_fact(TREE_FACT, placement, start.id, start.attempt)])
                repository.move(placement.branch, base)
        tree = TaskTree(repository, placement)
        self._make(tree, base, attempt)
        return tree

    def _new_placement(self, id: str, commit: str, trees: BatchTrees) -> Placement:
        """A branch of that name may be there from an earlier batch, and is left as it is."""
        base = base_of(trees.journal.ledger)
        assert base
        stem = f"fourstate/{ref_name(trees.journal.log.name)}/"
        name = ref_name(id)
        number = 1
        while trees.repository.tip(stem + name):
            number += 1
            name = f"{ref_name(id)}-{number}"
        return Placement(branch=stem + name, folder=os.path.join(base.folder, name), base=commit)

    def _enter(self, tree: TaskTree, attempt: CommandAttempt) -> None:
        attempt.folder = os.path.normpath(os.path.join(tree.placement.folder, self._subfolder))
        with suppress(FileExistsError):
            os.makedirs(attempt.folder)  # git has no folder in which nothing is tracked
        attempt.env[b"FOURSTATE_REPOSITORY"] = os.fsencode(self._top)
        attempt.env[b"FOURSTATE_BRANCH"] = tree.placement.branch.encode()
        attempt.env[b"FOURSTATE_BASE"] = tree.placement.base.encode()

    def _make(self, tree: TaskTree, commit: str, attempt: CommandAttempt) -> None:
        tree.make(commit)
        has_setup = "setup" in self._commands.questions
        if has_setup:
            self._enter(tree, attempt)
            run_setup(self._commands.question("setup", attempt.start.id, attempt.item), attempt)
        tree.mark_ready(was_set_up=has_setup)
