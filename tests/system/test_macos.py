"""macOS's ways of failing, put into the module that is written for it. These run on any platform."""

import ctypes
import errno
import fcntl
import os
import signal
import subprocess
from types import SimpleNamespace

import psutil
import pytest
from faults.tampering import ended, tampered
from harness import FOURSTATE, is_gone, until

from fourstate.system import linux, macos

AS_ON_MACOS = """
import psutil
from fourstate.system import forking, kernel, macos
kernel.native = macos
forking.FORK_IS_SAFE = False
macos.boot_id = lambda: "boot"
macos.sync = macos.sync_filesystem = os.fsync
def environ(process):
    raise SystemError("returned a result with an exception set")
psutil.Process.environ = environ
del os.fork
"""


def test_both_platforms_offer_the_same_calls():
    def calls(module):
        own = (name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
        return {name for name in own if not name.startswith("_")}

    assert calls(macos) == calls(linux)


def test_a_timeout_ends_the_tree_with_no_fork_and_no_readable_environment(shell):
    shell.write_list("ab")
    script = "echo {} >> acted; [ {} = b ] || { sleep 600 & sleep 600; }"
    ended(tampered(shell, AS_ON_MACOS, "run", "list.txt", "--timeout", "1s", "-c", script), 3)
    assert [row["cause"] for row in shell.rows().values()] == ["timeout", None]
    assert shell.lines() == ["a", "b"]
    assert all(map(is_gone, shell.processes()))


def test_a_runner_that_was_started_afresh_can_detach(shell):
    shell.write_list("a")
    shell.write("hold-a")
    ended(tampered(shell, AS_ON_MACOS, "run", "list.txt", "--detach", "-c", "sh task.sh {}"), 0)
    assert shell.states() != {"a": "succeeded"}
    shell.remove("hold-a")
    until(lambda: shell.records()[-2]["type"] == "left" or shell.records()[-1]["type"] == "left")
    assert shell.states() == {"a": "succeeded"}


def test_a_runner_that_was_started_afresh_outlives_its_parent(shell):
    shell.write_list("ab")
    shell.write("hold-a")
    run = tampered(shell, AS_ON_MACOS, "run", "list.txt", "-c", "sh task.sh {}; env")
    until(shell.lines)
    runner = run.runner
    os.killpg(run.process.pid, signal.SIGKILL)
    until(lambda: any(line.get("finishing") for line in shell.records()))
    shell.remove("hold-a")
    until(lambda: is_gone(runner))
    assert shell.states() == {"a": "succeeded", "b": "no trace"}
    assert "HANDOVER" not in shell("output").stdout


@pytest.mark.parametrize(("number", "falls_back"), [(errno.ENOTSUP, True), (errno.EIO, False)])
def test_only_a_volume_without_full_sync_gets_a_plain_one(monkeypatch, number, falls_back):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    synced = []
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    monkeypatch.setattr(os, "fsync", synced.append)
    if falls_back:
        macos.sync(7)
    else:
        with pytest.raises(OSError):
            macos.sync(7)
    assert synced == ([7] if falls_back else [])


def test_a_flush_waits_for_the_volume_and_reports_its_error(monkeypatch):
    asked = []
    library = SimpleNamespace(fsync_volume_np=lambda *arguments: asked.append(arguments) or errno.EIO)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    with pytest.raises(OSError, match="Input/output"):
        macos.sync_filesystem(7)
    assert asked == [(7, 0b11)]


def test_a_process_whose_environment_is_hidden_is_still_listed(monkeypatch):
    def environ(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "environ", environ)
    assert os.getpid() in [process.pid for process in macos.all_processes()]


def test_completion_needs_nothing_that_bash_3_lacks(shell):
    shell("run", "--", "true", input="apple pie\napricot\nfig\n")
    script = f"""
        enable -n compopt mapfile readarray 2>/dev/null
        complete() {{ case "$*" in *nosort*) exit 9;; esac; builtin complete "$@"; }}
        eval "$(fourstate completion bash)"
        COMP_WORDS=(fourstate show ap); COMP_CWORD=2
        _fourstate_completion {FOURSTATE}; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], cwd=shell.folder, env=shell.environment(), capture_output=True)
    assert (done.stdout, done.stderr) == (b"apple\\ pie\napricot\n", b"")
