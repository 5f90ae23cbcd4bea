"""What a person does to a batch from outside its runners: deciding about tasks, and stopping them."""

import time
from collections.abc import Callable, Sequence

from fourstate.core.decisions import Ruling, decide, decide_each, find
from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import Outcome, Rules
from fourstate.core.quantities import seconds
from fourstate.core.records import Record, Start, StopAsked
from fourstate.core.states import INTERRUPTED, SIGNAL
from fourstate.core.transitions import Task
from fourstate.engine import processes, slots
from fourstate.engine.host import user_name
from fourstate.engine.journal import Journal, clock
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
    grace = seconds((ledger.plan.options if ledger.plan else {}).get("grace", processes.DEFAULT_GRACE))
    live = {start.id: start for start in survey.orphans} | ledger.running  # another host may have given an orphan up
    starts = [live[id] for id in dict.fromkeys(ids) if find(ledger, id) and id in live]

    def still_running() -> list[Start]:
        return [start for start in starts if ledger.running.get(start.id) is start]

    # A live runner ends its own tasks, so that it knows not to trust how they exit.
    if owned := [start for start in starts if start not in survey.orphans]:
        journal.commit(lambda: [StopAsked(clock(), user_name(), tasks=_ids(still_running(), owned))])
    if orphans := [start for start in starts if start in survey.orphans]:
        _end_orphans(journal, recovery, orphans, grace)
    deadline = time.monotonic() + grace + processes.DEFAULT_GRACE
    while still_running() and time.monotonic() < deadline:
        time.sleep(0.05)
        recovery.recover()
    return starts, still_running()


def _ids(starts: list[Start], among: list[Start]) -> tuple[str, ...]:
    return tuple(start.id for start in starts if start in among)


def _end_orphans(journal: Journal, recovery: Recovery, orphans: list[Start], grace: float) -> None:
    log, ledger = journal.log, journal.ledger
    trails = [recovery.trail(s)._replace(lock=slots.lock_path(log, s.runner, s.slot)) for s in orphans]
    if processes.end(lambda: [one for found in processes.find(trails).values() for one in found], grace):
        return
    alive = recovery.survey().orphans

    def results() -> list[Record]:
        records: list[Record] = []
        for start in orphans:
            if ledger.running.get(start.id) is start and start not in alive:
                out, err = slots.output_so_far(log, ledger, start, keep=True)
                outcome = Outcome(INTERRUPTED, out=out, err=err, cause=SIGNAL, detail=f"stopped by {user_name()}")
                records.append(Rules().result(ledger.tasks[start.id], start, outcome, clock()))
        return records

    journal.commit(results)
    recovery.recover()
