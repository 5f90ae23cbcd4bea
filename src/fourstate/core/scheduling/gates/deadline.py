"""`until`: nothing starts after a time of day."""

from __future__ import annotations

from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import StopReason


class DeadlineGate(Gate):
    def __init__(self, deadline: float, backlog: Backlog) -> None:
        self._deadline = deadline
        self._backlog = backlog

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        if proposal.now < self._deadline:
            return Allowance(wanted, wake=self._deadline)
        return Allowance(0, stop=Stop(StopReason.UNTIL) if self._backlog.has_more() else None)
