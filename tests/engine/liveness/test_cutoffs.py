"""The four states after kills, and what a resume then does."""

import json
import os
import signal
import subprocess

import psutil
import pytest
from harness import SIX, is_gone, kill, until

AFTER_CRASH = dict(zip(SIX, ["succeeded", "failed", "succeeded", "interrupted", "no trace", "no trace"], strict=True))
RUN = ("run", "list.txt", "--", "sh", "task.sh", "{}")


def test_a_kill_leaves_four_states_and_resume_runs_only_what_is_safe(shell):
    shell.crash_six()
    assert shell.states() == AFTER_CRASH
    assert shell.rows()["task-4"] | {"cause": "runner died", "next": "inspect", "attempts": 1} == shell.rows()["task-4"]
    shell("status", "--check", code=75)
    shell("resume", code=3)
    assert shell.lines() == SIX
    shell("resolve", "task-4", "--as", "rerun", "--note", "nothing arrived")
    assert (shell.rows()["task-4"]["state"], shell.rows()["task-4"]["next"]) == ("interrupted", "run")
    assert shell.lines() == SIX
    shell("resume", code=1)
    assert shell.lines() == [*SIX, "task-4"]
    assert "nothing arrived" in shell("show", "task-4").stdout
    assert "1 failed" in shell(*RUN, code=1).stderr
    assert len(shell.lines()) == 7


def test_the_last_line_for_an_id_is_its_state(shell):
    shell.crash_six()
    last = {line["id"]: line["state"] for line in shell.records() if "id" in line}
    assert last == {"task-1": "succeeded", "task-2": "failed", "task-3": "succeeded", "task-4": "running"}


@pytest.mark.parametrize("verdict", ["succeeded", "failed"])
def test_a_decision_survives_restarts(shell, verdict):
    shell.crash_six()
    shell("resolve", "--all", "--as", verdict)
    shell("resume", code=1)
    shell(*RUN, code=1)
    assert shell.states()["task-4"] == verdict
    assert shell.lines() == SIX


def test_killing_only_the_started_process_lets_the_task_finish(shell):
    run = shell.start_six()
    runner = run.runner
    kill(run.process)
    assert shell.states()["task-4"] == "running"
    shell.remove("hold-task-4")
    until(lambda: is_gone(runner))
    assert shell.states() == AFTER_CRASH | {"task-4": "succeeded"}


def test_a_new_runner_waits_for_the_task_of_one_that_is_finishing(shell):
    run = shell.start_six()
    kill(run.process)
    until(lambda: any(line.get("finishing") for line in shell.records()))
    second = shell.start("resume")
    until(lambda: "task-4" in second.stderr)
    assert shell.lines() == SIX[:4]
    shell.remove("hold-task-4")
    assert second.wait() == 1
    assert shell.lines() == SIX


def test_an_orphan_is_running_and_takes_a_slot(shell):
    run = shell.start_six()
    kill(run.process, run.runner)
    assert shell.states()["task-4"] == "running"
    assert "still running" in shell("resolve", "task-4", "--as", "rerun", code=75).stderr
    assert "still at work" in shell("forget", "--yes", code=75).stderr
    shell("run", "list.txt", "--new", "--", "true", code=75)
    second = shell.start("resume")
    until(lambda: "task-4" in second.stderr)
    assert shell.lines() == SIX[:4]
    shell.remove("hold-task-4")
    assert second.wait() == 3
    assert shell.lines() == SIX


GRANDCHILD = """import subprocess, sys, time
subprocess.Popen(["/bin/sh", "-c", "echo $$ > grandchild; exec sleep 600"], {})
time.sleep(600)
"""


@pytest.mark.parametrize(
    "how", ["", "start_new_session=True", "env={}", "env={}, start_new_session=True, close_fds=False"]
)
def test_a_grandchild_keeps_its_task_running_until_stop_ends_it(shell, how):
    shell.write("task.py", GRANDCHILD.format(how))
    shell.write_list(["a"])
    run = shell.start("run", "list.txt", "--", "python", "task.py")
    grandchild = psutil.Process(int(until(lambda: shell.lines("grandchild"))[0]))
    try:
        kill(run.process, run.runner, grandchild.parent())
        assert shell.states() == {"a": "running"}
        shell("stop", "a")
        assert is_gone(grandchild)
        assert shell.states() == {"a": "interrupted"}
    finally:
        kill(grandchild)


