"""Values that look like flags: each stays as it was typed or, if it is probably a slip, is refused."""

import pytest


@pytest.mark.parametrize("flags", [["-b", "-j"], ["--batch", "-j"], ["--batch=-j"], ["-qb", "-j"], ["-q", "-b-j"]])
def test_a_flags_value_may_look_like_a_short_flag(shell, flags):
    shell.write_list("a")
    shell("run", "list.txt", *flags, "-j", 2, "--stdin", "-q", "-c", ": {}; cat")
    assert (shell.folder / ".fourstate" / "-j").is_dir()
    assert shell("output", "-b", "-j").stdout.strip() == "-q"


def test_a_tasks_id_and_its_command_may_look_like_short_flags(shell):
    shell.write_list(["-b"])
    shell("run", "list.txt", "-j", 2, "--", "printf", "%s %s", "-j", "{}")
    assert shell("output", "--", "-b").stdout.strip() == "-j -b"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["list.txt", "-b", "--dry-run", "-c", "echo {} >> acted"], "write --batch=--dry-run"),
        (["list.txt", "-qk", "-j2", "--timeout=1m", "--batch", "--dry-run", "--", "touch"], "needs a value"),
        (["list.txt", "-qb", "--dry-run", "--", "touch"], "needs a value"),
        (["list.txt", "-b", "--jobs=2", "--", "touch"], "needs a value"),
        (["-c", "echo {} >> acted", ":::", "a", "--dry-run"], "would really run"),
        (["list.txt", "-c", "echo {} >> acted", "-c", "true {}"], "Only one -c"),
    ],
)
def test_a_slip_that_would_run_other_work_than_was_meant_is_refused(shell, words, message):
    shell.write_list(["acted"])
    assert message in shell("run", *words, code=2).stderr
    assert not (shell.folder / "acted").exists()


def test_add_does_not_drop_a_task_that_is_called_minus_zero(shell):
    shell.write_list("a")
    shell("run", "list.txt", "--", "true")
    assert "put -- before" in shell("add", ":::", "b", "-0", code=2).stderr
    assert "2 tasks" in shell("add", "--", "b", "-0").stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [("run -- gzip ::: l.", ""), ("run -b --dry-run --job", "plain,--jobs"), ("run --dry", "plain,--dry-run")],
)
def test_a_half_typed_line_is_completed_and_not_refused(shell, line, offered):
    words = {"COMP_WORDS": f"fourstate {line}", "COMP_CWORD": str(len(line.split()))}
    shell.env = {"_FOURSTATE_COMPLETE": "bash_complete", **words}
    assert offered in shell().stdout
