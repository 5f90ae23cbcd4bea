import threading
from contextlib import suppress

import pytest
from harness import until

import fourstate


def test_a_start_is_durable_before_the_yield_and_a_result_before_the_loop_goes_on(batch):
    for task in batch.tasks([{"n": "01"}, {"n": "02"}], key="n"):
        assert batch.status().running == [task.id]
        with task:
            assert fourstate.current() is task
            task.value = task.item["n"]
        assert (batch.status().succeeded[-1], batch.status().running) == (task.id, [])
    assert batch.status().values() == ["01", "02"]
    assert list(batch.tasks([{"n": "01"}, {"n": "02"}], key="n")) == []


def test_an_exception_is_recorded_and_raised_again(batch, capsys):
    with pytest.raises(ZeroDivisionError):
        for task in batch.tasks([1, 0, 2]):
            with task:
                task.value = 1 / task.item
    report = batch.status()
    assert (report.succeeded, report.failed, report.no_trace) == (["1"], ["0"], ["2"])
    assert "incomplete" in capsys.readouterr().err


def test_a_task_that_is_never_entered_is_interrupted(batch):
    with pytest.raises(fourstate.UsageError, match="'a' was taken but never entered"):
        list(batch.tasks(["a", "b", "c"]))
    for task in batch.tasks(["a", "b", "c"]):  # noqa: B007
        break
    assert (batch.status().held, batch.status().no_trace) == (["a", "b"], ["c"])
    with pytest.raises(fourstate.UsageError, match="is over"), task:
        pass


def test_a_loop_cannot_swallow_what_stops_the_batch(batch):
    with pytest.raises(fourstate.UnstorableValue):
        for task in batch.tasks(["a", "b"]):
            with suppress(Exception), task:
                task.value = object()
    assert (batch.status().succeeded, batch.status().no_trace) == (["a"], ["b"])


def test_a_loop_inspects_and_retries(batch):
    seen = []
    for task in batch.tasks(["cut", "flaky"], inspect=lambda _: fourstate.Done("found")):
        seen.append(task.id)
        with pytest.raises((TimeoutError, fourstate.Retry)), task:
            raise TimeoutError if task.id == "cut" else fourstate.Retry(after=0)
    assert seen == ["cut", "flaky", "flaky", "flaky"]
    assert batch.status().values(missing=None) == ["found", None]


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_as_they_finish_are_durable(batch, jobs):
    results = {}
    for result in batch.imap(lambda n: 6 // n, [1, 0, 2, 3], jobs=jobs):
        report = batch.status()
        assert result.id in (report.succeeded if result.ok else report.failed)
        assert jobs > 1 or not report.running
        results[result.item] = result
    assert {item: result.value for item, result in results.items() if result.ok} == {1: 6, 2: 3, 3: 2}
    assert results[0].error.startswith("ZeroDivisionError")
    with pytest.raises(fourstate.Incomplete):
        _ = results[0].value


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_slow_caller_is_not_outrun_and_may_leave(batch, jobs):
    for _ in batch.imap(str, range(100), jobs=jobs):
        until(lambda: not batch.status().running)
        break
    report = batch.status()
    assert 1 <= len(report.succeeded) <= 3 * jobs
    assert not report.interrupted
    assert len(list(batch.imap(str, range(100), jobs=jobs))) == len(report.no_trace)


def test_a_rerun_skips_the_finished_steps(run):
    calls = []

    def note(name, value):
        calls.append(name)
        if calls == ["draft", "send"]:
            raise fourstate.Retry(after=0)
        return value

    def call(item):
        task = fourstate.current()
        draft = task.step("draft", note, "draft", value=("text", "x" * 5000))
        assert draft == ["text", "x" * 5000]
        return task.step("send", note, "send", len(draft[1]))

    assert run(call, ["a"]).values() == [5000]
    assert calls == ["draft", "send", "send"]


def test_an_inspection_settles_only_the_open_step(run):
    calls = []

    def charge():
        calls.append("charge")
        raise TimeoutError

    def call(item):
        receipt = fourstate.current().step("charge", charge)
        return fourstate.current().step("mail", lambda: calls.append("mail") or f"mailed {receipt}")

    report = run(call, ["a"], inspect=lambda _: fourstate.Done(fourstate.current().open_step))
    assert (report.values(), calls) == (["mailed charge"], ["charge", "mail"])


def test_steps_of_an_edited_item_are_not_reused(batch):
    def call(item):
        value = fourstate.current().step("first", str.upper, item)
        assert item == "new"
        return value

    batch.map(call, {"a": "old"})
    assert batch.map(call, {"a": "new"}, changed="rerun").values() == ["NEW"]


def test_two_steps_cannot_share_a_name(batch):
    report = batch.map(lambda _: [fourstate.current().step("page", str, n) for n in (1, 2)], ["a"])
    assert "Two steps are named 'page'" in report.errors["a"]


def test_steps_that_wait_together_share_a_commit(batch, tmp_path):
    meeting = threading.Barrier(20, timeout=60)
    report = batch.map(lambda _: fourstate.current().step("meet", meeting.wait), range(20), jobs=20)
    assert sorted(report.values()) == list(range(20))
    commits = (tmp_path / ".fourstate/job/log.jsonl").read_text().split('{"type":"commit"')
    assert sum(commit.count('"type":"step"') for commit in commits) == 40
    assert sum('"type":"step"' in commit for commit in commits) < 40


def test_steps_cannot_overlap(batch):
    report = batch.map(lambda _: fourstate.current().step("outer", fourstate.current().step, "inner", str), ["a"])
    assert "'inner' began during 'outer'" in report.errors["a"]


def test_a_step_whose_value_cannot_be_stored_is_held_and_stops_the_batch(batch):
    with pytest.raises(fourstate.UnstorableValue, match="the step 'open' returned <object"):
        batch.map(lambda _: fourstate.current().step("open", object), ["a", "b"])
    assert (batch.status().held, batch.status().no_trace) == (["a"], ["b"])
