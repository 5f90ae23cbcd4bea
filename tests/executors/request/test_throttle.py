"""The pace that is found under each kind of limit, with the real scheduler on a simulated clock."""

import heapq
import random
from itertools import count
from math import ceil

import pytest
from limiters import Bucket, FixedWindow, SlidingWindow

from fourstate.core.ledger import Ledger
from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome, ResultRules
from fourstate.core.records import Listed, Rows
from fourstate.core.scheduling.gates import Demands
from fourstate.core.scheduling.scheduler import Scheduler
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.executors.request.quotas import Quota, Size, Stated, stated_in
from fourstate.executors.request.throttle import Throttle

NOW = 1_900_000_000.0


def simulate(kind, rate, seconds, quantity, headers, retry_after, latency=0.05, tasks=500, seed=1, says="429"):
    """The share of the limit that was used, and the share of calls that were refused."""
    chance = random.Random(seed)
    sizes = {str(number): Size(1, chance.choice((20, 50, 100, 400)), 30) for number in range(tasks)}
    total = sum(size.weight(quantity) for size in sizes.values())
    rate *= total / tasks
    limiter = kind(rate, rate * seconds)
    limit = rate * 60 if headers == "by the minute" else limiter.burst
    ledger = Ledger()
    ledger.fold([Rows("token", list(sizes)), Listed("token", 0, "rule", "digest")])
    now = began = 100 + chance.random()
    throttle = Throttle(lambda id: ("model", sizes[id]), lambda: now, speeds_up=True)
    demands = Demands(pace=throttle.over)
    scheduler = Scheduler(ledger, "runner", {"jobs": 256}, ResultRules(), now, StopRequest(), demands=demands)
    events = []
    order = count()
    refusals = 0
    while True:
        proposal = scheduler.propose(now)
        ledger.fold(proposal.records)
        scheduler.committed(proposal)
        for start in proposal.starts:
            heapq.heappush(events, (now + 0.01 * chance.random(), next(order), start, None))
        if scheduler.done(now):
            assert all(task.state == "succeeded" for task in ledger.tasks.values())
            return total / rate / (now - began), refusals / (tasks + refusals)
        if proposal.records and not proposal.starts:
            continue
        assert now - began < 2000
        if not events or scheduler.wake + 0.001 < events[0][0]:
            now = max(now, min(scheduler.wake + 0.001, now + 0.2))
            continue
        at, _, start, verdict = heapq.heappop(events)
        now = max(now, at)
        if verdict is None:  # it has reached the server, which counts its tokens a little differently
            error = 1 if quantity == "requests" else chance.uniform(0.9, 1.1)
            verdict = limiter.take(sizes[start.id].weight(quantity) * error, now)
            takes = 0.01 if verdict[0] else latency * chance.uniform(0.7, 1.3)
            heapq.heappush(events, (now + takes, next(order), start, verdict))
            continue
        wait, left, full_in = verdict
        stated = {quantity: Stated(limit, left, full_in)} if headers else {}
        if not wait:
            throttle.heard(start.id, stated, None, now)
            scheduler.finish(start, Outcome("succeeded"), now)
            continue
        refusals += 1
        resets_at = {"exact": now + wait, "whole seconds": now + ceil(wait), None: None}[retry_after]
        paced = throttle.heard(start.id, stated, LimitHit("rate", says, resets_at), now)
        hit = LimitHit("rate", "429", resets_at, acted=False, paced=paced)
        scheduler.finish(start, Outcome("interrupted", cause="limit", limit=hit), now)


@pytest.mark.parametrize("quantity", ["requests", "tokens"])
@pytest.mark.parametrize("headers", ["by the minute", "by the burst"])
@pytest.mark.parametrize("kind", [Bucket, SlidingWindow, FixedWindow])
def test_with_headers_nearly_all_of_any_limit_is_used(kind, headers, quantity):
    used, refused = simulate(kind, 50, 1, quantity, headers, "whole seconds")
    assert used >= 0.95 and refused < 0.05


