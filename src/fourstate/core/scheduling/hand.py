"""What one runner has in hand: the jobs in its slots, and their outcomes until the log has them."""

from __future__ import annotations

from collections.abc import Container
from itertools import count, filterfalse, islice

from fourstate.core.decisions import DecisionDraft
from fourstate.core.limits import LimitHit
from fourstate.core.records import Result, Start
from fourstate.core.scheduling.proposal import Check, Proposal

# For `Gathering`:
_SHARE_TO_WAIT = 0.5  # of a commit's time
_SHORTEST_WAIT = 0.001  # a wait on descriptors cannot be shorter
_LONGEST_WAIT = 0.02
_COMMITS_IN_A_SHORT_TASK = 3  # its own, another task's, and about one of work
_WEIGHT_OF_THE_LATEST = 0.25


class Hand:
    def __init__(self, size: int) -> None:
        self.size = size
        self.busy: dict[int, Start | Check] = {}  # by slot
        self.ended: list[tuple[Start, Result, LimitHit | None]] = []
        self.answers: list[tuple[Check, DecisionDraft | None]] = []
        self.ids: set[str] = set()  # of all three
        self.orphans: set[str] = set()  # live tasks of runners that are dead or leaving; each takes a slot

    def __contains__(self, id: object) -> bool:
        return id in self.ids or id in self.orphans

    @property
    def is_empty(self) -> bool:
        return not (self.busy or self.ended or self.answers)

    def free_slots(self, proposal: Proposal, most: int) -> list[int]:
        """Up to `most` slots that the proposal may still fill, lowest last."""
        in_use: Container[int] = self.busy
        room = self.size - len(self.busy) - len(self.orphans)
        if proposal.starts or proposal.checks:
            proposed = [start.slot for start in proposal.starts] + [check.slot for check in proposal.checks]
            in_use = {*self.busy, *proposed}
            room -= len(proposed)
        room = min(room, most)
        if room <= 0 or not in_use:
            return list(range(room - 1, -1, -1))
        free = list(islice(filterfalse(in_use.__contains__, count()), room))
        free.reverse()
        return free

    def committed(self, proposal: Proposal) -> None:
        ids = self.ids
        if proposal.results:
            for start, _, _ in self.ended[: proposal.results]:
                ids.discard(start.id)
            del self.ended[: proposal.results]
        if proposal.answers:
            for check, _ in self.answers[: proposal.answers]:
                ids.discard(check.id)
            del self.answers[: proposal.answers]
        for start in proposal.starts:
            self.busy[start.slot] = start
            ids.add(start.id)
        for check in proposal.checks:
            self.busy[check.slot] = check
            ids.add(check.id)


class Gathering:
    """When to hold results back for a moment, so that more of them share a commit.

    On a slow disk, two short tasks that end a moment apart would each pay for a sync, and go on doing so in turns. So
    the first waits a little for the second. Nobody waits for a long task, or after one: a sync is nothing beside it.
    """

    def __init__(self, hand: Hand) -> None:
        self._hand = hand
        self._commit_seconds = 0.0  # on average, of late

    def note_commit(self, seconds: float) -> None:
        self._commit_seconds += (seconds - self._commit_seconds) * _WEIGHT_OF_THE_LATEST

    def seconds_to_wait(self, now: float) -> float:
        """How much longer the results that are ready should wait. `now` is on the records' clock."""
        hand = self._hand
        longest = self._commit_seconds * _SHARE_TO_WAIT
        if longest < _SHORTEST_WAIT or not (hand.ended and hand.busy):
            return 0.0
        first_start, first_result, _ = hand.ended[0]
        waited = now - first_result.at
        if waited < 0:  # the clock was set back
            return 0.0
        recently = now - self._commit_seconds * _COMMITS_IN_A_SHORT_TASK
        if first_start.at < recently:
            return 0.0
        if not any(isinstance(job, Start) and job.at >= recently for job in hand.busy.values()):
            return 0.0
        return max(min(longest, _LONGEST_WAIT) - waited, 0.0)
