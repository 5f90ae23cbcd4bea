"""Six real tasks, a kill -9 during the fourth, the four states, and a safe resume."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SEND = """#!/bin/sh
# Sends one invoice. The second has a bad address, and the fourth meets a slow server.
[ "$1" != task-2 ] || { echo "no such address" >&2; exit 1; }
[ "$1" != task-4 ] || [ -e slow ] || { touch slow; sleep 60; }
echo "$1" >> outbox
echo "sent $1"
"""


def typed(line: str) -> list[str]:
    print(f"\n$ {line}", flush=True)
    return [sys.executable, "-m", *shlex.split(line)]


def fourstate(line: str) -> None:
    if code := subprocess.run(typed(f"fourstate {line}")).returncode:
        print(f"(exit {code})")


def main() -> None:
    Path("list.txt").write_text("".join(f"task-{number}\n" for number in range(1, 7)))
    Path("send.sh").write_text(SEND)
    run = psutil.Popen(typed("fourstate run list.txt -- sh send.sh {}"))
    while not Path("slow").exists() or "sleep" not in {child.name() for child in run.children(recursive=True)}:
        if run.poll() is not None:
            sys.exit("The run ended before its fourth task.")
        time.sleep(0.2)
    print("\n# The fourth task is running. Kill it, and the runner, with -9.")
    tree = [run, *run.children(recursive=True)]
    for process in tree:
        process.suspend()
    for process in tree:
        process.kill()
    run.wait()
    fourstate("status")
    print("\n# Resuming runs only the two that never began. The fourth may have acted, so it is held.")
    fourstate("resume")
    print("\n# The outbox shows that the fourth was not sent:", *Path("outbox").read_text().split())
    fourstate("resolve task-4 --as rerun --note 'not in the outbox'")
    fourstate("resume")
    print("\n# Nothing was sent twice:", *Path("outbox").read_text().split())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("FOURSTATE_STORE", None)
        os.environ["XDG_STATE_HOME"] = folder
        main()
