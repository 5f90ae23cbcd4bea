"""Calls in an executor's workers. A worker can outlive its runner, so it holds the attempt's lock."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import cached_property
from typing import Any, TypeVar

from fourstate.core.outcomes import Outcome, ResultRules, delivery
from fourstate.core.records import ABSENT, Start
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import Cause, StopReason
from fourstate.engine.liveness import presence, slots
from fourstate.errors import FourstateError, UsageError
from fourstate.executors.python import calls, values
from fourstate.executors.python.alarm import TimeLimit
from fourstate.executors.python.attempt import Attempt, running, track_children, with_its_programs
from fourstate.executors.python.calls import Cut
from fourstate.executors.python.spending import Spending
from fourstate.executors.python.steps import StepWriter
from fourstate.executors.python.threads import Threads
from fourstate.log import batches
from fourstate.log.journal import Journal
from fourstate.stores import open_store
from fourstate.system import disk
from fourstate.system.host import clock
from fourstate.system.overhearing import overhearing
from fourstate.system.processes import hold_across_forks

Value = TypeVar("Value")


class Pool(Threads):
    """Each call waits in a thread of the runner's, so that one hung worker delays no other's result."""

    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any], store_address: str | None) -> None:
        super().__init__(name, function, keywords)
        self.store_address = store_address
        self._executor: Executor = keywords["executor"]
        jobs = keywords["jobs"]
        if not isinstance(self._executor, Executor):
            raise UsageError(f"executor cannot be {self._executor!r}: give a concurrent.futures.ProcessPoolExecutor.")
        if jobs > (workers := getattr(self._executor, "_max_workers", jobs)):
            raise UsageError(
                f"jobs={jobs} is more than the executor's {workers} workers, so tasks would be recorded as "
                "started while they wait. Leave jobs= out, or make the executor larger."
            )
        try:  # it also has a pool fork its workers now, before there are threads or locks to inherit
            self._executor.submit(len, (function, self.reader.dump)).result()
        except Exception as why:
            raise UsageError(
                f"The executor cannot take the function ({type(why).__name__}: {calls.line(why)}). Nothing ran. "
                "A process pool must be open, and needs functions (a codec's too) from the top of a module."
            ) from why

    def end_call(self, start: Start, cause: Cause) -> None:
        if cause != Cause.TIMEOUT:  # the worker has an alarm of its own for that
            super().end_call(start, cause)

    def call(self, attempt: Attempt, start: Start) -> Outcome:
        ticket = Ticket(self, start)
        try:
            _mark(ticket.lock, slots.Mark(ticket.token, self.journal.position.commit))
            future = self._executor.submit(_in_worker, ticket, self.function, self.items[start.id])
        except BrokenExecutor:
            self.dispatcher.stop_request.ask(Stop(StopReason.BROKEN_POOL))
            return calls.never_began()
        except Exception as why:
            return calls.never_began(calls.line(why))
        try:
            outcome, escape = future.result()
        except BaseException as error:
            began = _revoke(ticket)
            if isinstance(error, BrokenExecutor):
                self.dispatcher.stop_request.ask(Stop(StopReason.BROKEN_POOL))
            if began:
                return self.reader.raised(Cut(Cause.SIGNAL, f"{type(error).__name__}: {calls.line(error)}"))
            return calls.never_began("" if isinstance(error, BrokenExecutor) else calls.line(error))
        outcome.value = outcome.value or ABSENT  # a record leaves out that very object, and no copy of it
        if escape:
            self.raised(escape)
        return outcome


def _mark(path: str, mark: slots.Mark) -> None:
    with _forking:
        fd = slots.take_lock(path)
        slots.write_mark(fd, mark)
        os.close(fd)


def _revoke(ticket: Ticket) -> bool:
    """Wait until no worker has the attempt, and keep any from taking it. True if one may have begun it."""
    try:
        with open(ticket.lock, "rb") as lock:
            disk.lock(lock.fileno())
            mark = slots.read_mark(ticket.lock)
            os.unlink(ticket.lock)
    except OSError:
        return True
    return mark is None or bool(mark.alive_at)


class Ticket:
    """What a worker needs to carry out one attempt. It is that attempt's home there."""

    steps: StepWriter

    def __init__(self, pool: Pool, start: Start) -> None:
        log = pool.journal.log
        self.start = start
        self.name = pool.name
        self.timeout = pool.timeout
        self.reader = pool.reader
        self.spending = Spending(pool.spending.own_prices)
        self.step_digests = pool.step_digests
        self.item: object = None  # set in the worker
        self._key = pool.key(start.id)
        self.token = slots.token(self._key, start)
        self.lock = slots.lock_path(log, start.runner, start.slot)
        self.presence = presence.presence_path(log, start.runner)
        self._store_address = pool.store_address
        self._uid = pool.journal.ledger.uid
        self._pool: Pool | None = pool  # a pool of threads shares the runner's journal

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None}

    @cached_property
    def journal(self) -> Journal:
        if self._pool:
            return self._pool.journal
        try:
            # Kept between tasks, so that a worker reads each part of the log once.
            if self._uid not in _journals:
                _kept_open.close()
                _journals.clear()
                store = _kept_open.enter_context(closing(open_store(self._store_address)))
                _journals[self._uid] = _kept_open.enter_context(batches.existing(store, self.name))
            _journals[self._uid].catch_up()
        except FourstateError as error:
            raise Cut(Cause.LOST_CONNECTION, calls.line(error)) from error
        return _journals[self._uid]

    def key(self, id: str) -> str:
        return self._key

    def item_of(self, id: str) -> object:
        return self.item

    async def aside(self, work: Callable[[], Value]) -> Value:
        return work()


