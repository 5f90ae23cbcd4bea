"""Changing a batch from outside its runs: taking tasks off, changing settings, and pausing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from fourstate.api.additions import id_as_added
from fourstate.api.location import Location
from fourstate.api.options import refuse_jobs_with_tty, settled
from fourstate.core.decisions import find
from fourstate.core.ledger import Ledger
from fourstate.core.options import SETTABLE, remembered
from fourstate.core.prefixes import full_ids
from fourstate.core.records import Paused, Record, Settings, Unpause, Unpaused, Withdrawn
from fourstate.core.scheduling.eligibility import is_cleared
from fourstate.core.spelling import option
from fourstate.core.states import NO_TRACE
from fourstate.core.summary import runs_a_function
from fourstate.engine import interventions
from fourstate.errors import UsageError
from fourstate.system.host import clock, user_name

_OFF = ("off", "none")


class Steered(Struct):
    changed: bool
    runners: int  # the live ones, which will follow
    running: int  # tasks
    notices: list[str]
    runs_a_function: bool


def remove(location: Location, ids: Sequence[str]) -> Steered:
    """Take off tasks that have not started: all of `ids`, or none."""

    def decide(ledger: Ledger) -> list[Record]:
        named = full_ids(ledger, (_id_of(ledger, typed) for typed in ids))
        for id in named:
            if (state := find(ledger, id).state) != NO_TRACE:
                raise UsageError(
                    f"Task {id!r} has started already (it is {state}), so nothing was removed. "
                    "`fourstate stop` ends a running task, and `fourstate resolve --as failed` gives one up."
                )
        _refuse_to_strand_followers(ledger, set(named))
        listed = [id for id in named if id not in ledger.removed]
        return [Withdrawn(clock(), user_name(), listed)] if listed else []

    return _record(location, decide)


def _id_of(ledger: Ledger, typed: str) -> str:
    """A row may be named as it was given to `add`."""
    if typed in ledger.tasks or ledger.listed is None:
        return typed
    id = id_as_added(ledger.listed, typed)
    return id if id and id in ledger.tasks else typed


def _refuse_to_strand_followers(ledger: Ledger, leaving: set[str]) -> None:
    for id, earlier in ledger.after.items():
        task = ledger.tasks.get(id)
        if task and id not in leaving and is_cleared(ledger, id, task) and not leaving.isdisjoint(earlier):
            raise UsageError(
                f"Task {id!r} comes after {min(leaving.intersection(earlier))!r}, and could then never start. "
                "Nothing was removed. Remove them together."
            )


def change_settings(location: Location, given: Mapping[str, Any]) -> Steered:
    """False or "off" turns an option off."""
    off = [name for name, value in given.items() if name != "jobs" and (value is False or value in _OFF)]
    values = settled({name: value for name, value in given.items() if name not in off})
    options = remembered(values) | dict.fromkeys(off)
    if not options or not given.keys() <= set(SETTABLE):
        raise UsageError(f"Say what to change: {', '.join(map(option, SETTABLE))}.")

    def decide(ledger: Ledger) -> list[Record]:
        if ledger.plan:
            refuse_jobs_with_tty(ledger.plan.options | values)
        return [Settings(clock(), user_name(), options)]

    return _record(location, decide)


def pause(location: Location) -> Steered:
    return _record(location, lambda ledger: [] if ledger.amendments.paused else [Paused(clock(), user_name())])


def unpause(location: Location) -> Steered:
    """Lift a person's pause or, if there is none, a limit's."""

    def decide(ledger: Ledger) -> list[Record]:
        if ledger.amendments.paused:
            return [Unpaused(clock(), user_name())]
        return [Unpause(clock(), user_name())] if ledger.pause else []

    return _record(location, decide)


def _record(location: Location, decide: Callable[[Ledger], list[Record]]) -> Steered:
    with location.journal() as journal:
        liveness = interventions.recovered(journal)
        records = journal.commit(lambda: decide(journal.ledger))
        return Steered(
            changed=bool(records),
            runners=len(liveness.alive),
            running=len(journal.ledger.running),
            notices=journal.log.notices,
            runs_a_function=runs_a_function(journal.ledger),
        )
