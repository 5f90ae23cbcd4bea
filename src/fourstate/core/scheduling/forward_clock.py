"""Time for waiting by. It follows the wall clock forwards, as when a laptop wakes, and never backwards."""

from __future__ import annotations

NEVER = float("inf")


class ForwardClock:
    def __init__(self, wall: float) -> None:
        self.wall = wall
        self.now = wall
        self._set_back = 0.0  # how far the wall clock has been set back in all

    def set(self, wall: float) -> None:
        if wall < self.wall:
            self._set_back += self.wall - wall
        self.wall = wall
        self.now = wall + self._set_back

    def due(self, since: float, until: float) -> float:
        """When a recorded wait ends. One that seems not to have begun yet lasts its own length, and no longer."""
        if since > self.wall:
            return self.now + until - since
        return until + self._set_back

    def on_the_wall(self, moment: float) -> float:
        return moment - self._set_back
