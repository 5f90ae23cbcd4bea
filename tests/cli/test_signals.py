"""Signals, `stop`, timeouts and the terminal."""

import os
import pty
import signal
import subprocess

import psutil
import pytest
from harness import FOURSTATE, SIX, is_gone, until

TRAPS = "trap 'exit 0' TERM; echo {} >> acted; while :; do sleep 0.02; done"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_first_interrupt_or_a_hangup_lets_tasks_finish(shell, number, send):
    run = shell.start_six()
    send(run.process.pid, number)
    until(lambda: any(line.get("finishing") for line in shell.records()))
    assert shell.states()["task-4"] == "running"
    shell.remove("hold-task-4")
    assert run.wait() == 128 + number
    assert shell.counts() == {"succeeded": 3, "failed": 1, "no trace": 2}


def test_a_second_interrupt_ends_the_tasks(shell):
    run = shell.start_six()
    os.killpg(run.process.pid, signal.SIGINT)
    until(lambda: "Ctrl-C again" in run.stderr)
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.wait() == 130
    assert shell.rows()["task-4"]["cause"] == "signal"


def test_a_task_that_traps_our_term_and_exits_0_is_interrupted(shell):
    shell.write_list("ab")
    run = shell.start("run", "list.txt", "-c", TRAPS)
    until(shell.lines)
    run.process.terminate()
    assert run.wait() == 143
    assert shell.states() == {"a": "interrupted", "b": "no trace"}


def test_an_ignored_signal_stays_ignored(shell):
    shell.write_list("ab")
    shell.write("hold-a")
    run = shell.start(FOURSTATE, "run", "list.txt", "--", "sh", "task.sh", program="nohup")
    until(shell.lines)
    os.killpg(run.process.pid, signal.SIGHUP)
    shell.remove("hold-a")
    assert run.wait() == 0


def test_tasks_ignore_the_user_signals_that_the_caller_ignores(shell):
    task = "kill -USR1 $$; kill -USR2 $$; echo {} >> acted; exec sleep 600"
    caller = ("-c", "trap '' USR1 USR2; exec \"$@\"", "sh")
    run = shell.start(*caller, FOURSTATE, "run", "-c", task, ":::", "a", program="sh")
    until(shell.lines)
    os.kill(run.process.pid, signal.SIGINT)  # which is still passed on to the runner
    until(lambda: "Ctrl-C again" in run.stderr)
    run.process.terminate()
    run.wait()


def test_tasks_get_default_signal_handling(shell):
    done = shell("run", "-c", "yes {} | head -1", input="a\n")
    assert (done.stdout, "Broken pipe" in done.stderr) == ("a\n", False)


def test_ctrl_z_pauses_the_tasks_too(shell):
    shell.write_list("a")
    run = shell.start("run", "list.txt", "-c", "echo $$ > pid; : {}; exec sleep 600")
    task = psutil.Process(int(until(lambda: shell.lines("pid"))[0]))
    everyone = [run.process, run.runner, task]
    os.killpg(run.process.pid, signal.SIGTSTP)
    until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in everyone))
    os.killpg(run.process.pid, signal.SIGCONT)
    until(lambda: all(process.status() != psutil.STATUS_STOPPED for process in everyone))


def test_stop_with_an_id_ends_that_task_and_the_queue_goes_on(shell):
    run = shell.start_six("--idempotent")
    shell("stop", "task-4")
    assert run.wait() == 3
    assert shell.rows()["task-4"]["cause"] == "signal"
    assert shell.lines() == SIX


def test_stop_without_an_id_lets_the_runner_finish_what_it_holds(shell):
    run = shell.start_six()
    shell("stop")
    shell.remove("hold-task-4")
    assert run.wait() == 75
    assert shell.counts() == {"succeeded": 3, "failed": 1, "no trace": 2}
    shell("resume", code=1)
    assert shell.lines() == SIX


