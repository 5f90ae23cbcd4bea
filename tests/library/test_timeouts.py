import asyncio
import contextlib
import signal
import threading
import time
from datetime import timedelta

import pytest
from harness import until

import fourstate
from fourstate.stores.file_log import FileLog


def test_the_main_threads_call_is_cut_off_and_the_programs_alarm_is_kept(batch):
    alarm = signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[0]
    report = batch.map(time.sleep, [600, 0], timeout=0.5)
    assert (report.interrupted, report.succeeded) == (["600"], ["0"])
    assert report.errors == {"600": "timeout: timed out after 0.5s"}
    assert signal.getsignal(signal.SIGALRM) == alarm[0]
    assert bool(signal.getitimer(signal.ITIMER_REAL)[0]) == bool(alarm[1])


@pytest.mark.parametrize("way_out", ["returns", "raises"])
def test_a_call_that_makes_something_else_of_its_timeout_is_still_interrupted(batch, way_out):
    def call(item):
        try:
            time.sleep(600)
        except BaseException:
            if way_out == "raises":
                raise RuntimeError("the clean-up failed") from None

    assert batch.map(call, ["a"], timeout=0.05, retries=1).errors == {"a": "timeout: timed out after 0.05s"}
    with pytest.raises(TimeoutError):
        for task in batch.tasks(["a"], timeout=0.05, new=True):
            with task:
                call(task.item)
    assert batch.status().held == ["a"]


def test_a_step_that_catches_its_timeout_has_not_finished(batch):
    def slow():
        with contextlib.suppress(BaseException):
            time.sleep(600)
        return "fallback"

    async def aslow():
        with contextlib.suppress(BaseException):
            await asyncio.sleep(600)
        return "fallback"

    async def acall(item):
        return await fourstate.current().astep("one", aslow)

    batch.map(lambda item: fourstate.current().step("one", slow), ["a"], timeout=0.5)
    assert batch.status().held == ["a"] and "fallback" not in str(batch.show("a"))
    asyncio.run(batch.amap(acall, ["a"], timeout=0.5, new=True))
    assert batch.status().held == ["a"] and "fallback" not in str(batch.show("a"))


def test_a_timeout_may_be_longer_than_any_timer(batch):
    assert batch.map(str, ["a"], timeout=2**63).succeeded == ["a"]


def test_until_takes_a_time_from_now(batch):
    assert batch.map(str, ["a"], until=timedelta(0)).stopped == "until"
    assert batch.map(str, ["a"], until=timedelta(days=2)).succeeded == ["a"]


def test_a_timeout_in_your_own_loop_is_raised(batch):
    with pytest.raises(TimeoutError, match="'a' is interrupted"):
        for task in batch.tasks(["a"], timeout=0.05):
            with task:
                time.sleep(600)
    assert batch.status().held == ["a"]


def test_a_timed_out_thread_stays_running_until_it_returns(batch, capsys):
    said, calls = [], []

    def call(item):
        calls.append(item)
        until(lambda: said.append(capsys.readouterr().err) or "'a' has timed out" in "".join(said))
        return batch.status().running

    assert batch.map(call, ["a"], jobs=2, timeout=0.05, idempotent=True).values() == [["a"]]
    assert calls == ["a"]


def test_a_timed_out_thread_takes_no_further_step(batch):
    paid = threading.Event()

    def call(item):
        time.sleep(0.1)
        fourstate.current().step("pay", paid.set)

    assert batch.map(call, ["a"], jobs=2, timeout=0.05).errors["a"].startswith("timeout")
    assert not paid.is_set()


def test_a_coroutine_is_cancelled_and_is_interrupted_even_if_it_swallows_that(batch):
    async def call(item):
        try:
            await asyncio.sleep(0 if item == "quick" else 600)
        except asyncio.CancelledError:
            if item == "hangs":
                raise
        return "fine"

    report = asyncio.run(batch.amap(call, ["hangs", "swallows", "quick"], jobs=2, timeout=0.5))
    assert (report.interrupted, report.succeeded) == (["hangs", "swallows"], ["quick"])


def test_retry_on_can_name_a_timeout(batch):
    async def call(item):
        await asyncio.sleep(600 if fourstate.current().attempt == 1 else 0)

    assert asyncio.run(batch.amap(call, ["a"], timeout=0.3, retry_on=TimeoutError)).succeeded == ["a"]


def test_a_timeout_waits_for_a_commit_that_is_under_way(batch, monkeypatch):
    append, ended = FileLog.append, []

    def append_and_ring(log, head, lines):
        after = append(log, head, lines)
        if b'"done":true' in lines:
            signal.raise_signal(signal.SIGALRM)  # the step is in the log, and not yet in the ledger
            ended.append(True)
        return after

    def call(item):
        fourstate.current().step("pay", lambda: "paid")
        time.sleep(600)

    monkeypatch.setattr(FileLog, "append", append_and_ring)
    assert batch.map(call, ["a"], timeout=5).errors["a"].startswith("timeout")
    assert ended == [True]


def test_a_hung_inspection_is_given_up_wherever_it_runs(run):
    def cut_off(item):
        raise TimeoutError

    report = run(cut_off, ["a"], inspect=lambda item: time.sleep(600), inspect_timeout=0.1)
    assert report.held == ["a"]
