"""What one run of a client has shown so far, in terms that are the same for every client."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

_LONGEST_CALL = 200
_MOST_DENIALS = 20
MOST_FINISHED_CALLS = 5
KILLED_CODES = (129, 130, 137, 143)  # a shell's, for HUP, INT, KILL and TERM
_TELLING_ARGUMENTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")


class Usage(Struct, frozen=True, omit_defaults=True):
    """The figures of one model. `input` includes the cached tokens, and `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None  # the client's own price
    model: str = ""


class Complaint(Struct, frozen=True):
    """Why a run ended badly, in the client's own words."""

    message: str
    status: int | None = None  # of the API's reply
    resets_at: float | None = None  # of a cap that the client has named as one
    is_final: bool = False  # such as a turn limit: whatever its words, waiting would not help


class Transcript:
    """Its size does not grow with the stream's: only the latest answer and a few calls are kept."""

    def __init__(self) -> None:
        self.conversation = ""
        self.has_events = False
        self.has_replied = False  # the model has said something, or called a tool
        self.has_called = False
        self.has_ended = False
        self.error: Complaint | None = None
        self.retried_error = ""  # one that the client waits out in silence
        self.open_calls: dict[str, str] = {}  # by the client's id
        self.finished_calls: deque[str] = deque(maxlen=MOST_FINISHED_CALLS)
        self.denials: list[str] = []
        self.may_have_written = False
        self.usage: list[Usage] = []
        self.own_input = 0  # where `usage` is cumulative: the input tokens that are known to be this run's
        self._killed_calls: set[str] = set()
        self._answer: list[str] = []
        self._activity: list[str] = []
        self._is_mid_line = False

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    def take_activity(self) -> str:
        """What has happened since the last call, as text for people."""
        text = "".join(self._activity)
        self._activity.clear()
        return text

    def tell(self, line: str) -> None:
        self.end_line()
        self._activity.append(line + "\n")

    def end_line(self) -> None:
        if self._is_mid_line:
            self._activity.append("\n")
        self._is_mid_line = False

    def said(self, text: str) -> None:
        """A whole message from the model. The last one is the answer."""
        self.model_is_at_work()
        self._answer = [text]
        self.tell(text.rstrip("\n"))

    def said_more(self, text: str) -> None:
        self.model_is_at_work()
        self._answer.append(text)
        self._activity.append(text)
        self._is_mid_line = not text.endswith("\n")

    def model_is_at_work(self) -> None:
        self.client_went_on()
        self.has_replied = True
        self.has_ended = False
        self.error = None
        self.retried_error = ""

    def call_began(self, id: str, call: str) -> None:
        if id not in self.open_calls:
            self.model_is_at_work()
            self.has_called = True
            self.open_calls[id] = call
            self._answer = []
            self.tell(f"> {call}")

    def call_ended(self, id: str, *, may_write: bool, problem: str = "") -> None:
        if call := self.open_calls.pop(id, None):
            self.finished_calls.append(call)
        self.may_have_written = self.may_have_written or may_write
        if problem:
            self.tell(f"  failed: {short(problem)}")

    def call_was_killed(self, id: str) -> None:
        """It stays open for now: what ends a client may reach its tool first, and leave it time to report that."""
        self._killed_calls.add(id)
        self.may_have_written = True
        self.tell("  failed: it was killed")

    def client_went_on(self) -> None:
        """It has outlived the calls that were killed, so the model hears what became of them."""
        while self._killed_calls:
            self.open_calls.pop(self._killed_calls.pop(), None)

    def call_denied(self, id: str, why: str) -> None:
        call = self.open_calls.pop(id, "")
        self.denied(f"{call} ({short(why)})" if call else short(why))

    def denied(self, denial: str) -> None:
        if denial not in self.denials and len(self.denials) < _MOST_DENIALS:
            self.denials.append(denial)
        self.tell(f"  denied: {denial}")

    def ended(self, error: Complaint | None = None, *, answer: str | None = None) -> None:
        if answer is not None and answer != self.answer:
            self.said(answer)
        self.client_went_on()
        self.has_ended = True
        self.error = error
        if error:
            self.tell(f"error: {short(error.message)}")


def call_in_words(tool: str, arguments: Mapping[str, Any] | None) -> str:
    telling = (arguments[name] for name in _TELLING_ARGUMENTS if arguments and name in arguments)
    subject = next(telling, None)
    return short(f"{tool}: {subject}" if subject else tool)


def short(text: str) -> str:
    """One line, and fit for the log even if JSON has given it half a surrogate pair."""
    line = " ".join(text[: 2 * _LONGEST_CALL].split()).encode(errors="replace").decode()
    return line if len(line) <= _LONGEST_CALL else line[: _LONGEST_CALL - 1] + "…"
