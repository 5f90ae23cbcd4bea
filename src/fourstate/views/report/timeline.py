"""Who ran what and when: runs, their attempts, their endings, and the pauses between them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fourstate.api.reading.runs import Runs
from fourstate.api.reading.tasks import LoggedAttempt
from fourstate.core.states import RUNNING, STATES, SUCCEEDED, Cause, State, StopReason
from fourstate.views.details import runner_name
from fourstate.views.notices import LIMITS
from fourstate.views.report.text import line_for_page
from fourstate.views.status import how_it_ended
from fourstate.views.words import span, with_detail

_UNSEEN = (StopReason.DIED, StopReason.REBOOTED, StopReason.LOST_CONTACT)
"""Nobody saw when a run ended in these ways, so its mark is at its last record."""
_STATE_NUMBERS = {state: number for number, state in enumerate(STATES)}
_UNKNOWN_LENGTH = -1
_MOST_STRETCHES = 20_000
_MOST_LANES = 64  # a run's band has no room to tell more slots apart
_HALF_HOUR = 1800


class Marker(NamedTuple):
    at: float
    kind: str  # "pause", "cutoff", or "end" for a run that did all that it could
    text: str
    until: float = 0.0
    runner: int = 0


class Timeline:
    """Give it every attempt, then ask for `marks` and `data`. Times go out as milliseconds since `origin`."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._now = time.time()
        self._origin = int(min((joined.at for joined in runs.joined.values() if joined.at), default=self._now))
        self._numbers = {runner: number for number, runner in enumerate(runs.joined)}
        self._last_seen: dict[str, float] = {}
        self._stretches: list[list[int]] = []

    def bar(self, attempt: LoggedAttempt) -> list[int]:
        """Runner, slot, start, length, state, attempt and step."""
        start = attempt.start
        ended = attempt.ended
        seen = ended or start.at
        if seen >= self._last_seen.get(start.runner, 0.0):
            self._last_seen[start.runner] = seen
        if attempt.result is None:
            ended = self._now
        length = _UNKNOWN_LENGTH if ended is None else max(round((ended - start.at) * 1000), 0)
        runner = self._numbers.setdefault(start.runner, len(self._numbers))
        state = _STATE_NUMBERS[_state_of(attempt)]
        return [runner, start.slot, self._offset(start.at), length, state, start.attempt, start.step]

    def add_in_bulk(self, attempts: Iterable[LoggedAttempt]) -> None:
        """Draw attempts that have no row. Those that are close in time and alike become one stretch."""
        lanes: defaultdict[tuple[int, int, int], list[list[int]]] = defaultdict(list)
        gap = 1
        count = 0
        for attempt in attempts:
            runner, slot, start, length, state, *_ = self.bar(attempt)
            count += _extend(lanes[runner, slot % _MOST_LANES, state], start, start + max(length, 0), gap)
            while count > max(_MOST_STRETCHES, 2 * len(lanes)):
                gap *= 2
                for key, stretches in lanes.items():
                    lanes[key] = _merged(stretches, gap)
                count = sum(map(len, lanes.values()))
        self._stretches = [
            [runner, slot, start, end - start, state]
            for (runner, slot, state), stretches in lanes.items()
            for start, end in stretches
        ]

    def _offset(self, at: float) -> int:
        return round((at - self._origin) * 1000)

    def _names(self) -> dict[str, str]:
        """Runs are numbered in the order that they came. One that simply found nothing to do is left out."""
        cut_short = {runner for runner, left in self._runs.left.items() if left.reason != StopReason.FINISHED}
        shown = (runner for runner in self._numbers if runner in self._last_seen or runner in cut_short)
        return {runner: f"Run {number}" for number, runner in enumerate(shown, 1)}

    def _last_record(self, runner: str) -> float:
        return self._last_seen.get(runner) or self._runs.joined[runner].at or self._origin

    def marks(self) -> list[Marker]:
        return sorted([*self._pauses(), *self._endings()])

    def _pauses(self) -> Iterator[Marker]:
        for pause, until in self._runs.pauses:
            why = f'{LIMITS[pause.kind]}: "{line_for_page(pause.message, 160)}"'
            yield Marker(at=pause.at, kind="pause", text=f"Paused for {span(until - pause.at)} by {why}", until=until)

    def _endings(self) -> Iterator[Marker]:
        for runner, name in self._names().items():
            left = self._runs.left.get(runner)
            if left is None:
                continue
            at = left.at
            text = f"{name} {how_it_ended(left.reason)}"
            if left.reason in _UNSEEN:
                at = self._last_record(runner)
                text += " at some time after this, its last record"
            yield Marker(
                at=at,
                kind="end" if left.reason == StopReason.FINISHED else "cutoff",
                text=with_detail(text, line_for_page(left.detail, 160)),
                runner=self._numbers[runner],
            )

    def data(self) -> dict[str, Any]:
        runners = {
            self._numbers[runner]: {
                "name": name,
                "where": line_for_page(runner_name(self._runs.joined.get(runner)) or ""),
                "last": self._offset(self._last_record(runner)),
            }
            for runner, name in self._names().items()
        }
        marks = [
            {**mark._asdict(), "at": self._offset(mark.at), "until": self._offset(min(mark.until, self._now))}
            for mark in self.marks()
        ]
        return {
            "origin": self._origin * 1000,
            "zones": self._zones(),
            "runners": runners,
            "marks": marks,
            "stretches": self._stretches,
        }

    def _zones(self) -> list[tuple[int, int]]:
        """This host's UTC offset and each change in it, so that the page's clock is the one in its text."""
        zones: list[tuple[int, int]] = []
        first = self._origin // _HALF_HOUR * _HALF_HOUR
        for at in range(first, int(max(self._now, self._origin)) + 1, _HALF_HOUR):
            offset = time.localtime(at).tm_gmtoff * 1000
            if not zones or zones[-1][1] != offset:
                zones.append((self._offset(at), offset))
        return zones


def _state_of(attempt: LoggedAttempt) -> State:
    if attempt.result is None:
        return RUNNING
    return SUCCEEDED if attempt.result.cause == Cause.BETWEEN_STEPS else attempt.result.state


def _extend(stretches: list[list[int]], start: int, end: int, gap: int) -> bool:
    """Add to the last stretch if it is within `gap`. Says whether a new one was needed instead."""
    if stretches and start - stretches[-1][1] <= gap and stretches[-1][0] - end <= gap:
        last = stretches[-1]
        last[:] = min(last[0], start), max(last[1], end)
        return False
    stretches.append([start, end])
    return True


def _merged(stretches: list[list[int]], gap: int) -> list[list[int]]:
    merged: list[list[int]] = []
    for start, end in stretches:
        _extend(merged, start, end, gap)
    return merged
