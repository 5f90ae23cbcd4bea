"""The promises hold in every simulated world, and the judge notices when the code is made to break one."""

import random
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from simulation.judge import Broken
from simulation.machines import Storage
from simulation.world import TRAITS, World

from fourstate.core import decisions
from fourstate.core.records import Start
from fourstate.core.scheduling import scheduler
from fourstate.core.scheduling.backlog import _Followers
from fourstate.core.scheduling.gates import Allowance
from fourstate.core.scheduling.gates.pause import PauseGate, PersonGate
from fourstate.core.transitions import TaskState
from fourstate.engine.liveness.presence import Presence
from fourstate.engine.liveness.recovery import Recovery
from fourstate.log.journal import Journal

MUST_OCCUR = (
    "lost acknowledgement", "result runner died", "result lost contact", "result limit", "result timeout",
    "result between steps", "result exit 1", "result not started", "note conflict", "unpause", "rename",
    "hold seen elsewhere", "decision rerun", "decision succeeded", "stop", "remove", "set", "paused", "order",
)  # fmt: skip


def simulate(seed, traits, size=8, moves=200):
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), seed, traits, size) as world:
        world.run(moves)
    return world.judge.seen


@pytest.mark.parametrize("worlds", [80, pytest.param(10_000, marks=pytest.mark.soak)])
def test_the_promises_hold(worlds):
    seen = Counter()

    @settings(max_examples=worlds)
    @example(6254, 1, {"order", "vague"}, 1)  # an edited step is run again for a task that stopped between steps
    @example(33, 1, {"outages", "people", "failures", "idempotent"}, 1)  # added tasks get hashed ids
    @example(7, 0, {"order", "queue", "failures", "limits"}, 7)  # one recovery finds two attempts of one task
    @given(st.integers(0, 2**32), st.integers(0, 4), st.sets(st.sampled_from(TRAITS), max_size=4), st.integers(1, 12))
    def hold(seed, trouble, spared, size):
        draw = random.Random(seed).random
        traits = [trait for trait in TRAITS if draw() < (1 - trouble / 6) and trait not in spared]
        seen.update(simulate(seed, traits, size), worlds=1)

    hold()
    print(dict(sorted(seen.items())))
    assert not [event for event in MUST_OCCUR if not seen[event]]


def without_the_sync(patch):
    patch.setattr(Storage, "sync", lambda _: None)


def starting_before_logging(patch):
    """A commit that holds starts is reported at once, and written when the journal is next used."""
    send = Journal._send

    def hasty(journal, records, lines):
        if journal._unsettled or not any(isinstance(record, Start) for record in records):
            return send(journal, records, lines)
        journal._unsettled = (records, lines)
        return True

    patch.setattr(Journal, "_send", hasty)


def without_the_condition(patch):
    patch.setattr(Storage, "accepts", lambda *_: True)


def blind_to_orphans(patch):
    patch.setattr(Recovery, "_living", lambda *_: [])


def trusting_inspections_after_lost_contact(patch):
    patch.setattr(decisions, "_beyond_inspection", lambda _: None)


def ignoring_pauses(patch):
    patch.setattr(PauseGate, "allowance", lambda *_: Allowance(99))


def keeping_no_results_aside(patch):
    patch.setattr(Presence, "keep_unsent", lambda *_: True)


def taking_any_result(patch):
    patch.setattr(TaskState, "awaits", lambda task, _: task.start is not None)


def ignoring_the_order(patch):
    patch.setattr(_Followers, "holds_back", lambda *_: False)


def ignoring_a_persons_pause(patch):
    patch.setattr(PersonGate, "allowance", lambda *_: Allowance(99))


def leaving_early(patch):
    patch.setattr(scheduler.Scheduler, "done", lambda self, _: self.hand.is_empty)


@pytest.mark.parametrize(
    "mutate, traits, verdict",
    [
        (without_the_sync, "crashes", "a task that acted has no trace|a record that was told of is lost"),
        (starting_before_logging, "", "before (it|its start) was in the log"),
        (without_the_condition, "join races", "the log does not replay|a replay differs"),
        (blind_to_orphans, "crashes", "a live attempt was called dead"),
        (trusting_inspections_after_lost_contact, "server join stalls inspect", "an inspection cleared a task"),
        (ignoring_pauses, "limits", "more than -j calls hit a cap"),
        (keeping_no_results_aside, "server outages crashes", "a result was lost"),
        (taking_any_result, "server join stalls idempotent", "a result closed a later attempt"),
        (ignoring_the_order, "order", "started before one that it comes after"),
        (ignoring_a_persons_pause, "queue", "while a person had paused"),
        (leaving_early, "failures retries", "work (was left )?undone"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_broken_promise_is_noticed(monkeypatch, mutate, traits, verdict):
    with monkeypatch.context() as patch, pytest.raises(Broken, match=verdict):
        mutate(patch)
        for seed in range(200):
            simulate(seed, traits.split())
    simulate(seed, traits.split())
