"""Containers, sudo, a project that is moved, and a host that is short of processes."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from faults.tampering import ended, tampered
from harness import FOURSTATE, kill, until

from fourstate.api.tally import Tally
from fourstate.core.ledger import Ledger
from fourstate.core.records import Result, Start
from fourstate.core.states import INTERRUPTED, RUN, RUNNING, Cause

LARGE = "".join(f"{n}\n" for n in range(1, 3001))
CONTAINER = ("--user", "--map-root-user", "--pid", "--fork", "--mount-proc")


def running(word, started):
    """Its descendants that have this word on their command lines. Any of them may end while it is looked at."""
    found = []
    for process in started.process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if word in process.cmdline():
                found.append(process)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="pid namespaces need Linux")
def test_an_orphan_in_another_container_is_lost_contact_and_is_not_started_again(shell):
    shell.write_list("a")
    shell.write("hold-a")
    shell.write("unlocked.py", "import os, sys; os.closerange(3, 256); os.execvp('sh', ['sh', 'task.sh', sys.argv[1]])")
    script = (
        f"fourstate run list.txt -- {sys.executable} unlocked.py; "
        "until [ -e look ]; do sleep 0.02; done; fourstate status --json > seen; sleep 600"
    )
    first = shell.start(*CONTAINER, "sh", "-c", script, program="unshare")
    until(shell.lines)
    kill(*running(FOURSTATE, first))
    second = shell.start(*CONTAINER, FOURSTATE, "resume", "--inspect", "exit 10", program="unshare")
    ended(second, 3)
    (result,) = [line for line in shell.records() if line["type"] == "result"]
    assert (result["cause"], shell.lines()) == ("lost contact", ["a"])
    shell.remove("hold-a")
    until(lambda: not running("task.sh", first))
    shell.write("look")
    seen = json.loads(until(lambda: "".join(shell.lines("seen"))))
    assert "runner died" in json.dumps(seen)  # its own container can tell


@pytest.mark.skipif(os.geteuid() != 0, reason="giving files away needs root")
def test_a_run_under_sudo_leaves_everything_to_the_batchs_owner(shell):
    shell.write_list("abc")
    shell.write("hold-b")
    shell("run", "list.txt", "--max-tasks", 0, "-c", "seq 3000; sh task.sh {}", code=75)
    batch = shell.log().parent
    subprocess.run(["chown", "-R", "4321:4321", batch], check=True)
    run = shell.start("resume", "--trust-store")
    until(lambda: "b" in shell.lines())
    run.kill_everything()
    assert list(batch.glob("output/*"))
    assert {path.stat().st_uid for path in batch.rglob("*")} == {4321}


@pytest.mark.skipif(os.geteuid() != 0, reason="giving files away needs root")
def test_a_sudo_that_keeps_home_leaves_the_state_folder_to_the_user(shell):
    home = shell.folder / "home"
    home.mkdir()
    os.chown(home, 4321, 4321)
    shell.env.update(XDG_STATE_HOME=str(home / "state"), SUDO_UID="4321")
    for name in "ab":
        shell.write_list(name, f"{name}.txt")
        shell("run", f"{name}.txt", "--", "true")
    assert {path.stat().st_uid for path in home.rglob("*")} == {4321}


def test_output_is_whole_though_its_folder_is_another_users(shell):
    shell.write_list("ab")
    shell("run", "list.txt", "--max-tasks", 1, "-c", "seq 3000; : {}", code=75)
    denied = "can = os.access\nos.access = lambda path, mode: not str(path).endswith('/output') and can(path, mode)"
    ended(tampered(shell, denied, "resume"), 0)
    assert len(list(shell.log().parent.glob("output/*"))) == 1
    assert shell("output", "b").stdout == LARGE


@pytest.mark.parametrize("script", ["seq 3000; sh task.sh {}", "sh task.sh {}; seq 3000"])
def test_a_project_that_is_moved_in_mid_run_loses_nothing(shell, script):
    project = shell.write("old/task.sh", (shell.folder / "task.sh").read_text()).parent
    shell.write_list("ab", "old/list.txt")
    shell.write("old/hold-a")
    run = shell.start("-c", 'cd old; exec fourstate run list.txt -c "$0"', script, program="sh")
    until(lambda: shell.lines("old/acted"))
    project.rename(shell.folder / "new")
    shell.remove("new/hold-a")
    told = ended(run, 74)
    assert f"{shell.folder}/new" in told and "could not be saved" not in told
    assert not project.exists()
    assert shell("output", "a", cwd="new").stdout == LARGE
    assert shell.states("--store", "new/.fourstate") == {"a": "succeeded", "b": "no trace"}


@pytest.mark.parametrize(
    "shortage",
    [
        "def fork(): raise OSError(errno.EAGAIN, 'try again')\nos.fork = os.posix_spawn = lambda *_: fork()",
        'import threading\ndef start(_): raise RuntimeError("can\'t start new thread")\nthreading.Thread.start = start',
    ],
)
def test_a_low_limit_on_processes_names_the_remedy(shell, shortage):
    shell.write_list("a")
    assert "ulimit -u" in ended(tampered(shell, shortage, "run", "list.txt", "--", "sh", "task.sh"), 74)
    shell("run", "list.txt", "--", "sh", "task.sh")
    assert shell.lines() == ["a"]


def test_a_task_that_could_not_be_started_is_not_said_to_have_run():
    tally = Tally(Ledger(), None)
    tally.take([], [Start("a", RUNNING, 1, 0.0, "runner")])
    tally.take([Result("a", INTERRUPTED, 1, 0.0, cause=Cause.NOT_STARTED, next=RUN)], [])
    assert tally.ran_now == 0
    tally.take([], [Start("a", RUNNING, 2, 0.0, "runner")])
    assert tally.ran_now == 1


def test_stop_reads_the_process_table_a_few_times_however_many_orphans_there_are(shell):
    shell.write_list(range(40))
    run = shell.start("run", "list.txt", "-j", 40, "-c", "echo {} >> acted; exec sleep 600")
    until(lambda: len(shell.lines()) == 40)
    kill(run.runner, run.process)
    counted = (
        "from fourstate.system.kernel import native\nlook = native.files_open_to_write\n"
        "native.files_open_to_write = lambda pid: print(pid, file=open('asked', 'a')) or look(pid)"
    )
    ended(tampered(shell, counted, "stop", *range(40)), 0)
    asked = shell.lines("asked")
    assert len(asked) <= 2 * len(set(asked))
    assert shell.counts() == {"interrupted": 40}


@pytest.mark.parametrize("named", [[], ["PYTHON=python3"]])
def test_make_says_which_python_it_needs_and_drops_an_old_venv(shell, named):
    shell.write("Makefile", (Path(__file__).parents[2] / "Makefile").read_text())
    shell.write("pyproject.toml")
    shell.write(".venv/pyvenv.cfg")
    for name in (".venv/bin/python", "bin/python3", *(f"bin/python3.{minor}" for minor in range(11, 15))):
        shell.write(name, "#!/bin/sh\nexit 1\n").chmod(0o755)  # as an old one answers
    environment = {"PATH": f"{shell.folder}/bin:{os.environ['PATH']}"}
    done = subprocess.run(["make", "demo", *named], cwd=shell.folder, env=environment, capture_output=True, text=True)
    assert "needs Python 3.11 or later" in done.stderr
    assert not (shell.folder / ".venv").exists()
