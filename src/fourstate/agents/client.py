"""What every adapter has: a command line, and a way from the client's bytes to a transcript."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from fourstate.agents.transcript import Transcript, short
from fourstate.core.spelling import how_to_follow_up
from fourstate.errors import UsageError

Event = dict[str, Any]


class Default(NamedTuple):
    """A flag that we pass, unless the user has given it or one of its `rivals`."""

    flag: str
    value: str | None = None
    rivals: tuple[str, ...] = ()


class Client(ABC):
    """The class knows the command line. An instance reads the output of one run."""

    name: ClassVar[str]
    subcommands: ClassVar[tuple[str, ...]] = ()  # the spellings of the headless one
    events_flag: ClassVar[Default]  # its rivals are its other spellings
    defaults: ClassVar[tuple[Default, ...]] = ()
    conversation_flags: ClassVar[tuple[str, ...]]  # those that choose a conversation
    environment: ClassVar[Mapping[str, str]] = {}
    gone: ClassVar[str]  # a pattern for what it says of a conversation that it does not have
    false_starts: ClassVar[tuple[str, ...]] = ()  # what it says of a passing trouble, before its first event
    is_cumulative: ClassVar[bool] = False  # its figures count the conversation's earlier runs too
    keeps_unanswered: ClassVar[bool] = True  # a conversation can be continued though the model never replied
    shows_killed_calls: ClassVar[bool] = True  # its events never pass off a call that was killed as finished
    exit_on_term: ClassVar[int | None] = None  # if TERM makes it exit with a code that does not say so

    def __init__(self) -> None:
        self.transcript = Transcript()
        self._unfinished = {1: bytearray(), 2: bytearray()}  # the last line of stdout and of stderr

    @classmethod
    def command(cls, words: Sequence[str]) -> list[str]:
        """The headless command, with the user's `words`. The prompt goes on standard input."""
        program = cls.name
        if words and os.path.basename(words[0]) == cls.name:  # typed from habit, or to give its path
            program, *words = words
        if words and words[0] in cls.subcommands:
            words = words[1:]
        cls._check(words)
        ours: list[str] = []
        for default in (cls.events_flag, *cls.defaults):
            if value_of(words, default.flag, *default.rivals) is None:
                ours += filter(None, (default.flag, default.value))
        # Ours come last, so that a flag of the user's that takes several values ends there.
        return [program, *cls.subcommands[:1], *words, *ours]

    @classmethod
    def _check(cls, words: Sequence[str]) -> None:
        wanted = cls.events_flag
        if value_of(words, wanted.flag, *wanted.rivals) is not None and not cls.prints_events(words):
            raise UsageError(
                f"Only {wanted.flag} {wanted.value} shows what {cls.name} does, so an agent's format cannot be "
                "changed. Leave that out: `fourstate output` gives the answers as text."
            )
        for flag in cls.conversation_flags:
            if value_of(words, flag) is not None:
                raise UsageError(
                    f"Each task has a conversation of its own, so {cls.name} cannot be given {flag}. "
                    f"Leave that out. To follow a task up: {how_to_follow_up()}"
                )

    @classmethod
    def prints_events(cls, words: Sequence[str]) -> bool:
        wanted = cls.events_flag
        given = value_of(words, wanted.flag, *wanted.rivals)
        return given is not None and wanted.value in (None, given)

    @classmethod
    def prints_result(cls, words: Sequence[str]) -> bool:
        """Whether the output says how the run ended, with or without the events that led there."""
        return cls.prints_events(words)

    @staticmethod
    @abstractmethod
    def continuing(conversation: str) -> list[str]:
        """The words to add to the command, to go on in a conversation."""

    @abstractmethod
    def read_event(self, event: Event) -> None: ...

    def read_log(self, line: str) -> None:
        """A line that is no event."""
        self.transcript.tell(line)

    def complete(self, argv: Sequence[str], env: Mapping[bytes, bytes]) -> None:
        """Add what the events leave out, once the run is over."""
        return

    def read_result(self, stdout: Iterable[bytes], stderr: bytes) -> None:
        """All the output of a command of which `prints_result` is true."""
        for chunk in stdout:
            self.feed(1, chunk)
            self.transcript.take_activity()
        self.end_of_output()

    def feed(self, fd: int, data: bytes) -> None:
        unfinished = self._unfinished[fd]
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            unfinished += whole
            text = unfinished.decode(errors="replace")
            unfinished.clear()  # first, since one event may be a whole file
            for line in text.split("\n"):
                self._read_line(fd, line.rstrip())
        unfinished += rest

    def end_of_output(self) -> None:
        for fd in self._unfinished:
            self.feed(fd, b"\n")
        self.transcript.end_line()

    def _read_line(self, fd: int, text: str) -> None:
        if fd == 1 and text.startswith(("{", '[{"')):
            self._read_json(text)
        elif text:
            self.read_log(text)

    def _read_json(self, text: str) -> None:
        try:
            found = json.loads(text)  # msgspec refuses half a surrogate pair, which a cut tool output may hold
            for event in found if isinstance(found, list) else [found]:
                if "type" in event:
                    self.transcript.has_events = True
                    self.read_event(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # It may have been a tool call, so from here on nothing shows that none is open.
            self.transcript.has_replied = True
            self.transcript.open_calls["unreadable"] = f"an event that could not be read, {short(text[:60])}"


def value_of(words: Sequence[str], *flags: str) -> str | None:
    """What follows the first of these flags among the words. None if there is no such flag."""
    for position, word in enumerate(words):
        flag, equals, value = word.partition("=")
        if flag in flags:
            return value if equals else "".join(words[position + 1 : position + 2])
    return None
