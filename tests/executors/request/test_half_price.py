"""`send` through the providers' batch endpoints, with the real clients."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import Counter
from functools import partial
from itertools import count

import openai
import pytest
from harness import until
from llm_provider import MODEL, PRICES, HangUp, refusal, request_for

import fourstate

only_openai = pytest.mark.parametrize("package", [openai], ids=["openai"])
HALF = {"half_price": True, "prices": PRICES, "progress": False}


def numbered(count):
    return {f"q{number}": request_for(f"q{number}") for number in range(count)}


def is_billed_once(provider, report, requests):
    assert report.complete and provider.billed == Counter(requests.keys())
    return report.spent.usd == pytest.approx(provider.usd)


def test_one_run_submits_and_a_later_one_collects(provider, client, batch):
    provider.ends_jobs = False
    requests = numbered(6) | {"bad": request_for("bad")}
    for _ in range(2):
        report = batch.send(client, requests, **HALF)
        assert (report.stopped, report.exit_code, len(report.running)) == ("submitted", 75, 7)
    assert "job-0" in str(batch.status()) and batch.status().running == list(requests)
    provider.ends_jobs = True
    report = batch.send(client, requests, half_price=True)
    assert report.failed == ["bad"] and "'Q4'" in str(report.value("q4")) and len(provider.jobs) == 1
    assert report.spent.usd == pytest.approx(provider.usd)


def test_an_async_client_waits(provider, package, address, batch):
    async def send():
        async with package.AsyncClient(**address) as client:
            return await batch.asend(client, numbered(5), wait=True, **HALF)

    assert is_billed_once(provider, asyncio.run(send()), numbered(5))


@pytest.mark.parametrize("half_price", [False, True])
def test_what_expired_runs_again_at_either_price(provider, client, batch, half_price):
    batch.send(client, numbered(6), **HALF)
    provider.end_job(provider.jobs["job-0"], "expired", done=2)
    report = batch.send(client, numbered(6), prices=PRICES, half_price=half_price, wait=True)
    assert is_billed_once(provider, report, numbered(6))


def test_stop_cancels_and_keeps_what_was_finished(provider, client, batch):
    provider.ends_jobs = False
    batch.send(client, numbered(6), **HALF)
    with pytest.raises(fourstate.UsageError, match="cancelled whole"):
        batch.stop("q1")
    report = batch.stop()
    assert (len(report.succeeded), report.running, report.held) == (3, [], [])
    assert is_billed_once(provider, batch.send(client, numbered(6), prices=PRICES), numbered(6))


@only_openai
def test_stop_with_no_key_is_left_to_a_run_that_has_one(provider, client, batch, tmp_path, capsys):
    provider.ends_jobs = False
    reports = []
    waiting = threading.Thread(target=lambda: reports.append(batch.send(client, numbered(6), wait=True, **HALF)))
    waiting.start()
    until(lambda: provider.jobs)
    fourstate.Batch("answers", tmp_path / "store").stop()
    waiting.join()
    assert (reports[0].stopped, len(reports[0].succeeded), len(provider.jobs)) == ("asked to stop", 3, 1)
    batch.send(client, numbered(6), **HALF)
    fourstate.Batch("answers", tmp_path / "store").stop()
    assert "NOT been cancelled" in capsys.readouterr().err
    assert is_billed_once(provider, batch.send(client, numbered(6), prices=PRICES), numbered(6))
    assert provider.jobs["job-1"]["status"] == "cancelled"


@only_openai
def test_jobs_keep_to_the_queue_and_the_budget(provider, client, batch):
    provider.queue_limit = 60
    report = batch.send(client, numbered(40), wait=True, budget="0.001", **HALF)  # as `fourstate set` stores it
    assert report.stopped == "budget" and 0.0008 < provider.usd <= 0.001
    batch.set(budget=False)
    assert is_billed_once(provider, batch.send(client, numbered(40), wait=True, **HALF), numbered(40))


@only_openai
def test_a_call_at_full_price_needs_room_beside_what_jobs_cost(provider, client, batch):
    requests = {id: request_for(id, max_tokens=10) for id in "abc"}
    options = {"prices": {MODEL: {"input": 0, "output": 200_000}}, "budget": 3.5}  # $2 a call, or $1 in a job
    provider.ends_jobs = False
    assert len(batch.send(client, requests, half_price=True, max_tasks=2, **options).running) == 2
    for provider.ends_jobs in (False, True, True):
        report = batch.send(client, requests, **options)
        assert report.stopped == "budget" and "c" not in provider.billed
    assert report.spent.usd == pytest.approx(2)


@only_openai
def test_a_waiting_run_takes_a_larger_budget(provider, client, batch):
    provider.after = lambda path, body: path.endswith("batches") and batch.set(budget=1)
    report = batch.send(client, numbered(40), wait=True, budget=0.001, **HALF)
    assert is_billed_once(provider, report, numbered(40))


@only_openai
def test_a_budget_that_is_lowered_during_the_upload_holds_the_job_back(provider, client, batch):
    provider.after = lambda path, body: batch.set(budget=1e-6)
    report = batch.send(client, numbered(3), **HALF)
    assert (report.stopped, len(provider.files), provider.jobs) == ("budget", 1, {})


@only_openai
def test_the_gates_of_a_live_run_hold_back_jobs(provider, client, batch):
    def stopped_and_billed(**options):
        return batch.send(client, numbered(5), **options, **HALF).stopped, len(provider.billed)

    with pytest.raises(fourstate.UsageError, match="rate= does not go with half_price"):
        stopped_and_billed(rate="1/s")
    assert stopped_and_billed(max_tasks=2) == ("max tasks", 0)
    assert stopped_and_billed(max_tasks=0, wait=True) == ("max tasks", 2)
    batch.pause()
    assert stopped_and_billed() == ("paused", 2)
    batch.unpause()
    batch.set(rate="1/h")  # for live runs
    assert stopped_and_billed(wait=True) == (None, 5) and len(provider.jobs) == 2


@only_openai
@pytest.mark.parametrize(("prompts", "stopped"), [(["bad"] * 3, "halt"), (["bad"] * 3 + ["good"], "submitted")])
def test_a_job_in_which_all_fails_alike_halts_the_run(provider, client, batch, prompts, stopped):
    requests = {f"q{number}": request_for(prompt) for number, prompt in enumerate(prompts)}
    batch.send(client, requests, **HALF)
    report = batch.send(client, requests | {"new": request_for("new")}, halt_after=2, **HALF)
    assert (report.stopped, bool(report.running)) == (stopped, stopped != "halt")


@only_openai
def test_a_held_request_that_is_cleared_goes_in_the_same_run(provider, client, batch):
    provider.before = lambda path, body: refusal(504, "timeout")
    assert batch.send(client, numbered(1), prices=PRICES).held == ["q0"]
    provider.before = lambda path, body: None
    report = batch.send(client, numbered(1), inspect=lambda request: fourstate.RERUN, wait=True, **HALF)
    assert is_billed_once(provider, report, numbered(1))


@only_openai
def test_a_run_that_stays_submits_what_is_added(provider, client, batch):
    staying = threading.Thread(target=lambda: batch.send(client, [request_for("q0")], stay=True, **HALF))
    staying.start()
    try:
        until(lambda: provider.billed)
        batch.add([request_for("q1")])
        until(lambda: len(batch.status().succeeded) == 2)
    finally:
        batch.stop()
        staying.join()
    assert is_billed_once(provider, batch.status(), numbered(2))


def test_a_refused_job_holds_nothing_and_a_lost_answer_is_looked_up(provider, client, batch):
    def is_creation(path, body):
        return path.endswith("batches") and body

    def hang_up(path, body):
        if is_creation(path, body):
            raise HangUp

    provider.before = lambda path, body: refusal(429, "insufficient_quota") if is_creation(path, body) else None
    report = batch.send(client, numbered(3), **HALF)
    assert (report.stopped, report.held, report.running) == ("limit", [], [])
    provider.before = lambda path, body: None
    provider.after = hang_up
    provider.ends_jobs = False
    assert len(batch.send(client, numbered(3), now=True, **HALF).running) == 3
    provider.end_job(provider.jobs["job-0"])
    assert is_billed_once(provider, batch.send(client, numbered(3), **HALF), numbered(3))


@only_openai
def test_a_job_that_fails_for_no_reason_is_submitted_once_a_run(provider, client, batch):
    provider.after = lambda path, body: [job.update(status="failed") for job in provider.jobs.values()]
    report = batch.send(client, numbered(3), wait=True, **HALF)
    assert (report.stopped, report.held, len(provider.jobs)) == ("job ended", [], 1)


@only_openai
@pytest.mark.parametrize("half_price", [False, True])
def test_a_budget_holds_when_input_counts_for_more_than_it_looks(provider, client, batch, monkeypatch, half_price):
    monkeypatch.setattr("llm_provider.input_tokens", lambda body: 400)
    report = batch.send(client, numbered(40), prices=PRICES, budget=0.009, jobs=40, half_price=half_price, wait=True)
    assert report.stopped == "budget" and 0.008 < provider.usd <= 0.009 * 1.05


def test_keywords_that_are_not_given_are_left_out(provider, package, client, batch):
    request = request_for("a", tools=package.NOT_GIVEN, metadata=package.omit)
    assert batch.send(client, [request], wait=True, **HALF).complete
    assert provider.jobs["job-0"]["rows"][0]["body"] == request_for("a")


@only_openai
def test_an_open_job_is_not_stranded_by_an_edit_or_a_fresh_start(provider, client, batch, capsys):
    provider.ends_jobs = False
    batch.send(client, numbered(2), **HALF)
    edited = numbered(2) | {"q1": request_for("edited")}
    for keywords in ({"changed": "rerun"}, {"new": True}):
        with pytest.raises(fourstate.Busy):
            batch.send(client, edited, **keywords, **HALF)
    with pytest.raises(fourstate.Busy, match="never collected"):
        batch.forget()
    provider.ends_jobs = True
    report = batch.send(client, edited, changed="rerun", wait=True, **HALF)
    assert "EDITED" in str(report.value("q1")) and is_billed_once(provider, report, numbered(2) | {"edited": {}})
    assert "1 task ran now" in capsys.readouterr().err


def send_and_wait(package, address, batch, requests):
    batch.send(package.Client(**address), requests, wait=True, **HALF)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_before_or_after_any_call_bills_nothing_twice(provider, package, address, client, tmp_path):
    requests = numbered(4)
    send_and_wait(
        package, address, fourstate.Batch("warm", tmp_path), numbered(1)
    )  # so that each child imports nothing
    for point in count():
        batch = fourstate.Batch(f"killed-{point}", tmp_path)
        provider.billed.clear()
        provider.jobs.clear()
        provider.files.clear()
        provider.usd = 0.0
        script = multiprocessing.get_context("fork").Process(
            target=send_and_wait, args=(package, address, batch, requests)
        )
        points = count()
        killed_at = []

        def maybe_kill(path, body, points=points, point=point, script=script, killed_at=killed_at):
            if next(points) == point:
                killed_at.append(path.endswith("batches") and bool(body))
                os.kill(script.pid, signal.SIGKILL)
                raise HangUp

        provider.before = provider.after = maybe_kill
        with provider.lock:
            script.start()
        script.join()
        if not killed_at:
            assert point >= 8 and is_billed_once(provider, batch.status(), requests)
            return
        batch.send(client, requests, **HALF)
        with provider.lock:
            for job in provider.jobs.values():
                provider.end_job(job)
        report = batch.send(client, requests, wait=True, **HALF)
        was_about_to_create = killed_at[0] and point % 2 == 0
        assert bool(report.held) == was_about_to_create
        if report.held:
            batch.resolve(report.held, "rerun")
            report = batch.send(client, requests, wait=True, **HALF)
        assert is_billed_once(provider, report, requests)
        batch.forget()


@pytest.mark.soak
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_100_000_requests_are_billed_once_through_a_kill_at_every_call(provider, package, address, batch, tmp_path):
    """One batch takes all the kills: each script dies at the first point that no earlier one died at."""
    requests = numbered(100_000)
    send_and_wait(package, address, fourstate.Batch("warm", tmp_path), {"warm": request_for("warm")})
    provider.billed.clear()
    provider.usd = 0.0
    kills = []

    def kill_once(when, path, body):
        point = (when, path, bool(body), len(provider.jobs) if body else None)
        if point not in kills:
            kills.append(point)
            os.kill(script.pid, signal.SIGKILL)
            raise HangUp

    provider.before = partial(kill_once, "before")
    provider.after = partial(kill_once, "after")
    while True:
        script = multiprocessing.get_context("fork").Process(
            target=send_and_wait, args=(package, address, batch, requests)
        )
        with provider.lock:
            script.start()
        script.join()
        if script.exitcode == -signal.SIGKILL:
            continue
        report = batch.status()
        if script.exitcode or not report.held:
            break
        assert not provider.billed.keys() & set(report.held)
        batch.resolve(report.held, "rerun")
    print(f"{len(kills)} kills, {sum(os.times()[:4]):.0f} CPU seconds so far")
    assert len(kills) >= 8 and is_billed_once(provider, report, requests)
