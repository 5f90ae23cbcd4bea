"""A step is known by its text. Records number the steps, so a new set of steps has to be matched to the old."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fourstate.core.records import Plan
from fourstate.core.states import SUCCEEDED
from fourstate.core.tasklist.reads import changes_in_reads
from fourstate.core.transitions import TaskState


class StepChange:
    """How the steps after the first differ between two plans. Steps are numbered from 1."""

    def __init__(self, before: Plan, plan: Plan) -> None:
        self._count_before = before.work.steps
        self.count = plan.work.steps
        old = dict(enumerate(before.work.then, 2))
        new = dict(enumerate(plan.work.then, 2))
        self.new_numbers = {1: 1}
        """By old number. A step that was removed has none."""
        self.edited: set[int] = set()
        for number, text in list(new.items()):
            twin = next((other for other in old if old[other] == text), None)
            if twin is not None:
                self.new_numbers[twin] = number
                del old[twin], new[number]
                if changes_in_reads(before.reads_of(twin), plan.reads_of(number)):
                    self.edited.add(number)
        # Where one text went and another came, that is an edit. To call it a new step could repeat the old one.
        while old and new:
            twin, number = _most_alike(old, new)
            self.new_numbers[twin] = number
            self.edited.add(number)
            del old[twin], new[number]
        self.inserted = set(new)
        self.removed = old

    @property
    def renumbers(self) -> bool:
        return bool(self.removed) or any(old != new for old, new in self.new_numbers.items())

    def __bool__(self) -> bool:
        return bool(self.edited or self.inserted) or self.renumbers

    def unpassed(self, task: TaskState) -> set[int]:
        """The new steps that the task has not passed in any wording. For a success, those that it was let off."""
        first = task.stale_from if task.state == SUCCEEDED and task.next is None else task.step
        if not first:
            return set(self.inserted)
        rest = range(first + 1, self._count_before + 1) if task.later is None else task.later
        return self.inserted | self._renumbered([first, *rest])

    def outdated(self, task: TaskState) -> set[int]:
        """The first step that the task passed in an older wording, and those after it, which may use what it made."""
        passed = self.edited - self.unpassed(task)
        return set(range(min(passed), self.count + 1)) if passed else set()

    def _renumbered(self, steps: Iterable[int]) -> set[int]:
        return {self.new_numbers[step] for step in steps if step in self.new_numbers}

    def later_than(self, step: int, steps: Iterable[int]) -> tuple[int, ...] | None:
        """The others of `steps`, as a record has them: None if they are simply all that follow `step`."""
        others: Sequence[int] = sorted(set(steps) - {step})
        return None if others == list(range(step + 1, self.count + 1)) else tuple(others)


def _most_alike(old: dict[int, str], new: dict[int, str]) -> tuple[int, int]:
    from difflib import SequenceMatcher

    pairs = [(twin, number) for twin in old for number in new]
    return max(pairs, key=lambda pair: SequenceMatcher(None, old[pair[0]][:2000], new[pair[1]][:2000]).ratio())
