"""The successes whose files may be lost, since no flush had covered them when their host went down.

A result is synced at once. The files that its task wrote are not, unless a flush follows (see engine/flusher.py).
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import is_success
from fourstate.core.records import Decision, Fact, Result, Start
from fourstate.core.states import FAILED, INSPECT, INTERRUPTED, PERSON, SUCCEEDED, Cause, Verdict
from fourstate.log.journal import Journal

FLUSHED = "flushed"
"""The kind of the fact that names the last of a runner's successes to be covered."""


class _Exposed(Struct, frozen=True):
    """A task with a step whose files no flush has covered."""

    first_step: int
    latest: Result | Start


def flushed_up_to(result: Result, runner: str, now: float) -> Fact:
    return Fact(FLUSHED, now, {"runner": runner, "last": _name_of(result)})


def holds(journal: Journal, runner: str, why: str, coming: Iterable[Result] = ()) -> list[Decision]:
    """Hold what `runner` finished after its last flush. `coming` are results that are about to be recorded."""
    return [_hold(journal, id, exposed, why) for id, exposed in _exposed(journal, runner, coming).items()]


def _name_of(result: Result) -> list[Any]:
    return [result.id, result.attempt, result.step]


def _last_covered(journal: Journal, runner: str) -> list[Any] | None:
    last = None
    for record in journal.scan(b'"kind":"%s"' % FLUSHED.encode()):
        if isinstance(record, Fact) and record.kind == FLUSHED and record.data["runner"] == runner:
            last = record.data["last"]
    return last


def _exposed(journal: Journal, runner: str, coming: Iterable[Result]) -> dict[str, _Exposed]:
    from fourstate.log import history

    last_covered = _last_covered(journal, runner)
    in_hand: set[str] = set()
    exposed: dict[str, _Exposed] = {}
    for id, event in chain(history.events(journal), ((result.id, result) for result in coming)):
        if isinstance(event, Start):
            if event.runner == runner:
                in_hand.add(id)
            else:
                in_hand.discard(id)
            if id in exposed and id in in_hand and event.step > 1:
                exposed[id] = replace(exposed[id], latest=event)
            else:
                exposed.pop(id, None)
        elif isinstance(event, Decision) or (isinstance(event, Result) and event.state == FAILED):
            exposed.pop(id, None)
        elif isinstance(event, Result) and is_success(event):
            if id in in_hand:
                first_step = exposed[id].first_step if id in exposed else event.step
                exposed[id] = _Exposed(first_step, event)
            if _name_of(event) == last_covered:
                exposed.clear()
    return exposed


def _hold(journal: Journal, id: str, exposed: _Exposed, why: str) -> Decision:
    """An inspection settles one step, so a task with several in doubt is for a person."""
    step = exposed.latest.step
    is_one_step = exposed.first_step == step
    what = "it succeeded" if is_one_step else f"its steps from {exposed.first_step} on are in doubt"
    return Decision(
        id=id,
        state=INTERRUPTED,
        attempt=exposed.latest.attempt,
        at=journal.host.now(),
        verdict=Verdict.HELD,
        by="fourstate",
        next=INSPECT if is_one_step else PERSON,
        cause=Cause.UNSYNCED,
        step=step,
        note=f"{what}, but {why}, so files that it wrote may be lost",
        automatic=True,
        later=_steps_after(journal.ledger, id, step),
    )


def _steps_after(ledger: Ledger, id: str, step: int) -> tuple[int, ...] | None:
    """Those still to run, if an edit has made them other than all that follow."""
    task = ledger.tasks[id]
    if task.state == SUCCEEDED:
        return () if ledger.plan and step < ledger.plan.work.steps else None
    if task.later is None or task.step == step:
        return task.later
    return (task.step, *task.later)
