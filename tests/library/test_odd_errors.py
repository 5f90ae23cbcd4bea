"""However a call raises, and whatever it has done to the process, it gets a true result and the run goes on."""

import os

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
