"""What there is to say of a batch's progress: the counts, the pace, a pause and the running tasks."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from msgspec import Struct

from fourstate.core.ledger import Ledger
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, SUCCEEDED, State
from fourstate.core.summary import counts
from fourstate.views import spend
from fourstate.views.words import one_line, span, when

# Counting visits every task, so it rests this many times as long as it took.
_REST_IF_CHANGED = 30
_REST_IF_IDLE = 400


class RunningTask(Struct, frozen=True):
    age: str
    name: str
    notes: list[str]


class Meter:
    """Another thread may change the ledger meanwhile."""

    def __init__(
        self,
        ledger: Ledger,
        runner_id: str | None = None,
        names: Callable[[str], str] = str,
        activity_of: Callable[[str], str] | None = None,
    ) -> None:
        self._activity_of = activity_of
        self._ledger = ledger
        self._runner_id = runner_id
        self._names = names
        self._counts: dict[State, int] = {}
        self._counted_at = 0.0
        self._cost = 0.0
        self._signs_of_life: object = None
        self._samples: deque[tuple[float, int]] = deque(maxlen=100)  # when the number of ended tasks changed

    def count(self) -> dict[State, int]:
        ledger = self._ledger
        now = time.monotonic()
        signs_of_life = (ledger.last_start, len(ledger.running), len(ledger.reopened))
        rest = _REST_IF_IDLE if signs_of_life == self._signs_of_life else _REST_IF_CHANGED
        if now < self._counted_at + self._cost * rest:
            return self._counts
        began = time.thread_time()
        self._counts = counts(ledger)
        self._cost = time.thread_time() - began
        self._counted_at = now
        self._signs_of_life = signs_of_life
        if self._samples and (self._ended() < self._samples[-1][1] or ledger.pause):
            self._samples.clear()
        if not self._samples or self._ended() != self._samples[-1][1]:
            self._samples.append((now, self._ended()))
        return self._counts

    def _ended(self) -> int:
        return self._counts[SUCCEEDED] + self._counts[FAILED] + self._counts[INTERRUPTED]

    def sentence(self) -> str:
        """The counts and any pause, for where nothing can be drawn."""
        text = ", ".join(counted(state, count) for state, count in self.count().items() if count)
        if cost := spend.cost(self._ledger.spent):
            text += f"; {cost}"
        pause = self._ledger.pause
        return f"{text}; paused until {when(pause.until)}" if pause else text

    def figures(self) -> str:
        """As in "27/60  3.2/s  10s left  $1.50", as of the last count."""
        total = sum(self._counts.values())
        left = total - self._ended()
        parts = [f"{self._ended():,}/{total:,}"]
        if rate := self._rate():
            parts.append(_pace(rate))
            if left:
                parts.append(f"{span(left / rate)} left")
        if cost := spend.cost(self._ledger.spent):
            parts.append(cost)
        return "  ".join(parts)

    def _rate(self) -> float:
        first_at, first_ended = self._samples[0]
        last_at, last_ended = self._samples[-1]
        ended = last_ended - first_ended
        if not ended:
            return 0.0
        # A wait that is longer than the usual gap between tasks slows the estimate down.
        usual_gap = (last_at - first_at) / ended
        return ended / max(last_at - first_at, self._counted_at - first_at - usual_gap)

    def why_waiting(self) -> str | None:
        if self._runner_id in self._ledger.leaving:
            return "Finishing the running tasks, and starting no more."
        pause = self._ledger.pause
        if pause is None:
            return None
        left = pause.until - time.time()
        due = f"{span(left)} to go, until {when(pause.until)}" if left > 0 else "trying one task first"
        return one_line(f"Paused: {due}. {pause.message}", 300)

    def running(self, most: int) -> tuple[list[RunningTask], int]:
        """The running tasks that fit in `most` lines, and how many others there are. Those take a line too."""
        starts = list(self._ledger.running.values())
        shown = starts if len(starts) <= most else starts[: max(most - 1, 0)]
        found = []
        for start in shown:
            notes = []
            if start.step > 1:
                notes.append(f"step {start.step}")
            if start.attempt > 1:
                notes.append(f"attempt {start.attempt}")
            if self._runner_id not in (None, start.runner):
                notes.append("another runner's")
            if self._activity_of and (activity := self._activity_of(start.id)):
                notes.append(one_line(activity, 60))
            name = one_line(self._names(start.id), 300)
            found.append(RunningTask(age=span(time.time() - start.at), name=name, notes=notes))
        return found, len(starts) - len(shown)


def counted(state: State, count: int) -> str:
    return f"{count:,} {state} in this log" if state == NO_TRACE else f"{count:,} {state}"


def _pace(per_second: float) -> str:
    for unit, seconds in (("s", 1), ("min", 60), ("h", 3600)):
        rate = per_second * seconds
        if rate >= 1 or unit == "h":
            break
    return f"{rate:.1f}/{unit}" if rate < 10 else f"{rate:,.0f}/{unit}"
