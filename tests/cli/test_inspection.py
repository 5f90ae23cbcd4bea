"""Inspections, retries, steps, other logs and notifications."""

import json
import subprocess
import sys

import pytest
from harness import SIX, kill, until

TASK = ("--", "sh", "task.sh")


@pytest.mark.parametrize("through", [["resume"], ["resolve", "--all"]])
@pytest.mark.parametrize(
    ("script", "state", "times"),
    [
        ("exit 0", "succeeded", 1),
        ("exit 10", "succeeded", 2),
        ("exit 1", "interrupted", 1),
        ("sleep 600", "interrupted", 1),
    ],
)
def test_an_inspection_says_done_not_done_or_cannot_tell(shell, through, script, state, times):
    shell.crash_six()
    patience = ["--inspect-timeout", "1s"] if "sleep" in script else []
    done = shell(*through, *patience, "--inspect", f"echo looked at {{}} step $FOURSTATE_STEP; {script}", code=None)
    if through[0] == "resolve":
        assert (done.returncode, shell.lines()) == (3 if state == "interrupted" else 0, SIX[:4])
        shell("resume", code=None)
    assert (shell.states()["task-4"], shell.lines().count("task-4")) == (state, times)
    assert "looked at task-4 step 1" in shell("show", "task-4").stdout
    assert ("10" in done.stdout + done.stderr) or state == "succeeded"


def test_resolve_gives_an_inspection_the_time_that_the_batch_remembers(shell):
    shell.crash_six()
    shell("resume", "--inspect-timeout", "0.2s", code=3)
    shell("resolve", "--all", "--inspect", "sleep 60", code=3)
    assert "timeout" in shell("show", "task-4").stdout
    shell("resolve", "--all", "--inspect", "sleep 0.4", "--inspect-timeout", "1m")
    assert shell.states()["task-4"] == "succeeded"


def test_an_inspection_runs_in_the_batchs_folder(shell):
    shell.crash_six()
    shell.write("sub/keep")
    shell("resolve", "--store", "../.fourstate", "--all", "--inspect", "grep -qs {} acted || exit 10", cwd="sub")
    assert shell.states()["task-4"] == "succeeded"


def test_idempotent_reruns_unasked_until_three_cutoffs_in_a_row(shell):
    shell("run", "--idempotent", "-c", "echo {} >> acted; kill -9 $$", input="a\n", code=3)
    shell("resume", "--inspect", "exit 10", code=3)
    assert (shell.lines(), shell.rows()["a"]["next"]) == (["a"] * 3, "person")


@pytest.mark.parametrize(
    ("options", "attempts"),
    [
        ([], {"7": 1, "8": 1}),
        (["--retries", "1"], {"7": 2, "8": 2}),
        (["--retry-on", "1,7"], {"7": 3, "8": 1}),
        (["--retry-on", "5-7", "--retries", "1"], {"7": 2, "8": 1}),
    ],
)
def test_failures_are_final_unless_a_rule_says_otherwise(shell, options, attempts):
    shell("run", *options, "-c", "echo {} >> acted; exit {}", input="7\n8\n", code=1)
    assert {id: row["attempts"] for id, row in shell.rows().items()} == attempts
    assert shell.lines()[:2] == ["7", "8"]  # the back-off held no slot


def test_the_count_of_retries_survives_a_restart(shell):
    shell.write_list("a")
    run = shell.start("run", "list.txt", "--retries", "2", "-c", "echo {} >> acted; exit 1")
    until(lambda: "another attempt" in run.stderr)
    run.process.send_signal(2)
    run.wait()
    shell("resume", code=1)
    assert shell.lines() == ["a"] * 3


def test_retry_runs_failed_tasks_and_only_those(shell):
    shell.crash_six()
    shell.remove("fail-task-2")
    assert "resolve task-4 --as rerun" in shell("retry", "task-4", code=2).stderr
    shell("retry", code=75)
    assert shell.lines()[4:] == ["task-2"]
    assert "no task has failed" in shell("retry", code=75).stderr