@pytest.mark.parametrize("retry_after", ["exact", "whole seconds", None])
@pytest.mark.parametrize("quantity", ["requests", "tokens"])
def test_without_headers_refusals_show_the_pace(quantity, retry_after):
    used, refused = simulate(Bucket, 50, 1, quantity, None, retry_after)
    assert used >= 0.9 and refused < 0.05


@pytest.mark.parametrize(("quantity", "retry_after"), [("requests", None), ("tokens", "whole seconds")])
@pytest.mark.parametrize(("rate", "seconds"), [(50, 1), (20, 5)])
@pytest.mark.parametrize("kind", [SlidingWindow, FixedWindow])
def test_without_headers_a_window_is_found(kind, rate, seconds, quantity, retry_after):
    used, refused = simulate(kind, rate, seconds, quantity, None, retry_after, tasks=800, says=f"Too many {quantity}")
    least = 0.9 if kind is SlidingWindow else 0.88  # a fixed one is not modelled, and gets an even pace
    assert used >= least and refused < 0.05


@pytest.mark.parametrize("retry_after", ["exact", None])
def test_an_early_outage_is_not_taken_for_a_small_window(retry_after):
    class Outage(Bucket):
        accepted = 0
        ends = None

        def take(self, weight, now):
            if self.accepted == 10:
                self.ends = self.ends or now + 5
            wait = max((self.ends or 0) - now, 0)
            self.accepted += not wait
            return wait, 0, 0

    used, _ = simulate(Outage, 1, 1, "requests", None, retry_after)
    assert used > 15  # calls a second


@pytest.mark.parametrize("headers", ["by the minute", None])
def test_a_limit_for_a_minute_with_slow_answers(headers):
    used, refused = simulate(Bucket, 8, 60, "tokens", headers, "whole seconds", latency=5, tasks=2000)
    assert used >= 0.95 and refused < 0.05


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4])
def test_refusals_that_come_by_chance_do_not_bring_it_to_a_crawl(share):
    class Flaky(Bucket):
        chance = random.Random(2)

        def take(self, weight, now):
            return 0.01 * (self.chance.random() < share), 0, 0

    used, _ = simulate(Flaky, 1, 1, "requests", None, None)
    assert used > 2  # calls a second


def test_a_reset_in_whole_seconds_is_not_taken_for_a_window():
    quota = Quota("requests")
    for number in range(1, 31):  # half of a second's allowance, at once
        quota.started(number, Size(1), 0.0)
        quota.answered(number, Stated(3600, 60 - number, 1 - number / 1000, is_rounded=True), 0.0, was_refused=False)
    assert quota.ready_at(Size(1), Size(30)) < 0.2


def test_a_burst_is_taken_to_leave_a_window_one_call_after_another():
    quota = Quota("requests")
    for number in range(1, 62):
        quota.started(number, Size(1), 0.0)
    for number in range(1, 62):  # the last was sent before the window was known, and is refused
        quota.answered(number, Stated(1800, max(60 - number, 0), 2.0), 0.3, was_refused=number > 60)
    first, last = (quota.ready_at(Size(1), Size(ahead)) for ahead in (0, 59))
    assert 2 < first < 2.1 and 2.3 < last < 2.4


def test_each_providers_headers():
    openai = {
        "x-ratelimit-limit-tokens": "900",
        "x-ratelimit-remaining-tokens": "10",
        "x-ratelimit-reset-tokens": "1m2s",
        "x-ratelimit-limit-requests": "-1",
        "x-ratelimit-remaining-requests": "-1",
    }
    anthropic = {
        "anthropic-ratelimit-requests-limit": "50",
        "anthropic-ratelimit-requests-remaining": "0",
        "anthropic-ratelimit-requests-reset": "2030-03-17T17:47:00Z",
    }
    assert stated_in(openai, NOW) == {"tokens": Stated(900, 10, 62)}
    assert stated_in(anthropic, NOW) == {"requests": Stated(50, 0, 20, is_rounded=True)}
