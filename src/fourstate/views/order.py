"""What the tasks that come after others are waiting for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from fourstate.core.ledger import Ledger
from fourstate.core.scheduling.eligibility import is_cleared, waits_for
from fourstate.core.transitions import UNTOUCHED
from fourstate.views.words import one_line

_MOST_SENTENCES = 4
_MOST_BLOCKERS = 3


def waiting(ledger: Ledger) -> Iterator[tuple[str, list[str]]]:
    """Each task that waits, with those that it waits for."""
    for id in ledger.after:
        task = ledger.tasks.get(id)
        if task and is_cleared(ledger, id, task) and (earlier := waits_for(ledger, id)):
            yield id, earlier


def sentence(ledger: Ledger, id: str, earlier: list[str]) -> str:
    named = [f"{one_line(other, 40)} ({_state_of(ledger, other)})" for other in earlier[:_MOST_BLOCKERS]]
    if len(earlier) > _MOST_BLOCKERS:
        named.append(f"and {len(earlier) - _MOST_BLOCKERS:,} more")
    return f"{one_line(id, 40)} waits for {', '.join(named)}."


def remarks(ledger: Ledger) -> Iterator[str]:
    """First come the tasks that wait for one that has been attempted, since the rest wait behind them."""
    found = sorted(waiting(ledger), key=lambda pair: not any(map(ledger.attempted, pair[1])))
    for id, earlier in islice(found, _MOST_SENTENCES):
        yield sentence(ledger, id, earlier)
    if len(found) > _MOST_SENTENCES:
        yield f"Also waiting for other tasks: {len(found) - _MOST_SENTENCES:,}."


def _state_of(ledger: Ledger, id: str) -> str:
    if id in ledger.removed or id not in ledger.tasks:
        return "off the list"
    return ledger.tasks.get(id, UNTOUCHED).state
