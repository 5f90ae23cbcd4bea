"""What `repair` and `status` do when the damaged log is not a file."""


def test_a_damaged_log_on_a_server_is_shown_and_left_alone(shell, postgres):
    shell.env["FOURSTATE_STORE"] = url = postgres.new_store()
    shell.write_list(["first", "second", "third", "fourth"])
    shell("run", "list.txt", "--max-tasks", "3", "--", "echo", "said {}", code=75)
    assert "nothing to mend" in shell("repair").stdout
    postgres.sql(
        url, "update fourstate.commits set data = decode(replace(encode(data, 'escape'), 'said second', 'x'), 'escape')"
    )
    assert shell.counts() == {"succeeded": 1, "interrupted": 3}
    assert "on a server, so nothing changed" in shell("repair", "--yes", code=74).stderr
    shell("resume", code=74)