def test_a_reused_pid_is_neither_believed_nor_signalled(shell):
    shell.crash_six()
    (lock,) = (shell.log().parent / "live").glob("*.lock")
    token, commit, _, born = json.loads(lock.read_text())
    shell("status")  # so that the stranger begins well after the task did
    stranger = subprocess.Popen(["sleep", "600"], start_new_session=True)
    try:
        lock.write_text(json.dumps([token, commit, stranger.pid, born]))
        assert shell.states()["task-4"] == "interrupted"
        shell("stop", "task-4")
        assert stranger.poll() is None
    finally:
        stranger.kill()
        stranger.wait()


def test_a_crash_during_a_resume_reruns_no_success(shell):
    shell.crash_six()
    shell.write("hold-task-6")
    resume = shell.start("resume")
    until(lambda: "task-6" in shell.lines())
    resume.kill_everything()
    shell("resume", code=3)
    assert shell.lines() == SIX
    assert shell.counts() == {"succeeded": 3, "failed": 1, "interrupted": 2}


def test_a_result_is_in_the_log_before_anyone_sees_its_output(shell):
    shell.write_list(range(300))
    run = shell.start("run", "list.txt", "--", "echo", stdout=subprocess.PIPE)
    seen = run.popen.stdout.readline().decode().strip()
    run.kill_everything()
    run.popen.stdout.close()
    assert shell.states()[seen] == "succeeded"


def test_output_from_before_a_kill_is_kept(shell):
    shell.write_list(["a"])
    run = shell.start("run", "list.txt", "--stream", "-c", "seq 5000; echo halfway {} >&2; sleep 600")
    until(lambda: "halfway" in run.stderr and "5000" in run.stdout)
    run.kill_everything()
    for _ in ("from the slot's files", "from the log"):
        assert "halfway a" in shell("show", "a").stdout
        assert shell("output", "a").stdout == run.stdout
        shell("resume", code=3)


@pytest.mark.parametrize(
    ("script", "state", "cause"),
    [
        ("touch {}.out; exit 1", "failed", "exit 1"),
        ("kill -SEGV $$", "failed", "SIGSEGV"),
        ("kill -ABRT $$", "failed", "SIGABRT"),
        ("kill -KILL $$", "interrupted", "signal"),
        ("kill -HUP $$", "interrupted", "signal"),
        ("exit 130", "interrupted", "signal"),
        ("exit 143", "interrupted", "signal"),
    ],
)
def test_a_task_that_ends_by_itself_has_a_result_and_one_that_is_stopped_has_none(shell, script, state, cause):
    shell("run", "-c", f": {{}}; {script}", input="a\n", code=1 if state == "failed" else 3)
    assert (shell.rows()["a"]["state"], shell.rows()["a"]["cause"]) == (state, cause)


def test_nothing_of_a_killed_task_is_left_alive_when_it_is_called_interrupted(shell):
    shell("run", "-c", ": {}; sleep 600 & echo $! > left; kill -9 $$", input="a\n", code=3)
    left = int(shell.lines("left")[0])
    assert not psutil.pid_exists(left) or is_gone(psutil.Process(left))


@pytest.mark.parametrize("join", [[], ["--join"]])
def test_eight_runners_at_once_never_act_twice(shell, join):
    ids = [f"t{number}" for number in range(120)]
    shell.write_list(ids)
    shell.write("hold-t0")
    runs = [shell.start("run", "list.txt", *join, *RUN[2:]) for _ in range(8)]
    until(lambda: "t0" in shell.lines())
    until(lambda: sum(run.popen.poll() is None for run in runs) == 1)
    (holder,) = (run for run in runs if run.popen.poll() is None)
    assert {run.wait() for run in runs if run is not holder} == ({0} if join else {75})
    # Suspended, it is still alive: nobody takes its task, and without --join nobody takes its batch.
    os.killpg(holder.process.pid, signal.SIGSTOP)
    late = shell("resume", *join, code=None)
    if late.returncode == 75:
        assert str(holder.runner.pid) in late.stderr
    assert shell.states()["t0"] == "running"
    shell.remove("hold-t0")
    os.killpg(holder.process.pid, signal.SIGCONT)
    assert holder.wait() == 0
    assert sorted(shell.lines()) == sorted(ids)


def test_the_next_runner_ends_an_orphan_that_is_past_its_timeout(shell):
    run = shell.start_six()
    kill(run.process, run.runner)
    shell("run", "--changed", "rerun", *RUN[1:], "changed", code=75)
    shell("resume", "--timeout", "2s", code=3)
    assert (shell.rows()["task-4"]["cause"], shell.lines()) == ("timeout", SIX)
