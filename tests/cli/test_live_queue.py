"""Changing a batch from another terminal while it runs."""

import json
import os
import signal
import subprocess

import psutil
import pytest
from harness import is_gone, kill, until

RUN = ("run", "list.txt", "--", "sh", "task.sh")


def held_run(shell, ids, *options):
    """A run whose first task has begun, and waits."""
    shell.write_list(ids)
    shell.write(f"hold-{ids[0]}")
    run = shell.start("run", "list.txt", *options, *RUN[2:])
    until(shell.lines)
    return run


def test_additions_and_removals_reach_a_live_run_and_outlast_the_run_being_typed_again(shell):
    run = held_run(shell, "abcd")
    shell.write_list("ef", "more.txt")
    assert "Added 2 tasks" in shell("add", "--from", "more.txt").stderr
    assert "already" in shell("add", "--first", "urgent", "d", "a").stderr
    shell("remove", "c")
    assert "has started" in shell("remove", "b", "a", code=2).stderr
    shell.remove("hold-a")
    assert run.wait() == 0
    assert shell.lines() == ["a", "urgent", "d", "b", "e", "f"]
    assert "No runner" in shell("add", "late").stderr
    shell.write_list("zabcd")
    assert "has 1 row that the batch lacks" in shell("resume", "--max-tasks", "0", code=75).stderr
    assert "Removed from the batch" in shell(*RUN).stderr
    shell("add", "c")
    shell(*RUN)
    assert shell.lines()[6:] == ["z", "late", "c"] and shell.counts() == {"succeeded": 9}


@pytest.mark.parametrize(
    "flags, first, more",
    [
        (("--colsep", " "), "a 1\n", "b,c 2\n"),
        (("--delimiter", "|", "--no-header"), "a|1\n", "b,c|2\n"),
    ],
)
def test_the_batchs_own_file_is_read_again_with_its_flags(shell, flags, first, more):
    shell.write("rows", first)
    shell("run", "rows", *flags, "--", "echo", "{2}", "{1}")
    shell.write("rows", first + more)
    assert "has 1 row that the batch lacks, such as line 2" in shell("resume").stderr
    shell("add", "--from", "rows")
    shell("add", *flags[:2], first.strip().replace("a", "d,e"))
    assert shell("resume", "--tag").stdout == "b,c 2\t2 b,c\nd,e 1\t1 d,e\n"


def test_numbered_columns_have_no_header_to_take_a_row_for(shell):
    shell("run", "--", "echo", ":::", "5", ":::", "6")
    shell("add", input="2,1\n3,4\n")
    assert shell("resume").stdout == "2 1\n3 4\n"


def test_a_run_that_stays_may_begin_with_only_a_header(shell):
    shell.write("rows.csv", "id,name\n")
    run = shell.start("run", "rows.csv", "--stay", "--", "touch", "{name}")
    until(lambda: "stays" in run.stderr)
    assert "lack a column" in shell("add", '{"id":"x"}', code=2).stderr
    shell("add", "x,made")
    until(lambda: shell.counts() == {"succeeded": 1})
    shell("stop")
    assert run.wait() == 0 and shell("list").stdout.split() == ["succeeded", "x"]


def test_a_run_that_stays_takes_a_stream_as_it_comes(shell):
    run = shell.start("run", "--stay", "--", "sh", "task.sh")
    until(lambda: "stays" in run.stderr)
    adding = shell.start("add", stdin=subprocess.PIPE)
    for count, line in enumerate([b"one\ntw", b"o\n"], 1):
        adding.popen.stdin.write(line)
        adding.popen.stdin.flush()
        until(lambda count=count: len(shell.lines()) == count)
    adding.popen.stdin.close()
    assert adding.wait() == 0 and run.popen.poll() is None
    shell("stop")
    assert run.wait() == 0 and shell.lines() == ["one", "two"]


@pytest.mark.parametrize(
    "arguments, piped",
    [
        (['{"text": "x, y", "id": "b"}'], ""),
        (['b,"x, y"'], ""),
        ([], 'text,id\r\n"x, y",b\r\n'),
        ([], 'b,"x, y"'),
        ([], '{"id": "b", "text": "x, y"}\n'),
    ],
)
def test_a_table_takes_rows_in_any_form(shell, arguments, piped):
    shell.write("rows.csv", "id,text\na,first\n")
    shell("run", "rows.csv", "--", "echo", "{id}", "{2}")
    shell("add", *arguments, input=piped)
    assert shell("resume").stdout == "b x, y\n"


def test_an_addition_that_cannot_be_right_is_refused_whole(shell):
    shell.write("rows.csv", "id,text\na,first\n")
    shell("run", "rows.csv", "-c", "awk 'BEGIN { print \"{text}\" }'")
    assert "another input" in shell("add", "b,new", "a,other", code=2).stderr
    assert "not one" in shell("add", "b", code=2).stderr
    assert "text" in shell("add", '{"id": "b"}', code=2).stderr
    shell("add", json.dumps({"id": "b", "text": '"; system("touch x") "'}), code=2)
    assert list(shell.rows()) == ["a"]


def test_set_changes_the_live_run_and_a_later_resume(shell):
    shell.write("hold-b")
    run = held_run(shell, "abc")
    shell("set", "-j", "2")
    until(lambda: shell.lines() == ["a", "b"])
    assert "above zero" in shell("set", "--timeout", "0", code=2).stderr
    shell("set", "--timeout", "0.3s")
    assert run.wait() == 3
    assert [row["cause"] for row in shell.rows().values()] == ["timeout", "timeout", None]
    shell("resume", "--idempotent", code=3)


