import sys
import textwrap

import pytest

import fourstate


@pytest.fixture
def batch(tmp_path):
    """The batch that `shell` and `script` find as "job" in their default store."""
    return fourstate.Batch("job", tmp_path / ".fourstate")


PRELUDE = """\
import asyncio, os, sys, time
import fourstate

batch = fourstate.Batch("job")

def act(item):
    "Notes that it acted, and waits while its `hold-` file is there."
    with open("acted", "a") as acted:
        acted.write(f"{item}\\n")
    while os.path.exists(f"hold-{item}"):
        time.sleep(0.01)
    return f"did {item}"

async def aact(item):
    with open("acted", "a") as acted:
        acted.write(f"{item}\\n")
    while os.path.exists(f"hold-{item}"):
        await asyncio.sleep(0.01)
    return f"did {item}"

"""


@pytest.fixture
def script(shell):
    """Starts a Python program in the shell's folder."""

    def start(source, *, hold=""):
        for item in hold:
            shell.write(f"hold-{item}")
        shell.write("job.py", PRELUDE + textwrap.dedent(source))
        return shell.start("job.py", program=sys.executable)

    return start


@pytest.fixture(params=["inline", "threads", "coroutines"])
def run(request, batch):
    """`batch.map` through each driver, with at most `jobs` (1 or 2) calls at a time."""
    import asyncio
    import functools

    def through_driver(fn, items, **options):
        if request.param != "coroutines":
            return batch.map(fn, items, jobs=through_driver.jobs, **options)

        @functools.wraps(fn)
        async def call(item):
            return fn(item)

        return asyncio.run(batch.amap(call, items, **options))

    through_driver.jobs = 2 if request.param == "threads" else 1
    return through_driver
