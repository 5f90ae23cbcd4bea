"""Lists that are long enough to be kept on disk."""

import hashlib
import json
import tracemalloc

import msgspec
import pytest

import fourstate
from fourstate.core.tasklist.identity import BY_TEXT, TaskList
from fourstate.errors import UsageError
from fourstate.lists import list_text, spool

ROWS = 600
PROMPT = "word " * 8000


def write(path, first=PROMPT):
    rows = [{"id": str(number), "prompt": PROMPT if number else first} for number in range(ROWS)]
    forms = {
        ".csv": "id,prompt\n" + "".join(f"{row['id']},{row['prompt']}\n" for row in rows),
        ".jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        ".json": json.dumps(rows),
    }
    path.write_text(forms[path.suffix])


@pytest.fixture
def spooling(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spool, "_HELD_IN_MEMORY", 1000)
    monkeypatch.setattr(list_text, "_LONG_TABLE", 0)
    monkeypatch.setattr(list_text, "_LONG_LINES", 0)


@pytest.mark.parametrize("name", ["list.csv", "list.jsonl", "list.json"])
def test_an_edit_runs_without_the_list_in_memory(tmp_path, spooling, name):
    path = tmp_path / name
    batch = fourstate.Batch("long")
    write(path)
    batch.run(["tee", "{id}.txt"], path, stdin="{prompt}", max_tasks=1)
    log = tmp_path / ".fourstate" / "long" / "log.jsonl"
    logged = log.stat().st_size
    write(path, first="edited")
    tracemalloc.start()
    try:
        batch.run(["tee", "{id}.txt"], path, stdin="{prompt}", max_tasks=1, changed="rerun")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (tmp_path / "0.txt").read_text().strip() == "edited"
    assert log.stat().st_size - logged < 10_000
    assert peak < path.stat().st_size * 0.7


@pytest.mark.parametrize(
    ("command", "cell", "cause"),
    [
        (["echo", "{text}"], "a\0b", "NUL byte"),
        (["echo", "{text}"], "x" * 3_000_000, "too long"),
        (["awk", "BEGIN { print {text} }"], "a;b", "awk"),
        (["{text}"], "no-such-program", "was not found"),
        (["true"], "x" * 16_000_001, "16 MB"),
    ],
    ids=["nul", "long argument", "code", "program", "long input"],
)
def test_a_spooled_row_that_cannot_run_is_refused_before_any_start(tmp_path, spooling, command, cell, cause):
    path = tmp_path / "list.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in ("true", cell)))
    with pytest.raises(fourstate.UsageError, match=cause):
        fourstate.Batch("rows").run(command, path)
    assert not (tmp_path / ".fourstate").exists()


def test_spooled_lines_keep_their_results_when_they_move(tmp_path, spooling):
    path = tmp_path / "list.txt"
    batch = fourstate.Batch("lines")
    for lines in ("a\nb\n", "c\n# d\nb\na\n"):
        path.write_text(lines)
        batch.run("echo {} >> ran", path, comments="skip")
    assert (tmp_path / "ran").read_text().split() == ["a", "b", "c"]
    assert fourstate.read(path, comments="skip") == ["c", "b", "a"]


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, spooling, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    (tmp_path / "list.txt").write_text("a\n" * 1000)
    with pytest.raises(UsageError, match="Set TMPDIR"):
        fourstate.read(tmp_path / "list.txt")


def test_the_digest_is_the_one_that_released_logs_hold():
    ids = [f"é{number}" for number in range(1075)]
    inputs = [{"n": id} for id in ids]
    whole = b"".join(msgspec.json.encode((ids[at : at + 1000], inputs[at : at + 1000])) for at in (0, 1000))
    assert TaskList(ids, inputs, BY_TEXT).digest() == hashlib.blake2b(whole, digest_size=16).hexdigest()
