"""Makes an attempt at a command into a turn of a conversation.

Before the spawn it chooses the conversation and the message. Meanwhile the events are read. Afterwards the
task's stdout is the answer, its stderr is the activity, and a cutoff with no tool call open is cleared to continue.
"""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress

from msgspec.structs import replace

from fourstate.agents import CLIENTS
from fourstate.agents.conversation import FACT, Conversation, open_calls_in_words
from fourstate.agents.spending import counted
from fourstate.agents.streams import events_file
from fourstate.core.hashing import blake2b
from fourstate.core.limits import LimitHit
from fourstate.core.options import CommandOptions
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Continuation
from fourstate.core.scheduling.stop_request import Urgency
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED, Cause
from fourstate.engine.loop import Dispatcher
from fourstate.executors.agent.changes import with_changes_noted, with_tree_noted
from fourstate.executors.agent.verdicts import ErrorReader, denied
from fourstate.executors.agent.watcher import EventWatcher, record_conversation
from fourstate.executors.command.phases import CommandAttempt, Companion
from fourstate.log import payloads
from fourstate.system import disk

_STDERR_TAIL = 8000
_NEW_PROMPT = "Your task has been changed. Your work so far is still in this folder. The task is now:\n\n"


class AgentCompanion(Companion):
    def __init__(self, agent: str, options: CommandOptions) -> None:
        self._client = CLIENTS[agent]
        self._errors = ErrorReader(options)
        self._waits_out_outages = not options.get("no_limits")
        self._watchers: dict[str, EventWatcher] = {}  # by task

    def open(self, dispatcher: Dispatcher) -> None:
        self._stop_request = dispatcher.stop_request

    def activity_of(self, id: str) -> str:
        """The last thing that a running task's agent did. Any thread may ask."""
        watcher = self._watchers.get(id)
        return watcher.latest_activity if watcher else ""

    def prepare(self, attempt: CommandAttempt) -> Outcome | None:
        if attempt.start.step > 1:
            return None
        ledger = attempt.journal.ledger
        continuation = ledger.tasks[attempt.start.id].continuation
        earlier = Conversation.of(ledger, attempt.start.id) if continuation and not continuation.afresh else None
        if earlier and earlier.client != self._client.name:
            return _gone(f"it was with {earlier.client}")
        conversation = self._conversation_for(attempt, earlier, continuation.say if continuation else "")
        watcher = EventWatcher(attempt, self._client(), conversation, self._errors)
        if conversation.is_unread:
            return self._outcome(attempt, watcher, Outcome(SUCCEEDED))
        if not conversation.id and not conversation.is_blank:
            return _gone("its id was never seen")
        self._aim(attempt, watcher)
        record_conversation(attempt, conversation)
        watcher.start()
        self._watchers[attempt.start.id] = watcher
        return None

    def _conversation_for(self, attempt: CommandAttempt, earlier: Conversation | None, say: str) -> Conversation:
        prompt = attempt.launch.stdin or b""
        digest = blake2b(prompt, digest_size=8).hexdigest()
        conversation = earlier or Conversation(self._client.name, prompt_digest=digest, asked_at=time.time())
        needs_prompt = conversation.is_blank and not conversation.is_unread
        if say and needs_prompt:
            attempt.launch = replace(attempt.launch, stdin=prompt + b"\n\n" + say.encode())
        elif digest != conversation.prompt_digest and not needs_prompt:
            request = f"{_NEW_PROMPT}{prompt.decode(errors='replace')}\n\n{say}"
            conversation = conversation.with_request(request.strip(), time.time())
        elif say:
            conversation = conversation.with_request(say, time.time())
        if conversation.is_unread:
            return conversation
        conversation = with_tree_noted(attempt, conversation)
        return replace(conversation, prompt_digest=digest, events=events_file(attempt.token), changed=None)

    def _aim(self, attempt: CommandAttempt, watcher: EventWatcher) -> None:
        """Give the client its message, its conversation and the files for its output."""
        conversation = watcher.conversation
        launch = attempt.launch
        attempt.launch = replace(
            launch,
            argv=launch.argv + (self._client.continuing(conversation.id) if conversation.id else []),
            stdin=conversation.next_message(launch.stdin or b""),
        )
        for name, value in self._client.environment.items():
            attempt.env.setdefault(name.encode(), value.encode())
        attempt.output_files = (str(watcher.streams.events), str(watcher.streams.log))
        for path in attempt.output_files:
            disk.write_file(path, b"")

    def finish(self, attempt: CommandAttempt, outcome: Outcome) -> Outcome:
        watcher = self._watchers.pop(attempt.start.id, None)
        return self._outcome(attempt, watcher, outcome) if watcher else outcome

    def _outcome(self, attempt: CommandAttempt, watcher: EventWatcher, ended: Outcome) -> Outcome:
        watcher.finish()
        if ended.cause == Cause.NOT_STARTED:
            return ended
        transcript = watcher.client.transcript
        stderr = _synced_tail(watcher)
        if watcher.has_ended_it and ended.cause == Cause.SIGNAL:
            ended = replace(ended, state=FAILED)
        outcome = self._errors.verdict(watcher.client, ended, stderr)
        conversation = watcher.conversation.after(transcript)
        if outcome.state == SUCCEEDED:
            conversation = with_changes_noted(attempt, conversation)
            if conversation.denials and not conversation.changed:
                outcome = denied(outcome, conversation.denials)
        elif self._has_lost_conversation(watcher, outcome, stderr):
            outcome = replace(_gone(outcome.detail), exit=outcome.exit)
        elif outcome.state == INTERRUPTED:
            self._clear_or_hold(attempt, watcher, outcome)
        if outcome.state == FAILED and conversation.follow_up:  # a clean start would drop the work so far
            outcome.if_retried = Continuation("its follow-up is tried again", conversation.follow_up)
        if conversation.is_blank and not self._client.keeps_unanswered:
            conversation = replace(conversation, id="")
        if not watcher.conversation.is_unread:  # else it was counted when its runner was found dead
            outcome.spent, conversation = counted(watcher.client, conversation)
        outcome.facts = {**(outcome.facts or {}), FACT: conversation.as_data()}
        answer = transcript.answer.encode(errors="replace")
        if answer and not answer.endswith(b"\n"):
            answer += b"\n"
        attempt.echo(1, answer)
        outcome.out = payloads.keep(attempt.journal.log, f"{attempt.token}.out", answer)
        outcome.err = attempt.stderr.keep(f"{attempt.token}.err")
        return outcome

    def _has_lost_conversation(self, watcher: EventWatcher, outcome: Outcome, stderr: bytes) -> bool:
        if outcome.state != FAILED or watcher.client.transcript.has_replied:
            return False
        return re.search(self._client.gone, f"{outcome.detail}\n{stderr.decode(errors='replace')}") is not None

    def _clear_or_hold(self, attempt: CommandAttempt, watcher: EventWatcher, outcome: Outcome) -> None:
        transcript = watcher.client.transcript
        if transcript.open_calls:
            outcome.detail = f"{open_calls_in_words(transcript)}. {outcome.detail}".removesuffix(". ")
            return
        if outcome.cause not in (Cause.LIMIT, Cause.LOST_CONNECTION) and not self._ended_with_run(attempt, outcome):
            return
        outcome.continuation = Continuation("its events show that no tool call was open")
        if outcome.cause == Cause.LOST_CONNECTION and not transcript.has_called and self._waits_out_outages:
            # The API is down, so the next task would fare no better. From then on, it is a pause like any other.
            outcome.limit = LimitHit("outage", outcome.detail)
            if attempt.start.probe:
                outcome.cause = Cause.LIMIT

    def _ended_with_run(self, attempt: CommandAttempt, outcome: Outcome) -> bool:
        """As by Ctrl-C twice. That says nothing against the task, as `stop ID` or a timeout does."""
        was_singled_out = attempt.journal.ledger.asked_to_end.get(attempt.start.id) == attempt.start
        is_run_ending = self._stop_request.urgency == Urgency.END_TASKS
        return (
            outcome.cause == Cause.SIGNAL and is_run_ending and not was_singled_out and self._client.shows_killed_calls
        )


def _gone(why: str) -> Outcome:
    return Outcome(INTERRUPTED, cause=Cause.CONVERSATION_GONE, detail=why)


def _synced_tail(watcher: EventWatcher) -> bytes:
    """Make the raw stream durable, and return the end of the client's stderr."""
    with suppress(FileNotFoundError):  # the store was deleted under the task
        with open(watcher.streams.events, "rb") as file:
            disk.sync(file.fileno())
        with open(watcher.streams.log, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _STDERR_TAIL, 0))
            return file.read()
    return b""
