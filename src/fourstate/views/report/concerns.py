"""The report's first section: the tasks that need a person, with their evidence."""

from typing import NamedTuple

from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, PERSON
from fourstate.engine import history
from fourstate.engine.snapshot import Snapshot
from fourstate.engine.stories import Story, stories
from fourstate.views import attention, evidence, listing, status, stored
from fourstate.views.attention import Situation
from fourstate.views.words import Hints, one_line, plain

_MOST_CONCERNS, _HELD_CARDS, _FAILED_CARDS, _MOST_WORKSPACES = 12, 10, 3, 10
_INPUT, _OUTPUT = 3000, 3000
_MEANINGS = {
    INTERRUPTED: "Cut off, and may have acted in part. Check, then record what you found.",
    NO_TRACE: "Never started here, but something else may have taken it.",
    FAILED: "Ended by itself with a bad result, and will not be retried unasked.",
}
_CONFLICT = "A result came after the task had been settled or cleared. It may have acted twice."


class Card(NamedTuple):
    id: str
    about: str
    evidence: dict[str, str]
    commands: dict[str, str]


class Concern(NamedTuple):
    """Tasks that need a person for one reason. Only the first few get a card."""

    state: str
    cause: str
    meaning: str
    tasks: int
    cards: list[Card]
    commands: dict[str, str]


def concerns(snapshot: Snapshot, situation: Situation, hints: Hints) -> tuple[list[Concern], int]:
    """The first concerns, and how many tasks need a person in all."""
    ledger = snapshot.ledger
    groups = [group for group in situation.groups if group.next == PERSON or group.held]
    found = [(group.state, group.cause or "held", _MEANINGS.get(group.state, _CONFLICT), group.ids) for group in groups]
    if conflicts := status.conflicts(ledger):
        found.insert(0, (ledger.tasks[conflicts[0]].state, "conflict", _CONFLICT, conflicts))
    in_all = len({id for *_, ids in found for id in ids})
    del found[_MOST_CONCERNS:]
    chosen = [ids[: _FAILED_CARDS if state == FAILED else _HELD_CARDS] for state, _, _, ids in found]
    names = evidence.runner_names(snapshot)
    cards = {
        story.id: _card(snapshot, story, names, hints, with_workspace=place < _MOST_WORKSPACES)
        for place, story in enumerate(stories(snapshot, dict.fromkeys(id for ids in chosen for id in ids)))
    }
    made = []
    for (state, cause, meaning, ids), shown in zip(found, chosen, strict=True):
        commands = {}
        if len(ids) > 1 and ledger.tasks[ids[0]].held:
            commands["To go through the held tasks"] = hints.command("resolve")
        elif len(ids) > 1 and state == FAILED and attention.has_command(ledger):
            commands["To retry every failed task"] = hints.command("retry")
        made.append(Concern(state, one_line(cause, 60), meaning, len(ids), [cards[id] for id in shown], commands))
    return made, in_all


def _card(snapshot: Snapshot, story: Story, names: dict[str, str], hints: Hints, *, with_workspace: bool) -> Card:
    tried, facts = history.attempts(story.events), {}
    if story.input != story.id:
        facts["Input"] = stored.clip(evidence.input_text(story.input), _INPUT)
    facts["History"] = "\n".join(evidence.history_lines(snapshot, story, names, _OUTPUT))
    if with_workspace and (changes := evidence.workspace_changes(snapshot, story)):
        facts["Work tree"] = "\n".join(evidence.workspace_lines(changes))
    about = story.task.detail or (listing.standing(snapshot.ledger, story.id, story.task) if tried else "")
    shown = {title: plain(text) for title, text in facts.items() if text}
    return Card(one_line(story.id, 200), one_line(about, 200), shown, evidence.commands_for(snapshot, story, hints))
