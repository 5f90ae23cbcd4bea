"""A function that does nothing, beside Python's durable queues.

The job is to record a list durably and then run it. Each peer's rate is given for that job, and for its running alone.
"""

import asyncio
import os
import time
from functools import partial
from pathlib import Path

import fourstate
from benchmarks.timing import in_turns, print_rates

TASKS = 5000


def in_threads(jobs: int, tasks: int, store: Path | str) -> float:
    calls: list[int] = []
    batch = fourstate.Batch("bench", store=store)
    began = time.perf_counter()
    report = batch.map(lambda item: calls.append(item), range(tasks), jobs=jobs)
    seconds = time.perf_counter() - began
    assert len(calls) == len(report.succeeded) == len(batch.status().succeeded) == tasks
    return tasks / seconds


def in_coroutines(jobs: int, tasks: int, store: Path | str) -> float:
    calls: list[int] = []

    async def call(item: int) -> None:
        calls.append(item)

    batch = fourstate.Batch("bench", store=store)
    began = time.perf_counter()
    report = asyncio.run(batch.amap(call, range(tasks), jobs=jobs))
    seconds = time.perf_counter() - began
    assert len(calls) == len(report.succeeded) == len(batch.status().succeeded) == tasks
    return tasks / seconds


def _persist_queue(whole_job: bool, folder: Path) -> float:
    from persistqueue import SQLiteAckQueue

    queue = SQLiteAckQueue(str(folder / "queue"), auto_commit=True)
    filling = time.perf_counter()
    for number in range(TASKS):
        queue.put(number)
    began = time.perf_counter()
    for _ in range(TASKS):
        queue.ack(id=queue.get(raw=True)["pqid"])
    seconds = time.perf_counter() - (filling if whole_job else began)
    assert queue.acked_count() == TASKS
    return TASKS / seconds


def _litequeue(whole_job: bool, folder: Path) -> float:
    from litequeue import LiteQueue

    queue = LiteQueue(str(folder / "queue.db"))
    queue.conn.execute("PRAGMA synchronous = FULL")
    filling = time.perf_counter()
    for number in range(TASKS):
        queue.put(str(number))
    began = time.perf_counter()
    for _ in range(TASKS):
        queue.done(queue.pop().message_id)
    seconds = time.perf_counter() - (filling if whole_job else began)
    assert queue.empty()
    return TASKS / seconds


def _huey(whole_job: bool, folder: Path) -> float:
    from huey import SqliteHuey

    huey = SqliteHuey(filename=str(folder / "queue.db"), fsync=True)

    @huey.task()
    def echo(number: int) -> int:
        return number

    filling = time.perf_counter()
    for number in range(TASKS):
        echo(number)
    began = time.perf_counter()
    for _ in range(TASKS):
        huey.execute(huey.dequeue())
    seconds = time.perf_counter() - (filling if whole_job else began)
    assert huey.result_count() == TASKS
    return TASKS / seconds


def _bare_loop(folder: Path) -> float:
    fd = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    line = b"x" * 220 + b"\n"  # the size of one of our commits
    began = time.perf_counter()
    for _ in range(TASKS):
        os.write(fd, line)
        os.fdatasync(fd)
    seconds = time.perf_counter() - began
    os.close(fd)
    return TASKS / seconds


def no_op() -> None:
    ours = {
        "one at a time": partial(in_threads, 1, TASKS),
        "8 threads": partial(in_threads, 8, 4 * TASKS),
        "64 coroutines": partial(in_coroutines, 64, 10 * TASKS),
    }
    queues = {"persist-queue": _persist_queue, "litequeue": _litequeue, "huey": _huey}
    peers = {name: partial(queue, True) for name, queue in queues.items()}
    peers |= {f"{name}, running alone": partial(queue, False) for name, queue in queues.items()}
    peers["append+fdatasync"] = _bare_loop
    rates = in_turns(ours | peers)
    for name in ours:
        print_rates(f"no-op function, {name}", {key: rates[key] for key in (name, *peers)}, name)
