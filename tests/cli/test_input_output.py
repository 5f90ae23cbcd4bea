"""Values on their way to a task, what is refused beforehand, and output on its way back."""

import json
import os
import re
import resource
import stat
import subprocess

import pytest
from harness import FOURSTATE, until

VALUES = ['it\'s "so"', "$(touch pwned)", "`touch pwned`", "two\nlines\n", "{} {id} {v}", "café ☕", "-n", "a\\b *; &"]
SAVE = 'printf %s "$1" > "got-$2"'


@pytest.mark.parametrize(
    "form",
    [
        ["--", "sh", "save.sh", "{v}", "{id}"],
        ["-c", "sh save.sh {v} {id}"],
        ["-c", "sh save.sh '{v}' {id}"],
        ["-c", 'sh save.sh "{v}" {id}'],
        ["--", "sh", "-c", "sh save.sh {v} {id}"],
        ["--", "bash", "-c", "sh save.sh \"{v}\" '{id}'"],
        ["--then", "sh save.sh {v} {id}", "--", "true", "{id}"],
        ["--inspect", "sh save.sh '{v}' {id}", "-c", "exit 137 # {id}"],
        ["--stdin", "{v}", "-c", "cat > got-{id}"],
    ],
    ids=" ".join,
)
def test_values_reach_the_task_byte_for_byte(shell, form):
    shell.write("save.sh", SAVE)
    shell.write("list.json", json.dumps([{"id": at, "v": value} for at, value in enumerate(VALUES)]))
    shell("run", "list.json", *form)
    assert [(shell.folder / f"got-{at}").read_bytes().decode() for at in range(len(VALUES))] == VALUES
    assert not (shell.folder / "pwned").exists()


@pytest.mark.parametrize(
    "setting", ["LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0", "PYTHONIOENCODING=ascii"], ids=["locale", "streams"]
)
def test_text_is_the_same_where_the_encoding_is_not_utf8(shell, setting):
    def run(*arguments):
        started = shell.start(*setting.split(), FOURSTATE, *arguments, program="env")
        assert started.wait() == 0, started.stderr
        return started.stdout

    shell.write_list(["café ☕"], "liste-é.txt")
    assert "café ☕" in run("run", "liste-é.txt", "--dry-run", "--", "echo", "à")
    assert run("run", "liste-é.txt", "--", "echo", "à") == "à café ☕\n"
    assert "café ☕" in run("status")


def test_stdin_lists_nul_separators_and_lines_as_commands(shell):
    assert shell("run", "-0", "--", "printf", "<%s>", input="a\nb\0c\0").stdout == "<a\nb><c>"
    assert shell("run", "--commands", input="echo one | tr o O\nexit 4\n", code=1).stdout == "One\n"
    assert sorted(line.split()[0] for line in shell("batches").stdout.splitlines()) == ["commands", "printf"]


def test_a_task_gets_its_environment_and_an_empty_stdin(shell):
    script = "cat; echo {} $FOURSTATE_ID $FOURSTATE_BATCH $FOURSTATE_ATTEMPT $FOURSTATE_KEY; exit 1"
    first, other = map(str.split, shell("run", "-b", "mine", "-c", script, input="a\nb\n", code=1).stdout.splitlines())
    second = shell("retry", "a", code=1).stdout.split()
    assert (first[:4], second[:4]) == (["a", "a", "mine", "1"], ["a", "a", "mine", "2"])
    assert first[4] == second[4] != other[4]


