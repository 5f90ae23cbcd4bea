"""The text that a task's row opens to: its input, then each output and decision, the latest attempt's first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from operator import attrgetter

from msgspec import Struct

from fourstate.api.reading.stored import StoredOutput, clip
from fourstate.api.reading.tasks import LoggedAttempt, LoggedTask
from fourstate.core.records import Decision, Step
from fourstate.core.states import INTERRUPTED, Cause
from fourstate.views import spend
from fourstate.views.details import decision_in_words, input_text, value_text
from fourstate.views.report.text import for_page, line_for_page

INPUT = "Input"
OUTPUT = "Output"
VALUE = "Value"
_DECISION_OR_STEP = frozenset((Decision, Step))
_size = attrgetter("size")
_title_for_page = lru_cache(line_for_page)


class Section(Struct, gc=False):
    title: str
    size: int
    read: Callable[[int], str]  # gives about that many characters of it


def fitted(task: LoggedTask, room: int) -> tuple[dict[str, str], bool]:
    """The task's texts by title, in `room` characters, and whether any had to be cut. Short ones stay whole."""
    sections = list(filter(_size, _sections(task)))
    is_cut = sum(map(_size, sections)) > room
    allowed = _shares(sections, room) if is_cut else {}
    texts = {}
    for section in sections:
        texts[_title_for_page(section.title)] = for_page(section.read(allowed.get(section.title, section.size)))
    return texts, is_cut


def _shares(sections: list[Section], room: int) -> dict[str, int]:
    """How many characters each may have, by title."""
    allowed = {}
    for done, section in enumerate(sorted(sections, key=_size)):
        allowed[section.title] = min(section.size, max(room // (len(sections) - done), 1))
        room -= allowed[section.title]
    return allowed


def _sections(task: LoggedTask) -> Iterator[Section]:
    if task.input != task.id:
        yield _of_text(INPUT, input_text(task.input))
    value = task.value()
    if value.inline_text != "null":
        yield _of_value(VALUE, value)
    has_spent = False
    for attempt in reversed(task.attempts):
        result = attempt.result
        if result is None or result.out or result.err:
            yield from _of_attempt(task, attempt)
        if result and result.spent:
            has_spent = True
    if has_spent:
        yield _of_text("Spent", spend.cost_and_tokens(task.spent()))
    if diff := task.diff():
        yield _of_text("Diff", diff)
    if not _DECISION_OR_STEP.isdisjoint(map(type, task.events)):
        yield from _of_decisions_and_steps(task)


def _of_decisions_and_steps(task: LoggedTask) -> Iterator[Section]:
    decisions = [event for event in task.events if isinstance(event, Decision)]
    yield _of_text("Decisions", "\n".join(map(decision_in_words, decisions)))
    for number, decision in enumerate(decisions, 1):
        evidence = task.stored(decision.evidence)
        yield Section(f"Evidence {number}" if len(decisions) > 1 else "Evidence", evidence.size, evidence.tail)
    steps = {event.name: event for event in task.events if isinstance(event, Step) and event.done}
    for name, step in steps.items():
        yield _of_value(f"Value of step {name}", task.value_in(step))


def _of_attempt(task: LoggedTask, attempt: LoggedAttempt) -> Iterator[Section]:
    """Only what the command printed in its latest attempt, if that was not cut off, is plainly "Output"."""
    start = attempt.start
    notes = []
    if attempt is not task.latest(start.step):
        notes.append(f"attempt {start.attempt}")
    if start.step > 1:
        notes.append(f"step {start.step}")
    if attempt.result is None:
        notes.append("so far")
    elif attempt.result.state == INTERRUPTED and attempt.result.cause != Cause.BETWEEN_STEPS:
        notes.append("cut off")
    note = f" ({', '.join(notes)})" if notes else ""
    stdout = task.printed_by(attempt)
    stderr = task.printed_by(attempt, stderr=True)
    yield Section(OUTPUT + note, stdout.size, stdout.head)
    yield Section("Stderr" + note, stderr.size, stderr.tail)


def _of_text(title: str, text: str) -> Section:
    return Section(title, len(text), partial(clip, text))


def _of_value(title: str, value: StoredOutput) -> Section:
    return Section(title, value.size, lambda most: value_text(value.head(most)))
