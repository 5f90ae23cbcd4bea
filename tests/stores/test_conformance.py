"""What every store must do. A new store joins the `address` fixture."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import until
from logs import HEADER, commit, head_of, line, made, texts

from fourstate.errors import StoreError
from fourstate.stores.base import Position


@pytest.fixture
def store(opened, address):
    return opened(address)


def test_batches_are_made_listed_renamed_and_deleted(store):
    assert (store.batches(), store.open("a")) == ({}, None)
    log, head = made(store, "a")
    log.append(head, line("kept"))
    store.create("a", b'{"type":"rival"}\n')
    assert next(store.open("a").read(Position()))[0].startswith(HEADER)
    assert abs(store.batches()["a"] - time.time()) < 600

    store.rename("a", "b")
    assert (list(store.batches()), store.open("a"), texts(store.open("b"))) == (["b"], None, ["kept"])
    made(store, "a")
    with pytest.raises(StoreError):
        store.rename("a", "b")
    store.delete("b")
    assert (list(store.batches()), texts(made(store, "b")[0])) == (["a"], [])


def test_any_name_and_any_text_come_back_as_they_were(store):
    names = ["it's; drop table x --", 'a"b\\c%s$1', "{a}:*?[x]", "日本語 😀", "A", "a ", "x" * 200]
    for name in names:
        log, head = made(store, name)
        log.append(head, line(f"{name}\0\r\u2028"))
    assert sorted(store.batches()) == sorted(names)
    assert [texts(store.open(name)) for name in names] == [[f"{name}\0\r\u2028"] for name in names]


def test_an_append_needs_the_head(store, opened, address):
    log, head = made(store)
    rival = opened(address).open("batch")
    first = log.append(head, line("first"))
    assert first.commit == head.commit + 1
    assert rival.append(head, line("stale")) is None
    assert (texts(rival, head), head_of(rival), list(rival.read(first))) == (["first"], first, [])
    assert rival.append(first, line("second")).commit == first.commit + 1
    assert texts(log) == ["first", "second"]


def test_reads_come_in_bounded_blocks_whose_offsets_count_their_bytes(store):
    log, head = made(store)
    written = [f"{n} " + "x" * (size * 1000) for n, size in enumerate([0, 1, 300] * 20 + [2500, 0])]
    for text in written:
        head = log.append(head, line(text))
    offset = 0
    for block, after in store.open("batch").read(Position()):
        offset += len(block)
        assert after.offset == offset and block.endswith(b"\n") and len(block) < 5_000_000
    assert (after, texts(log)) == (head, written)


def test_many_writers_make_a_store_at_once_and_lose_nothing(opened, address):
    together = threading.Barrier(16)

    def write(writer):
        store = opened(address)
        together.wait()
        log, head = made(store)
        for n in range(8):
            head = commit(log, head, [writer, n])

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, range(16)))
    assert sorted(texts(opened(address).open("batch"))) == [[writer, n] for writer in range(16) for n in range(8)]


def test_a_slow_writer_wins_against_one_that_never_rests(store, opened, address):
    hot, head = made(store)
    slow, done, thoughts = opened(address).open("batch"), threading.Event(), []

    def hammer(head):
        while not done.is_set():
            head = commit(hot, head, "hot")

    def think():
        thoughts.append(None)
        assert len(thoughts) < 10
        time.sleep(0.15)  # longer than a first place in a server's queue is kept

    with ThreadPoolExecutor(1) as pool:
        hammering = pool.submit(hammer, head)
        try:
            until(lambda: texts(slow))
            commit(slow, head, "slow", think)
        finally:
            done.set()
        hammering.result()
    assert texts(slow).count("slow") == 1


def test_a_batch_put_away_under_a_writer_is_an_error(store):
    log, head = made(store)
    head = log.append(head, line("old"))
    store.rename("batch", "earlier")
    made(store)
    with pytest.raises(StoreError, match=r"[Nn]othing more starts"):
        log.append(head, line("astray"))
    assert (texts(store.open("earlier")), texts(store.open("batch"))) == (["old"], [])


def test_a_position_from_another_log_is_refused(store):
    (log, head), (other, _) = made(store), made(store, "other")
    log.append(head, line("ours"))
    foreign = other.append(head, line("THEM"))
    for position in (foreign, other.append(foreign, line("further"))):
        with pytest.raises(StoreError):
            list(log.read(position))
        with pytest.raises(StoreError):
            log.append(position, line("astray"))
    assert texts(log) == ["ours"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_store_working(store):
    log, head = made(store)
    if not (child := os.fork()):
        try:
            for n in range(20):
                head = commit(store.open("batch"), head, ["child", n])
            store.close()
            os._exit(0)
        finally:
            os._exit(1)
    for n in range(20):
        head = commit(log, head, ["parent", n])
    assert os.waitpid(child, 0)[1] == 0
    log.append(head_of(log), line(["parent", 20]))
    assert sorted(texts(log)) == [["child", n] for n in range(20)] + [["parent", n] for n in range(21)]
