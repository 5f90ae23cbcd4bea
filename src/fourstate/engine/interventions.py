"""What a person does to a batch from outside its runners: deciding about tasks, and stopping them."""

import time
from collections.abc import Callable, Sequence

from fourstate.core.decisions import Ruling, decide, decide_each, find
from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Start, StopAsked
from fourstate.core.states import SIGNAL
from fourstate.core.transitions import Task
from fourstate.engine.host import user_name
from fourstate.engine.journal import Journal, clock
from fourstate.engine.orphans import Orphans
from fourstate.engine.processes import DEFAULT_GRACE
from fourstate.engine.recovery import Recovery, Survey


def recovered(journal: Journal) -> Survey:
    """Read the log, and record as interrupted the attempts of which nothing is alive."""
    recovery = Recovery(journal)
    recovery.check_files(writing=True)
    return recovery.recover()[0]


def resolve(journal: Journal, choose: Callable[[Ledger], Sequence[str]], ruling: Ruling) -> list[Record]:
    """Record one ruling for each task that `choose` picks, or for none of them."""
    orphans = {start.id for start in recovered(journal).orphans}
    return journal.commit(lambda: decide_each(journal.ledger, choose(journal.ledger), ruling, clock(), orphans))


def resolve_as_seen(journal: Journal, id: str, seen: Task, ruling: Ruling) -> list[Record]:
    """Record a ruling that took time to reach, unless the task has moved on meanwhile."""
    ledger = journal.ledger
    return journal.commit(lambda: decide(ledger, id, ruling, clock()) if ledger.tasks.get(id) == seen else [])


def stop_runners(journal: Journal) -> Survey:
    """Ask every live runner to finish what it holds and exit."""
    survey = recovered(journal)
    if runners := tuple(runner.runner for runner in survey.alive):
        journal.commit(lambda: [StopAsked(clock(), user_name(), runners)])
    return survey


def stop_tasks(journal: Journal, ids: Sequence[str]) -> tuple[list[Start], list[Start]]:
    """End the tasks' processes. Returns the attempts that were running, and those that still are."""
    ledger, recovery = journal.ledger, Recovery(journal)
    survey = recovered(journal)
    orphans = Orphans(journal, recovery)
    live = {start.id: start for start in survey.orphans} | ledger.running  # another host may have given an orphan up
    starts = {id: live[id] for id in ids if find(ledger, id) and id in live}

    def still_running() -> list[Start]:
        return [start for id, start in starts.items() if ledger.running.get(id) is start or start in survey.orphans]

    # A live runner ends its own tasks, so that it knows not to trust how they exit.
    if any(start not in survey.orphans for start in starts.values()):
        journal.commit(lambda: [StopAsked(clock(), user_name(), tasks=tuple(start.id for start in still_running()))])
    deadline = time.monotonic() + orphans.grace + DEFAULT_GRACE
    while (left := still_running()) and time.monotonic() < deadline:
        orphans.press((start for start in left if start in survey.orphans), SIGNAL, f"stopped by {user_name()}")
        time.sleep(0.05)
        survey = recovery.recover()[0]
    return list(starts.values()), still_running()
