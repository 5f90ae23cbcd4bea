import asyncio
import functools
import os
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace
from PIL import Image

import fourstate
from fourstate.api.sameness import Sameness
from fourstate.executors.python import item_inputs
from fourstate.executors.python.fingerprint import released


def test_an_edited_setting_is_named_and_can_be_ignored(run):
    settings = {"prompt": "Say {}", "password": "hunter-two"}

    def ask(item):
        return dict(settings)["prompt"].format(item)

    run(ask, ["a"])
    settings["password"] = "rotated"
    run(ask, ["a"])
    settings["prompt"] = "Shout {}"
    with pytest.raises(fourstate.Changed, match=r"What differs: settings\['prompt'\]"):
        run(ask, ["a", "b"])
    assert run(ask, ["a", "b"], changed="rerun").values() == ["Shout a", "Shout b"]
    settings["prompt"] = "Sing {}"
    assert run(ask, ["a", "c"], ignore="prompt").values() == ["Shout a", "Sing c"]


def test_what_calls_change_out_of_sight_is_no_setting(batch):
    state = {"calls": 0, "model": "small"}

    def count(counter):
        counter["calls"] += 1

    def ask(item):
        count(state)

    for names in "a", "ab", "ab":
        assert batch.map(ask, list(names)).complete
    state["calls"] = 0
    assert batch.map(ask, list("abc")).complete
    state["model"] = "large"
    with pytest.raises(fourstate.Changed, match="model"):
        batch.map(ask, list("abc"))


def test_a_model_still_counts_once_the_function_has_fallen_back(batch):
    settings = {"model": "large"}

    def ask(item):
        settings["model"] = "fallback"
        return settings["model"]

    batch.map(ask, ["a"])
    settings["model"] = "large"
    batch.map(ask, ["a", "b"])
    settings["model"] = "huge"
    with pytest.raises(fourstate.Changed, match="model"):
        batch.map(ask, ["a"])


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_peek_gives_way_and_hides_no_later_edit(batch, jobs):
    settings = {"n": 1}

    def times(item):
        return item * settings["n"]

    peek = batch.imap(times, range(9), jobs=jobs)
    next(peek)
    settings["n"] = 2
    with pytest.raises(fourstate.Changed):
        batch.map(times, range(9))
    assert batch.map(times, range(9), changed="rerun").values() == list(range(0, 18, 2))
    with pytest.raises(fourstate.Busy, match="was ended"):
        next(peek)


def test_an_async_peek_gives_way(batch):
    async def double(item):
        await asyncio.sleep(0.01)
        return 2 * item

    async def cell():
        peek = batch.aimap(double, range(5), jobs=2)
        await anext(peek)
        return await batch.amap(double, range(5))

    assert asyncio.run(cell()).values() == [0, 2, 4, 6, 8]


def note(path, text):
    with open(path, "a") as file:
        file.write(text + " ")
    return text


def pipeline(item, path, ending):
    task = fourstate.current()
    draft = task.step("draft", note, path, item)
    return task.step("polish", lambda: note(path, draft + ending))


@pytest.mark.parametrize("in_pool", [False, True])
def test_a_rerun_takes_only_the_steps_that_differ(batch, tmp_path, in_pool):
    path = tmp_path / "calls"
    with ProcessPoolExecutor(1) as pool:

        def run(ending, item="a", **options):
            function = functools.partial(pipeline, path=path, ending=ending)
            return batch.map(function, {"id": item}, executor=pool if in_pool else None, changed="rerun", **options)

        assert [run(ending).value("id") for ending in "!?."] == ["a!", "a?", "a."]
        run(".", "b")
        run(".", "b", version=2)
        batch.resolve("id", "rerun", again=True)
        run(".", "b", version=2)
    assert path.read_text() == "a a! a? a. b b. b b. b b. "


def read_in_a_step(name):
    text = fourstate.current().step("read", lambda: subprocess.check_output(["cat", name], text=True))
    assert text != "bad"
    return text


def test_steps_see_the_file_that_replaced_their_tasks_own(batch, tmp_path):
    path = tmp_path / "doc.txt"

    def run(text, **options):
        path.write_text(text)
        return batch.map(read_in_a_step, [str(path)], **options)

    assert run("bad").failed
    with pytest.raises(fourstate.Changed):
        run("one", retry_failed=True)
    assert [run(text, changed="rerun").values() for text in ("one", "second")] == [["one"], ["second"]]
    assert run("the third", changed="keep").values() == ["second"]
    assert run("the third", changed="rerun").values() == ["the third"]


def write_draft(text):
    Path("draft.txt").write_text(text)
    return "draft.txt"


def read_draft():
    return Path("draft.txt").read_text(), time.time_ns()


def read_by_program(path):
    return subprocess.check_output(["cat", path], text=True), time.time_ns()