def test_a_timeout_ends_the_whole_tree_and_the_queue_goes_on(shell):
    shell.write("stubborn.sh", "trap '' TERM; echo $$ >> pids; sleep 600")
    script = "[ {} = b ] || { setsid sh stubborn.sh & sh stubborn.sh; }"
    shell("run", "--timeout", "2s", "--grace", "0.2", "--retries", "2", "-c", script, input="a\nb\n", code=3)
    rows = shell.rows()
    assert (rows["a"]["cause"], rows["a"]["attempts"], rows["b"]["state"]) == ("timeout", 1, "succeeded")
    assert len(shell.lines("pids")) == 2
    assert all(map(is_gone, shell.processes()))


def on_terminal(shell, *arguments):
    """Start the command with a terminal of its own, and return it with that terminal's other end."""
    ours, theirs = pty.openpty()
    opens_it = f'exec "$0" "$@" <>{os.ttyname(theirs)} >&0 2>&0'
    started = shell.start("-c", opens_it, FOURSTATE, *arguments, program="bash", pass_fds=[theirs])
    os.close(theirs)
    return started, ours


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        seen += os.read(terminal, 4096)
    return seen.decode()


ASKS = "printf 'password? ' >/dev/tty && read -r word </dev/tty && echo {} $word >> acted"


def test_a_task_that_wants_the_terminal_fails_unless_it_is_given_it(shell):
    shell.write_list("a")
    run, terminal = on_terminal(shell, "run", "list.txt", "-c", ASKS)
    read_until(terminal, "/dev/tty")
    assert run.wait() == 1
    os.close(terminal)
    run, terminal = on_terminal(shell, "retry", "--tty")
    read_until(terminal, "password? ")
    os.write(terminal, b"swordfish\n")
    assert run.wait() == 0
    os.close(terminal)
    assert shell.lines() == ["a swordfish"]


def test_a_closed_terminal_loses_no_result(shell):
    shell.write_list("ab")
    shell.write("hold-a")
    run, terminal = on_terminal(shell, "run", "list.txt", "-c", "sh task.sh {}; echo done")
    until(shell.lines)
    os.close(terminal)
    until(lambda: any(line.get("finishing") for line in shell.records()))
    shell.remove("hold-a")
    assert run.wait() == 129
    assert shell.states() == {"a": "succeeded", "b": "no trace"}


def test_resolve_on_a_terminal_walks_through_the_held_tasks(shell):
    shell("run", "-c", "echo evidence of {}; kill -9 $$", input="a\nb\nc\n", code=3)
    run, terminal = on_terminal(shell, "resolve")
    for task, answers in [("a", b"s\nI looked\n"), ("b", b"l\n"), ("c", b"r\n\n")]:
        assert f"evidence of {task}" in read_until(terminal, "[q]uit")
        os.write(terminal, answers)
    assert run.wait() == 0
    os.close(terminal)
    assert {id: (row["state"], row["next"]) for id, row in shell.rows().items()} == {
        "a": ("succeeded", None),
        "b": ("interrupted", "inspect"),
        "c": ("interrupted", "run"),
    }


def test_closed_standard_streams_do_no_harm_to_the_log(shell):
    shell.write_list("ab")
    line = f"{FOURSTATE} run list.txt -- echo <&- >&- 2>&-"
    assert subprocess.run(line, shell=True, cwd=shell.folder).returncode == 0
    assert shell("output").stdout == "a\nb\n"


@pytest.mark.parametrize("attempt", range(5))
def test_ctrl_c_held_down_while_the_list_is_read_is_an_interrupt_and_no_error(shell, attempt):
    os.mkfifo(shell.folder / "pipe")
    run = shell.start("run", "pipe", "--", "true")
    with open(shell.folder / "pipe", "w"):
        while not is_gone(run.process):
            os.killpg(run.process.pid, signal.SIGINT)
    assert run.wait() in (130, -signal.SIGINT)
    assert "No such process" not in run.stderr
    assert "Traceback" not in run.stderr
