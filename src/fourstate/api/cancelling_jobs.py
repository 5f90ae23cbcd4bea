"""Cancelling a batch's half-price jobs from outside any run."""

from __future__ import annotations

import time
from typing import Any

from fourstate.core.outcomes import ResultRules
from fourstate.core.records import Submitted
from fourstate.executors.request.client import SdkClient, from_environment
from fourstate.executors.request.collecting import JobCollector
from fourstate.executors.request.endpoints import Provider
from fourstate.executors.request.half_price import poll_intervals
from fourstate.executors.request.submissions import Submissions
from fourstate.log.journal import Journal

_CANCEL_PATIENCE = 5.0


def cancel_jobs(journal: Journal, given_client: Any = None) -> list[str]:
    """Record the wish, and carry it out if there is a client to do it with. Returns notices for a person."""
    submissions = Submissions(journal, ResultRules())
    submissions.ask_to_cancel()
    notices: list[str] = []
    if not journal.ledger.runners:  # a live one has the client
        given_up_at = time.monotonic() + _CANCEL_PATIENCE
        for submitted in submissions.open():
            if client := _client_for(submitted, given_client):
                _cancel(JobCollector(submissions, client, notices.append), journal, submitted, given_up_at)
            else:
                notices.append(
                    f"The job at {submitted.url} has NOT been cancelled, since there is no key for it here. "
                    "The next send() cancels it."
                )
                return notices
    if journal.ledger.submissions:
        return [*notices, "The provider's jobs are being cancelled. send() collects what they finished."]
    return [*notices, "The provider's jobs are over, and what they finished is kept."]


def _client_for(submitted: Submitted, given: Any) -> SdkClient | None:
    client = SdkClient(given) if given is not None else None
    if client and not client.is_async and client.provider == submitted.provider:
        return client
    return from_environment(Provider(submitted.provider), submitted.url)


def _cancel(collector: JobCollector, journal: Journal, submitted: Submitted, given_up_at: float) -> None:
    intervals = poll_intervals()
    while current := journal.ledger.submissions.get(submitted.runner):
        collector.look_at(current)
        is_over = submitted.runner not in journal.ledger.submissions
        if is_over or submitted.runner in collector.beyond_reach or time.monotonic() > given_up_at:
            return
        time.sleep(next(intervals))
