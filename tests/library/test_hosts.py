"""The library in the places where it is used: a bare import, a notebook, a terminal and a server's store."""

import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import pytest
from harness import until
from servers import Postgres, Redis

import fourstate
from fourstate.library.keywords import Keywords


def test_importing_loads_nothing_else():
    program = "import sys; before = set(sys.modules); import fourstate; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["fourstate"]


def test_every_public_name_and_option_is_there_and_in_the_reference():
    reference = (Path(__file__).parents[2] / "docs/library.md").read_text()
    assert all(getattr(fourstate, name) for name in fourstate.__all__)
    assert [name for name in fourstate.__all__ if name[0] != "_" and name not in reference] == []
    assert [name for name in Keywords.__annotations__ if f"`{name}`" not in reference] == []
    assert not hasattr(fourstate, "Bach")


def test_progress_on_a_terminal(shell):
    ours, theirs = pty.openpty()
    shell.env["TERM"] = "xterm"
    shell.write("hold")
    program = """if True:
        import fourstate, os, time
        def call(item):
            while item == 2 and os.path.exists("hold"):
                time.sleep(0.01)
        fourstate.Batch("job").map(call, [1, 2, 3])
    """
    started = shell.start("-c", program, program=sys.executable, stderr=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        shown = b""
        while b"succeeded" not in shown:
            shown += screen.read(4096)
        shell.remove("hold")
        with suppress(OSError):
            screen.readall()
    assert started.wait() == 0


def test_a_notebook(tmp_path):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "kernel.json"))
    manager.start_kernel(cwd=tmp_path, env=os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")})
    client = manager.client()
    client.start_channels()

    def cell(source, on_output=lambda text: None):
        shown = []

        def note(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("data", {}).get("text/plain") or content.get("ename", ""))
            on_output(shown[-1])

        client.execute_interactive(source, output_hook=note, timeout=60)
        return "\n".join(shown)

    def interrupt_and_release(text):
        if "running" in text and not interrupted:
            interrupted.append(manager.interrupt_kernel())
        if "Ctrl-C again" in text:
            (tmp_path / "go").touch()

    interrupted = []
    ask = "async def ask(n):\n    while n == 2 and not os.path.exists('go'):\n        await asyncio.sleep(0.01)\n"
    try:
        client.wait_for_ready(120)
        cell("import asyncio, os, fourstate\nbatch = fourstate.Batch('job')\n" + ask)
        assert "Error" in cell("await batch.amap(ask, [1, 2, 3])", interrupt_and_release)
        assert "(['1', '2'], ['3'])" in cell("batch.status().succeeded, batch.status().no_trace")
        assert "succeeded    3  1, 2, 3" in cell(f"# moved\n{ask}await batch.amap(ask, [1, 2, 3])")
        assert "Changed" in cell(f"{ask}    return n\nawait batch.amap(ask, [1, 2, 3])")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("kind", [Postgres, Redis])
def test_a_store_on_a_server(kind):
    def call(item):
        value = fourstate.current().step("first", lambda: item * 5000)
        if item == "b":
            raise TimeoutError
        return value

    with kind() as server:
        batch, threads = fourstate.Batch("job", server.new_store()), set(threading.enumerate())
        assert batch.map(call, list("abc"), jobs=2).held == ["b"]
        batch.resolve("b", "succeeded", value="by hand")
        assert batch.status().values() == ["a" * 5000, "by hand", "c" * 5000]
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            assert batch.map(str.upper, list("xy"), executor=pool, new=True).values() == ["X", "Y"]
        until(lambda: set(threading.enumerate()) <= threads)


def test_batches_opened_at_once_leave_each_other_and_the_warning_filters_alone(script):
    job = script("""
        import gc, warnings
        from concurrent.futures import ThreadPoolExecutor

        def one(number):
            return fourstate.Batch(f"batch-{number}").map(act, [number]).values()

        assert one(8) == ["did 8"]  # whatever is imported late may add filters of its own
        before = list(warnings.filters)
        gc.callbacks.append(lambda *_: time.sleep(0.0001))  # so that threads take turns inside the parser
        gc.set_threshold(20)
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(one, range(8))) == [[f"did {number}"] for number in range(8)]
        assert warnings.filters == before
    """)
    assert job.wait() == 0, job.stderr
