"""The file store's log, as two writers see it."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fourstate.errors import StoreError
from fourstate.stores import file_log
from fourstate.stores.base import Position
from fourstate.stores.file import FileStore

A, B, C = (b'{"line":"%s"}\n' % name for name in (b"a", b"b", b"c"))


def end_of(log, after=None):
    after = after or Position()
    return max((end for _, end in log.read(after)), default=after)


def lines_of(store):
    lines = store.joinpath("batch", "log.jsonl").read_bytes().splitlines(keepends=True)
    return [line for line in lines if line.startswith(b'{"line"')]


@pytest.fixture
def store(tmp_path):
    FileStore(str(tmp_path / "store")).create("batch", b"{}\n")
    return tmp_path / "store"


@pytest.fixture
def writers(store):
    logs = [FileStore(str(store)).open("batch") for _ in range(2)]
    yield logs
    for log in logs:
        log.close()


def test_an_append_behind_the_head_is_a_conflict(store, writers):
    one, other = writers
    head = end_of(one)
    assert one.append(head, A * 1000)
    assert other.append(head, B) is None
    assert other.append(end_of(other, head), B)
    assert lines_of(store) == [A] * 1000 + [B]


def test_a_torn_commit_is_set_aside_once_and_the_other_writer_reads_on(store, writers):
    one, other = writers
    head = end_of(one)
    with open(one.where, "ab") as file:
        file.write(C * 50)
    assert end_of(other) == head
    after = one.append(head, A)
    assert other.append(head, B) is None
    assert end_of(other, head) == after
    assert lines_of(store) == [A]
    assert (store / one.name / f"torn-{head.offset}").read_bytes() == C * 50


def test_a_write_under_way_is_not_called_torn(writers):
    one, other = writers
    with one.turn(), open(one.where, "ab", buffering=0) as file:
        file.write(A)
        end_of(other)
        assert other.notices == []
    end_of(other)
    assert len(other.notices) == 1


def test_a_deleted_log_is_put_back_with_what_the_other_writer_added(store, writers):
    one, other = writers
    head = end_of(one)
    other.append(head, A)
    shutil.rmtree(store)
    assert one.append(head, B) is None
    head = one.append(end_of(one, head), B)
    assert end_of(other) < head, "it still has the deleted file"
    assert other.append(end_of(other), C) is None
    assert other.append(end_of(other), C)
    assert lines_of(store) == [A, B, C]


def test_a_writer_with_a_stale_file_never_puts_that_back(store, writers):
    one, other = writers
    head = end_of(one)
    shutil.rmtree(store)
    after = one.append(head, A)
    shutil.rmtree(store)
    with pytest.raises(StoreError, match="only another runner has all of it"):
        other.append(head, B)
    one.append(after, C)
    assert lines_of(store) == [A, C]


def test_a_reader_follows_a_log_that_was_put_back_and_never_puts_one_back(store, writers, monkeypatch):
    monkeypatch.setattr(file_log, "_TIME_TO_DELETE", -1)
    writer, reader = writers
    head = end_of(reader)
    shutil.rmtree(store)
    assert end_of(reader, head) == head
    assert not store.exists()
    after = writer.append(head, A)
    assert end_of(reader, head) == after


def test_a_store_among_other_files_does_not_hide_them_from_git(tmp_path):
    (tmp_path / "notes.txt").touch()
    FileStore(str(tmp_path)).create("batch", b"{}\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["batch", "notes.txt"]


def test_a_writer_is_waited_for_as_long_as_it_goes_on_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(file_log, "LOCK_PATIENCE", 1.0)
    store = FileStore(str(tmp_path / "store"))
    store.create("b", A)
    busy, waiting = store.open("b"), store.open("b")

    def take_a_turn():
        with waiting.turn():
            return end_of(waiting)

    with ThreadPoolExecutor(1) as pool:
        with busy.turn():
            head = end_of(busy)
            turn = pool.submit(take_a_turn)
            until = time.monotonic() + 1.5
            while time.monotonic() < until:
                head = busy.append(head, B)
        assert turn.result() == head
