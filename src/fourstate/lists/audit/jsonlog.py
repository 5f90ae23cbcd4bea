"""A JSON Lines log that has a line for each start and each result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

from fourstate.core.states import INTERRUPTED, NO_TRACE
from fourstate.errors import UsageError
from fourstate.lists.audit.vocabulary import LogVocabulary
from fourstate.lists.list_file import excerpt

_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class _Fraction(str):
    """A number with a point or an exponent, as typed."""

    __slots__ = ()


class JsonLog:
    """Folds a log into `states`, a block of whole lines at a time. The last line for an id wins."""

    def __init__(self, vocabulary: LogVocabulary, states: dict[str, str], ids: Iterable[str]) -> None:
        self.torn_line: int | None = None
        self._vocabulary = vocabulary
        self._states = states
        self._ids = ids
        self._listed: set[str] | None = None
        self._known_words: dict[str, str] = {}
        self._seen: set[str] = set()
        self._skipped_types: set[str] = set()
        self._id_field = vocabulary.id_field or "id"
        self._state_field = vocabulary.state_field or "state"
        wanted = {"id": self._id_field, "state": self._state_field}
        spare = ("type",) if vocabulary.state_field else ("type", "estado")
        fields = wanted | {name: name for name in spare if name not in wanted.values()}
        try:
            entry = msgspec.defstruct("Entry", [(f, Any, None) for f in fields], rename=fields, gc=False)
        except ValueError as error:
            raise UsageError(f"--id-field or --state-field cannot be used: {error}.") from None
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(entry, float_hook=_Fraction)

    @property
    def has_starts(self) -> bool:
        """False for a log that has results and not one start."""
        return INTERRUPTED in self._seen or not self._seen

    def read(self, blocks: Iterable[tuple[int, str]]) -> None:
        for line, block in blocks:
            if self.torn_line is None:
                try:
                    self._fold(self._decoder.decode_lines(block))
                    continue
                except (*_UNREADABLE, UsageError):
                    pass
            # Folding a line twice does no harm, so go over the block again to find the one at fault.
            lines = block.split("\n")
            for index, text in enumerate(lines):
                self._read_line(line + index, text, ended=index < len(lines) - 1)
        # Our own log, whose first line is a "batch", has no ids until a task starts.
        if self._skipped_types and not self._seen and "batch" not in self._skipped_types:
            raise UsageError(f"no line has an {self._id_field!r}. Name the tasks' field with --id-field.")

    def _read_line(self, line: int, text: str, ended: bool) -> None:
        record = text.rstrip("\0 \t\r")
        if record and self.torn_line:
            raise _damaged(self.torn_line, "it is cut short, and more lines follow it")
        try:
            if record:
                self._fold([self._decoder.decode(record)])
        except UsageError as error:
            raise UsageError(f"line {line}: {error} The line is {excerpt(record)}.") from None
        except _UNREADABLE as error:
            # A whole record after a cut means that the writer went on, so a start may be hidden.
            whole = record.endswith("}") and (ended or "truncated" not in str(error))
            if whole or "\0" in record or not record.lstrip().startswith("{"):
                what = "UTF-8 text" if isinstance(error, UnicodeError) else "one JSON object"
                raise _damaged(line, f"{excerpt(record)} is not {what}") from None
            self.torn_line = line
        if text.rstrip().endswith("\0"):
            self.torn_line = self.torn_line or line

    def _fold(self, entries: list[Any]) -> None:
        states = self._states
        known_words = self._known_words
        for entry in entries:
            key = entry.id
            word = entry.state
            if word is None:
                word = getattr(entry, "estado", None)
            if type(key) is not str:
                if type(key) is int:
                    key = str(key)
                elif key is None and word is None and getattr(entry, "type", None) is not None:
                    self._skipped_types.add(str(entry.type))
                    continue
                else:
                    key = self._odd_id(key)
            try:
                states[key] = known_words[word]
            except (KeyError, TypeError):
                if (state := self._meaning(word)) != NO_TRACE:
                    states[key] = state

    def _odd_id(self, key: object) -> str:
        if not isinstance(key, _Fraction):
            raise UsageError(
                f"it has no {self._id_field!r} that is a string or a number. "
                "Name the field that identifies a task with --id-field."
            )
        if self._listed is None:
            self._listed = set(self._ids)
        return str(key) if key in self._listed else key.removesuffix(".0")

    def _meaning(self, word: object) -> str:
        if not isinstance(word, str | int):
            raise UsageError(
                f"it has no {self._state_field!r} that is a word. Name the state's field with --state-field."
            )
        spelled = str(word).strip().casefold()
        state = self._vocabulary.states.get(spelled)
        if state is None:
            raise UsageError(
                f"the state {excerpt(str(word))} is unknown. Say what it means with --state "
                f"{excerpt(spelled + '=succeeded')} (or failed, running, interrupted, ignore)."
            )
        self._seen.add(state)
        if isinstance(word, str) and state != NO_TRACE:
            self._known_words[word] = state
        return state


def _damaged(line: int, why: str) -> UsageError:
    return UsageError(
        f"line {line} is damaged: {why}. It could hide a start, so nothing is concluded from this log. "
        "Mend or remove the line in a copy, and audit that."
    )
