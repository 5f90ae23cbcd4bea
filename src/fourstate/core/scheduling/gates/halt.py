"""`halt_after`: tasks that keep ending badly in one way have met a limit or an outage, in words that nobody knows."""

from __future__ import annotations

import re
from os.path import commonprefix

from fourstate.core.records import Result
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import SUCCEEDED, Cause, StopReason

DEFAULT_HALT_AFTER = 10
_UNCOUNTED = (Cause.BETWEEN_STEPS, Cause.NOT_STARTED, Cause.LIMIT)
_ALIKE = 0.7  # the share of their words that two lines have in common
_FRAME = 6  # the words that two lines share at their ends, if all that differs between is a task's input
_WORD = r"[a-z0-9_][a-z0-9_./@+-]*|[^\W_]"  # in a script without spaces, each character counts


class HaltGate:
    """It never opens again, so it answers with a stop in place of an allowance."""

    def __init__(self, halt_after: float) -> None:
        self._halt_after = halt_after
        self.streak = Streak()

    def after(self, result: Result) -> Stop | None:
        streak = self.streak
        if result.state == SUCCEEDED:
            streak.ids.clear()
        elif result.cause not in _UNCOUNTED and streak.add(result) >= self._halt_after:
            return Stop(StopReason.HALT, streak.line, tuple(streak.ids))
        return None


class Streak:
    def __init__(self) -> None:
        self.ids: dict[str, None] = {}
        self.line = ""
        self._way: tuple[object, ...] = ()
        self._words: list[str] = []

    def add(self, result: Result) -> int:
        """Count a bad result, and return how many tasks in a row have now ended like it."""
        way = (result.state, result.cause, result.step)
        words = _wording(result)
        if way != self._way or (result.detail != self.line and not _alike(words, self._words)):
            self.ids.clear()
        if not self.ids:
            self._way = way
            self._words = words
        if result.detail.strip():
            self.ids[result.id] = None
            self.line = result.detail
        return len(self.ids)


def _wording(result: Result) -> list[str]:
    """The line's words, less its task's id and its times, counts and request ids, which differ each time."""
    line = _without_word(result.detail, result.id)
    words = (word for word in re.findall(_WORD, line.lower()) if not re.search(r"\d", word))
    return [word.rstrip(".") for word in words]


def _without_word(line: str, word: str) -> str:
    """To compile a pattern for each task's id would take longer than all else that is done for a failure."""
    at = line.find(word) if word else -1
    while at >= 0:
        before, after = line[:at], line[at + len(word) :]
        if not re.search(r"\w", before[-1:] + after[:1]):
            line = f"{before} {after}"
        at = line.find(word, at + 1)
    return line


def _alike(words: list[str], others: list[str]) -> bool:
    ours = set(words)
    theirs = set(others)
    if len(ours & theirs) >= _ALIKE * max(len(ours), len(theirs), 1):
        return True
    beginning = commonprefix([words, others])
    ending = commonprefix([words[::-1], others[::-1]])
    return sum(len(word) > 1 for word in {*beginning, *ending}) >= _FRAME
