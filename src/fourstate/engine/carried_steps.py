"""Finished steps outlive a change to their task's function or input, in case they are still the same work.

The decision that sends such a task back wipes its steps. They are recorded again after it as `carried`, and the next
attempt uses each one's value only if the step's digest is still the same.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from msgspec.structs import replace

from fourstate.core.records import ABSENT, Decision, Note, Record, Step
from fourstate.log import history
from fourstate.log.journal import Journal


def carried_steps(journal: Journal, revisions: Mapping[str, Record], replaced: Container[str]) -> Iterable[Step]:
    """`revisions` are by each task's id before any renaming.

    A task whose file was `replaced` keeps none. Its steps may reach that file in ways that do not show.
    """
    wiping = {id: record for id, record in revisions.items() if isinstance(record, Decision) and record.afresh}
    wiping = {id: decision for id, decision in wiping.items() if decision.id not in replaced}
    finished: dict[str, dict[str, Step]] = {}
    for id, event in history.events(journal, wiping):
        if _ends_all_steps(event):
            finished.pop(id, None)
        elif isinstance(event, Step):
            steps = finished.setdefault(id, {})
            begun = steps.get(event.name, event)
            # A step that a decision has settled has its digest only in the record of its beginning.
            steps[event.name] = replace(event, digest=event.digest or begun.digest, value=event.value.copy())
    for id, steps in finished.items():
        decision = wiping[id]
        for step in steps.values():
            if step.done and step.digest:
                yield replace(
                    step,
                    id=decision.id,
                    state=decision.state,
                    attempt=decision.attempt,
                    at=decision.at,
                    value=step.value or ABSENT,
                    carried=True,
                )


def _ends_all_steps(event: history.Event) -> bool:
    if isinstance(event, Note):  # a result that was kept when its file was replaced
        return "stamp" in (event.data or ())
    return isinstance(event, Decision) and event.afresh
