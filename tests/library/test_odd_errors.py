"""However a call raises, and whatever it has done to the process, it gets a true result and the run goes on."""

import os
import socket

import pytest

import fourstate


class KeyedError(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


def test_an_error_whose_attributes_raise_is_a_failure(run):
    def call(item):
        raise KeyedError("no")

    assert run(call, ["a"]).errors == {"a": "KeyedError: no"}


def test_a_call_that_uses_up_the_descriptors_is_held(shell, script, batch):
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        def call(item):
            files = []
            while item == "a":
                files.append(open(os.devnull))
        batch.map(call, ["a"], jobs=2)
    """
    assert script(source).wait() == 0
    assert "Too many open files" in batch.status().errors["a"] and batch.status().held == ["a"]


@pytest.mark.parametrize("in_a_group", [False, True])
def test_a_limit_counts_inside_another_error(run, in_a_group):
    def call(item):
        limit = fourstate.Limit("no credit")
        if in_a_group:
            raise ExceptionGroup("several", [ValueError(), limit])
        raise RuntimeError("the call failed") from limit

    report = run(call, list("abcd"))
    assert report.stopped == "limit" and report.held and not report.failed


def test_a_call_may_leave_the_process_in_a_folder_that_is_gone(batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(item):
        os.mkdir("gone")
        os.chdir("gone")
        os.rmdir("../gone")
        raise ValueError(item)

    assert "ValueError" in str(batch.map(call, ["a"]))
    with pytest.raises(fourstate.UsageError, match="working folder"):
        batch.map(call, ["a"])


@pytest.mark.parametrize("acted", [(False, True), (True, False), (False, None)])
def test_a_task_is_held_if_any_of_its_limits_may_have_acted(batch, acted):
    def call(item):
        if fourstate.current().attempt == 1:
            raise ExceptionGroup("several", [fourstate.Limit(kind="rate", resets_at=1, acted=one) for one in acted])

    assert batch.map(call, ["a"]).held == ["a"]


def test_a_wrapped_limit_that_acted_is_held_whatever_the_run_says_of_limits(batch):
    def call(item):
        if fourstate.current().attempt == 1:
            raise RuntimeError("the call failed") from fourstate.Limit(kind="rate", resets_at=1, acted=True)

    assert batch.map(call, ["a"], limit_acted=False).held == ["a"]


def test_a_timeout_that_is_kept_out_of_the_traceback_is_still_held(run):
    def call(item):
        try:
            raise TimeoutError
        except TimeoutError:
            raise RuntimeError("no answer") from None

    assert run(call, ["a"], retries=1).held == ["a"]


def test_a_timeout_is_held_though_the_fallback_was_refused(run):
    def call(item):
        try:
            raise TimeoutError
        except TimeoutError:
            with socket.socket() as deaf:
                deaf.bind(("127.0.0.1", 0))
                socket.create_connection(deaf.getsockname())

    assert run(call, ["a"]).held == ["a"]
