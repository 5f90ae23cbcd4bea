"""What the log keeps of a task's conversation, and what the agent is told when that goes on."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fourstate.agents.transcript import MOST_FINISHED_CALLS, Transcript, Usage
from fourstate.core.ledger import Ledger

FACT = "conversation"


class Conversation(Struct, frozen=True, omit_defaults=True):
    """A request is the task's prompt, or a follow-up to it. It may take several attempts to carry one out."""

    client: str
    id: str = ""
    prompt_digest: str = ""
    events: str = ""  # the file that holds the latest run's raw stream, under the batch's folder
    is_unread: bool = False  # that run reached its end after its runner had died, and has no verdict yet
    reported: Usage | None = None  # the client's cumulative figures, as far as they have been counted
    # About the latest request:
    follow_up: str = ""
    asked_at: float = 0.0
    asked_of: str | None = None  # the hash of what its worktree held then
    has_replied: bool = False
    may_have_written: bool = False
    finished_calls: tuple[str, ...] = ()
    open_calls: tuple[str, ...] = ()
    denials: tuple[str, ...] = ()
    changed: bool | None = None  # known once the request has been carried out
    ignored: tuple[str, ...] = ()  # if it changed nothing else: the first few files that it wrote and git ignores

    @staticmethod
    def of(ledger: Ledger, task: str) -> Conversation | None:
        fact = ledger.fact(FACT, task)
        return msgspec.convert(fact.data, Conversation) if fact else None

    def as_data(self) -> dict[str, Any]:
        data: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return data

    def with_request(self, follow_up: str, now: float) -> Conversation:
        return Conversation(
            client=self.client,
            id=self.id,
            prompt_digest=self.prompt_digest,
            reported=self.reported,
            follow_up=follow_up,
            asked_at=now,
        )

    def after(self, transcript: Transcript) -> Conversation:
        return replace(
            self,
            id=transcript.conversation or self.id,
            is_unread=False,
            has_replied=self.has_replied or transcript.has_replied,
            may_have_written=self.may_have_written or transcript.may_have_written,
            finished_calls=(*self.finished_calls, *transcript.finished_calls)[-MOST_FINISHED_CALLS:],
            open_calls=tuple(transcript.open_calls.values()) or (() if transcript.has_replied else self.open_calls),
            denials=tuple(dict.fromkeys((*self.denials, *transcript.denials))),
        )

    @property
    def is_blank(self) -> bool:
        """Whether the model has never replied, so that nothing is lost or repeated by beginning again."""
        return not (self.has_replied or self.follow_up)

    def next_message(self, prompt: bytes) -> bytes:
        """A request that got no reply may not have been saved, so it is made again."""
        if not self.has_replied:
            return self.follow_up.encode() or prompt
        lines = [
            "You were cut off before you had finished. Your work so far is still in this folder. "
            "Carry on from where you stopped, and do not repeat what is already done."
        ]
        if self.finished_calls:  # a client that is killed may not have saved its last moments
            lines += ["These were your last tool calls, and they had finished:"]
            lines += [f"- {call}" for call in self.finished_calls]
        if self.open_calls:
            lines += ["This was under way, and may have taken effect in whole or in part. Check before you repeat it:"]
            lines += [f"- {call}" for call in self.open_calls]
        return "\n".join(lines).encode()


def open_calls_in_words(transcript: Transcript) -> str:
    named = [call for id, call in transcript.open_calls.items() if id != "step"] or transcript.open_calls.values()
    return "a tool call was open: " + "; ".join(list(named)[:3])
