"""A budget for the whole batch."""

import random
from itertools import count

import pytest
from simulation.bench import SUCCESS, limit

from fourstate.core.outcomes import Outcome
from fourstate.core.scheduling.gates import Demands
from fourstate.core.spend import Spend


def costing(usd):
    return Outcome("succeeded", spent=Spend(usd, 10, 10))


def after_a_second(bench, cost):
    bench.behave = lambda act: costing(cost()) if bench.wall >= act.start.at + 1 else None


def spent(bench):
    bench.judge.read()
    return bench.judge.ledger.spent.usd


@pytest.mark.parametrize("runners, jobs", [(1, 1), (1, 30), (3, 4)])
@pytest.mark.parametrize("usd, started", [(0.25, 20), (0.3, 16), (9, 1)])
def test_it_holds_across_runners_and_runs(make_bench, runners, jobs, usd, started):
    bench = make_bench(30)
    after_a_second(bench, lambda: usd)
    for _ in range(2):
        processes = [bench.start(budget=5, jobs=jobs, join=True) for _ in range(runners)]
        bench.run_for(100)
        assert bench.states() == ["succeeded"] * started + ["no trace"] * (30 - started)
        assert {process.runner.stop_request.why.reason for process in processes} == {"budget"}


def test_uneven_costs_pass_it_by_little_and_do_not_keep_it_to_one_at_a_time(make_bench):
    bench = make_bench(300)
    chance = random.Random(1)
    after_a_second(bench, lambda: chance.choice((0.01, 0.02, 0.05, 0.2)))
    bench.start(budget=10, jobs=50)
    bench.run_for(100)
    assert 9.8 <= spent(bench) <= 10.5 and bench.now < 25


def test_a_later_run_remembers_the_dearest_task(make_bench):
    bench = make_bench(30)
    costs = iter([0.1, 0.1, 0.1, 1, 1, 1, 1, 1, 1, 1, 1])
    after_a_second(bench, lambda: next(costs))
    bench.start(max_tasks=4)
    bench.run_for(100)
    bench.start(budget=3.4, jobs=10)
    bench.run_for(100)
    assert spent(bench) == 3.3


def test_an_executors_own_estimates_let_every_slot_fill_at_once(make_bench):
    bench = make_bench(30)
    bench.demands = Demands(most_usd=lambda id: 0.5)
    after_a_second(bench, lambda: 0.25)
    bench.start(budget=5, jobs=30)
    bench.run_for(100)
    assert bench.times().count(0) == 10 and spent(bench) == 5


def test_a_budget_that_is_just_enough_is_no_reason_to_stop(make_bench):
    bench = make_bench(10)
    after_a_second(bench, lambda: 0.1)
    process = bench.start(budget=1, jobs=3)
    bench.run_for(100)
    assert bench.states() == ["succeeded"] * 10 and not process.runner.stop_request.why.reason


def test_a_refusal_that_cost_nothing_is_no_measure_of_a_task(make_bench):
    bench = make_bench(10)
    refusal = limit()
    refusal.spent = Spend(0)
    calls = count()
    bench.behave = lambda act: costing(1) if next(calls) else refusal
    bench.start(budget=2, jobs=10, wait=True)
    bench.run_for(100)
    assert spent(bench) == 2


@pytest.mark.parametrize("outcome", [SUCCESS, costing(None)])
def test_one_that_cannot_be_measured_stops_the_run(make_bench, outcome):
    bench = make_bench(5)
    bench.behave = lambda act: outcome
    process = bench.start(budget=5, jobs=5)
    bench.run_for(10)
    assert len(bench.begun) == 1 and "cannot be measured" in process.runner.stop_request.why.detail
    bench.start(budget=50, jobs=5)
    bench.run_for(10)
    assert len(bench.begun) == 1
