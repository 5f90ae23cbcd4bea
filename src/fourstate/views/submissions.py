"""Where the tasks are that run at a provider, with no process of ours."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.views.words import one_line, tasks, timestamp, when

_MOST_NAMED = 3


def remarks(ledger: Ledger) -> Iterator[str]:
    running = _running_in_each(ledger)
    submissions = [submitted for submitted in ledger.submissions.values() if running[submitted.runner]]
    for submitted in submissions[:_MOST_NAMED]:
        job = f"job {one_line(submitted.job, 80)}" if submitted.job else "a job whose id is not yet known"
        cancelled = " It is to be cancelled." if submitted.cancel else ""
        yield (
            f"With {one_line(submitted.provider)} at {one_line(submitted.url)}: {tasks(running[submitted.runner])} "
            f"in {job}, since {when(submitted.at)}.{cancelled}"
        )
    if len(submissions) > _MOST_NAMED:
        yield f"And {len(submissions) - _MOST_NAMED:,} more jobs."
    if submissions:
        yield "No process need be alive for that. Call send() again to collect the results."


def as_json(ledger: Ledger) -> list[dict[str, Any]]:
    running = _running_in_each(ledger)
    return [
        {
            "provider": submitted.provider,
            "url": submitted.url,
            "job": submitted.job or None,
            "running": running[submitted.runner],
            "at": timestamp(submitted.at),
            "cancel": submitted.cancel,
        }
        for submitted in ledger.submissions.values()
    ]


def _running_in_each(ledger: Ledger) -> Counter[str]:
    return Counter(start.runner for start in ledger.running.values()) if ledger.submissions else Counter()
