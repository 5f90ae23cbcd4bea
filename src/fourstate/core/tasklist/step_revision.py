"""The rules for a later run whose steps after the first are not those that the log has."""

from __future__ import annotations

from collections.abc import Mapping

from fourstate.core.options import KEEP, RERUN
from fourstate.core.spelling import abridged, option
from fourstate.core.states import FAILED, NO_TRACE, PERSON, RUNNING, Cause
from fourstate.core.tasklist.revision import DECIDED, Revision
from fourstate.core.tasklist.steps import StepChange
from fourstate.core.transitions import TaskState
from fourstate.errors import Busy, Changed


class StepRevision:
    """Adds to a revision the notes, holds and reruns that a change of steps calls for."""

    def __init__(self, revision: Revision, change: StepChange) -> None:
        self._revision = revision
        self._change = change

    def revise(self) -> None:
        """Tell each task which of the new steps it has yet to pass. It comes first, since the rest goes by numbers."""
        tasks = {id: task for id, task in self._revision.ledger.tasks.items() if task.state not in (NO_TRACE, RUNNING)}
        self._refuse_doubtful_steps(tasks)
        let_off: set[int] = set()
        for id, task in tasks.items():
            if task.is_done:
                let_off |= self._renumber_success(id, task)
            else:
                self._renumber_unfinished(id, task)
        if let_off and self._revision.choice != RERUN:
            self._revision.notices.append(
                f"Step {min(let_off)} has changed. Tasks that passed it stay so, until {option('changed', RERUN)}."
            )
        for step in () if self._revision.carries_on else self._change.edited:
            if all(step in self._change.unpassed(task) for task in tasks.values()):
                failed = [id for id in tasks if self._revision.task(id).step == step]
                self._revision.give_failed_another_try(failed, step, f"step {step}")

    def _refuse_doubtful_steps(self, tasks: Mapping[str, TaskState]) -> None:
        unfinished = {id: task for id, task in tasks.items() if not task.is_done}
        for id, task in unfinished.items():
            if self._change.renumbers and task.cause == Cause.LOST_CONTACT and task.start:
                raise Busy(
                    f"Task {id!r} may still be running on a host that lost contact, so its steps cannot change now. "
                    "Wait for its result, or decide about it with `fourstate resolve`."
                )
            if task.step in self._change.removed and (task.held or task.cause in DECIDED):
                gone = abridged(self._change.removed[task.step])
                raise Changed(
                    f"Task {abridged(id)!r} stopped in a step that is now gone ({gone}), "
                    "and may have acted there. Nothing ran. Decide about it first, with `fourstate resolve`."
                )
        outdated = [steps for task in unfinished.values() if (steps := self._change.outdated(task))]
        if outdated and self._revision.choice is None:
            raise Changed(
                f"Step {min(outdated[0])} has changed since {len(outdated):,} of the unfinished tasks passed it. "
                f"Nothing ran. Say {option('changed', KEEP)} to count it as passed, or {option('changed', RERUN)} "
                "to have every task do it, and the steps after it, again."
            )

    def _renumber_success(self, id: str, task: TaskState) -> set[int]:
        """Returns the steps that it is newly let off."""
        newly = self._change.inserted | self._change.outdated(task)
        if task.stale_from != 1 and (newly or task.stale_from):
            owed = self._change.unpassed(task) | newly
            step = min(owed, default=0)
            later = self._change.later_than(step, owed) if owed else None
            self._revision.note(id, "kept", {"step": step, "later": later})
        return newly

    def _renumber_unfinished(self, id: str, task: TaskState) -> None:
        outdated = self._change.outdated(task) if self._revision.is_to_rerun(id) else set()
        to_do = self._change.unpassed(task) | outdated
        # A verdict on a held task is about the step that was cut off, so that one stays open.
        step = self._change.new_numbers[task.step] if task.held else min(to_do, default=self._change.count + 1)
        later = self._change.later_than(step, to_do)
        if self._change.renumbers or (step, later) != (task.step, task.later):
            moved = list(self._change.new_numbers.items())
            self._revision.note(id, "steps", {"step": step, "later": later, "moved": moved})
        if task.state == FAILED and task.step in self._change.removed:
            self._revision.clear(id, step, later, "the step that it failed in was removed")
        elif outdated and task.state == FAILED:
            self._revision.clear(id, step, later, f"step {min(outdated)} changed")
        elif outdated and task.held:  # an inspection of the earlier step would find the old work
            self._revision.hold(id, PERSON, min(outdated), f"step {min(outdated)} changed", afresh=False)