def test_a_pause_holds_a_live_run_and_ends_a_later_one(shell):
    run = held_run(shell, "abc", "--max-tasks", "2")
    shell("pause")
    shell.remove("hold-a")
    until(lambda: shell.counts() == {"succeeded": 1, "no trace": 2})
    assert json.loads(shell("status", "--json").stdout)["pause"]["kind"] == "person"
    assert run.popen.poll() is None
    shell("unpause")
    assert run.wait() == 75 and shell.lines() == ["a", "b"]
    shell("pause")
    assert "fourstate unpause" in shell("resume", code=75).stderr
    assert shell("resume", "--dry-run").stdout == ""
    shell("resume", "--now")


def test_a_stray_signal_does_not_pass_for_a_run_that_has_detached(shell):
    shell.write_list("a")
    shell.write("hold-a")
    started = shell.start("run", "list.txt", "-c", "sh task.sh {}; exit 1")
    until(shell.lines)
    started.popen.send_signal(signal.SIGURG)
    shell.remove("hold-a")
    assert started.wait() == 1


def test_a_detached_run_is_checked_first_and_then_outlives_its_caller(shell):
    shell.write_list("ab")
    shell.write("hold-a")
    assert "not found" in shell("run", "list.txt", "--detach", "--", "no-such-program", code=2).stderr
    shell("run", "list.txt", "--detach", *RUN[2:])
    (runner,) = json.loads(shell("status", "--json").stdout)["runners"]
    process = psutil.Process(runner["pid"])
    try:
        assert os.getsid(process.pid) == process.pid
        shell.remove("hold-a")
        until(lambda: is_gone(process))
    finally:
        kill(process)
    assert shell.counts() == {"succeeded": 2}
    assert "succeeded" in (shell.folder / ".fourstate/list/detached.log").read_text()


def test_a_slow_pipe_is_told_of(shell):
    run = shell.start("run", "--", "sh", "task.sh", stdin=subprocess.PIPE)
    until(lambda: "Waiting for the list" in run.stderr)
    run.popen.communicate(b"a\n")
    assert run.wait() == 0


@pytest.mark.parametrize("helper", ["caffeinate", "systemd-inhibit"])
def test_the_machine_is_kept_awake_for_as_long_as_the_runner_lives(shell, helper):
    shell.write(f"bin/{helper}", '#!/bin/sh\necho $$ > awake\nfor last; do :; done\nexec "$last"\n').chmod(0o755)
    shell.env["PATH"] = f"{shell.folder / 'bin'}{os.pathsep}{shell.environment()['PATH']}"
    run = held_run(shell, "a")
    awake = psutil.Process(int(until(lambda: shell.lines("awake"))[0]))
    assert not is_gone(awake)
    kill(run.runner)
    until(lambda: is_gone(awake))


def test_a_feed_outlasts_a_refused_line_and_a_replaced_file_runs_again(shell):
    run = shell.start("run", "--stay", "--", "cat", "{}")
    until(lambda: "stays" in run.stderr)
    shell.write("scan", "first\n")
    adding = shell.start("add", stdin=subprocess.PIPE)
    adding.popen.stdin.write(b"\n#1 fix\nscan\n")
    adding.popen.stdin.flush()
    until(lambda: shell.counts() == {"succeeded": 1})
    adding.popen.stdin.close()
    assert adding.wait() == 2 and "Line 2 is left out" in adding.stderr
    assert "not added again: 1" in shell("add", ":::", "./scan").stderr
    shell.write("scan", "second\n")
    assert "--changed rerun" in shell("add", "scan", code=2).stderr
    shell("add", "scan", "--changed", "rerun")
    until(lambda: run.stdout == "first\nsecond\n")
    shell("stop")
    assert run.wait() == 0


def test_what_was_set_and_the_budget_outlast_the_run_being_typed_again(shell):
    shell.write_list("a")
    shell("run", "list.txt", "--budget", "2", "--max-tasks", "0", *RUN[2:], code=75)
    shell("set", "--rate", "1/min")
    shell("pause")
    said = shell("run", "list.txt", "--detach", *RUN[2:], code=75).stderr
    assert "keeps its `--budget 2" in said and "keeps its `--rate 1/min" in said and "background" not in said


def test_the_lists_file_neither_displaces_nor_repeats_an_added_row(shell):
    for name, first, added, edited in [
        ("ids.csv", "id,p\n1,x\n", "2,added", "id,p\n1,x\n2,file\n"),
        ("plain.csv", "p\na\n", "b", "p,note\na,\nb,hi\n"),
    ]:
        shell.write(name, first)
        shell("run", name, "--", "echo", "{p}")
        shell("add", "-b", name[:-4], added)
        if name == "plain.csv":
            shell("resume", "-b", "plain")
        shell.write(name, edited)
        assert "--changed rerun" in shell("run", name, "--", "echo", "{p}", code=2).stderr


def test_a_row_is_removed_as_typed_and_its_file_does_not_bring_it_back(shell):
    shell.write("rows.csv", "name;size\na;1,5\n")
    shell("run", "rows.csv", "--max-tasks", "0", "--", "echo", "{name}", code=75)
    shell("remove", "a;1,5")
    assert "Added 0 tasks" in shell("add", "--from", "rows.csv").stderr
    assert "put back" in shell("add", "a;1,5").stderr
