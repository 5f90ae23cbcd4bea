"""Reads an agent's events as they come, in a thread of its own, so that no stream can hold up the run loop."""

from __future__ import annotations

import signal
import time
from contextlib import suppress
from threading import Event, Thread

from msgspec.structs import replace

from fourstate.agents.client import Client
from fourstate.agents.conversation import FACT, Conversation
from fourstate.agents.streams import Streams
from fourstate.agents.transcript import Complaint
from fourstate.core.records import Fact, Unpause
from fourstate.errors import FourstateError
from fourstate.executors.agent.verdicts import ErrorReader
from fourstate.executors.command.phases import CommandAttempt
from fourstate.system import processes

_INTERVAL = 0.05
_PROOF_SECONDS = 15.0  # a probe that is still at work after this long has got through


class EventWatcher:
    def __init__(
        self, attempt: CommandAttempt, client: Client, conversation: Conversation, errors: ErrorReader
    ) -> None:
        self.client = client
        self.conversation = conversation
        self.streams = Streams(attempt.journal.log.folder, conversation.events)
        self.latest_activity = ""
        self.has_ended_it = False
        self._attempt = attempt
        self._errors = errors
        self._weighed_error = ""
        self._probed = attempt.journal.ledger.pause if attempt.start.probe else None
        self._began = time.monotonic()
        self._is_over = Event()
        self._thread = Thread(target=self._watch, name="fourstate agent", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def finish(self) -> None:
        """Read the rest, now that the client has ended."""
        self._is_over.set()
        if self._thread.ident:
            self._thread.join()
        while self.streams.feed_more(self.client):
            self._pass_on_activity()
        self.client.end_of_output()
        self.client.complete(self._attempt.launch.argv, self._attempt.env)
        transcript = self.client.transcript
        if self.has_ended_it and not transcript.has_ended:
            transcript.has_ended = True
            transcript.error = Complaint(self._weighed_error)
        self._pass_on_activity()

    def _watch(self) -> None:
        with suppress(OSError):  # `finish` meets it again, where it can be reported
            while not self._is_over.wait(_INTERVAL):
                while not self._is_over.is_set() and self.streams.feed_more(self.client):
                    self._pass_on_activity()
                    self._record_id()
                self._end_it_if_waiting()
                self._lift_pause_if_through()

    def _pass_on_activity(self) -> None:
        if text := self.client.transcript.take_activity():
            self.latest_activity = text.rstrip().rpartition("\n")[2][:200] or self.latest_activity
            data = text.encode(errors="replace")
            self._attempt.stderr.write(data)
            self._attempt.echo(2, data)

    def _record_id(self) -> None:
        id = self.client.transcript.conversation
        if id and id != self.conversation.id:
            self.conversation = replace(self.conversation, id=id)
            with suppress(FourstateError):  # the loop deals with the store's trouble, and the result has the id too
                record_conversation(self._attempt, self.conversation)

    def _lift_pause_if_through(self) -> None:
        """An agent's task can take an hour, and the others need not wait for its end."""
        transcript = self.client.transcript
        is_at_work = transcript.has_called and not (transcript.error or transcript.retried_error)
        if self._probed is None or not is_at_work or time.monotonic() < self._began + _PROOF_SECONDS:
            return
        journal = self._attempt.journal
        probed = self._probed
        self._probed = None
        unpause = Unpause(round(time.time(), 3), f"task {self._attempt.start.id} got through")
        with suppress(FourstateError):
            journal.commit(lambda: [unpause] if journal.ledger.pause == probed else [])

    def _end_it_if_waiting(self) -> None:
        """A client that waits out a cap by itself would keep the batch from pausing, for hours."""
        transcript = self.client.transcript
        error = transcript.retried_error
        if not error or transcript.open_calls or transcript.has_ended or error == self._weighed_error:
            return
        self._weighed_error = error
        limit = self._errors.limit_in(Complaint(error))
        if limit and limit.kind != "rate":
            self.has_ended_it = True
            token = self._attempt.token
            processes.send(processes.find([processes.Trail(token)])[token], signal.SIGTERM)


def record_conversation(attempt: CommandAttempt, conversation: Conversation) -> None:
    start = attempt.start
    attempt.record([Fact(FACT, round(time.time(), 3), conversation.as_data(), start.id, start.attempt)])
