import csv
import io
import json
import os

import pytest
from pages import failure, make_batch

import fourstate
from fourstate.api.reading import destination
from fourstate.core.outcomes import Outcome
from fourstate.errors import UsageError

OURS = [
    "state",
    "cause",
    "step",
    "attempts",
    "started",
    "ended",
    "seconds",
    "exit_code",
    "output",
    "detail",
    "next",
    "decided_by",
]


def exported(shell, *options, delimiter=","):
    shell("export", "-o", "out.csv", *options)
    data = (shell.folder / "out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and data.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def test_a_running_batch_and_then_a_killed_one(shell):
    started = shell.start_six()
    rows = exported(shell)
    assert list(rows[0]) == ["id", *OURS]
    assert [row["state"] for row in rows] == ["succeeded", "failed", "succeeded", "running", "no trace", "no trace"]
    assert (rows[1]["exit_code"], rows[1]["cause"], rows[4]["attempts"]) == ("1", "exit 1", "0")
    started.kill_everything()
    cut = exported(shell, "--delimiter", ";", delimiter=";")[3]
    assert cut["started"] and (cut["cause"], cut["ended"], cut["seconds"]) == ("runner died", "", "")


def test_the_inputs_columns_come_first_and_keep_their_names(shell):
    make_batch(shell, [{"Name": 'Zoë\n"Z"', "State": "TX"}], lambda _: Outcome("succeeded", out="sent\n"))
    [row] = exported(shell)
    assert list(row) == ["Name", "State", "task_state", *OURS[1:], "id"]
    assert (row["Name"], row["State"], row["task_state"], row["output"]) == ('Zoë\n"Z"', "TX", "succeeded", "sent")


def test_no_cell_becomes_a_formula(shell):
    formulas = ["=1+1", "+1555", "-2+3", "@SUM(A1)", "\t=1", " =1", "\n=1", "＝1"]
    rows = [{"id": str(n), "=head": text} for n, text in enumerate([*formulas, "-12.50"])]
    make_batch(shell, rows, lambda _: failure(1, "=cmd|' /C calc'!A0"))
    found = exported(shell)
    assert [row["'=head"] for row in found] == [*(f"'{text}" for text in formulas), "-12.50"]
    assert found[0]["detail"] == "'=cmd|' /C calc'!A0"
    assert [row["=head"] for row in json.loads(shell("export", "--format", "json").stdout)][:-1] == formulas


def test_long_output_is_cut_for_a_spreadsheet_and_whole_in_json(shell):
    text = '😀"\\é\n' * 40_000
    shell.write("long", text)
    shell.write_list(["long"])
    shell("run", "list.txt", "-q", "--", "cat")
    cell = exported(shell)[0]["output"]
    assert text.startswith(cell[:20_000]) and len(cell.encode("utf-16-le")) // 2 < 32_767 and "cut short" in cell
    shell("export", "-o", "out.jsonl")
    assert json.loads((shell.folder / "out.jsonl").read_text())["output"] == text


def test_the_list_and_the_log_are_never_overwritten(shell):
    source = shell.write("list.csv", "id\na\n")
    shell("run", "list.csv", "--", "echo", "{id}")
    (shell.folder / "link.csv").symlink_to(source)
    shell.write("copy.jsonl", log := shell.log().read_bytes())
    for target in ("list.csv", "link.csv", shell.log(), "copy.jsonl"):
        assert "Give -o another name" in shell("export", "-o", target, code=2).stderr
    shell("report", "-o", "list.csv", code=2)
    assert source.read_text() == "id\na\n" and shell.log().read_bytes() == log
    assert "Excel opens the csv" in shell("export", "-o", "out.xlsx", code=2).stderr
    assert "No such file" in shell("export", "-o", "missing/out.csv", code=2).stderr


def test_a_file_is_written_whole_or_not_at_all(tmp_path):
    def chunks():
        yield b"new"
        raise OSError(28, "No space left on device")

    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(0o600)
    with pytest.raises(UsageError, match="No space left"):
        destination.write_whole(target, chunks())
    assert target.read_text() == "old" and os.listdir(tmp_path) == ["out.csv"]
    destination.write_whole(target, [b"new"])
    assert target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600


def test_output_that_awaits_its_rerun_does_not_pass_for_current(shell):
    shell.write_list(["a", "b"], "list.txt")
    shell("run", "list.txt", "--", "echo", "old")
    shell("run", "list.txt", "--changed", "rerun", "--max-tasks", "1", "--", "echo", "new", code=None)
    for options in ((), ("--follow",)):
        done = shell("output", *options)
        assert done.stdout == "new a\n" and "1 task cleared to run again is left out" in done.stderr
    named = shell("output", "b")
    assert named.stdout == "old b\n" and "out of date" in named.stderr
    assert [row["output"].strip() for row in exported(shell)] == ["new a", ""]


def test_nor_does_a_value(shell):
    batch = fourstate.Batch("values", shell.folder / ".fourstate")
    batch.map(str.lower, ["a", "b"])
    batch.map(str.upper, ["a", "b"], changed="rerun", max_tasks=1)
    assert shell("output").stdout == '"A"\n'
    assert [row["value"] for row in exported(shell)] == ["A", ""]
