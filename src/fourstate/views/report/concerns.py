"""The report's first section: the tasks that need a person, with their evidence."""

from __future__ import annotations

from typing import Final, Literal

from msgspec import Struct

from fourstate.api.reading.details import TaskDetails, show_each
from fourstate.api.reading.reader import Reader
from fourstate.api.reading.status import Status
from fourstate.api.reading.stored import clip
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, PERSON, Cause, State
from fourstate.views import branches, next_steps
from fourstate.views.details import HistoryInWords, commands_for, input_text, workspace_lines
from fourstate.views.names import name_of
from fourstate.views.report.text import for_page, line_for_page, without_secrets
from fourstate.views.words import Hints, when

CONFLICT: Final = "conflict"
StateOrConflict = State | Literal["conflict"]
_MOST_CARDS = 12
_MOST_CAUSES = 5
_MOST_INPUT = 3000
_MEANINGS = {
    INTERRUPTED: "Cut off, and may have acted in part. Check, then record what you found.",
    NO_TRACE: "Never started here, but something else may have taken it.",
    FAILED: "Ended by itself with a bad result, and will not be retried unasked.",
    CONFLICT: "A result came after the task had been settled or cleared. It may have acted twice.",
}


class Card(Struct, frozen=True):
    id: str
    name: str
    about: list[str]
    evidence: dict[str, str]
    commands: dict[str, str]


class Concern(Struct, frozen=True):
    """The tasks of one state that need a person. A few of each cause get a card."""

    state: StateOrConflict
    causes: str
    meaning: str
    tasks: int
    cards: list[Card]
    commands: dict[str, str]


def concerns(reader: Reader, status: Status, hints: Hints) -> list[Concern]:
    """What is in doubt comes before what failed. No task is in two concerns."""
    by_state = _ids_by_state_and_cause(status)
    chosen = {state: _chosen_for_cards(by_cause) for state, by_cause in by_state.items()}
    shown = show_each(reader, (id for ids in chosen.values() for id in ids))
    cards = {details.task.id: _card(details, hints) for details in shown}
    found = []
    for state, by_cause in by_state.items():
        count = sum(map(len, by_cause.values()))
        concern = Concern(
            state=state,
            causes=_causes_in_words(by_cause),
            meaning=_MEANINGS.get(state, ""),
            tasks=count,
            cards=[cards[id] for id in chosen[state]],
            commands=_commands_for_all(status, state, hints) if count > 1 else {},
        )
        found.append(concern)
    return found


def _ids_by_state_and_cause(status: Status) -> dict[StateOrConflict, dict[str, list[str]]]:
    conflicts = set(status.conflicts)
    by_state: dict[StateOrConflict, dict[str, list[str]]] = {CONFLICT: {"": status.conflicts}} if conflicts else {}
    for group in status.groups:
        needs_a_person = (group.held or group.next == PERSON) and group.cause != Cause.MARKED_FAILED
        if needs_a_person and (ids := [id for id in group.ids if id not in conflicts]):
            by_state.setdefault(group.state, {}).setdefault(group.cause or "held", []).extend(ids)
    return by_state


def _chosen_for_cards(by_cause: dict[str, list[str]]) -> list[str]:
    each = _MOST_CARDS
    if sum(map(len, by_cause.values())) > _MOST_CARDS:
        each = max(_MOST_CARDS // 2 // len(by_cause), 1)
    return [id for ids in by_cause.values() for id in ids[:each]][:_MOST_CARDS]


def _commands_for_all(status: Status, state: StateOrConflict, hints: Hints) -> dict[str, str]:
    if status.damage:
        return {}
    if state == FAILED and next_steps.has_command(status.ledger):
        given_up = any(group.cause == Cause.MARKED_FAILED for group in status.groups)
        label = "To retry them, and those marked failed" if given_up else "To retry them all"
        return {label: hints.command("retry")}
    if state in (INTERRUPTED, NO_TRACE):
        return {"To go through them": hints.command("resolve")}
    return {}


def _causes_in_words(by_cause: dict[str, list[str]]) -> str:
    if len(by_cause) == 1:
        return line_for_page(next(iter(by_cause)), 60)
    named = [f"{line_for_page(cause, 60)} ({len(ids):,})" for cause, ids in by_cause.items()]
    if len(named) > _MOST_CAUSES:
        named[_MOST_CAUSES:] = ["and other causes"]
    return ", ".join(named)


def _card(details: TaskDetails, hints: Hints) -> Card:
    task = details.task
    evidence = {}
    if task.input != task.id:
        evidence["Input"] = clip(input_text(task.input), _MOST_INPUT)
    evidence["History"] = "\n".join(HistoryInWords(details).lines())
    if details.workspace:
        evidence["Work tree"] = "\n".join(workspace_lines(details.workspace))
    if details.branch:
        evidence["Work tree"] = "\n".join(branches.as_lines(details.branch))
    about = [task.current.cause, task.current.detail]
    if task.current.started and not task.current.detail:
        about.append(f"started {when(task.current.started)}")
    return Card(
        id=line_for_page(task.id),
        name=line_for_page(name_of(details.ledger, task.id, task.input, without_secrets), 200),
        about=[line_for_page(part, 200) for part in about if part],
        evidence={title: for_page(text) for title, text in evidence.items() if text},
        commands={label: line_for_page(command) for label, command in commands_for(details, hints).items()},
    )
