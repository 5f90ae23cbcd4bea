"""Turns a list, and the states that another program's logs give it, into a batch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial

from fourstate.core.records import Decision, Listed, Plan, Record, Rows, Work
from fourstate.core.states import FAILED, INSPECT, INTERRUPTED, PERSON, SUCCEEDED, Cause, State, Verdict
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.recording import rows
from fourstate.errors import UsageError
from fourstate.log.journal import Journal
from fourstate.system.host import user_name


def adopt(journal: Journal, task_list: TaskList, states: Mapping[str, State], logs: str) -> None:
    """Record it all in one commit. A logged task that is not listed keeps its history, as a removed row.

    One that is given as "no trace" is held, since those logs would not show that it had started.
    """
    now = journal.host.now()
    by = user_name()
    token = os.urandom(4).hex()
    adopted = partial(Decision, attempt=1, at=now, by=by, note=f"adopted from {logs}")

    def decision(id: str, state: State) -> Decision:
        if state == SUCCEEDED:
            return adopted(id=id, state=SUCCEEDED, verdict=Verdict.SUCCEEDED)
        if state == FAILED:
            return adopted(id=id, state=FAILED, verdict=Verdict.FAILED, next=PERSON, cause=Cause.ADOPTED)
        cause = Cause.ADOPTED if state == INTERRUPTED else Cause.UNLOGGED
        return adopted(id=id, state=INTERRUPTED, verdict=Verdict.HELD, next=INSPECT, cause=cause)

    records: list[Record] = []
    if unlisted := sorted(states.keys() - task_list.ids):
        records += [
            Rows(f"{token}-logged", unlisted),
            Listed(f"{token}-logged", at=now, rule=task_list.rule, digest=""),
        ]
        records += (decision(id, states[id]) for id in unlisted)
    records += rows(task_list, token)
    listed = Listed(
        token=token,
        at=now,
        rule=task_list.rule,
        digest=task_list.digest(),
        columns=task_list.columns,
        source=task_list.source,
    )
    records.append(listed)
    records.append(Plan(Work(), "", {}))
    records += (decision(id, states[id]) for id in task_list.ids if id in states)

    def unless_taken() -> list[Record]:
        if journal.ledger.listed:
            raise UsageError(
                f"There is already a batch {journal.log.name!r}, so nothing was adopted. "
                "Name another with -b, or put that one aside with --new."
            )
        return records

    journal.catch_up()
    journal.commit(unless_taken)
