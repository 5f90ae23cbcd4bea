"""Slow work that is done again and again during a run. The run loop times it, and a side thread does it."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from math import inf

from fourstate.core.scheduling.stop_request import Stop, StopRequest
from fourstate.core.states import StopReason


class Rounds:
    """Only the run loop's thread may call it."""

    def __init__(
        self, do_round: Callable[[], float | None], stop_request: StopRequest, wake: Callable[[], None]
    ) -> None:
        """`do_round` returns the seconds until the next round, or None after the last. A stop brings that forward."""
        self.has_begun = False
        self.is_over = False
        self._do_round = do_round
        self._stop_request = stop_request
        self._wake = wake
        self._side_thread = ThreadPoolExecutor(1, "fourstate jobs")
        self._round: Future[float | None] | None = None  # the one under way
        self._due = -inf
        self._stop_known: Stop | None = None  # to the latest round

    def advance(self) -> float:
        """Begin a round if one is due. Returns how long the loop may wait, and raises what a round raised."""
        if self._round and self._round.done():
            self._take_in(self._round)
        if self.is_over:
            return 0.0
        seconds_left = self._due - time.monotonic()
        if self._round is None and (seconds_left <= 0 or self._stop_request.why is not self._stop_known):
            self._begin()
        return inf if self._round else seconds_left

    def hasten(self) -> None:
        """Something has changed, so the next round should not wait for its time."""
        self._due = -inf

    def close(self) -> None:
        """A round may be creating a job, so the runner must not leave before it ends."""
        if self._round:
            self._stop_request.ask(Stop(StopReason.ERROR))
        self._side_thread.shutdown()

    def _begin(self) -> None:
        self.has_begun = True
        self._due = inf
        self._stop_known = self._stop_request.why
        self._round = self._side_thread.submit(self._do_round)
        self._round.add_done_callback(lambda _: self._wake())

    def _take_in(self, ended: Future[float | None]) -> None:
        self._round = None
        seconds = ended.result()
        if seconds is None:
            self.is_over = True
        else:
            self._due = min(self._due, time.monotonic() + seconds)
