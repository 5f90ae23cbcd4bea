"""What a run would do with a ledger, if every task that it started succeeded."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.decisions import decide
from fourstate.core.ledger import Ledger
from fourstate.core.options import Options
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.checks import ClearingRules
from fourstate.core.scheduling.eligibility import is_cleared, waits_for
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import UNKNOWN_DEMANDS
from fourstate.core.scheduling.gates.all_gates import Gates
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop


class Forecast(Struct):
    starts: list[str]
    held: int
    behind: int  # tasks that come after one that would not succeed in this run
    shut_out: int = 0  # tasks that may start, were it not for the gate that gives `stop`
    stop: Stop | None = None


def forecast(
    ledger: Ledger,
    options: Options,
    now: float,
    only: Container[str] | None = None,
    is_taken: Callable[[str], object] | None = None,
) -> Forecast:
    """`is_taken` says whether another log has an untouched task."""
    ledger = _after_clearing(ledger, ClearingRules.of(options), now, only)
    starts = list(islice(_starts(ledger, only, is_taken), options.get("max_tasks")))
    held = sum(task.held for _, task in ledger.shown())
    followers = ledger.after.keys() & ledger.tasks.keys() - set(starts)
    behind = sum(is_cleared(ledger, id, ledger.tasks[id]) and bool(waits_for(ledger, id)) for id in followers)
    if starts and (stop := _shut_gate(ledger, options, now, only)):
        return Forecast(starts=[], held=held, behind=behind, shut_out=len(starts), stop=stop)
    return Forecast(starts=starts, held=held, behind=behind)


def _after_clearing(ledger: Ledger, rules: ClearingRules, now: float, only: Container[str] | None) -> Ledger:
    cleared = replace(ledger, tasks=dict(ledger.tasks), reopened=[])
    for id, task in ledger.tasks.items():
        if (only is None or id in only) and (draft := rules.clearing(task)):
            cleared.fold(decide(ledger, id, draft, now))
    return cleared


def _starts(ledger: Ledger, only: Container[str] | None, is_taken: Callable[[str], object] | None) -> Iterator[str]:
    backlog = Backlog(ledger, only, ForwardClock(NEVER))  # every back-off ends
    backlog.refresh(in_hand=())
    seen = set()
    while (id := backlog.take()) is not None:
        if id not in seen and (is_taken is None or ledger.attempted(id) or not is_taken(id)):
            seen.add(id)
            backlog.assume_success(id)
            yield id


def _shut_gate(ledger: Ledger, options: Options, now: float, only: Container[str] | None) -> Stop | None:
    clock = ForwardClock(now)
    backlog = Backlog(ledger, only, clock)
    gates = Gates(ledger, options, backlog, clock, UNKNOWN_DEMANDS)
    backlog.refresh(in_hand=())
    allowance = gates.allowance(Proposal(now, ledger.pause), wanted=1)
    return allowance.stop if allowance else None
