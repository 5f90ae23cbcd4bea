import asyncio
import os
import threading
from contextlib import aclosing

import pytest

import fourstate


def test_jobs_calls_are_in_flight_and_no_more(batch):
    flying, most = set(), []

    async def call(n):
        flying.add(n)
        most.append(len(flying))
        await asyncio.sleep(0.001 * (n % 3))
        flying.remove(n)
        return fourstate.current().id

    assert asyncio.run(batch.amap(call, range(200), jobs=20)).values() == [str(n) for n in range(200)]
    assert max(most) == 20


def test_the_loop_never_opens_writes_or_syncs(batch, monkeypatch):
    threads = set()
    for name in {"open", "write", "fsync", "fdatasync"} & set(dir(os)):
        real = getattr(os, name)

        def watched(*arguments, real=real, **options):
            threads.add(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(os, name, watched)

    async def large(item):
        return item * 100_000

    async def call(item):
        value = await fourstate.current().step("large", large, item)
        if item == "b" and fourstate.current().attempt == 1:
            raise TimeoutError("x" * 10_000)
        return value

    report = asyncio.run(batch.amap(call, ["a", "b"], jobs=2, inspect=lambda _: fourstate.RERUN))
    assert threads
    assert threading.current_thread() not in threads
    assert report.values() == ["a" * 100_000, "b" * 100_000]


def test_cancelling_interrupts_the_calls_in_flight(batch):
    async def main():
        begun = asyncio.Semaphore(0)

        async def call(item):
            begun.release()
            await asyncio.sleep(600)

        mapping = asyncio.create_task(batch.amap(call, list("abcd"), jobs=2))
        await begun.acquire()
        await begun.acquire()
        mapping.cancel()
        with pytest.raises(asyncio.CancelledError):
            await mapping
        assert asyncio.all_tasks() == {asyncio.current_task()}

    threads = threading.active_count()
    asyncio.run(main())
    assert (batch.status().held, batch.status().no_trace) == (["a", "b"], ["c", "d"])
    assert threading.active_count() == threads


def test_cancelling_at_any_moment_holds_exactly_the_calls_that_began(tmp_path):
    async def main(batch, turns):
        begun = []

        async def call(item):
            begun.append(item)
            await asyncio.sleep(600)

        mapping = asyncio.create_task(batch.amap(call, list("abc"), jobs=2))
        while len(asyncio.all_tasks()) < 3 and turns:
            await asyncio.sleep(0)
        for _ in range(turns):
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.wait([mapping])
        assert batch.status().held == begun
        assert not batch.status().running

    for turns in range(3):
        asyncio.run(main(fourstate.Batch(f"after-{turns}", tmp_path), turns))


def test_two_batches_on_one_loop(tmp_path):
    async def main():
        meeting = asyncio.Barrier(2)

        async def call(item):
            await meeting.wait()
            return fourstate.current().batch

        return await asyncio.gather(*(fourstate.Batch(name, tmp_path).amap(call, [1]) for name in "xy"))

    assert [report.values() for report in asyncio.run(main())] == [["x"], ["y"]]


def test_results_as_they_finish(batch):
    async def main():
        release = asyncio.Event()

        async def call(item):
            if item == "slow":
                await release.wait()
            return item.upper()

        seen = []
        async with aclosing(batch.aimap(call, ["slow", *"abcdefghijklmnop"], jobs=2)) as results:
            async for result in results:
                assert result.id in batch.status().succeeded
                seen.append(result.value)
                if len(seen) == 2:
                    asyncio.get_running_loop().call_soon(release.set)
                    break
        return seen

    assert asyncio.run(main()) == ["A", "B"]
    report = batch.status()
    assert (report.succeeded[0], report.interrupted, report.no_trace[-1]) == ("slow", [], "p")
