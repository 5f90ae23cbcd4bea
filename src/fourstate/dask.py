"""Runners on a Dask cluster's workers.

Dask is given runners, not tasks. Each claims its tasks in the log, so when one is replaced, no task is repeated.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Unpack

from fourstate.api.functions import Manner, RecordedWork, is_async
from fourstate.batch import Batch, Item, Items, Value
from fourstate.core.options import FLAGS
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import StopReason
from fourstate.errors import UsageError, missing_extra
from fourstate.library.awaiting import await_end
from fourstate.library.keywords import Keywords
from fourstate.library.left_open import end_loops
from fourstate.library.report import Report
from fourstate.library.waiting import wait_for

if TYPE_CHECKING:
    from distributed import Client

_ONCE = {name for name, flag in FLAGS.items() if flag.once}
_ON_SETUP = (_ONCE - {"until", "stay"}) | {"key", "columns"}
"""Options that have done their work once the list is recorded. A worker must not act on them again."""
_SECONDS_BETWEEN_LOOKS = 0.5
_MOST_FRUITLESS_LOSSES = 4


def map(
    client: Client,
    batch: Batch,
    fn: Callable[[Item], Value],
    items: Items[Item],
    **options: Unpack[Keywords[Item]],
) -> Report[Value]:
    """`batch.map`, with a runner on each worker. `jobs` is for each of them; by default, its number of threads."""
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise missing_extra("dask", "fourstate.dask") from None
    if options.get("executor"):
        raise UsageError("Dask's workers carry out the calls, so executor= has no use here.")
    run, watcher = batch._prepare(fn, items, options, _manner_of(fn), quiet=True)
    if run.has_no_items:
        return Report.of_nothing(run.location)
    end_loops(run.location, run.options)
    run.open()  # records the list, and refuses a changed one, before any worker is asked
    run.close()
    standing = {name: run.options.get(name) for name in ("budget", "rate")}  # the batch may have kept its own
    crew = _Crew(client, batch, _Share(batch, fn, run.recorded_work, {**options, **standing}), options)
    try:
        crew.work()
    except KeyboardInterrupt:
        crew.cancel()
        batch.stop()
        raise
    report: Report[Value] = Report.of_store(run.location.again(), run.value_form, crew.stop, run.row_ids)
    watcher.tell_if_incomplete(report)
    return report


class _Crew:
    """Keeps a runner on each worker, as workers come and go, until the runners find nothing more to do."""

    def __init__(self, client: Any, batch: Batch, share: _Share, options: Mapping[str, Any]) -> None:
        self._client = client
        self._batch = batch
        self._share = share
        self._jobs = options.get("jobs")
        self._max_tasks = options.get("max_tasks")
        self._runners: dict[str, Any] = {}  # futures, by worker
        self._is_hiring = True
        self._counts_at_losses: list[object] = []
        self.stop: Stop | None = None

    def work(self) -> None:
        import distributed

        while self._is_hiring or self._runners:
            threads: dict[str, int] = self._client.nthreads()
            self._collect(threads)
            if self._is_hiring and threads:
                self._hire(threads)
            if self._runners:
                with suppress(TimeoutError):
                    futures = list(self._runners.values())
                    distributed.wait(futures, _SECONDS_BETWEEN_LOOKS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
            elif self._is_hiring:
                self._client.wait_for_workers(1)

    def cancel(self) -> None:
        self._client.cancel(list(self._runners.values()))

    def _hire(self, threads: dict[str, int]) -> None:
        for place, (worker, count) in enumerate(threads.items()):
            if worker not in self._runners:
                self._runners[worker] = self._client.submit(
                    self._share.work_on,
                    self._jobs or count,
                    _part(self._max_tasks, place, len(threads)),
                    workers=[worker],
                    pure=False,
                )
        if self._max_tasks is not None:  # all of it has been given out
            self._is_hiring = False

    def _collect(self, threads: dict[str, int]) -> None:
        from distributed import KilledWorker

        lost = [worker for worker in self._runners if worker not in threads]
        for worker, future in list(self._runners.items()):
            if future.done() and worker not in lost:
                try:
                    stop = future.result(timeout=_SECONDS_BETWEEN_LOOKS)
                except TimeoutError:  # its worker may have just died
                    continue
                except KilledWorker:
                    lost.append(worker)
                    continue
                del self._runners[worker]
                self.stop = self.stop or stop
                self._is_hiring = False
        if lost:
            self._client.cancel([self._runners.pop(worker) for worker in lost])
            self._is_hiring = self.stop is None and self._max_tasks is None and self._is_getting_anywhere()

    def _is_getting_anywhere(self) -> bool:
        """Not if workers die again and again with no task moving, as when loading the function kills them."""
        self._counts_at_losses.append(self._batch.status().counts)
        return self._counts_at_losses.count(self._counts_at_losses[-1]) < _MOST_FRUITLESS_LOSSES


def _part(total: int | None, place: int, among: int) -> int | None:
    if total is None:
        return None
    each, left_over = divmod(total, among)
    return each + 1 if place < left_over else each


def _manner_of(function: Any) -> Manner:
    return Manner.AWAITS if is_async(function) else Manner.WAITS


class _Share:
    """What a worker needs in order to join."""

    def __init__(self, batch: Batch, function: Any, work: RecordedWork, options: Mapping[str, Any]) -> None:
        self._batch = batch
        self._function = function
        self._work = work
        self._options = {name: value for name, value in options.items() if name not in _ON_SETUP}

    def work_on(self, jobs: int, max_tasks: int | None) -> Stop | None:
        options = {**self._options, "join": True, "progress": False, "jobs": jobs, "max_tasks": max_tasks}
        manner = _manner_of(self._function)
        run, watcher = self._batch._prepare(self._function, self._work, options, manner, quiet=True)
        report = asyncio.run(await_end(run, watcher)) if manner == Manner.AWAITS else wait_for(run, watcher)
        return Stop(StopReason(report.stopped), report.stopped_detail) if report.stopped else None
