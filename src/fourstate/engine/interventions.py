"""What a person does to a batch from outside its runners: deciding about tasks, and stopping them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fourstate.core.decisions import DecisionDraft, decide, decide_each, find
from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Start, StopAsked
from fourstate.core.states import Cause
from fourstate.core.transitions import TaskState
from fourstate.engine.liveness import Liveness
from fourstate.engine.liveness.recovery import Recovery
from fourstate.log.journal import Journal
from fourstate.system.host import user_name
from fourstate.system.processes import DEFAULT_GRACE


def recovered(journal: Journal) -> Liveness:
    """Read the log, and record as interrupted the attempts of which nothing is alive."""
    recovery = Recovery(journal)
    recovery.check_files(writing=True)
    return recovery.recover()[0]


def resolve(journal: Journal, choose: Callable[[Ledger], Sequence[str]], draft: DecisionDraft) -> list[Record]:
    """Record one decision for each task that `choose` picks, or for none of them."""
    orphans = {start.id for start in recovered(journal).orphans}
    return journal.commit(
        lambda: decide_each(journal.ledger, choose(journal.ledger), draft, journal.host.now(), orphans)
    )


def resolve_as_seen(journal: Journal, id: str, seen: TaskState, draft: DecisionDraft) -> list[Record]:
    """Record a decision that took time to reach, unless the task has moved on meanwhile."""
    ledger = journal.ledger
    return journal.commit(lambda: decide(ledger, id, draft, journal.host.now()) if ledger.tasks.get(id) == seen else [])


def stop_runners(journal: Journal) -> Liveness:
    """Ask every live runner to finish what it holds and exit."""
    liveness = recovered(journal)
    if runners := tuple(runner.runner for runner in liveness.alive):
        journal.commit(lambda: [StopAsked(journal.host.now(), user_name(), runners)])
    return liveness


def stop_tasks(journal: Journal, ids: Sequence[str]) -> tuple[list[Start], list[Start]]:
    """End the tasks' processes. Returns the attempts that were running, and those that still are."""
    from fourstate.engine.liveness.orphans import Orphans

    ledger = journal.ledger
    recovery = Recovery(journal)
    liveness = recovered(journal)
    orphans = Orphans(journal, recovery)
    live = {start.id: start for start in liveness.orphans} | ledger.running  # another host may have given an orphan up
    starts = {id: live[id] for id in ids if find(ledger, id) and id in live}

    def orphaned() -> list[Start]:
        return [start for start in liveness.orphans if starts.get(start.id) == start]

    def still_running() -> list[Start]:
        orphan_ids = {start.id for start in orphaned()}
        return [start for id, start in starts.items() if ledger.running.get(id) is start or id in orphan_ids]

    host = journal.host
    # A live runner ends its own tasks, so that it knows not to trust how they exit.
    if len(orphaned()) < len(starts):
        journal.commit(lambda: [StopAsked(host.now(), user_name(), tasks=tuple(one.id for one in still_running()))])
    deadline = host.monotonic() + orphans.grace + DEFAULT_GRACE
    while still_running() and host.monotonic() < deadline:
        orphans.press(orphaned(), Cause.SIGNAL, f"stopped by {user_name()}")
        host.sleep(0.05)
        liveness = recovery.recover()[0]
    return list(starts.values()), still_running()
