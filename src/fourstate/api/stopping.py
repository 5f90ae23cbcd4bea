"""Stopping a batch's runners, or some of its tasks, from outside."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.core.ledger import Ledger
from fourstate.core.prefixes import full_ids
from fourstate.core.records import Joined
from fourstate.engine import interventions
from fourstate.errors import UsageError
from fourstate.log.journal import Journal


class RunnersAsked(Struct):
    runners: list[Joined]  # each will finish the tasks that it holds, and exit
    orphans: list[str]  # tasks that have outlived their runner, and so go on
    notices: list[str]


class TasksStopped(Struct):
    ledger: Ledger
    ids: list[str]  # in full
    were_running: set[str]
    still_running: set[str]
    notices: list[str]


def stop_runners(location: Location, client: object = None) -> RunnersAsked:
    with location.journal() as journal:
        liveness = interventions.stop_runners(journal)
        if journal.ledger.submissions:
            from fourstate.api.cancelling_jobs import cancel_jobs

            journal.log.notices.extend(cancel_jobs(journal, client))
        return RunnersAsked(liveness.alive, [start.id for start in liveness.orphans], journal.log.notices)


def stop_tasks(location: Location, ids: Sequence[str]) -> TasksStopped:
    """End the tasks with all their processes, and wait for that."""
    with location.journal() as journal:
        journal.catch_up()
        ids = full_ids(journal.ledger, ids)
        _refuse_submitted(journal, ids)
        running, left = interventions.stop_tasks(journal, ids)
        return TasksStopped(
            ledger=journal.ledger,
            ids=ids,
            were_running={start.id for start in running},
            still_running={start.id for start in left},
            notices=journal.log.notices,
        )


def _refuse_submitted(journal: Journal, ids: Sequence[str]) -> None:
    journal.catch_up()
    for id in ids:
        start = journal.ledger.running.get(id)
        if start and start.runner in journal.ledger.submissions:
            raise UsageError(
                f"Task {id!r} is in a provider's job, which can only be cancelled whole. For that, stop with no id."
            )
