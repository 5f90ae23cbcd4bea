"""What Python shares with the command: running one, and stopping and forgetting a batch."""

import os
import signal
import subprocess
import threading
from collections import namedtuple

import psutil
import pytest
from harness import until

import fourstate


@pytest.fixture(autouse=True)
def _in_the_shells_folder(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)


@pytest.mark.parametrize("inherited", ["stale", "link"])
def test_pwd_names_the_folder_that_a_task_runs_in(batch, shell, monkeypatch, inherited):
    (shell.folder / "stale").mkdir()
    (shell.folder / "link").symlink_to(".")
    monkeypatch.setenv("PWD", str(shell.folder / inherited))
    expected = shell.folder / "link" if inherited == "link" else os.getcwd()
    assert batch.run("printenv {}", ["PWD"]).values()[0].strip() == str(expected)


def test_rows_steps_and_stdin_as_on_the_command_line(batch, shell, capfd):
    rows = [{"id": "a", "n": 1}, {"id": "b", "n": 2}]
    report = batch.run(["cat"], rows, stdin="{id}={n}", then="[ {n} = 1 ] || [ -e fine ]", jobs=2)
    assert (report.succeeded, report.failed, report.values(missing=None)) == (["a"], ["b"], ["a=1", None])
    assert capfd.readouterr().out == ""
    shell.write("fine")
    shell("retry")
    assert batch.status().values() == ["a=1", "b=2"]


def test_a_list_file_and_paths(batch, shell):
    assert batch.run("cat {}", [shell.write("one", "1")]).values() == ["1"]
    assert batch.run("echo {}", shell.write_list("ab"), new=True).values() == ["a\n", "b\n"]


@pytest.mark.parametrize(
    ("command", "items", "options", "message"),
    [
        (print, ["a"], {}, "use map"),
        ("true", "list.txt", {}, "a file's Path"),
        ("true", ["a", {"b": 1}], {}, "not both"),
        ("true", ["a"], {"tty": True}, "no option tty="),
        ("true", ["a"], {"inspect": print}, "shell script"),
    ],
)
def test_bad_arguments_are_refused(batch, command, items, options, message):
    with pytest.raises(fourstate.UsageError, match=message):
        batch.run(command, items, **options)


def test_it_leaves_the_programs_own_children_handlers_and_descriptors_alone(batch):
    batch.run("true", ["warm-up"])
    own = subprocess.Popen(["sh", "-c", "exit 7"])
    until(lambda: psutil.Process(own.pid).status() == psutil.STATUS_ZOMBIE)
    before = psutil.Process().num_fds(), signal.getsignal(signal.SIGCHLD), os.getcwd()
    assert batch.run("echo {}", range(20), jobs=3, new=True).complete
    assert (psutil.Process().num_fds(), signal.getsignal(signal.SIGCHLD), os.getcwd()) == before
    assert own.wait() == 7


def test_stop_ends_a_task_and_forget_waits_for_the_runner(batch, shell):
    shell.write("hold-a")
    runner = threading.Thread(target=batch.run, args=(["sh", "task.sh"], ["a", "b"]))
    runner.start()
    until(shell.lines)
    with pytest.raises(fourstate.Busy):
        batch.forget()
    batch.stop()
    assert batch.stop("a").errors["a"].startswith("signal")
    runner.join()
    assert batch.status().no_trace == ["b"]
    batch.forget()
    with pytest.raises(fourstate.UsageError, match="no batch"):
        batch.status()


def test_a_second_ctrl_c_ends_the_commands(shell, script):
    started = script('batch.run(["sh", "task.sh"], ["a", "b"])', hold="a")
    until(shell.lines)
    started.popen.send_signal(signal.SIGINT)
    until(lambda: "Nothing more starts" in started.stderr)
    started.popen.send_signal(signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert shell.states() == {"a": "interrupted", "b": "no trace"} and not shell.processes()


def test_ctrl_c_held_down_still_kills_a_command_that_ignores_term(shell, script):
    shell.write("deaf.sh", "trap '' TERM; echo a >> acted; while :; do sleep 0.02; done")
    started = script('batch.run(["sh", "deaf.sh"], ["a"], grace=1)', hold="a")
    until(shell.lines)
    until(lambda: started.popen.send_signal(signal.SIGINT) or started.popen.poll() is not None)
    assert not shell.processes()
    assert shell.rows()["a"]["cause"] == "signal"


def test_a_ctrl_c_that_lands_in_another_thread_is_heard(shell, script):
    program = """
import os, signal, threading, time

def press():
    while not os.path.exists("acted"):
        time.sleep(0.02)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)

threading.Thread(target=press).start()
batch.run(["sh", "task.sh"], ["a", "b"])
"""
    started = script(program, hold="a")
    until(lambda: "Nothing more starts" in started.stderr, seconds=20)
    shell.remove("hold-a")
    assert started.wait() == -signal.SIGINT
    assert shell.states() == {"a": "succeeded", "b": "no trace"}


def test_tuples_are_rows_and_a_key_names_a_column(tmp_path):
    Pair = namedtuple("Pair", "left right")
    assert fourstate.Batch("plain", tmp_path).run("echo {2} {1}", [("a", 1)]).values() == ["1 a\n"]
    assert fourstate.Batch("named", tmp_path).run("echo {right}", [Pair("a", 1)], key="left").value("a") == "1\n"
    with pytest.raises(fourstate.UsageError, match="name of a column"):
        fourstate.Batch("keyed", tmp_path).run("echo {x}", [{"x": 1}], key=len)


def test_a_list_file_is_read_as_the_keywords_say(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("name|town\nZoë|Köln\n", encoding="cp1252")
    batch = fourstate.Batch("towns", tmp_path / "store")
    assert batch.run("echo {town}", path, format="csv", delimiter="|", encoding="cp1252").values() == ["Köln\n"]
    with pytest.raises(fourstate.UsageError, match="how to read a file"):
        batch.run("echo {1}", ["a b"], colsep=" ")


def test_a_value_that_a_person_gives_stands_for_a_command_s_output(batch):
    batch.run("printf {}; test {} = b", ["a", "b"])
    batch.resolve("a", "succeeded", value={"by": "hand"})
    assert batch.status().values() == [{"by": "hand"}, "b"]
