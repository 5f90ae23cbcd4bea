"""The tasks that one runner may still take up, in the order in which it should."""

from collections import deque
from collections.abc import Container, Iterable
from heapq import heappop, heappush

from fourstate.core.ledger import Ledger
from fourstate.core.states import CLEARED, INTERRUPTED, WAIT


class Backlog:
    """Queues of ids, checked against the ledger as they come out, since other writers change it too."""

    def __init__(self, ledger: Ledger, only: Container[str] | None) -> None:
        self._ledger = ledger
        self._only = only
        self._listed: object = self
        self._seen = 0
        self.ready: deque[str] = deque()
        self.doubtful: deque[str] = deque()
        self._later: list[tuple[float, str]] = []

    def refresh(self, now: float) -> None:
        ledger = self._ledger
        if ledger.listed is not self._listed:
            self._listed, self._seen = ledger.listed, len(ledger.reopened)
            self.ready.clear()
            self.doubtful.clear()
            self._later.clear()
            self._sort(id for id, task in ledger.tasks.items() if task.next is not None)
        elif self._seen < len(ledger.reopened):
            news, self._seen = ledger.reopened[self._seen :], len(ledger.reopened)
            self._sort(news)
        while self._later and self._later[0][0] <= now:
            self.ready.appendleft(heappop(self._later)[1])

    def _sort(self, ids: Iterable[str]) -> None:
        tasks, removed, only = self._ledger.tasks, self._ledger.removed, self._only
        ready = []
        for id in ids:
            if only is None or id in only:
                task = tasks[id]
                if task.next in CLEARED and id not in removed:
                    ready.append(id)
                elif task.state == INTERRUPTED and task.held:
                    self.doubtful.append(id)
        self.ready.extendleft(reversed(ready))

    def peek(self, now: float) -> str | None:
        """The next task that may start now. It stays at the head of `ready`."""
        tasks, ready = self._ledger.tasks, self.ready
        while ready:
            task = tasks[ready[0]]
            if task.next not in CLEARED:
                ready.popleft()
            # A clock that was set back past the attempt's start must not stretch its back-off.
            elif task.next == WAIT and task.started - 1 <= now < task.not_before:
                heappush(self._later, (task.not_before, ready.popleft()))
            else:
                return ready[0]
        return None

    def next_retry(self) -> float | None:
        tasks = self._ledger.tasks
        while self._later and tasks[self._later[0][1]].next != WAIT:
            heappop(self._later)
        return self._later[0][0] if self._later else None
