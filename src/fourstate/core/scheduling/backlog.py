"""The tasks that one runner may still take up, in the order in which it should."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator
from heapq import heappop, heappush
from itertools import compress, groupby
from operator import attrgetter

from fourstate.core.ledger import Ledger
from fourstate.core.scheduling.eligibility import has_succeeded, is_cleared
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.states import INTERRUPTED, SUCCEEDED, WAIT, Cause
from fourstate.core.transitions import UNTOUCHED, TaskState

_NOT_READ = object()
_LIMIT = Cause.LIMIT
_PROBES_BY_ONE_AGENT = 6  # a conversation that was cut off stays in front this long, so that no fresh task is begun


class Backlog:
    """Queues of ids. Each is checked against the ledger as it comes out, since other writers change that too."""

    def __init__(
        self, ledger: Ledger, only: Container[str] | None, clock: ForwardClock, *, stays: bool = False
    ) -> None:
        """If it `stays`, more may always come."""
        self.held: deque[str] = deque()  # interrupted, for an inspection or a rule to settle
        self.passed_over = False  # whether `narrow` kept any task from starting
        self._ledger = ledger
        self._only = only
        self._admitted: set[str] = set()  # added since the run began, so `only` could not name them
        self._stays = stays
        self._narrowed_to: Container[str] | None = None
        self._ready: deque[str] = deque()
        self._back_offs = _BackOffs(ledger, clock)
        self._followers = _Followers(ledger)
        self._set_aside: dict[str, None] = {}
        self._list_read: object = _NOT_READ
        self._reopened_read = 0
        self._put_first_read = 0
        self._admitted_firsts = len(ledger.amendments.put_first)  # the later ones may have been read too soon

    def refresh(self, in_hand: Container[str]) -> None:
        """Take in what has reached the ledger, the back-offs that are over, and what is no longer `in_hand`."""
        ledger = self._ledger
        if self._followers.assumed:
            self._followers.assumed.clear()
        if ledger.listed is not self._list_read:
            self._read_list()
        elif self._reopened_read < len(ledger.reopened):
            reopened = ledger.reopened[self._reopened_read :]
            self._reopened_read = len(ledger.reopened)
            if ids := self._with_followers(reopened) if ledger.after else reopened:
                self.put_first(ids)
        while self._put_first_read < len(ledger.amendments.put_first):
            self.put_first(ledger.amendments.put_first[self._put_first_read])
            self._put_first_read += 1
        if self._back_offs.waiting:
            self._ready.extendleft(self._back_offs.over())
        if self._set_aside:
            released = [id for id in self._set_aside if id not in in_hand]
            for id in released:
                del self._set_aside[id]
            self.put_first(released)

    def _read_list(self) -> None:
        ledger = self._ledger
        self._list_read = ledger.listed
        self._reopened_read = len(ledger.reopened)
        self._put_first_read = 0
        self._followers = _Followers(ledger)
        self._ready.clear()
        self.held.clear()
        self._back_offs.waiting.clear()
        unfinished = list(compress(ledger.tasks, map(attrgetter("next"), ledger.tasks.values())))
        sifted = len(unfinished) - self._plain_at_the_end()
        rest = unfinished[sifted:]
        if self._only is not None:
            rest = list(filter(self._only.__contains__, rest))
        if self._narrowed_to is not None:
            wanted = list(filter(self._narrowed_to.__contains__, rest))
            self.passed_over |= len(wanted) < len(rest)
            rest = wanted
        self._ready.extend(rest)
        self.put_first(unfinished[:sifted])

    def _plain_at_the_end(self) -> int:
        """How many tasks at the list's end are untouched, with nothing to hold them back. They need no sifting."""
        ledger = self._ledger
        last, stretch = next(groupby(reversed(ledger.tasks.values())), (None, ()))
        is_plain = last is UNTOUCHED and not (ledger.after or ledger.removed or self._admitted)
        return len(list(stretch)) if is_plain else 0

    def _with_followers(self, ids: list[str]) -> list[str]:
        """Each task that has succeeded gives its place to those that waited for it."""
        found = []
        for id in ids:
            task = self._ledger.tasks.get(id)
            if task and task.state == SUCCEEDED and task.next is None:
                found += self._followers.release(id)
            else:
                found.append(id)
        return found

    def assume_success(self, id: str) -> None:
        """Until the next `refresh`, let the tasks that come after this one be taken."""
        self._followers.assumed.add(id)
        if followers := self._followers.release(id):
            self.put_first(followers)

    def admit(self, ids: list[str]) -> None:
        """Take on tasks that were added while the run was under way."""
        if self._only is not None:
            self._admitted.update(ids)
        self._ready.extend(self._sift(ids))
        self._put_first_read = min(self._put_first_read, self._admitted_firsts)
        self._admitted_firsts = len(self._ledger.amendments.put_first)

    def narrow(self, ids: Container[str]) -> None:
        """From now on, start none but these."""
        self._narrowed_to = ids
        self.read_again()

    def read_again(self) -> None:
        """Have the next `refresh` begin from the whole list."""
        self._list_read = _NOT_READ

    def set_aside(self, id: str) -> None:
        """Leave a task out until it is no longer in hand."""
        self._set_aside[id] = None

    def put_first(self, ids: Iterable[str]) -> None:
        self._ready.extendleft(reversed(self._sift(ids)))

    def _sift(self, ids: Iterable[str]) -> list[str]:
        """Return those that may start now. Each of the others is put where it waits, or dropped."""
        ledger = self._ledger
        is_plain = self._narrowed_to is None and not (ledger.after and ledger.removed)
        ready = []
        last = []
        for id in ids:
            task = ledger.tasks.get(id)
            if task is None or (self._only is not None and id not in self._only and id not in self._admitted):
                continue
            if task is UNTOUCHED and is_plain:  # nearly every task, so it takes the short way
                if not (ledger.after and self._followers.holds_back(id)):
                    ready.append(id)
            elif task is UNTOUCHED and self.passed_over and self._narrowed_to and id not in self._narrowed_to:
                continue  # the rest of a long list, once the first of it has been passed over
            elif not is_cleared(ledger, id, task):
                if task.state == INTERRUPTED and task.held:
                    self.held.append(id)
            elif self._narrowed_to is not None and id not in self._narrowed_to:
                self.passed_over = True
            elif task.cause and self._keeps_meeting_limits(task):
                last.append(id)
            elif not self._must_wait(id, task):
                ready.append(id)
        if last:
            self._ready.extend(sorted(last, key=lambda id: ledger.tasks[id].started))
        return ready

    def _must_wait(self, id: str, task: TaskState) -> bool:
        if self._ledger.after and self._followers.holds_back(id):
            return True
        return task.next == WAIT and self._back_offs.postpone(id)

    def _keeps_meeting_limits(self, task: TaskState) -> bool:
        """The limit may be this task's alone. If it stayed in front, it would be the probe for ever."""
        pause = self._ledger.pause
        if pause is None or (task.continuation and pause.streak < _PROBES_BY_ONE_AGENT):
            return False
        return task.cause == _LIMIT and task.attempts > 1

    def take(self) -> str | None:
        """The next task that may start now."""
        ready = self._ready
        ledger = self._ledger
        while ready:
            id = ready.popleft()
            if ledger.tasks.get(id) is UNTOUCHED and not ledger.removed:
                if not (ledger.after and self._followers.holds_back(id)):
                    return id
            elif self._is_ready(id):
                return id
        return None

    def upcoming(self) -> Iterator[str]:
        """What `take` would give, in order."""
        seen = set()
        for id in self._ready:
            if id not in seen and self._is_ready(id):
                seen.add(id)
                yield id

    def _is_ready(self, id: str) -> bool:
        ledger = self._ledger
        task = ledger.tasks.get(id)
        return task is not None and is_cleared(ledger, id, task) and not self._must_wait(id, task)

    def next_retry(self) -> float:
        """When the first back-off ends, by the wall clock."""
        return self._back_offs.first_end() if self._back_offs.waiting else NEVER

    def has_more(self) -> bool:
        ready = self._ready
        while ready and not self._is_ready(ready[0]):
            ready.popleft()
        if ready or (self._stays and self._narrowed_to is None):
            return True
        return self.next_retry() != NEVER or self._followers.wait_for_a_running_task()


