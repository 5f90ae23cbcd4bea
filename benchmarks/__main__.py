"""`make bench` runs the usual rows. `make bench ROWS="wide slow-disk"` runs those that are named."""

import multiprocessing
import os
import platform
import sys

from benchmarks import (
    big_inputs,
    commands,
    footprint,
    functions,
    growth,
    large,
    llm_requests,
    servers_side_by_side,
    wide,
)

ROWS = {
    "commands": commands.plain,
    "scripts": commands.scripts,
    "one-task": commands.one_task,
    "functions": functions.no_op,
    "requests": llm_requests.under_a_limit,
    "servers": servers_side_by_side.no_op,
    "runners": servers_side_by_side.many_runners,
    "large": large.million,
    "growth": growth.long_use,
    "footprint": footprint.start_up_and_rest,
    "slow-disk": commands.slow_disk,
}
ON_REQUEST = {"wide": wide.every_feature, "big-inputs": big_inputs.small_and_large}

names = sys.argv[1:] or list(ROWS)
if unknown := set(names) - ROWS.keys() - ON_REQUEST.keys():
    sys.exit(f"No such row: {', '.join(unknown)}. Choose from: {', '.join(ROWS | ON_REQUEST)}.")
print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
for name in names:
    # Each in a process of its own, since a child's peak memory is counted from its parent's.
    row = multiprocessing.get_context("fork").Process(target=(ROWS | ON_REQUEST)[name])
    row.start()
    row.join()
    if row.exitcode:
        sys.exit(f"The row {name} failed.")