@pytest.mark.parametrize(
    ("content", "arguments", "words"),
    [
        ("v\na\n", ["--", "no-such-program", "{v}"], ["no-such-program", "not found"]),
        ("v\na\n", ["-c", "no-such-program {v}"], ["no-such-program", "not found"]),
        ("v\na\n", ["--then", "./check.sh", "--", "echo", "{v}"], ["./check.sh", "exec"]),
        ("v\na\n", ["--", "./task.sh", "{v}"], ["chmod +x"]),
        ("v\ntrue\nno-such-program\n", ["--", "{v}"], ["Line 3", "no-such-program"]),
        ("v\na\n", ["--", "echo", "{colour}"], ["colour", "{{colour}}"]),
        ("v\na\n", ["--", "echo"], ["{v}"]),
        ("v\na\n", ["-c", "if true; echo {v}"], ["not valid"]),
        ("v\na b\n", ["-c", "eval {v}"], ["eval"]),
        ("v\na\n" + "x" * 200_000 + "\n", ["--", "echo", "{v}"], ["Line 3", "too long", "--stdin"]),
        ("v\n", ["--", "echo", "{v}"], ["list.csv"]),
        ("v\na\n", ["echo", "{v}"], ["after --"]),
        ("v\na\n", ["--timeout", "soon", "--", "echo", "{v}"], ["--timeout", "30m"]),
        ("v\na\n", ["-j", "few", "--", "echo", "{v}"], ["--jobs"]),
        ("v\na\n", ["--limit-on", "(", "--", "echo", "{v}"], ["--limit-on"]),
        ("v\na\n", ["--also", "nowhere.jsonl", "--", "echo", "{v}"], ["nowhere.jsonl"]),
        ("v\na\n", ["-b", "../up", "--", "echo", "{v}"], ["cannot name a batch"]),
        ("v\na\n", ["--store", "\udcff", "--", "echo", "{v}"], ["UTF-8"]),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_refused_before_anything_is_recorded(shell, content, arguments, words):
    shell.write("list.csv", content)
    message = shell("run", "list.csv", *arguments, code=2).stderr
    assert [word for word in words if word not in message] == []
    assert not (shell.folder / ".fourstate").exists()


def test_what_no_argument_can_hold_is_refused_there_and_fits_on_stdin(shell):
    shell.write("list.jsonl", '"fine"\n"a\\u0000b"\n' + json.dumps("x" * 300_000) + "\n")
    message = shell("run", "list.jsonl", "--", "echo", code=2).stderr
    assert "Line 2" in message and "NUL" in message
    assert shell("run", "list.jsonl", "--stdin", "{}", "--", "wc", "-c").stdout.split() == ["4", "3", "300000"]


def test_a_spawn_that_fails_later_stops_the_batch_and_fails_nothing(shell):
    program = shell.write("once", 'echo "$1" >> acted; mv once gone')  # no #! line, as a shell would allow
    program.chmod(0o755)
    shell.write_list("abc")
    assert "could not be started" in shell("run", "list.txt", "--", "./once", code=75).stderr
    rows = shell.rows()
    assert (rows["b"]["cause"], rows["b"]["next"], rows["c"]["state"]) == ("not started", "run", "no trace")
    shell.write("once", 'echo "$1" >> acted').chmod(0o755)
    shell("resume")
    assert shell.lines() == list("abc")


@pytest.mark.parametrize("most", [8, 12, 16])
def test_too_few_descriptors_for_one_task_is_said_plainly(shell, most):
    shell.write_list("a")
    started = shell.start(
        "run", "list.txt", "--", "echo", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    )
    assert started.wait() in (74, 75)
    assert "Too many open files" in started.stderr and "Traceback" not in started.stderr


def test_too_few_descriptors_for_j_is_refused_and_a_low_soft_limit_is_raised(shell):
    shell.write_list(range(60))
    arguments = ("run", "list.txt", "-j", "60", "-c", "echo {}; echo >&2")
    refused = shell.start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert (refused.wait(), "ulimit -n" in refused.stderr) == (2, True)
    raised = shell.start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000)))
    assert raised.wait() == 0


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_a_gigabyte_of_output_does_not_grow_the_runner(shell, mode):
    shell.write_list(["1000000000", "last"])
    shell.write("hold-last")
    script = "if [ {} = last ]; then sh task.sh last; else head -c {} /dev/zero; fi"
    run = shell.start("run", "list.txt", *mode, "-c", script, stdout=subprocess.PIPE)
    seen = most = 0
    runner = run.runner
    while seen < 10**9:
        seen += len(run.popen.stdout.read(min(10**7, 10**9 - seen)))
        most = max(most, runner.memory_info().rss)
    shell.remove("hold-last")
    assert (run.wait(), run.popen.stdout.read()) == (0, b"")
    assert most < 100_000_000
    shell("forget", "--yes")


