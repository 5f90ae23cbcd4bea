"""Turns a list, and the states that another program's logs give it, into a batch."""

import os
from collections.abc import Mapping

from fourstate.core.identity import Listing
from fourstate.core.records import Decision, Listed, Plan, Record, Rows, Work
from fourstate.core.revision import rows
from fourstate.core.states import ADOPTED, FAILED, INSPECT, INTERRUPTED, PERSON, SUCCEEDED
from fourstate.engine.host import user_name
from fourstate.engine.journal import Journal, clock
from fourstate.errors import UsageError

UNLOGGED = "no start logged"
"""Not a state but a cause: a log that holds only results does not have the task, which may have acted."""


def adopt(journal: Journal, listing: Listing, states: Mapping[str, str], logs: str) -> None:
    """Record it all in one commit. A logged task that is not listed keeps its history, as a removed row."""
    now, by, token = clock(), user_name(), os.urandom(4).hex()

    def decision(id: str, state: str) -> Decision:
        note = f"adopted from {logs}"
        if state == SUCCEEDED:
            return Decision(id, SUCCEEDED, 1, now, SUCCEEDED, by, note=note)
        if state == FAILED:
            return Decision(id, FAILED, 1, now, FAILED, by, PERSON, ADOPTED, note=note)
        cause = ADOPTED if state == INTERRUPTED else UNLOGGED
        return Decision(id, INTERRUPTED, 1, now, "held", by, INSPECT, cause, note=note)

    records: list[Record] = []
    if unlisted := sorted(states.keys() - listing.ids):
        records += [Rows(f"{token}-logged", unlisted), Listed(f"{token}-logged", now, listing.rule, "")]
        records += (decision(id, states[id]) for id in unlisted)
    records += rows(listing, token, 0)
    records.append(Listed(token, now, listing.rule, listing.digest(), False, listing.columns, listing.source))
    records.append(Plan(Work(), "", {}))
    records += (decision(id, states[id]) for id in listing.ids if id in states)

    def unless_taken() -> list[Record]:
        if journal.ledger.listed:
            raise UsageError(
                f"There is already a batch {journal.log.name!r}, so nothing was adopted. "
                "Name another with -b, or put that one aside with --new."
            )
        return records

    journal.catch_up()
    journal.commit(unless_taken)
