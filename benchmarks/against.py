"""This checkout beside an earlier commit: `make bench-against COMMIT=0344078 ROWS="commands large"`.

The machine's speed drifts, so each row is timed for one and at once for the other, and they take turns to go first.
What counts is the median of those pairs' ratios.
"""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from servers import Postgres, Redis

from benchmarks import large, wide
from benchmarks.commands import SLOW_SYNC
from benchmarks.timing import CHECKOUT, Install, counts, scratch, timed

PAIRS = int(os.environ.get("ROUNDS", 9))
ALLOWED = 1.05
TASKS = 3000
Timings = Iterator[tuple[str, float]]
"""Each row's name and its seconds. The next row is timed only when it is asked for."""
Rows = Callable[[Install, Path], Timings]
"""The path is a folder that is kept from round to round."""
_KEPT = CHECKOUT / ".venv" / "compared"

_CALLS = """
import asyncio, time, fourstate
calls = []
def call(item): calls.append(item)
async def coroutine(item): calls.append(item)
def run(name, tasks):
    calls.clear()
    batch = fourstate.Batch(name, store={store!r})
    began = time.perf_counter()
    report = {call}
    seconds = time.perf_counter() - began
    assert len(calls) == len(report.succeeded) == tasks
    return seconds
run("imports", 1)
print(run("timed", {tasks}))
"""
_COROUTINES = "asyncio.run(batch.amap(coroutine, range(tasks), jobs=64))"


def _run(install: Install, *arguments: object, tasks: int = TASKS, prelude: str = "") -> float:
    program = (install.python, "-c", f"{prelude}from fourstate.cli import main; main()")
    with scratch() as folder:
        (folder / "list.txt").write_text("".join(f"{number}\n" for number in range(tasks)))
        (folder / "kilobyte").write_text(("x" * 63 + "\n") * 16)
        seconds = timed(folder, *program, "run", "list.txt", *arguments).seconds
        assert counts(folder, install=install) == {"succeeded": tasks}
    return seconds


def _calls(install: Install, call: str, tasks: int, store: str = "store") -> float:
    with scratch() as folder:
        done = timed(folder, install.python, "-c", _CALLS.format(call=call, tasks=tasks, store=store))
        return float(done.stdout.read_text())


def commands(install: Install, _: Path) -> Timings:
    for jobs in (1, 2, 8):
        yield f"/bin/true, -j {jobs}", _run(install, "-j", jobs, "--", "/bin/true")


def scripts(install: Install, _: Path) -> Timings:
    for name, script in {"/bin/true": "/bin/true {}", "1 KB of output": ": {}; /bin/cat kilobyte"}.items():
        for jobs in (1, 2, 8):
            yield f"{name} through -c, -j {jobs}", _run(install, "-j", jobs, "-c", script)


def functions(install: Install, _: Path) -> Timings:
    yield "a function, one at a time", _calls(install, "batch.map(call, range(tasks))", 5000)
    yield "a function, 8 threads", _calls(install, "batch.map(call, range(tasks), jobs=8)", 20_000)
    yield "a function, 64 coroutines", _calls(install, _COROUTINES, 50_000)


def servers(install: Install, _: Path) -> Timings:
    for name, kind in {"PostgreSQL": Postgres, "Redis": Redis}.items():
        with kind() as server:
            yield f"64 coroutines on {name}", _calls(install, _COROUTINES, 20_000, server.new_store())


def million(install: Install, kept: Path) -> Timings:
    if not (kept / "queue.json").exists():
        large.prepare(kept, install)
    for name, cost in large.readings(kept, install):
        yield f"a million tasks, {name}", cost.seconds


def start_up(install: Install, _: Path) -> Timings:
    with scratch() as folder:
        (folder / "six.txt").write_text("\n".join("abcdef"))
        timed(folder, install.command, "run", "six.txt", "--", "true")
        for _round in range(5):  # they are short, and so more easily disturbed
            yield "import fourstate", timed(folder, install.python, "-c", "import fourstate").seconds
            yield "status on six tasks", timed(folder, install.command, "status").seconds
            yield "a run of one task", _run(install, "--", "/bin/true", tasks=1)


