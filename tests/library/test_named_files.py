"""A file that an item names is part of the item."""

import os
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import until

import fourstate

FOLDER = Path("docs")
Doc = namedtuple("Doc", "number name")


@pytest.fixture(autouse=True)
def docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOLDER.mkdir()
    for name in "12":
        (FOLDER / f"{name}.txt").write_text("old")


def read(path):
    return Path(path).read_text()


def read_named(name):
    return read(os.path.join("docs", name + ".txt"))


READERS = {
    "built in a thread": (lambda name: ThreadPoolExecutor(1).submit(read_named, name).result(), str),
    "path": (read, lambda name: FOLDER / f"{name}.txt"),
    "cell": (lambda row: read(row["file"]), lambda name: {"file": f"docs/{name}.txt"}),
    "tuple": (lambda pair: read(pair[1]), lambda name: (name, f"docs/{name}.txt")),
    "list in a cell": (lambda row: read(row["pages"][1]), lambda name: {"pages": ["x", f"docs/{name}.txt"]}),
    "built": (lambda number: read(f"docs/{number}.txt"), int),
    "built by a helper": (lambda row: read_named(row["name"]), lambda name: {"name": name, "stars": "1"}),
    "built with methods": (
        lambda row: read(f"{row['name'].lower().replace(' ', '/')}.txt"),
        lambda name: {"name": f"DOCS {name}"},
    ),
    "built from a field": (lambda doc: (FOLDER / doc.name).read_text(), lambda name: Doc(0, f"{name}.txt")),
}


@pytest.mark.parametrize(("function", "item_for"), READERS.values(), ids=READERS)
def test_an_edited_file_is_a_change_for_its_task_alone(batch, function, item_for):
    items = list(map(item_for, "12"))
    batch.map(function, items)
    assert batch.map(function, items).values() == ["old", "old"]
    (FOLDER / "1.txt").write_text("edited")
    with pytest.raises(fourstate.Changed, match=r"(?s)for 1 of the tasks.*docs/1\.txt"):
        batch.map(function, items)
    assert batch.map(function, items, changed="rerun").values() == ["edited", "old"]


def test_a_column_that_is_seldom_filled_is_watched(batch):
    rows = [{"n": n, "attachment": "docs/1.txt" if n == 41 else None} for n in range(45)]
    batch.map(len, rows)
    (FOLDER / "1.txt").write_text("edited")
    with pytest.raises(fourstate.Changed):
        batch.map(len, rows)


def test_a_file_that_several_tasks_read_is_a_change_for_each(batch):
    def answer(row):
        return read(row["file"])

    rows = [{"file": "docs/1.txt", "question": question} for question in ("Who?", "Why?")]
    batch.map(answer, rows)
    (FOLDER / "1.txt").write_text("edited")
    batch.map(answer, rows[:1], changed="rerun")
    with pytest.raises(fourstate.Changed, match="for 1 of the tasks"):
        batch.map(answer, rows)
    assert batch.map(answer, rows, changed="rerun").values() == ["edited", "edited"]


def test_a_file_that_several_tasks_add_to_is_no_change(batch):
    def note(row):
        with open(row["log"], "a") as log:
            log.write(row["word"])

    rows = [{"log": "docs/1.txt", "word": word} for word in ("", "a", "b")]
    for _ in rows:
        batch.map(note, rows, max_tasks=1)
    assert batch.map(note, rows).complete
    assert read("docs/1.txt") == "oldab"


def test_a_function_may_edit_or_move_its_file(run):
    def tidy(path):
        if "1" in path:
            Path(path).write_text(read(path) + "!")
        else:
            os.rename(path, "done.txt")

    for _ in range(2):
        assert run(tidy, ["docs/1.txt", "docs/2.txt"]).complete
    assert read("docs/1.txt") == "old!"


def test_a_built_path_that_the_function_writes_is_no_input(batch):
    def save(name):
        (FOLDER / f"{name}.txt").write_text("a result")

    batch.map(save, ["1"])
    (FOLDER / "1.txt").write_text("corrected by hand")
    assert batch.map(save, ["1"]).complete


CUT_OFF_IN_A_STEP = """
def post(text):
    if text == "bad":
        act("post")
    return text

def call(name):
    task = fourstate.current()
    path = {path}
    return task.step("post", post, task.step("read", lambda path: open(path).read(), path))

print(batch.map(call, {items}, idempotent=True, **{options}).values())
"""


@pytest.mark.parametrize(("path", "items"), [("name", ["docs/1.txt"]), ("f'docs/{name}.txt'", ["1"])])
@pytest.mark.parametrize(("choice", "value"), [("rerun", "mended"), ("keep", "bad")])
def test_a_file_edited_after_a_kill_is_a_change_for_the_finished_steps(shell, script, path, items, choice, value):
    def start(hold=(), **options):
        return script(CUT_OFF_IN_A_STEP.format(path=path, items=items, options=options), hold=hold)

    shell.write("docs/1.txt", "bad")
    killed = start(hold=["post"])
    until(shell.lines)
    killed.kill_everything()
    shell.remove("hold-post")
    assert shell.counts() == {"interrupted": 1}
    shell.write("docs/1.txt", "mended")
    refused = start()
    assert refused.wait() == 1 and "docs/1.txt, as its finished steps had it" in refused.stderr
    if choice == "keep":  # a held task stays held, whatever is chosen
        assert start(changed="keep").wait() == 1
    shell("resolve", items[0], "-b", "job", "--as", "rerun", code=None)
    done = start(changed=choice)
    assert (done.wait(), done.stdout) == (0, f"{[value]}\n")
