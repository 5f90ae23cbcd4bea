"""The lines that show a batch's progress: a bar, the counts, the pace, the running tasks and a pause."""

import time
from collections import deque

from fourstate.core.ledger import Ledger
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED, State
from fourstate.core.summary import counts
from fourstate.views.colours import paint
from fourstate.views.words import one_line, span, when

_CELLS: dict[State, str] = {SUCCEEDED: "█", FAILED: "x", INTERRUPTED: "!", RUNNING: ">", NO_TRACE: "·"}
_MOST_RUNNING = 8
# Counting visits every task, so it waits this many times as long as it took.
_BUSY_REST, _IDLE_REST = 30, 400


class Meter:
    """Another thread may change the ledger meanwhile."""

    def __init__(self, ledger: Ledger, runner_id: str | None = None) -> None:
        self._ledger, self._runner_id = ledger, runner_id
        self._counts: dict[State, int] = {}
        self._counted_at, self._cost = 0.0, 0.0
        self._seen: object = None
        self._paces: deque[tuple[float, int]] = deque(maxlen=100)  # when the number of ended tasks changed

    def count(self) -> dict[State, int]:
        ledger, now = self._ledger, time.monotonic()
        seen = (ledger.last_start, len(ledger.running), len(ledger.reopened))
        if now >= self._counted_at + self._cost * (_IDLE_REST if seen == self._seen else _BUSY_REST):
            began = time.thread_time()
            self._counts = counts(ledger)
            self._counted_at, self._cost, self._seen = now, time.thread_time() - began, seen
            ended = _ended(self._counts)
            if self._paces and (ended < self._paces[-1][1] or ledger.pause):
                self._paces.clear()
            if not self._paces or ended != self._paces[-1][1]:
                self._paces.append((now, ended))
        return self._counts

    def lines(self, width: int, height: int, colour: bool) -> list[str]:
        totals = self.count()
        ended, total = _ended(totals), sum(totals.values())
        figures = "  ".join(filter(None, (f"{ended:,}/{total:,}", self._pace(total - ended))))
        lines = [f"{_bar(totals, max(10, min(40, width - len(figures) - 3)), colour)}  {figures}"]
        tally = ""
        for state in _CELLS:
            if totals[state] or state == SUCCEEDED:
                part = _tallied(state, totals[state])
                if not tally or len(tally) + len(part) + 2 > width:
                    tally = ""
                    lines.append("")
                lines[-1] += "  " * bool(tally) + paint(part, state, colour)
                tally += "  " * bool(tally) + part
        lines += self._waiting(width)
        return (lines + self._running(width, min(_MOST_RUNNING, height - len(lines) - 3)))[: max(height - 2, 1)]

    def sentence(self) -> str:
        """The counts and any pause, for where nothing can be drawn."""
        pause = self._ledger.pause
        tally = ", ".join(_tallied(state, count) for state, count in self.count().items() if count)
        return f"{tally}; paused until {when(pause.until)}" if pause else tally

    def _pace(self, left: int) -> str:
        (then, before), (last, ended) = self._paces[0], self._paces[-1]
        if ended == before:
            return ""
        # A wait that is longer than the usual gap between tasks slows the estimate down.
        rate = (ended - before) / max(last - then, self._counted_at - then - (last - then) / (ended - before))
        unit, each = ("s", 1) if rate >= 1 else ("min", 60) if rate >= 1 / 60 else ("h", 3600)
        pace = f"{rate * each:,.{int(rate * each < 10)}f}/{unit}"
        return f"{pace}  {span(left / rate)} left" if left else pace

    def _waiting(self, width: int) -> list[str]:
        if self._runner_id in self._ledger.leaving:
            return ["Finishing the running tasks, and starting no more."]
        pause = self._ledger.pause
        if pause is None:
            return []
        left = pause.until - time.time()
        due = f"{span(left)} to go, until {when(pause.until)}" if left > 0 else "trying one task first"
        return [one_line(f"Paused: {due}. {pause.message}", width)]

    def _running(self, width: int, room: int) -> list[str]:
        starts, now = list(self._ledger.running.values()), time.time()
        lines = []
        for start in starts[: room if len(starts) <= room else max(room - 1, 0)]:
            notes = [f"step {start.step}"] * (start.step > 1) + [f"attempt {start.attempt}"] * (start.attempt > 1)
            notes += ["another runner's"] * (self._runner_id not in (None, start.runner))
            note = f" ({', '.join(notes)})" if notes else ""
            lines.append(f"{span(now - start.at):>9}  {one_line(start.id, max(width - 12 - len(note), 8))}{note}")
        if len(starts) > len(lines):
            lines.append(f"{'':>9}  and {len(starts) - len(lines):,} more")
        return lines


def _tallied(state: State, count: int) -> str:
    return f"{count:,} {state}" + " in this log" * (state == NO_TRACE)


def _ended(totals: dict[State, int]) -> int:
    return totals[SUCCEEDED] + totals[FAILED] + totals[INTERRUPTED]


def _bar(totals: dict[State, int], width: int, colour: bool) -> str:
    """Each state that has a task gets at least one cell, in a sign of its own."""
    total = sum(totals.values()) or 1
    cells = {state: max(round(width * totals[state] / total), totals[state] > 0) for state in _CELLS}
    cells[max(reversed(cells), key=cells.__getitem__)] += width - sum(cells.values())
    return "".join(paint(_CELLS[state] * count, state, colour) for state, count in cells.items())
