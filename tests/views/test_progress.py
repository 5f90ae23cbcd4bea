import sys
import threading
import time

import pytest
from harness import SIX, until
from jupyter_client import KernelManager
from pages import OnTerminal
from rich.cells import cell_len

from fourstate.core.ledger import Ledger
from fourstate.core.records import Listed, Pause, Rows, Start
from fourstate.library.watching import Watcher
from fourstate.views.drawing import frame
from fourstate.views.meter import Meter
from fourstate.views.progress import Progress


def test_a_run_and_a_watcher_draw_on_their_terminals(shell):
    shell.write_list(SIX)
    shell.write("hold-task-4")
    run = OnTerminal(shell, "run", "list.txt", "--", "sh", "task.sh", "{}")
    until(lambda: "3/6" in run.text and "s  task-4" in run.text)
    watcher = OnTerminal(shell, "status", "--watch")
    until(lambda: "3/6" in watcher.text and "s  task-4" in watcher.text)
    shell.remove("hold-task-4")
    for text in (run.end(), watcher.end()):
        after_last_erase = text.rpartition("\x1b[J")[2]
        assert "█" not in after_last_erase and "task-1, task-2" in after_last_erase
        assert "\x1b[?25l" not in text and text.count("\x1b[?7l") == text.count("\x1b[?7h")


def test_off_a_terminal_there_is_no_thread_and_notices_are_plain(capsys):
    before = threading.enumerate()
    with Progress(Ledger(), None) as progress, progress.hidden():
        assert threading.enumerate() == before
        Watcher().notice("a\x1b[2Jb")
    assert capsys.readouterr() == ("", "fourstate: a\\x1b[2Jb\n")


def test_on_a_terminal_the_thread_ends_and_the_streams_are_put_back(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    before, streams = threading.enumerate(), (sys.stdout, sys.stderr)
    with Progress(Ledger(), None):
        assert len(threading.enumerate()) == len(before) + 1 and "write" not in vars(streams[1])
    assert threading.enumerate() == before and (sys.stdout, sys.stderr) == streams


@pytest.mark.parametrize("say", ["print", "logging.warning"])
def test_what_a_function_prints_does_not_mix_with_the_progress(shell, say):
    script = (
        "import fourstate, logging, os, time\n"
        "logging.basicConfig(format='%(message)s')\n"
        "def work(n):\n"
        "    while not os.path.exists('seen'): time.sleep(0.01)\n"
        f"    {say}('one\\n[/two]')\n"
        "fourstate.Batch('list').map(work, [1])"
    )
    job = OnTerminal(shell, shell.write("job.py", script), program=sys.executable)
    until(lambda: "1 running" in job.text)
    shell.write("seen")
    assert "\x1b[Jone\r\n[/two]" in job.end()


def test_a_frame_fits_the_screen_and_counts_a_pause_down():
    ids, now = [f"{n}\x1b{'字' * 200}" for n in range(1000)], time.time()
    ledger = Ledger()
    ledger.fold([Rows("t", ids), Listed("t", now, "text", ""), Pause(now, now + 5430, "cap", "limit reached", ids[0])])
    ledger.fold(Start(id, "running", 1, now, "me") for id in ids[:100])
    lines = [line.plain for line in frame(Meter(ledger, "me"), 80, 10)]
    assert len(lines) < 10 and all(cell_len(line) <= 80 and "\x1b" not in line for line in lines)
    assert lines[0].startswith(">>>>···") and lines[1] == "0 succeeded  100 running  900 no trace in this log"
    assert lines[2].startswith("Paused: 1h 30m to go") and lines[-1].endswith("and 97 more")


def test_a_notebook_gets_one_display_that_is_updated(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cell = (
        "import fourstate, os, time\n"
        "def work(n):\n"
        "    while not os.path.exists('seen'): time.sleep(0.01)\n"
        "fourstate.Batch('cell').map(work, [1, 2]);"
    )
    messages = []

    def hear(message):
        messages.append(message)
        if message["msg_type"] == "update_display_data" and "1 running" in str(message["content"]["data"]):
            (tmp_path / "seen").touch()

    kernel = KernelManager()
    kernel.start_kernel(cwd=str(tmp_path))
    client = kernel.blocking_client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        assert client.execute_interactive(cell, output_hook=hear, timeout=120)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    displays = [message for message in messages if message["msg_type"].endswith("display_data")]
    assert [message["msg_type"] for message in displays].count("display_data") == 1
    assert displays[-1]["content"]["data"] == {"text/plain": ""}


def test_a_run_without_a_terminal_does_not_load_rich(shell):
    shell.write_list("a")
    shell.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = shell("run", "list.txt", "-c", "sleep 0.6; echo {}").stderr.split()
    assert "fourstate.views.progress" in loaded and "rich" not in loaded
