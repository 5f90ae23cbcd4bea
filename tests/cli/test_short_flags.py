"""Short flags are spelt out before click sees them. A value that looks like one must stay as it was typed."""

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