def slow_disk(install: Install, _: Path) -> Timings:
    for jobs in (1, 2, 8, 64):
        tasks = min(300 * jobs, TASKS)
        seconds = _run(install, "-j", jobs, "--", "/bin/true", tasks=tasks, prelude=SLOW_SYNC)
        yield f"5 ms syncs, commands, -j {jobs}", seconds
        values = f"fourstate.Batch('b').map(str, range({tasks}), jobs={jobs}).values()"
        with scratch() as folder:
            done = timed(folder, install.python, "-c", f"{SLOW_SYNC}import fourstate; assert len({values}) == {tasks}")
        yield f"5 ms syncs, functions, -j {jobs}", done.seconds


def every_feature(install: Install, _: Path) -> Timings:
    for kind in wide.STORES:
        for size in wide.SIZES:
            with wide.new_store(kind) as (folder, store):
                for name, _tasks, cost in wide.features(folder, store, size, install):
                    yield f"{kind}, {size:,} tasks, {name}", cost.seconds


ROWS: dict[str, Rows] = {
    "commands": commands,
    "scripts": scripts,
    "functions": functions,
    "servers": servers,
    "large": million,
    "start-up": start_up,
    "slow-disk": slow_disk,
    "wide": every_feature,
}


def install_commit(commit: str) -> Install:
    git = ("git", "-C", CHECKOUT)
    name = subprocess.check_output([*git, "rev-parse", "--verify", f"{commit}^{{commit}}"], text=True).strip()
    source = _KEPT / name
    source.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xC", source], input=subprocess.check_output([*git, "archive", name]), check=True)
    return _install(source, source / ".venv")


def _install(source: Path, venv: Path) -> Install:
    """Both are installed as a user would. An editable install in a large environment starts more slowly."""
    install = Install(source, str(venv / "bin" / "python"))
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([install.python, "-m", "pip", "install", "--quiet", f"{source}[bench]"], check=True)
    return install


def _each_after_a_sync(timings: Timings) -> Timings:
    """A run flushes its whole filesystem, so it would be charged for what the other side has just written."""
    os.sync()
    for timing in timings:
        yield timing
        os.sync()


def time_in_pairs(rows: Rows, earlier: Install, this: Install) -> dict[str, list[dict[Install, float]]]:
    pairs = defaultdict(list)
    with ExitStack() as stack:
        kept = {install: stack.enter_context(scratch()) for install in (earlier, this)}
        for number in range(PAIRS):
            order = (this, earlier) if number % 2 else (earlier, this)
            timings = (_each_after_a_sync(rows(one, kept[one])) for one in order)
            for (name, first), (_, second) in zip(*timings, strict=True):
                pairs[name].append(dict(zip(order, (first, second), strict=True)))
    return pairs


def main(commit: str, names: list[str]) -> None:
    if unknown := set(names) - ROWS.keys():
        sys.exit(f"No such row: {', '.join(unknown)}. Choose from: {', '.join(ROWS)}.")
    earlier = install_commit(commit)
    this = _install(CHECKOUT, _KEPT / "checkout")
    print(f"{'':<52}{'then':>8}{'now':>9}  now/then, and its middle half")
    for group in names or ROWS:
        for name, pairs in time_in_pairs(ROWS[group], earlier, this).items():
            then, now = (median(pair[install] for pair in pairs) for install in (earlier, this))
            ratios = sorted(pair[this] / pair[earlier] for pair in pairs)
            ratio = median(ratios)
            low, high = ratios[len(ratios) // 4], ratios[-1 - len(ratios) // 4]
            mark = "  slower" if ratio > ALLOWED else ""
            print(f"{name:<52}{then:7.3f}s {now:7.3f}s  {ratio:.2f}  {low:.2f} to {high:.2f}{mark}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("Name the commit to compare with: make bench-against COMMIT=main")
    main(sys.argv[1], sys.argv[2:])
