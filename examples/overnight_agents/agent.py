"""A stand-in for a coding agent, with a usage cap and some bad nights. It takes its prompt on stdin.

Its work is a line in `applied`. Every call, with what came of it, is a line in `calls`.
"""

import fcntl
import math
import os
import sys
import time
from pathlib import Path

CALLS_PER_WINDOW = 15
RESET_SECONDS = 2


def capped_until(task: str) -> int | None:
    """Count this call against the plan, and return the reset time if the plan is used up."""
    with open("calls", "a+") as calls:  # only ever appended to, so a kill cannot lose the count
        fcntl.flock(calls, fcntl.LOCK_EX)
        calls.seek(0)
        answers = [line.split()[-1] for line in calls]
        reset = 0
        if answers and answers[-1] != "served":
            reset = int(answers[-1]) if time.time() < int(answers[-1]) else 0
        elif answers and answers.count("served") % CALLS_PER_WINDOW == 0:
            reset = math.ceil(time.time()) + RESET_SECONDS
        calls.write(f"{task} {f'capped {reset}' if reset else 'served'}\n")
    return reset or None


def first_time(mishap: str) -> bool:
    marker = Path(f"had-{mishap}")
    fresh = not marker.exists()
    marker.touch()
    return fresh


def main() -> int:
    task, prompt = os.environ["FOURSTATE_ID"], sys.stdin.read()
    if reset := capped_until(task):
        print(f"Claude AI usage limit reached|{reset}")
        return 0  # as some tools do
    if "flaky test" in prompt and first_time("hang"):
        time.sleep(3600)
    if "segfault" in prompt and first_time("crash"):
        print("agent: internal error", file=sys.stderr)
        return 70
    with open("applied", "a") as applied:
        applied.write(f"{task}\n")
    if "big refactor" in prompt and first_time("long-night"):
        time.sleep(3600)  # the work is done, and nobody has been told
    print(f"Done: {prompt.splitlines()[0]}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
