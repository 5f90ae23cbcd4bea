"""`rate`: starts are evenly spaced. It goes by the log, so other runners and later runs share it."""

from __future__ import annotations

from fourstate.core.ledger import Ledger
from fourstate.core.records import Start
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal

_BURST = 0.02  # seconds' worth of starts that a fast rate may put in one commit
_ROUNDING = 1e-6


class RateGate(Gate):
    def __init__(self, gap: float, ledger: Ledger, clock: ForwardClock) -> None:
        self._gap = gap
        self._ledger = ledger
        self._clock = clock
        self._logged_start = 0.0  # the ledger's last start, when we last looked
        self._last_start = -NEVER  # on the forward clock

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        clock = self._clock
        logged = self._ledger.last_start
        if logged != self._logged_start:
            self._logged_start = logged
            self._last_start = max(self._last_start, clock.due(logged, logged))
        saved_up = min(clock.now - self._last_start, max(self._gap, _BURST))
        due = int((saved_up + _ROUNDING) / self._gap)
        last_start = clock.now if due else self._last_start
        return Allowance(min(wanted, due), wake=clock.on_the_wall(last_start + self._gap))

    def started(self, starts: list[Start]) -> None:
        self._logged_start = self._ledger.last_start
        self._last_start = self._clock.now
