import json
import re
import subprocess
import sys

import pytest
from harness import kill, until
from pages import HOSTILE, OnTerminal, failure, make_batch

from fourstate.api.location import Location
from fourstate.api.reading.reader import open_batch
from fourstate.api.reading.status import read_status
from fourstate.core.outcomes import Outcome
from fourstate.log import brief_failures
from fourstate.views.status import as_lines
from fourstate.views.words import Hints


def next_commands(text):
    return [command.strip() for command in re.split(r"\n| · ", text.partition("Next: ")[2].strip())]


def paste(shell, command):
    return subprocess.run(["bash", "-c", command], cwd=shell.folder, env=shell.environment(), capture_output=True)


def test_the_four_states_after_a_kill(shell):
    shell.crash_six()
    before = shell.log().read_bytes()
    assert re.sub(r"(\d{4}-\S+ )?\d\d:\d\d:\d\d", "TIME", shell("status").stdout).splitlines()[:4] == [
        "succeeded    2  task-1, task-3",
        "failed       1  task-2 (exit 1)",
        "interrupted  1  task-4 (runner died; started TIME)",
        "no trace     2  task-5, task-6 (in this log; it says nothing of other processes)",
    ]
    text = shell("status", "--check", code=75).stdout
    assert str(shell.log()) in text
    assert next_commands(text) == ["fourstate show task-4", "fourstate resolve task-4 --as rerun", "fourstate resume"]
    found = json.loads(shell("status", "--json").stdout)
    assert found["counts"] == {"succeeded": 2, "failed": 1, "interrupted": 1, "no trace": 2, "running": 0}
    assert (found["held"], found["runners"], found["stopped"]["reason"]) == (1, [], "died")
    assert shell.log().read_bytes() == before


def test_a_live_runner_and_then_its_orphan(shell):
    started = shell.start_six()
    text = shell("status").stdout
    assert "running      1  task-4 (started" in text and f"pid {started.runner.pid} " in text
    assert "fourstate resume" not in text
    kill(started.process, started.runner)
    text = shell("status").stdout
    assert "running      1  task-4" in text and "Runner:" not in text
    assert "fourstate stop task-4" in next_commands(text)


@pytest.mark.parametrize("id", ["-rf it's $(touch owned)", HOSTILE])
def test_next_commands_paste_as_they_are(shell, id):
    make_batch(shell, [id], lambda _: Outcome("interrupted", cause="timeout", detail=HOSTILE))
    text = shell("status", "--store", ".fourstate").stdout
    assert not re.search("[\x1b\x9b\u202e]", text)
    show, resolve, _ = next_commands(text)
    assert paste(shell, show).returncode == paste(shell, resolve).returncode == 0
    assert shell.rows()[id]["next"] == "run"
    assert not (shell.folder / "owned").exists()


def test_a_large_batch_fits_one_screen_with_failures_grouped(shell):
    def outcome(id):
        number = int(id[5:])
        if number % 100 == 1:
            return Outcome("interrupted", cause="timeout")
        return (
            failure(22 if number % 20 else number // 20 % 30 + 30, "x" * 300)
            if number % 5 == 0
            else Outcome("succeeded")
        )

    make_batch(shell, [f"item-{n}" for n in range(6000)], outcome, max_tasks=5000)
    shell.env["NO_COLOR"] = "1"
    text = OnTerminal(shell, "status").end()
    lines = text.splitlines()
    assert len(lines) <= 23 and all(len(line) <= 80 for line in lines if ".fourstate" not in line)
    assert re.search(r"failed +1,000  item-5, .* and 74\d more \(exit 22\)", text)
    assert "--max-tasks" in text and "\x1b" not in text
    del shell.env["NO_COLOR"]
    assert "\x1b[31mfailed\x1b[0m" in OnTerminal(shell, "status").end()


def test_a_halt_shows_its_line_and_the_retry_command(shell):
    make_batch(shell, list("abcde"), lambda _: failure(1, "quota gone"), jobs=1, keep_going=False, halt_after=3)
    text = shell("status").stdout
    assert '3 tasks in a row ended with "quota gone"' in text and "  fourstate retry a b c\n" in text


def test_a_pause_and_what_else_was_checked(shell):
    shell.write_list("ab")
    options = ["--limit-exit", "9", "--unclaimed", "true"]
    shell("run", "list.txt", *options, "-c", "echo out of credit {}; exit 9", code=75)
    text = shell("status").stdout
    assert "Paused. Task a met" in text and "also asks `true`" in text
    assert next_commands(text)[-1] == "fourstate resume --wait"
    assert json.loads(shell("status", "--json").stdout)["pause"]["task"] == "a"


def test_a_removed_row_is_shown_only_while_in_doubt(shell):
    shell.crash_six()
    shell.write_list(["task-1"])
    shell("run", "list.txt", "--", "sh", "task.sh", "{}", code=3)
    assert "No longer on the list, but shown until settled: task-4." in shell("status").stdout
    shell("resolve", "task-4", "--as", "rerun")
    rows = shell.rows()
    assert list(rows) == ["task-1", "task-4"] and rows["task-4"]["next"] is None


def test_a_damaged_log_is_said_first_and_points_to_repair(shell):
    shell.write_list("abc")
    shell("run", "list.txt", "--", "echo")
    shell.log().write_bytes(shell.log().read_bytes().replace(b'"id":"b"', b'"id":#b"', 1))
    text = shell("status").stdout
    assert text.startswith("The log is damaged") and next_commands(text) == ["fourstate repair"]
    shell("status", "--check", code=74)
    assert shell("output").stdout == "b\nc\n"  # a's result was in the damaged commit
    assert "fourstate repair" in shell("show", "a").stdout
    assert "fourstate repair" in shell("report", "-o", "-").stdout
    assert len(shell("export").stdout.splitlines()) == 4


def test_watch_prints_plain_lines_when_piped_and_ends_with_the_runner(shell):
    shell.start_six()
    watcher = shell.start("status", "--watch", "--check")
    until(lambda: "2 succeeded, 1 failed, 2 no trace in this log, 1 running" in watcher.stdout)
    shell.remove("hold-task-4")
    assert watcher.wait() == 1
    assert "succeeded    5" in watcher.stdout and "\x1b" not in watcher.stdout


def test_status_loads_nothing_slow(shell):
    make_batch(shell, ["a"])
    argv = [sys.executable, "-X", "importtime", "-m", "fourstate", "status"]
    loaded = subprocess.run(argv, cwd=shell.folder, capture_output=True, text=True, check=True).stderr.split()
    assert "fourstate.views.status" in loaded
    assert not {"rich", "jinja2", "psutil", "dateparser", "asyncio", "tempfile"} & set(loaded)


def test_many_failures_share_a_state_and_the_status_is_the_same(shell, monkeypatch):
    make_batch(shell, [f"t{n}" for n in range(300)], lambda id: failure(1 + (id == "t299"), f"bad {id}"))
    monkeypatch.setattr(brief_failures, "_KEPT_OF_EACH_CAUSE", 10)
    monkeypatch.setattr("fourstate.log.journal.WORTH_CACHING", 0)

    def look(brief):
        with (
            Location(str(shell.folder / ".fourstate"), "list") as location,
            open_batch(location, brief=brief) as reader,
        ):
            return as_lines(read_status(reader), Hints()), reader.ledger.tasks

    brief_lines, brief_tasks = look(brief=True)
    lines, tasks = look(brief=False)
    assert brief_lines == lines and len(set(map(id, brief_tasks.values()))) == 12
    assert tasks["t200"].detail == "bad t200"  # the brief reader left no cache to mislead this one
