"""Reading a batch of a million tasks, beside a plain Node reader of the same log."""

import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.timing import ROUNDS, THIS, Install, Timed, installed, scratch, timed
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Plan, Work
from fourstate.core.tasklist.identity import identify
from fourstate.engine.run_setup import RunRequest
from fourstate.engine.runner import Runner
from fourstate.log import batches
from fourstate.stores import open_store
from fourstate.system import disk

TASKS, LEFT = 1_000_000, 10
CLASSIFY = Path(__file__).with_name("classify.js")
_NODE_READS = {"Node, another program's log": "other.jsonl", "Node, our log": ".fourstate/big/log.jsonl"}
_PEERS = {
    "audit": "Node, another program's log",
    "status, no cache": "Node, our log",
    "status again": "Node, our log",
    "status, a little longer": "Node, our log",
    "resume to its first start": "status, no cache",
    "resume to its first start, no cache": "status, no cache",
}
NOTE_THE_TIME = Work(script="date +%s.%N # {}")


def make_batch(folder: Path, ids: list[str], left: int) -> None:
    """The log of a run at -j 1, the longest kind, written by the real engine but with nothing spawned or synced."""
    plan = Plan(NOTE_THE_TIME, str(folder), {})
    request = RunRequest(plan, {"max_tasks": len(ids) - left}, identify(ids, range(len(ids)), None))
    sync, disk.sync = disk.sync, lambda fd: None
    try:
        with batches.make(open_store(folder / ".fourstate"), "big") as journal, Runner(journal, request) as runner:
            while not runner.done():
                for start in runner.turn():
                    runner.finish(start, Outcome("succeeded", exit=0))
    finally:
        disk.sync = sync


def make_files() -> None:
    ids = [f"task-{number}" for number in range(TASKS)]
    Path("queue.json").write_text(json.dumps(ids))
    with open("other.jsonl", "w") as log:
        log.writelines(
            f'{{"id":"{id}","state":"{state}"}}\n' for id in ids[:-LEFT] for state in ("running", "succeeded")
        )
    make_batch(Path.cwd(), ids, LEFT)


def prepare(folder: Path, install: Install = THIS) -> None:
    """In a process of its own, since a child's peak memory is counted from its parent's."""
    code = f"import sys; sys.path.append({str(install.source)!r}); from benchmarks.large import make_files"
    timed(folder, install.python, "-c", f"{code}; make_files()")


def _classify(folder: Path, *argv: object, succeeded: int = TASKS - LEFT) -> Timed:
    done = timed(folder, *argv)
    found = json.loads(done.stdout.read_text())
    assert found.get("counts", found)["succeeded"] == succeeded
    return done


def readings(folder: Path, install: Install = THIS) -> Iterator[tuple[str, Timed]]:
    """One round of our rows. It leaves the batch as it was."""
    batch = folder / ".fourstate" / "big"
    status = (install.command, "status", "--json")
    yield "audit", _classify(folder, install.command, "audit", "queue.json", "other.jsonl", "--json")
    (batch / "cache").unlink(missing_ok=True)
    yield "status, no cache", _classify(folder, *status)
    yield "status again", _classify(folder, *status)
    with _put_back_afterwards(batch):
        yield "resume to its first start", _resume(folder, install)
        yield "status, a little longer", _classify(folder, *status, succeeded=TASKS)
    with _put_back_afterwards(batch):
        (batch / "cache").unlink()
        yield "resume to its first start, no cache", _resume(folder, install)


@contextmanager
def _put_back_afterwards(batch: Path) -> Iterator[None]:
    """A copy of a batch refuses to run, so the batch itself is resumed."""
    folder = batch.parents[1]
    saved = shutil.copytree(batch, folder / "saved")
    yield
    shutil.rmtree(batch)
    saved.rename(batch)
    shutil.rmtree(folder / "fourstate", ignore_errors=True)  # this host's note of how far the log had got


def _resume(folder: Path, install: Install) -> Timed:
    os.sync()
    began = time.time()
    done = timed(folder, install.command, "resume")
    starts = done.stdout.read_text().split()
    assert len(starts) == LEFT
    return done._replace(seconds=float(starts[0]) - began)


def million() -> None:
    if not installed("node", "Debian (nodejs)"):
        return
    results: defaultdict[str, list[Timed]] = defaultdict(list)
    with scratch() as folder:
        prepare(folder)
        for _ in range(ROUNDS):
            for name, log in _NODE_READS.items():
                results[name].append(_classify(folder, "node", CLASSIFY, "queue.json", log))
            for name, cost in readings(folder):
                results[name].append(cost)
    seconds = {name: median(one.seconds for one in found) for name, found in results.items()}
    for name, found in results.items():
        peer = _PEERS.get(name)
        ratio = f" ({seconds[peer] / seconds[name]:.2f}× {peer})" if peer else ""
        megabytes = max(one.megabytes for one in found)
        print(f"1,000,000 tasks, {name}: {seconds[name]:.2f} s, {megabytes:.0f} MB{ratio}")
