"""Keys that were numbered anew, and lists that are edited many times."""

import os
import random
import subprocess

import pandas
import pytest

import fourstate


def test_inputs_that_moved_to_other_keys_keep_their_answers(batch):
    calls = []

    def call(text):
        calls.append((text, fourstate.current().key))
        return text.upper()

    batch.map(call, dict(enumerate("abcd")), version=1)
    assert batch.map(call, dict(enumerate("bdx")), version=1, changed="rerun").values() == list("BDX")
    assert batch.map(call, dict(enumerate("dbxya")), version=1).values() == list("DBXYA")
    assert [text for text, _ in calls] == list("abcdxy")
    assert dict(calls)["y"] != dict(calls)["d"]  # though both began under the id 3


def test_the_same_input_under_a_new_name_is_a_new_task(batch):
    calls = []
    for day in ("monday", "tuesday"):
        batch.map(calls.append, {day: "report"}, version=1)
    assert len(calls) == 2


def test_failed_tasks_that_run_again_are_told_of(batch, capfd):
    batch.map(lambda item: item.uper(), ["a", "b"])
    batch.map(lambda item: item.upper(), ["a", "b"])
    assert "the 2 tasks that failed run again" in capfd.readouterr().err


def test_an_edited_list_records_only_its_new_rows_and_reads_back_whole(batch, tmp_path):
    chance = random.Random(1)
    rows = [{"id": str(number), "text": "x" * 500} for number in range(200)]
    batch.map(len, rows, key="id", max_tasks=0)
    log = tmp_path / ".fourstate/job/log.jsonl"
    for turn in range(12):
        size = log.stat().st_size
        rows.insert(chance.randrange(199), rows.pop(chance.randrange(200)))
        rows[chance.randrange(200)] = {"id": f"new-{turn}", "text": "new"}
        rows[chance.randrange(200)]["text"] = f"edit {turn}"
        batch.map(len, rows, key="id", max_tasks=0)
        assert log.stat().st_size - size < 2000
        assert batch.status().no_trace == [row["id"] for row in rows]
    assert [batch.show(row["id"]).input for row in rows[::10]] == rows[::10]


def test_a_frame_s_rows_keep_their_answers_when_its_index_is_reset(batch):
    calls = []
    frame = pandas.DataFrame({"text": list("abc")})
    for rows in (frame, frame[1:].reset_index(drop=True)):
        report = batch.map(
            lambda row: calls.append(row) or row["text"], rows.reset_index(), key="index", columns=["text"]
        )
    assert (report.values(), len(calls)) == (["b", "c"], 3)


def test_a_column_s_array_gives_a_value_for_each_row(batch):
    column = pandas.Series(list("aba"))
    for cells in (column.to_numpy(), column.array, pandas.Index(column)):
        assert batch.map(str.upper, cells, duplicates="once").values() == list("ABA")


def test_a_scratch_file_that_a_program_rewrites_is_no_change(batch, tmp_path):
    scratch = tmp_path / "scratch.md"
    scratch.write_text("left over")

    def call(text):
        return subprocess.call(["sh", "-c", 'echo "$0" | dd of="$1" status=none', text, scratch])

    assert batch.map(call, ["a"]).values() == [0]
    assert batch.map(call, ["a", "b"]).values() == [0, 0]
    assert scratch.read_text() == "b\n"


def test_a_file_that_first_appears_during_the_calls_is_no_change(batch, tmp_path):
    (tmp_path / "source").write_text("made")
    made = tmp_path / "made.md"

    def call(item):
        os.link(tmp_path / "source", made)
        return made.read_text()

    assert batch.map(call, ["a"]).values() == batch.map(call, ["a"]).values() == ["made"]


def test_an_edited_script_takes_again_the_step_that_runs_it(batch, tmp_path):
    script = tmp_path / "say.sh"

    def say(text):
        return subprocess.check_output(["sh", script, text], text=True)

    def pipeline(text):
        return fourstate.current().step("say", say, text)

    script.write_text("printf $1")
    batch.map(pipeline, ["a"])
    script.write_text("printf $1!")
    with pytest.raises(fourstate.Changed, match=r"say\.sh"):
        batch.map(pipeline, ["a"])
    assert batch.map(pipeline, ["a"], changed="rerun").values() == ["a!"]


def test_an_edited_prompt_file_takes_again_only_the_step_that_reads_it(batch, tmp_path):
    taken = []

    def load(name):
        return (tmp_path / f"{name}.txt").read_text()

    def stage(name, text):
        taken.append(name)
        return text + load(name)

    def pipeline(text):
        task = fourstate.current()
        return task.step("2", stage, "polish", task.step("1", stage, "draft", text))

    (tmp_path / "draft.txt").write_text("b")
    (tmp_path / "polish.txt").write_text("c")
    batch.map(pipeline, ["a"])
    (tmp_path / "polish.txt").write_text("d")
    with pytest.raises(fourstate.Changed, match=r"polish\.txt"):
        batch.map(pipeline, ["a"])
    assert batch.map(pipeline, ["a"], changed="rerun").values() == ["abd"]
    assert taken == ["draft", "polish", "polish"]
