"""Running contenders in turns, each in a fresh folder, and printing their medians."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]
ROUNDS = int(os.environ.get("ROUNDS", 5))
OURS = "fourstate"


class Install(NamedTuple):
    """A copy of fourstate: its source, and the Python that it is installed in."""

    source: Path
    python: str

    @property
    def command(self) -> str:
        return str(Path(self.python).with_name("fourstate"))


THIS = Install(CHECKOUT, sys.executable)
FOURSTATE = THIS.command


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    stdout: Path


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the checkout's own disk, since the system's temporary folder may never sync."""
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=CHECKOUT) as folder:
        os.environ["XDG_STATE_HOME"] = folder  # for what runs in this process
        yield Path(folder)


def timed(folder: Path, *argv: object, stdin: str | None = None, code: int = 0) -> Timed:
    """Run a program to its end. Its memory is the peak of its largest process."""
    with (
        open(folder / stdin if stdin else os.devnull) as source,
        open(folder / "stdout", "w") as out,
        open(folder / "stderr", "w") as err,
    ):
        env = os.environ | {"XDG_STATE_HOME": str(folder)}
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, argv)), cwd=folder, env=env, stdin=source, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == code, (argv, process.returncode, (folder / "stderr").read_text()[-2000:])
    return Timed(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), folder / "stdout")


def counts(folder: Path, *arguments: str, install: Install = THIS) -> dict[str, int]:
    found = json.loads(timed(folder, install.command, "status", "--json", *arguments).stdout.read_text())["counts"]
    return {state: count for state, count in found.items() if count}


def installed(program: str, source: str) -> bool:
    if not shutil.which(program):
        print(f"({program} is left out: install it from {source})")
    return bool(shutil.which(program))


def in_turns(contenders: Mapping[str, Callable[[Path], float]], rounds: int = ROUNDS) -> dict[str, float]:
    """The median of what each contender returns."""
    results: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            with scratch() as folder:
                results[name].append(contender(folder))
    return {name: median(found) for name, found in results.items()}


def print_rates(title: str, rates: Mapping[str, float], ours: str = OURS) -> None:
    peers = (f"{name} {rate:,.0f} ({rates[ours] / rate:.2f}×)" for name, rate in rates.items() if name != ours)
    print(f"{title}: {rates[ours]:,.0f}/s", *peers, sep=" | ", flush=True)
