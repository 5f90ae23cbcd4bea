"""`max_tasks`: only so many different tasks start. Their retries do not count."""

from __future__ import annotations

from fourstate.core.records import Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal


class CountGate(Gate):
    def __init__(self, most: int, backlog: Backlog) -> None:
        self._most = most
        self._backlog = backlog
        self._counted: set[str] = set()
        if most == 0:
            backlog.narrow(self._counted)

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        left = self._most - len(self._counted)
        if left <= 0:  # the backlog now offers only tasks that were counted already
            return Allowance(wanted)
        return Allowance(min(wanted, left))

    def started(self, starts: list[Start]) -> None:
        if len(self._counted) < self._most:
            self._counted.update(start.id for start in starts)
            if len(self._counted) >= self._most:
                self._backlog.narrow(self._counted)