AGENT = ("-c", "echo agent {} >> acted; echo answer {}")
CHECK = 'echo check $FOURSTATE_STEP $(cat "$FOURSTATE_PREVIOUS") >> acted; rm "$FOURSTATE_PREVIOUS"; [ ! -e fail-{} ]'


def test_a_failed_checker_never_pays_for_the_agent_again(shell):
    shell.write_list("ab")
    shell.write("fail-b")
    shell("run", "list.txt", "--then", CHECK, *AGENT, code=1)
    assert shell.lines() == ["agent a", "check 2 answer a", "agent b", "check 2 answer b"]
    shell("retry", code=1)
    shell("retry", "--from-step", "1", code=1)
    assert shell.lines()[4:] == ["check 2 answer b", "agent b", "check 2 answer b"]
    shell("run", "list.txt", "--retry-failed", "--then", "echo new check {} >> acted", *AGENT)
    assert shell.lines()[7:] == ["new check b"]
    shell("run", "list.txt", "--changed", "rerun", "--then", CHECK, *AGENT, code=1)
    assert shell.lines()[8:] == ["check 2 answer a", "check 2 answer b"]
    assert shell("output").stdout == "answer a\nanswer b\n"


def test_what_a_step_makes_beside_the_previous_output_is_not_found_by_another_task(shell):
    shell.write_list("abc")
    zipped = 'gzip "$FOURSTATE_PREVIOUS"; gzip -dc "$FOURSTATE_PREVIOUS.gz" >> acted'
    shell("run", "list.txt", "--then", zipped, "--", "echo")
    assert shell.lines() == ["a", "b", "c"]


def test_a_changed_command_needs_a_choice_once_its_step_has_succeeded(shell):
    shell.write_list("a")
    shell("run", "list.txt", "--then", "false", *AGENT, code=1)
    shell("run", "list.txt", "--then", "false", "-c", "echo other {}", code=2)
    shell("run", "list.txt", "--retry-failed", *AGENT)
    assert shell.lines() == ["agent a"]


def test_a_decision_settles_only_the_open_step(shell):
    shell.write_list("a")
    shell.write("hold-a")
    run = shell.start("run", "list.txt", "--then", "echo check >> acted", *TASK)
    until(shell.lines)
    run.kill_everything()
    shell("resolve", "a", "--as", "succeeded")
    row = shell.rows()["a"]
    assert (row["state"], row["cause"], row["next"]) == ("interrupted", "between steps", "run")
    shell("resolve", "--all", "--as", "succeeded")
    shell("resume")
    assert shell.lines() == ["a", "check"]


def test_a_runner_whose_parent_died_stops_between_steps(shell):
    shell.write_list("a")
    shell.write("hold-a")
    run = shell.start("run", "list.txt", "--then", "echo check >> acted", *TASK)
    until(shell.lines)
    kill(run.process)
    shell.remove("hold-a")
    until(lambda: shell.rows()["a"]["cause"] == "between steps")
    until(lambda: not shell.processes())
    assert shell.lines() == ["a"]
    shell("resume")
    assert shell.lines() == ["a", "check"]


def test_a_task_seen_elsewhere_is_held(shell):
    shell("run", "--store", "theirs", "--", "true", input="a\n")
    shell.write("other.jsonl", '{"id": "b", "state": "running"}\n')
    late = """echo '{"id": "e", "state": "running"}' >> other.jsonl; sh task.sh {}"""
    elsewhere = (
        "--also",
        "theirs",
        "--also",
        "other.jsonl",
        "--unclaimed",
        "[ {} != c ] || { echo taken by ops; exit 1; }",
    )
    shell.write_list("abcde")
    shell("run", "list.txt", *elsewhere, "-c", late, code=3)
    shell("resume", "--idempotent", code=3)
    assert (shell.lines(), shell.counts()) == (["d"], {"succeeded": 1, "no trace": 4})
    for id, where in {"a": "theirs", "b": "other.jsonl", "c": "taken by ops", "e": "other.jsonl"}.items():
        assert where in shell("show", id).stdout
    assert all(word in " ".join(shell("status").stdout.split()) for word in ("theirs", "other.jsonl", "[ {} != c ]"))
    shell("resolve", "a", "--as", "succeeded")
    shell("resolve", "b", "--as", "rerun")
    shell("resume", code=3)
    assert shell.lines() == ["d", "b"]


