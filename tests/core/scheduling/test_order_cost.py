"""A long chain or a wide fan costs about the same for each task as a plain list."""

import time

import pytest

from fourstate.core import summary
from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import Outcome, ResultRules
from fourstate.core.records import Listed, Rows
from fourstate.core.scheduling.scheduler import Scheduler
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.core.tasklist.order import KnownIds, checked_order, in_order

IDS = [str(number) for number in range(10_000)]
SHAPES = {
    "chain": {id: [str(int(id) + 1)] for id in IDS[:-1]},
    "fan out": {id: [IDS[-1]] for id in IDS[:-1]},
    "fan in": {IDS[0]: IDS[1:]},
}


def run_through(earlier):
    """The order of the starts, the number of commits, and the CPU time."""
    began = time.process_time()
    ledger = Ledger()
    order = checked_order(earlier, ledger, KnownIds(ledger, IDS, replaces_list=True))
    ledger.fold([Rows("token", IDS), Listed("token", 0, "text", ""), *filter(None, [order])])
    scheduler = Scheduler(ledger, "runner", {}, ResultRules(), 0, StopRequest())
    started = []
    commits = 0
    while not scheduler.done(0):
        proposal = scheduler.propose(0)
        ledger.fold(proposal.records)
        scheduler.committed(proposal)
        commits += 1
        for start in proposal.starts:
            started.append(start.id)
            scheduler.finish(start, Outcome("succeeded"), 0)
    assert summary.exit_code(ledger) == 0
    return started, commits, time.process_time() - began


@pytest.mark.parametrize("shape", SHAPES)
def test_an_order_adds_no_commits_and_little_time(shape):
    earlier = SHAPES[shape]
    started, commits, seconds = run_through(earlier)
    _, plain_commits, plain_seconds = run_through({})
    assert commits == plain_commits and seconds < 10 * plain_seconds
    for sequence in (started, in_order(IDS, earlier)):
        place = {id: at for at, id in enumerate(sequence)}
        assert len(place) == len(IDS) and all(place[other] < place[id] for id in earlier for other in earlier[id])
