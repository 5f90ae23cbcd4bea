"""Start-up times, and what a runner costs while its tasks sleep or its batch waits."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil
from harness import until

from benchmarks.timing import FOURSTATE, counts, scratch, timed


def start_up_and_rest() -> None:
    with scratch() as folder:
        (folder / "six.txt").write_text("\n".join("abcdef"))
        timed(folder, FOURSTATE, "run", "six.txt", "--", "true")
        programs = {
            "python -c pass": (sys.executable, "-c", "pass"),
            "import fourstate": (sys.executable, "-c", "import fourstate"),
            "status on six tasks": (FOURSTATE, "status"),
        }
        rounds = [[timed(folder, *argv).seconds for argv in programs.values()] for _ in range(41)]
        bare, *others = map(median, zip(*rounds, strict=True))
        for name, seconds in zip(list(programs)[1:], others, strict=True):
            print(f"{name}: {seconds * 1000:.0f} ms ({seconds / bare:.1f}× python -c pass, {bare * 1000:.0f} ms)")
    with scratch() as folder:
        _at_rest("-j 1000, all asleep", folder, {"running": 1000}, "-j", "1000", "-c", ": {}; exec sleep 600")
    with scratch() as folder:
        waiting = {"interrupted": 1, "no trace": 999}
        _at_rest("waiting for a cap to reset", folder, waiting, "--wait", "--limit-exit", "9", "-c", "exit 9 # {}")


def _at_rest(title: str, folder: Path, expected: dict[str, int], *arguments: str) -> None:
    (folder / "list.txt").write_text("\n".join(map(str, range(1000))))
    run = psutil.Popen([FOURSTATE, "run", "list.txt", *arguments], cwd=folder, stderr=subprocess.DEVNULL)
    try:
        until(lambda: (folder / ".fourstate" / "list").exists() and counts(folder) == expected)
        time.sleep(3)  # for the last of them to be spawned
        (runner,) = run.children()
        runner.cpu_percent()
        time.sleep(10)
        megabytes = sum(process.memory_info().rss for process in (run, runner)) / 1e6
        print(f"{title}: {megabytes:.0f} MB in both processes, {runner.cpu_percent():.1f}% of a core")
    finally:
        run.terminate()
        run.wait()
