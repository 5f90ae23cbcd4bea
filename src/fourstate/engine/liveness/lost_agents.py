"""What an agent's stored events say of an attempt whose runner died."""

from __future__ import annotations

import os
from contextlib import suppress

from msgspec.structs import replace

from fourstate.agents import CLIENTS
from fourstate.agents.client import Client
from fourstate.agents.conversation import FACT, Conversation, open_calls_in_words
from fourstate.agents.spending import counted
from fourstate.agents.streams import Streams
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Continuation, Start
from fourstate.core.spend import UNREPORTED
from fourstate.core.states import Cause
from fourstate.log.journal import Journal


def add_evidence(journal: Journal, start: Start, outcome: Outcome, *, rebooted: bool) -> None:
    """Name the call that was open or, if the runner's death was all that happened, let the task continue."""
    ledger = journal.ledger
    may_continue = outcome.cause == Cause.RUNNER_DIED
    if start.step > 1:
        if may_continue and ledger.plan and ledger.plan.options.get("fix"):
            outcome.continuation = Continuation("it is a check that may be repeated", step=start.step)
        return
    fact = ledger.fact(FACT, start.id)
    conversation = Conversation.of(ledger, start.id)
    if fact is None or conversation is None or fact.attempt != start.attempt:  # that is recorded before the spawn
        if may_continue:
            planned = ledger.tasks[start.id].continuation or Continuation("", afresh=True)
            outcome.continuation = replace(planned, reason="its agent had not been started")
        return
    client = _read(journal, conversation)
    if client is None:
        outcome.spent = UNREPORTED
        outcome.detail = outcome.detail or "its events cannot be read, so a tool call may have been open"
        return
    transcript = client.transcript
    outcome.spent, conversation = counted(client, conversation)
    if transcript.has_ended and may_continue and not rebooted:
        unread = replace(conversation, id=transcript.conversation or conversation.id, is_unread=True)
        outcome.facts = {FACT: unread.as_data()}
        outcome.continuation = Continuation("the agent reached its end, and the next run records how")
        return
    conversation = conversation.after(transcript)
    if conversation.is_blank and not rebooted:  # a client that was killed so early may have saved nothing
        conversation = replace(conversation, id="")
    outcome.facts = {FACT: conversation.as_data()}
    if transcript.open_calls:
        outcome.detail = open_calls_in_words(transcript)
    elif rebooted:
        outcome.detail = "the host went down, so its last events may be lost, and a tool call may have been open"
    elif may_continue:
        outcome.continuation = Continuation("its events show that no tool call was open")


def _read(journal: Journal, conversation: Conversation) -> Client | None:
    client = CLIENTS[conversation.client]()
    streams = Streams(journal.log.folder, conversation.events)
    with suppress(OSError):
        streams.events.stat()
        while streams.feed_more(client):
            client.transcript.take_activity()
        client.end_of_output()
        plan = journal.ledger.plan
        client.complete(plan.work.words if plan else (), os.environb)
        return client
    return None
