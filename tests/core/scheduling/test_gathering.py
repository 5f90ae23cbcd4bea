"""Results wait a moment for each other only where that saves syncs."""

import pytest

from fourstate.core.records import Result, Start
from fourstate.core.scheduling.hand import Gathering, Hand
from fourstate.core.states import RUNNING, SUCCEEDED

NOW = 1000.0


def wait_for(*, commit=0.005, ran=0.007, other_ran=0.007, ended_ago=0.0):
    hand = Hand(2)
    ended = Start("a", RUNNING, 1, NOW - ran, "runner", 0)
    hand.ended.append((ended, Result("a", SUCCEEDED, 1, NOW - ended_ago), None))
    if other_ran is not None:
        hand.busy[1] = Start("b", RUNNING, 1, NOW - other_ran, "runner", 1)
    gathering = Gathering(hand)
    for _ in range(100):
        gathering.note_commit(commit)
    return gathering.seconds_to_wait(NOW)


def test_a_short_task_waits_half_a_commit_for_another():
    assert wait_for() == pytest.approx(0.0025)
    assert wait_for(ended_ago=0.002) == pytest.approx(0.0005)


def test_the_wait_is_short_however_slow_the_store():
    assert wait_for(commit=5.0) == pytest.approx(0.02)


@pytest.mark.parametrize(
    "case",
    [
        {"commit": 0.0002, "ran": 0.0003, "other_ran": 0.0003},
        {"ran": 1.0},
        {"other_ran": 1.0},
        {"other_ran": None},
        {"ended_ago": 0.003},
        {"ended_ago": -3600},
    ],
    ids=["fast disk", "long task", "long neighbour", "alone", "waited already", "clock set back"],
)
def test_no_wait(case):
    assert wait_for(**case) == 0
