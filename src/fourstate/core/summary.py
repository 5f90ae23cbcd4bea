"""A batch in a few numbers: its counts and its exit code."""

from __future__ import annotations

from collections import Counter
from operator import attrgetter

from fourstate.core.ledger import Ledger
from fourstate.core.scheduling.eligibility import is_cleared, may_start
from fourstate.core.states import FAILED, INTERRUPTED, RUNNING, STATES, SUCCEEDED, State
from fourstate.core.transitions import SUCCEEDED_AT_ONCE

ALL_SUCCEEDED = 0
SOME_FAILED = 1
SOME_HELD = 3
UNFINISHED = 75


def counts(ledger: Ledger) -> dict[State, int]:
    found = Counter(map(attrgetter("state"), ledger.tasks.values()))
    removed = (ledger.tasks[id].state for id in ledger.removed)
    found.subtract(state for state in removed if state not in (INTERRUPTED, RUNNING))
    found[SUCCEEDED] += ledger.omitted
    return {state: found[state] for state in STATES}


def exit_code(ledger: Ledger, others_work_on: frozenset[str] = frozenset()) -> int:
    """The code for the whole batch. Tasks running under the runners `others_work_on` are left out."""
    if ledger.listed is None or any(start.runner not in others_work_on for start in ledger.running.values()):
        return UNFINISHED
    code = ALL_SUCCEEDED
    some_wait = False
    for id, task in ledger.shown_after(SUCCEEDED_AT_ONCE):
        if task.next is None:
            if task.cause and task.lacks_value:
                code = SOME_HELD
            continue
        if may_start(ledger, id, task):
            return UNFINISHED
        if is_cleared(ledger, id, task):
            some_wait = True  # for another task, whose own state gives the code
        elif task.held:
            code = SOME_HELD
        elif task.state == FAILED:
            code = max(code, SOME_FAILED)
    return UNFINISHED if some_wait and code == ALL_SUCCEEDED else code


def runs_a_function(ledger: Ledger) -> bool:
    return ledger.plan is not None and ledger.plan.work.function is not None


def lacking_values(ledger: Ledger) -> list[str]:
    if not runs_a_function(ledger):
        return []
    others = ledger.shown_after(SUCCEEDED_AT_ONCE)
    return [id for id, task in others if task.state == SUCCEEDED and task.cause and task.lacks_value]


def has_hashed_ids(ledger: Ledger) -> bool:
    return ledger.listed is not None and ledger.listed.rule == "hash"  # identity.py is slow to import
