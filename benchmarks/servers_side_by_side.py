"""The stores on servers: beside pgqueuer, and with many runners on one batch."""

import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

from servers import Postgres, Redis

import fourstate
from benchmarks.functions import in_coroutines
from benchmarks.timing import in_turns, print_rates, scratch

TASKS = 20_000
RUNNERS, SLEEP, SECONDS = 16, 0.2, 10
RUNNER = """
import asyncio, sys, time, fourstate
async def nap(item):
    began = time.time()
    await asyncio.sleep({sleep})
    return began
batch = fourstate.Batch("shared", store={store!r})
print(flush=True)
sys.stdin.read()
asyncio.run(batch.amap(nap, range({tasks}), jobs={jobs}, join=True))
"""


def _pgqueuer(url: str, batch_size: int) -> float:
    """Its fastest documented set-up: asyncpg on uvloop, fetching in batches."""
    import asyncpg
    import uvloop
    from pgqueuer import AsyncpgDriver, Job, Queries, QueueManager
    from pgqueuer.types import QueueExecutionMode

    async def drain() -> float:
        connection = await asyncpg.connect(url)
        queries = Queries(AsyncpgDriver(connection))
        await queries.install()
        await queries.enqueue(["no_op"] * TASKS, [None] * TASKS, [0] * TASKS)
        await connection.execute("ANALYZE")
        manager, calls = QueueManager(queries), []

        @manager.entrypoint("no_op")
        async def no_op(job: Job) -> None:
            calls.append(job.id)

        began = time.perf_counter()
        await manager.run(timedelta(seconds=0.05), batch_size, QueueExecutionMode.drain)
        seconds = time.perf_counter() - began
        assert len(calls) == TASKS and not await queries.queue_size()
        await connection.close()
        return TASKS / seconds

    return uvloop.run(drain())


def no_op() -> None:
    with Postgres() as postgres, Redis() as redis:
        contenders = {
            "PostgreSQL": lambda _: in_coroutines(64, TASKS, postgres.new_store()),
            "Redis": lambda _: in_coroutines(64, TASKS, redis.new_store()),
            "pgqueuer, batches of 64": lambda _: _pgqueuer(postgres.new_store(), 64),
        }
        print_rates("64 no-op coroutines on PostgreSQL", in_turns(contenders), "PostgreSQL")


def _shared_rate(folder: Path, store: str, jobs: int) -> float:
    """Tasks a second, from when the last runner has joined until the list begins to run out."""
    tasks = round(RUNNERS * jobs / SLEEP * SECONDS)
    script = RUNNER.format(sleep=SLEEP, store=store, tasks=tasks, jobs=jobs)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    runners = [subprocess.Popen([sys.executable, "-c", script], cwd=folder, **pipes) for _ in range(RUNNERS)]
    for runner in runners:
        runner.stdout.readline()
    for runner in runners:
        runner.stdin.close()
    assert not any(runner.wait() for runner in runners)
    starts = sorted(fourstate.Batch("shared", store=store).status().values())
    assert len(starts) == tasks
    opens, closes = starts[tasks * 4 // 10], starts[tasks * 9 // 10]
    # Starts come in waves, so a task counts by the part of it that lies in the window.
    slept = sum(max(0, min(start + SLEEP, closes) - max(start, opens)) for start in starts)
    return slept / SLEEP / (closes - opens)


def many_runners() -> None:
    with Postgres() as postgres, Redis() as redis:
        for jobs in (1, 8, 64):
            ideal, shares = RUNNERS * jobs / SLEEP, []
            for name, server in {"file": None, "PostgreSQL": postgres, "Redis": redis}.items():
                with scratch() as folder:
                    rate = _shared_rate(folder, server.new_store() if server else str(folder / "store"), jobs)
                shares.append(f"{name} {rate:,.0f}/s ({rate / ideal:.0%})")
            print(f"{RUNNERS} runners, {jobs} 200 ms tasks each: ideal {ideal:,.0f}/s", *shares, sep=" | ", flush=True)