def test_notify_hears_of_final_failures_holds_pauses_and_the_end(shell):
    options = ("--notify", "cat >> events", "--limit-exit", "42", "--retries", "1", "-j", "2")
    script = "[ {} != 42 ] || until grep -qs failed events; do sleep 0.02; done; exit {}"
    shell("run", *options, "-c", script, input="0\n1\n42\n", code=3)
    events = [json.loads(line) for line in shell.lines("events")]
    assert [(event["event"], event.get("id")) for event in events] == [
        ("failed", "1"),
        ("held", "42"),
        ("paused", "42"),
        ("end", None),
    ]
    assert (events[0]["attempts"], events[-1]["exit_code"], events[-1]["counts"]["failed"]) == (2, 3, 1)


def test_show_lists_what_changed_in_the_workspace(shell):
    subprocess.run(["git", "init", "-q", "repo"], cwd=shell.folder, check=True)
    commit = "git -c user.name=test -c user.email=test@example.com commit -q -m 'work on {}'"
    script = f"cd repo; touch {{}}.py; git add .; {commit}; touch half-done; kill -9 $$"
    shell("run", "--workspace", "repo", "-c", script, input="a\n", code=3)
    shown = shell("show", "a").stdout
    assert all(word in shown for word in ("work on a", "a.py", "half-done"))


@pytest.mark.parametrize("choice", ["keep", "rerun"])
def test_a_held_task_whose_input_was_edited_is_not_inspected_with_the_new_one(shell, choice):
    command = ("-c", "echo {v} >> acted; kill -9 $$")
    shell.write("list.csv", "id,v\na,1\n")
    shell("run", "list.csv", *command, code=3)
    shell.write("list.csv", "id,v\na,2\n")
    shell("run", "list.csv", "--changed", choice, "--inspect", "grep -qx {v} acted || exit 10", *command, code=3)
    assert (shell.lines(), shell.rows()["a"]["next"]) == (["1"], "person")


def test_a_removed_row_is_not_inspected_with_a_column_that_it_never_had(shell):
    shell.write("list.csv", "id,v\na,1\n")
    shell("run", "list.csv", "-c", "[ {id} = b ] || kill -9 $$", code=3)
    shell.write("list.csv", "id,w\nb,1\n")
    shell("run", "list.csv", "--inspect", "[ -n {w} ] || exit 10", "-c", "[ {id} = b ] || kill -9 $$", code=3)
    assert shell.rows()["a"]["next"] == "inspect"


@pytest.mark.parametrize(("items", "placeholder"), [("[{'n': 7, 'to': None}]", "{n}"), ("{'k': 7}", "{}")])
def test_a_script_can_inspect_a_functions_items(shell, items, placeholder):
    script = f"import fourstate\ndef send(item): raise TimeoutError\nfourstate.Batch('b').map(send, {items})"
    assert shell.start(shell.write("send.py", script), program=sys.executable).wait() == 0
    shell("resolve", "--all", "--inspect", f"[ {placeholder} = 7 ] || exit 10")
    assert shell.counts() == {"succeeded": 1}


def test_also_finds_a_row_that_the_other_batch_knows_by_another_id(shell):
    shell.write("list.csv", "name,amount\nann,1\n")
    shell("run", "list.csv", "--store", "theirs", *TASK, "{name}")
    shell("run", "list.csv", "--store", "ours", "--id", "name", "--also", "theirs", *TASK, "{name}", code=3)
    assert shell.lines() == ["ann"]


def test_keep_order_prints_what_an_inspection_settles(shell):
    command = ("-c", "echo {}; [ {} = b ] || kill -9 $$")
    shell("run", *command, input="a\nb\n", code=3)
    assert shell("resume", "-k", "--inspect", "true").stdout == shell("output").stdout == "a\nb\n"