class _BackOffs:
    """Failed tasks that wait for their next attempt."""

    def __init__(self, ledger: Ledger, clock: ForwardClock) -> None:
        self.waiting: list[tuple[float, str]] = []  # a heap, on the forward clock
        self._ledger = ledger
        self._clock = clock
        self._ends: dict[tuple[str, int], float] = {}  # by id and failed attempt

    def postpone(self, id: str) -> bool:
        """Keep the task here, unless its back-off is over."""
        task = self._ledger.tasks[id]
        end = self._ends.setdefault((id, task.attempts), self._clock.due(task.ended, task.not_before))
        if end <= self._clock.now:
            return False
        heappush(self.waiting, (end, id))
        return True

    def over(self) -> Iterator[str]:
        while self.waiting and self.waiting[0][0] <= self._clock.now:
            yield heappop(self.waiting)[1]

    def first_end(self) -> float:
        while self.waiting:
            end, id = self.waiting[0]
            task = self._ledger.tasks.get(id)
            if task and task.next == WAIT:
                return self._clock.on_the_wall(end)
            heappop(self.waiting)
        return NEVER


class _Followers:
    """The tasks that wait for others. Each waits under one at a time, so a success costs only as much as it frees."""

    def __init__(self, ledger: Ledger) -> None:
        self.assumed: set[str] = set()  # successes that count already, since they go into the log with the starts
        self._ledger = ledger
        self._waiting: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by the task that they wait for
        self._reached: dict[str, int] = {}  # how far along its earlier tasks each had got

    def holds_back(self, id: str) -> bool:
        """Keep the task here, unless all that it comes after has succeeded."""
        earlier = self._ledger.after.get(id)
        if not earlier:
            return False
        if len(earlier) == 1:  # as in a chain or a fan, so it takes the short way
            return self._waits_under(earlier[0], id)
        reached = self._reached.pop(id, 0)
        for step in range(len(earlier)):
            place = (reached + step) % len(earlier)  # round to the beginning: one may have been cleared since
            if self._waits_under(earlier[place], id):
                self._reached[id] = place
                return True
        return False

    def _waits_under(self, other: str, id: str) -> bool:
        if other in self.assumed or has_succeeded(self._ledger, other):
            return False
        self._waiting[other][id] = None
        return True

    def release(self, id: str) -> list[str]:
        """Those that were waiting for this task."""
        return list(self._waiting.pop(id, ()))

    def wait_for_a_running_task(self) -> bool:
        return bool(self._waiting) and any(id in self._waiting for id in self._ledger.running)
