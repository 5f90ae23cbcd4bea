"""Torn and damaged logs as a user meets them."""

import json

from harness import SIX, kill, until

RUN = ("run", "list.txt", "--", "sh", "task.sh", "{}")


def mangle(shell, *needles):
    """Break the first line that holds every needle, and return its number."""
    lines = shell.log().read_bytes().splitlines(keepends=True)
    at = next(at for at, line in enumerate(lines) if all(needle in line for needle in needles))
    with open(shell.log(), "r+b") as log:
        log.seek(sum(map(len, lines[:at])))
        log.write(b"oops")
    return at + 1


def test_a_torn_last_commit_is_set_aside_and_reported(shell):
    shell.crash_six()
    torn = b'{"type":"result","id":"task-4","state":"succeeded","attempt":1,"at":1}\n{"type":"comm' + bytes(500)
    with open(shell.log(), "ab") as log:
        log.write(torn)
    assert "torn" in shell("status").stderr
    assert "nothing to mend" in shell("repair").stdout
    assert "torn" in shell("resume", code=3).stderr
    assert [path.read_bytes() for path in shell.log().parent.glob("torn-*")] == [torn]
    assert "torn" not in shell("status").stderr
    assert shell.states()["task-4"] == "interrupted"
    assert shell.lines() == SIX


def test_damage_stops_everything_until_a_repair_that_asks_first(shell):
    shell.crash_six()
    line = mangle(shell, b'"result"', b"task-3")
    damaged = shell.log().read_bytes()
    for arguments in (RUN, ["resume", "--dry-run"], ["resolve", "--all", "--as", "rerun"], ["status", "--check"]):
        assert f"damaged at line {line} " in shell(*arguments, code=74).stderr
    expected = dict(zip(SIX, ["succeeded", "failed", *["interrupted"] * 4], strict=True))
    assert shell.states() == expected
    assert "damaged" in json.loads(shell("status", "--json").stdout)["damage"]
    assert "--yes" in shell("repair", code=2).stderr
    assert "Nothing changed" in shell("repair", input="n\n", code=74).stderr
    assert shell.log().read_bytes() == damaged

    assert "4 tasks" in shell("repair", input="y\n").stdout
    assert [path.read_bytes() for path in shell.log().parent.glob("log.jsonl.damaged-*")] == [damaged]
    rows = shell.rows()
    assert {id: row["state"] for id, row in rows.items()} == expected
    assert {rows[id]["cause"] for id in SIX[2:]} == {"damaged log"}
    shell(*RUN, code=3)
    assert shell.lines() == SIX[:4]
    shell("resume", "--inspect", "grep -qx {} acted || exit 10", code=1)
    assert shell.lines() == SIX


def test_rows_lost_with_the_list_are_held_when_it_is_given_again(shell):
    shell.write("list.csv", "name,size\n" + "".join(f"row-{n},{n}\n" for n in range(80)))
    run = ("run", "list.csv", "--", "sh", "task.sh", "{name}")
    shell(*run)
    with open(shell.log(), "r+b") as log:
        log.write(bytes(8192))
    status = shell("status").stdout
    assert "no task has started" not in status
    assert "give both again" in shell("repair", "--yes").stdout
    shell("resume", code=2)
    shell(*run, code=3)
    counts = shell.counts()
    assert counts["succeeded"] > 50
    assert counts["succeeded"] + counts["interrupted"] == len(shell.lines()) == 80
    assert all(row["input"]["name"].startswith("row-") for row in shell.rows().values())


def test_repair_waits_for_the_runner_and_then_for_an_orphan_whose_start_is_hidden(shell):
    started = shell.start_six()
    mangle(shell, b'"start"', b"task-4")
    with open(shell.log(), "ab") as log:
        log.write(b"rubbish\n")
    damaged = shell.log().read_bytes()
    assert "A runner is still at work" in shell("repair", "--yes", code=75).stderr
    shell("forget", "--yes", code=75)
    kill(started.runner, started.process)
    assert "Task 'task-4' (pid " in shell("repair", "--yes", code=75).stderr
    assert shell.log().read_bytes() == damaged
    shell.remove("hold-task-4")
    until(lambda: not shell.processes())
    shell("repair", "--yes")
    assert shell.rows()["task-4"]["cause"] == "damaged log"