def test_output_is_passed_on_and_stored_as_bytes(shell):
    shell.write_list(["3", "9000"])
    expected = b"\xff" * 9003
    assert shell("run", "list.txt", "-c", "head -c {} /dev/zero | tr '\\0' '\\377'", text=False).stdout == expected
    assert shell("output", text=False).stdout == expected


def test_a_daemon_that_holds_stdout_and_the_lock_blocks_nothing(shell):
    shell.write_list("ab")
    run = shell.start("run", "list.txt", "-c", "sleep 600 & echo {}")
    assert (run.wait(), run.stdout) == (0, "a\nb\n")
    assert len(shell.processes()) == 2
    shell("resolve", "a", "--as", "rerun", "--again")
    assert shell.start("resume").wait() == 0


def test_a_closed_stdout_stops_the_batch_and_loses_no_record(shell):
    shell.write_list(range(5000))
    line = f"{FOURSTATE} run list.txt -c 'echo {{}} | tee -a acted' | head -1; exit ${{PIPESTATUS[0]}}"
    assert subprocess.run(["bash", "-c", line], cwd=shell.folder, capture_output=True).returncode == 141
    ran = len(shell.lines())
    assert shell.counts() == {"succeeded": ran, "no trace": 5000 - ran}


def test_a_reader_that_stalls_delays_no_record(shell):
    shell.write_list("abc")
    run = shell.start("run", "list.txt", "-c", "yes {} | head -c 500000", stdout=subprocess.PIPE)
    until(lambda: shell.log().exists() and shell.counts() == {"succeeded": 3})
    assert len(run.popen.stdout.read()) == 1_500_000
    assert run.wait() == 0


def test_writing_to_dev_stderr_by_name_loses_nothing(shell):
    script = "echo one {} >&2; echo two >/dev/stderr; echo three >/dev/stderr"
    assert shell("run", "-c", script, input="a\n").stderr.startswith("one a\ntwo\nthree\n")


def test_keep_order_prints_in_list_order_with_earlier_successes(shell):
    shell.write_list("abc")
    script = "[ {} != b ] || until [ -e c-done ]; do sleep 0.02; done; echo {}; touch {}-done"
    assert shell("run", "list.txt", "--max-tasks", "1", "-c", script, code=75).stdout == "a\n"
    assert shell("resume", "-j", "2", "-k").stdout == "a\nb\nc\n"
    again = shell("resume", "--no-keep-order")
    assert (again.stdout, "fourstate output" in again.stderr) == ("", True)


def test_the_store_is_private_and_ignored_by_git(shell):
    shell("run", "-c", "seq 5000 # {}", input="a\n")
    store = shell.folder / ".fourstate"
    assert (store / ".gitignore").read_text() == "*\n"
    for path in [store, *store.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_help_version_and_completion(shell):
    assert shell("--version").stdout.startswith("fourstate 0.")
    commands = re.findall(r"^  (\w+)", shell("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    assert "resume" in commands
    for name in commands:
        assert "Example" in shell(name, "--help").stdout, name
    assert "_FOURSTATE_COMPLETE" in shell("completion", "bash").stdout
    shell("run", "--", "true", input="apple\npear\n")
    shell.env = {"_FOURSTATE_COMPLETE": "bash_complete", "COMP_WORDS": "fourstate show ap", "COMP_CWORD": "2"}
    assert shell().stdout.split() == ["plain,apple"]


def test_a_store_that_another_user_owns_needs_trust(shell, monkeypatch):
    from fourstate.api.location import Location
    from fourstate.api.resuming import ResumedRun
    from fourstate.api.running import Listener
    from fourstate.errors import UsageError

    shell("run", "--max-tasks", "0", "--then", "echo checked", "--", "echo", "hello", input="a\n", code=75)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(UsageError, match=r"(?s)echo hello.*echo checked.*--trust-store"):
        ResumedRun(Location(str(shell.folder / ".fourstate"), "echo"), {}, Listener(), trusted=False).carry_out()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_a_full_disk_under_stdout_is_named(shell):
    shell.write_list("a")
    with open("/dev/full", "wb") as full:
        for arguments, code in [(["run", "list.txt", "--", "echo"], 141), (["output"], 74)]:
            started = shell.start(*arguments, stdout=full)
            assert (started.wait(), "No space left" in started.stderr) == (code, True)
