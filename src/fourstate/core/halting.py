"""Notices tasks that keep ending badly in one way: a limit or an outage in words that nobody knows."""

import re

from fourstate.core.records import Result

DEFAULT_HALT_AFTER = 10
_ALIKE = 0.7


class Streak:
    def __init__(self) -> None:
        self.ids: dict[str, None] = {}
        self.line = ""
        self._way: tuple[object, ...] = ()
        self._words: frozenset[str] = frozenset()

    def add(self, result: Result) -> int:
        """Count a bad ending, and return how many tasks in a row have now ended like it."""
        way = (result.state, result.cause, result.step)
        line = (
            re.sub(rf"(?<!\w){re.escape(result.id)}(?!\w)", "0", result.detail)
            if result.id in result.detail
            else result.detail
        )
        # Times, counts and request ids differ from one task to the next.
        words = frozenset("0" if re.search(r"\d", word) else word for word in line.lower().split())
        if way != self._way or len(words & self._words) < _ALIKE * max(len(words), len(self._words), 1):
            self.ids.clear()
            self._way, self._words = way, words
        if words:
            self.ids[result.id] = None
            self.line = result.detail
        return len(self.ids)