_journals: dict[str, Journal] = {}
_kept_open = ExitStack()
# The executor forks its workers as tasks are submitted, and none may inherit another slot's lock.
_forking = threading.RLock()
hold_across_forks(_forking)


def _in_worker(ticket: Ticket, function: Callable[[Any], object], item: object) -> tuple[Outcome, BaseException | None]:
    try:
        lock = os.open(ticket.lock, os.O_RDWR)
    except OSError as why:
        return calls.never_began(
            f"its worker cannot open {ticket.lock} ({why.strerror}); use workers on this host"
        ), None
    try:
        disk.lock(lock)
        # Recovery probes the runner and then this lock, so a runner that is alive now has not been given up.
        mark = slots.read_mark(ticket.lock)
        if not mark or mark.token != ticket.token or not disk.is_locked(ticket.presence):
            return calls.never_began(), None
        mark.alive_at = time.time()
        slots.write_mark(lock, mark)
        with overhearing if threading.current_thread() is threading.main_thread() else nullcontext():
            outcome, escape = _call(ticket, function, item)
        outcome.spent = ticket.spending.by_task.get(ticket.start.id)
        if not disk.is_locked(ticket.presence):
            _record_alone(ticket, outcome)
        return outcome, escape
    finally:
        os.close(lock)


def _call(ticket: Ticket, function: Callable[[Any], object], item: object) -> tuple[Outcome, BaseException | None]:
    function = track_children(function)
    ticket.item = item
    ticket.steps = StepWriter()  # only here, since its locks cannot be pickled
    attempt = Attempt(ticket, ticket.start)
    token = running.set(attempt)
    pid = os.getpid()
    try:
        with TimeLimit(ticket.timeout):  # killing the worker would break the pool, and cut off every call
            value = function(item)
    except BaseException as error:
        if os.getpid() != pid:
            calls.end_child(error)
        escape = error if type(error) in (KeyboardInterrupt, SystemExit) else None
        return with_its_programs(attempt, ticket.reader.raised(error)), escape
    finally:
        running.reset(token)
    if os.getpid() != pid:
        calls.end_child(None)
    return with_its_programs(attempt, ticket.reader.returned(value)), None


def _record_alone(ticket: Ticket, outcome: Outcome) -> None:
    """The runner has died, and what was paid for need not be lost with it."""
    start = ticket.start
    with suppress(FourstateError, Cut):
        journal = ticket.journal
        outcome.value, outcome.value_file = values.place(journal.log, outcome.value)
        tasks = journal.ledger.tasks
        result = ResultRules().result(tasks[start.id], start, outcome, clock())
        journal.commit(lambda: delivery(journal.ledger.tasks[start.id], result))
