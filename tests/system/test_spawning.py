"""A task starts alike on every build of Python. conda's has no `setsid` in `posix_spawn`, and no `memfd_create`."""

import os

import psutil
import pytest
from harness import kill, until

OLD_C_LIBRARY = """
import os
def lacking(*_, **__):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
def without_setsid(spawn):
    return lambda *arguments, setsid=False, **how: lacking() if setsid else spawn(*arguments, **how)
import posix
posix.posix_spawn = without_setsid(posix.posix_spawn)
vars(os).pop("memfd_create", None)
"""


@pytest.fixture(autouse=True, params=["this build", "an old C library"])
def build(request, shell):
    if request.param != "this build":
        shell.write("sitecustomize.py", OLD_C_LIBRARY)
        shell.env["PYTHONPATH"] = str(shell.folder)


def test_streams_signals_and_exit_codes(shell):
    shell.write("plain", 'cat; yes | head -1; echo "to stderr" >&2; exit "$1"')
    (shell.folder / "plain").chmod(0o755)
    shell.write_list([0, 7, 9])
    done = shell("run", "list.txt", "-j", "2", "-k", "--stdin", "{} in ", "--", "./plain", "{}", code=1)
    assert [(row["state"], row["cause"]) for row in shell.rows().values()] == [
        ("succeeded", None),
        ("failed", "exit 7"),
        ("failed", "exit 9"),
    ]
    assert done.stdout.startswith("0 in y\n")
    assert done.stderr.count("to stderr") >= 3 and "Broken pipe" not in done.stderr


def test_each_task_has_a_session_and_holds_only_its_own_lock(shell):
    shell.write_list("ab")
    run = shell.start("run", "list.txt", "-j", "2", "-c", "echo $$ > pid-{}; exec env -i /bin/sleep 600")
    first, second = (psutil.Process(int(until(lambda id=id: shell.lines(f"pid-{id}"))[0])) for id in "ab")
    try:
        assert [os.getsid(task.pid) for task in (first, second)] == [first.pid, second.pid]
        until(lambda: first.name() == second.name() == "sleep")
        locks = [[file.path for file in task.open_files() if "/live/" in file.path] for task in (first, second)]
        assert len(locks[0]) == len(locks[1]) == 1 and locks[0] != locks[1]
        assert not {file.path for file in run.runner.open_files()} & {*locks[0], *locks[1]}
        kill(run.process, run.runner, first)
        assert shell.states() == {"a": "interrupted", "b": "running"}
    finally:
        kill(first, second)


def test_a_program_that_goes_missing_stops_the_batch(shell):
    shell.write("once", '#!/bin/sh\nrm "$0"')
    (shell.folder / "once").chmod(0o755)
    shell.write_list("abc")
    assert "No such file" in shell("run", "list.txt", "--", "./once", code=75).stderr
    assert shell.states() == {"a": "succeeded", "b": "interrupted", "c": "no trace"}


def write_programs(shell, texts):
    for name, text in texts.items():
        shell.write(name, text).chmod(0o755)


def test_a_line_with_no_shell_runs_what_bash_would_run_at_that_moment(shell):
    write_programs(shell, {"old/tool": "#!/bin/sh\necho old", "v2": "echo new", "crlf": "#!/bin/sh\r\necho crlf\r\n"})
    (shell.folder / "new").mkdir()
    shell.env["PATH"] = f"new:{shell.folder}/old:{os.environ['PATH']}"
    lines = ["tool a", "cp v2 new/tool", "tool b", "cp crlf new/tool", "tool c", "./crlf", "rm new/tool", "tool d"]
    shell.write_list(lines)
    assert shell("run", "list.txt", "--commands", code=1).stdout.split() == ["old", "new", "old"]
    assert [id for id, state in shell.states().items() if state != "succeeded"] == ["tool c", "./crlf"]
    assert shell.counts() == {"succeeded": 6, "failed": 2}


def test_a_typed_program_is_looked_up_for_each_task_and_a_bad_first_line_is_named(shell):
    write_programs(shell, {"old/tool": "#!/bin/sh\nmv next new", "next/tool": "#!/bin/sh\r\n"})
    shell.env["PATH"] = f"new:old:{os.environ['PATH']}"
    said = shell("run", "--", "tool", ":::", "a", "b", code=75).stderr
    assert "the #! line of new/tool names '/bin/sh\\r'" in said
