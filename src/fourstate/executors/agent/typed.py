"""A client that was typed as the command, with the flag for its events, is judged by them too.

Its output stays as it was printed, and it is never continued: the conversation is the user's own affair.
"""

from __future__ import annotations

import time

from msgspec.structs import replace

from fourstate.agents import CLIENTS
from fourstate.agents.conversation import Conversation, open_calls_in_words
from fourstate.agents.spending import spend_of
from fourstate.core.options import CommandOptions
from fourstate.core.outcomes import Outcome
from fourstate.core.spend import UNREPORTED
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED, Cause
from fourstate.executors.agent.changes import has_changed, with_tree_noted
from fourstate.executors.agent.verdicts import ErrorReader, denied
from fourstate.executors.command.exits import describe_exit
from fourstate.executors.command.phases import CommandAttempt, Companion
from fourstate.log import payloads
from fourstate.system.children import STOP_CODES

_STDERR_TAIL = 8000


class TypedClient(Companion):
    def __init__(self, name: str, options: CommandOptions) -> None:
        self._client = CLIENTS[name]
        self._errors = ErrorReader(options)
        self._asked: dict[str, Conversation] = {}  # by task

    def prepare(self, attempt: CommandAttempt) -> Outcome | None:
        conversation = Conversation(self._client.name, asked_at=time.time())
        self._asked[attempt.start.id] = with_tree_noted(attempt, conversation)
        return None

    def finish(self, attempt: CommandAttempt, outcome: Outcome) -> Outcome:
        asked = self._asked.pop(attempt.start.id)
        if attempt.start.step > 1 or outcome.exit is None or attempt.stderr.error:
            return outcome
        log = attempt.journal.log
        client = self._client()
        transcript = client.transcript
        stderr = payloads.read(log, outcome.err, _STDERR_TAIL)
        client.read_result(payloads.chunks(log, outcome.out), stderr)
        if not transcript.has_events:
            return outcome
        client.complete(attempt.launch.argv, attempt.env)
        verdict = self._errors.verdict(client, _by_exit_alone(outcome), stderr)
        verdict.spent = spend_of(client, None)
        has_begun = transcript.has_replied or verdict.spent not in (None, UNREPORTED)
        if verdict.cause == Cause.LOST_CONNECTION and outcome.state == FAILED and not has_begun:
            return outcome  # a server error before any work leaves nothing in doubt
        if verdict.limit and outcome.limit:  # that reading knows whether it can be proved that nothing was done
            verdict.limit = replace(verdict.limit, acted=outcome.limit.acted)
        if verdict.state == INTERRUPTED and transcript.open_calls:
            verdict.detail = open_calls_in_words(transcript)
        if verdict.state == SUCCEEDED and transcript.denials:
            conversation = asked.after(transcript)
            if not self._client.prints_events(attempt.launch.argv):
                conversation = replace(conversation, may_have_written=True)
            if not has_changed(attempt, conversation):
                return denied(verdict, conversation.denials)
        return verdict


def _by_exit_alone(outcome: Outcome) -> Outcome:
    """Without what was guessed from the wording of its output."""
    if outcome.cause in (Cause.SIGNAL, Cause.TIMEOUT) or outcome.exit in STOP_CODES:
        return replace(outcome)
    if outcome.exit:
        return replace(outcome, state=FAILED, cause=describe_exit(outcome.exit), limit=None)
    return replace(outcome, state=SUCCEEDED, cause=None, limit=None)
