"""The morning after: merging tasks' branches into the user's own, and discarding them.

Each step can be cut off and repeated. A merge is worked out apart from any work tree, and the user's branch then moves
to it in one step. A discard keeps the work under a ref, is logged, and only then deletes anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from shlex import quote
from typing import NamedTuple

from fourstate.api.location import Location
from fourstate.api.reading.branches import refuse_without_worktrees
from fourstate.core.decisions import DecisionDraft, decide, find
from fourstate.core.prefixes import full_id, full_ids
from fourstate.core.records import Record
from fourstate.core.states import FAILED, RUNNING, SUCCEEDED, Verdict
from fourstate.engine import interventions
from fourstate.errors import Busy, UsageError
from fourstate.executors.command.worktrees.batch_trees import (
    REVIEW_FACT,
    BatchTrees,
    Review,
    as_fact,
    base_of,
    is_discarded,
    review_of,
)
from fourstate.executors.command.worktrees.batch_trees import Choice as Choice
from fourstate.executors.command.worktrees.task_tree import TaskTree
from fourstate.system.git import GitError, shown
from fourstate.system.host import clock, user_name


class Merged(NamedTuple):
    id: str
    branch: str
    into: str
    had_changes: bool = True
    was_merged: bool = False  # before this call
    problem: str | None = None  # why it was skipped
    by_products: Sequence[str] = ()  # of a task that has no changes


class Branches:
    """A batch's branches, open for decisions. Close it afterwards."""

    def __init__(self, location: Location, say: Callable[[str], None]) -> None:
        self._journal = location.journal()
        self._ledger = self._journal.ledger
        self._alive = {start.id for start in interventions.recovered(self._journal).orphans}
        self._trees = BatchTrees(self._journal)
        refuse_without_worktrees(self._trees)
        self._trees.tidy_all(say)

    def close(self) -> None:
        self._journal.log.close()

    def undecided(self) -> list[str]:
        """The tasks that have a branch and wait for a person, in the order in which they would be merged."""
        found = []
        for id, task in self._ledger.shown():
            review = review_of(self._ledger, id)
            is_at_rest = task.held or task.state == FAILED or self.can_merge(id)
            if self._trees.tree_of(id) and is_at_rest and (review is None or review.choice == Choice.SKIPPED):
                found.append(id)
        return self._in_order(found)

    def _in_order(self, ids: Sequence[str]) -> list[str]:
        """As they are, except that each comes after those that it follows."""
        wanted = set(ids)
        ordered: dict[str, None] = {}
        waiting = list(reversed(ids))
        while waiting:
            earlier = [id for id in self._ledger.after.get(waiting[-1], ()) if id in wanted and id not in ordered]
            if earlier:
                waiting += reversed(earlier)
            else:
                ordered[waiting.pop()] = None
        return list(ordered)

    def can_merge(self, id: str) -> bool:
        task = self._ledger.tasks[id]
        return task.state == SUCCEEDED and task.next is None and not is_discarded(self._ledger, id)

    def merge(self, ids: Sequence[str] | None) -> Iterator[Merged]:
        """Merge into the current branch. With None, every success that nobody has merged or discarded."""
        if ids is None:
            ids = [id for id in self.undecided() if self.can_merge(id)]
        ids = full_ids(self._ledger, ids)
        for id in ids:
            self._tree_at_rest(id)
            if not self.can_merge(id):
                raise UsageError(self._why_not_merged(id))
        for id in self._in_order(ids):
            yield self._merge(id)

    def _why_not_merged(self, id: str) -> str:
        if is_discarded(self._ledger, id):
            work = self._trees.work_of(id)
            return f"Task {id!r} was discarded, so nothing was merged. To take its work after all: git merge {work}"
        task = self._ledger.tasks[id]
        state = "waiting to run again" if task.state == SUCCEEDED else task.state
        return (
            f"Task {id!r} is {state}, so its work may be half done, and nothing was merged. "
            "If it is good as it is, say so first with `fourstate resolve`."
        )

    def _merge(self, id: str) -> Merged:
        tree = self._tree_at_rest(id)
        repository = self._trees.repository
        git = repository.git
        merged = Merged(id, branch=tree.placement.branch, into=shown(git.branch() or "HEAD"))
        try:
            tip = self._trees.commit_of(id)
            head = git("rev-parse", "HEAD")
            # Part of the branch may have been merged before a follow-up, which may even have undone that part.
            in_common = git.attempt("merge-base", head, tip, codes=(0, 1))[1].strip()
            is_empty = repository.are_alike(tree.placement.base, tip)
            if is_empty and not self._undoes(in_common, tree.placement.base):
                merged = merged._replace(had_changes=False, by_products=tree.by_product_names())
            elif in_common == tip:
                merged = merged._replace(was_merged=True)
            elif unseen := repository.brought_in_by(tree.placement.base):  # a task's diff begins at its base
                return merged._replace(problem=self._about_unseen(id, unseen, merged.into))
            else:
                combined = repository.combine(head, tip, f"Merge branch '{tree.placement.branch}'")
                if combined.commit is None:
                    return merged._replace(problem=f"it conflicts in {shown(', '.join(combined.conflicts))}")
                # git refuses this rather than overwrite an uncommitted edit or an ignored file.
                git("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", combined.commit)
        except GitError as error:
            return merged._replace(problem=str(error))
        self._record(id, Review(Choice.MERGED, user_name(), tip))
        return merged

    def _undoes(self, in_common: str, base: str) -> bool:
        """Whether going back to a task's `base` takes away something of the task's that the user's branch has."""
        repository = self._trees.repository
        return (
            bool(in_common) and repository.git.contains(in_common, base) and not repository.are_alike(base, in_common)
        )

    def _about_unseen(self, id: str, unseen: list[str], into: str) -> str:
        """Where the commits come from that the task began with, and that the user's branch lacks."""
        git = self._trees.repository.git
        for earlier in self._all_before(id):
            if tree := self._trees.tree_of(earlier):
                tip = self._trees.repository.tip(tree.placement.branch) or self._trees.work_of(earlier)
                own_commits = git("rev-list", tip, f"^{tree.placement.base}").split()
                if not set(own_commits).isdisjoint(unseen):
                    return f"it builds on {earlier}, which is not merged"
        base = base_of(self._ledger)
        assert base
        if self._ledger.after.get(id) and not git.contains(base.commit, unseen[0]):
            return (
                "it builds on an earlier attempt at a task that it follows, and would bring that in too. "
                f"To do it again on the latest: fourstate resolve {quote(id)} --as rerun --again"
            )
        latest = shown(git("log", "-1", "--no-show-signature", "--format=%h %s", unseen[0]))
        return f"it began from commits that {into} lacks, and would bring those in too: {len(unseen):,}, up to {latest}"

    def _all_before(self, id: str) -> list[str]:
        """The tasks that it follows, directly or not, nearest first."""
        found = list(self._ledger.after.get(id, ()))
        for earlier in found:  # it grows as it is read
            found += [one for one in self._ledger.after.get(earlier, ()) if one not in found]
        return found

    def merged_elsewhere(self) -> list[str]:
        """The tasks that were merged, but into another branch, or into this one before a reset."""
        found = []
        for id, _ in self._ledger.shown():
            review = review_of(self._ledger, id)
            if review and review.choice == Choice.MERGED and review.commit:
                with suppress(GitError):  # its commit may have been pruned
                    if self._lacks_work_of(id, review.commit):
                        found.append(id)
        return found

    def _lacks_work_of(self, id: str, tip: str) -> bool:
        tree = self._trees.tree_of(id)
        assert tree
        repository = self._trees.repository
        return bool(repository.brought_in_by(tip)) and not repository.are_alike(tree.placement.base, tip)

    def discard(self, id: str) -> str:
        """Delete the task's tree and branch, and return the ref that keeps its work. It is not run again."""
        id = full_id(self._ledger, id)
        tree = self._tree_at_rest(id)
        repository = self._trees.repository
        branch = tree.placement.branch
        review = review_of(self._ledger, id)
        tree.refuse_if_in_use_elsewhere()
        tip = self._trees.commit_of(id)
        if review and review.choice == Choice.MERGED and self._is_in_users_branch(tree, tip):
            raise UsageError(f"Task {id!r} has been merged, and discarding it would not undo that. Use `git revert`.")
        ref = repository.keep(branch, tip, "discarded")
        self._record(id, Review(Choice.DISCARDED, user_name(), tip))
        self._trees.tidy(id)
        return ref

    def _is_in_users_branch(self, tree: TaskTree, tip: str) -> bool:
        """Not if the task changed nothing, or if the user has since reset their branch."""
        repository = self._trees.repository
        return repository.git.contains("HEAD", tip) and not repository.are_alike(tree.placement.base, tip)

    def follow_up(self, id: str, words: str) -> None:
        """Clear the task to go on in its conversation. It comes up for review again once it has."""
        draft = DecisionDraft(Verdict.CONTINUE, user_name(), "a follow-up", say=words)
        interventions.resolve(self._journal, lambda _: [id], draft)

    def skip(self, id: str) -> None:
        self._record(id, Review(Choice.SKIPPED, user_name()))

    def _record(self, id: str, review: Review) -> None:
        seen = self._ledger.tasks[id]

        def records() -> list[Record]:
            if self._ledger.tasks[id].attempts != seen.attempts:
                raise Busy(f"Task {id!r} has begun another attempt meanwhile. Look at it again once that has ended.")
            found: list[Record] = [as_fact(REVIEW_FACT, review, id, seen.attempts)]
            if review.choice == Choice.DISCARDED and seen.next is not None:
                found += decide(self._ledger, id, DecisionDraft(Verdict.FAILED, review.by, "discarded"), clock())
            return found

        self._journal.commit(records)

    def _tree_at_rest(self, id: str) -> TaskTree:
        self._journal.catch_up()
        task = find(self._ledger, id)
        if task.state == RUNNING or id in self._alive:
            raise Busy(f"Task {id!r} is still running. Wait for it to end, or end it with `fourstate stop`, naming it.")
        tree = self._trees.tree_of(id)
        if tree is None:
            raise UsageError(f"Task {id!r} has no branch, since it has not run in this batch.")
        return tree