def test_a_step_is_taken_again_if_an_earlier_one_rewrote_its_file(batch, tmp_path, monkeypatch):
    def call(row):
        task = fourstate.current()
        path = task.step("write", write_draft, row["text"])
        return task.step("by name", read_draft), task.step("by argument", read_by_program, path)

    def run(**row):
        return batch.map(call, {"a": row}, changed="rerun").value("a")

    monkeypatch.chdir(tmp_path)
    assert [text for text, _ in run(text="one")] == ["one", "one"]
    second = run(text="two")
    assert [text for text, _ in second] == ["two", "two"]
    assert run(text="two", unread=1) == second
    os.remove("draft.txt")
    assert run(text="two", unread=2) == second


HANDED_OVER = {}
LATEST = None


def by_update(row):
    HANDED_OVER.update(row)
    return fourstate.current().step("only", lambda: HANDED_OVER["text"])


def by_key(row):
    HANDED_OVER["text"] = row["text"]
    return fourstate.current().step("only", lambda: HANDED_OVER["text"])


def by_name(row):
    global LATEST
    LATEST = row["text"]
    return fourstate.current().step("only", lambda: LATEST)


def by_closure():
    latest = None

    def read():
        return latest

    def call(row):
        nonlocal latest
        latest = row["text"]
        return fourstate.current().step("only", read)

    return call


@pytest.mark.parametrize("call", [by_update, by_key, by_name, by_closure()])
def test_a_step_sees_an_item_that_comes_through_a_variable(batch, call):
    assert [batch.map(call, {"a": {"text": text}}, changed="rerun").value("a") for text in "xy"] == ["x", "y"]


def test_true_is_another_input_than_one(batch):
    def run(cell):
        return batch.map(repr, {"a": [{"flag": cell}]}, changed="rerun").value("a")

    assert [run(cell) for cell in (1, True, 0, False)] == [repr([{"flag": cell}]) for cell in (1, True, 0, False)]
    assert run(3) == run(3.0)


def shout(text):
    return f"{text!r}{MARK_OF_SHOUTS}"


def sign(text):
    return text + os.environ["SIGNATURE"]


MARK_OF_SHOUTS = "!"


def test_a_plain_step_is_known_by_its_globals_arguments_and_environment(batch, monkeypatch):
    def call(row):
        task = fourstate.current()
        os.environ["SIGNATURE"] = row["by"]
        return task.step("sign", sign, task.step("shout", shout, row["text"]))

    def run(text, by):
        rows = {"first": {"text": f"{text!r}{by}", "by": "x"}, "second": {"text": text, "by": by}}
        return batch.map(call, rows, changed="rerun").value("second")

    monkeypatch.setenv("SIGNATURE", "")
    assert [run(1, "a"), run(True, "a"), run(1.5, "a"), run("1", "b")] == ["1!a", "True!a", "1.5!a", "'1'!b"]
    monkeypatch.setitem(globals(), "MARK_OF_SHOUTS", "?")
    assert run("1", "b") == "'1'?b"
    assert run("1", "c") == "'1'?c"


def test_a_retry_keeps_a_finished_step_whatever_its_arguments(batch):
    def call(_):
        task = fourstate.current()
        began = task.step("begin", float, time.time())
        if task.attempt == 1:
            raise fourstate.Retry(began, after=0)
        return began, time.time()

    seen = [result.value for result in batch.imap(call, ["a"])]
    assert str(seen[0][0]) in str(batch.show("a")["history"][3])


class Document:
    def __init__(self, text):
        self.title = "Untitled"
        self._text = text
        self._lock = threading.Lock()


def test_an_item_is_known_by_all_its_content(batch, tmp_path):
    red, blue = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    assert len(batch.map(bool, [red, blue, Document("a"), Document("b"), float("inf"), None]).succeeded) == 6
    batch.map(bool, {"a": red}, new=True)
    red.save(tmp_path / "red.png")
    with Image.open(tmp_path / "red.png") as from_file:
        assert batch.map(bool, {"a": from_file}).complete
    with pytest.raises(fourstate.Changed):
        batch.map(bool, {"a": blue})
    with pytest.raises(fourstate.UsageError, match="cannot be stored"):
        batch.map(bool, [{"lines": iter("ab")}])


@pytest.mark.parametrize("keyed", [False, True])
def test_a_released_batch_takes_on_the_fuller_descriptions(batch, monkeypatch, keyed):
    calls = []
    settings = {"prompt": "Say"}

    def ask(document, model):
        calls.append(document._text)
        return settings["prompt"]

    def run(text, model="small"):
        documents = {"a": Document(text)} if keyed else [Document(text)]
        return batch.map(functools.partial(ask, model=model), documents)

    def as_released(sameness):
        code = released.descriptions(sameness._fingerprint.function)[0]
        return replace(sameness._fingerprint.work(), fingerprint=None, code=code)

    with monkeypatch.context() as patch:
        patch.setattr(Sameness, "_work", as_released)
        patch.setattr(item_inputs, "_input", lambda item, *_: released.input_of(item))
        run("a")
    with pytest.raises(fourstate.Changed):
        run("a", model="large")
    assert (run("a").complete, run("a").complete, calls) == (True, True, ["a"])
    with pytest.raises(fourstate.Changed):
        run("b")
    settings["prompt"] = "Shout"
    with pytest.raises(fourstate.Changed, match="prompt"):
        run("a")
