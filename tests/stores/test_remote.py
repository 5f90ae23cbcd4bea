"""What every store on a server must do, through a network that fails."""

from pathlib import Path

import pytest
from harness import until
from logs import commit, head_of, line, made, texts
from servers import LOOPBACK, PASSWORD, Postgres

from fourstate.errors import DamagedLog, StoreError, Unreachable
from fourstate.stores.base import Position
from fourstate.system import disk


@pytest.mark.parametrize("how", ["before", "after", "late"])
def test_a_cut_append_is_settled_by_repeating_it(opened, url, proxy, how):
    log, head = made(opened(proxy.url(url)))
    proxy.cut_once(b"once", how, then_down=True)
    with pytest.raises(Unreachable):
        log.append(head, line("once"))
    direct = opened(url).open("batch")
    assert texts(direct) == ["once"] * (how == "after")
    proxy.down = False
    after = log.append(head, line("once"))
    if how == "late":
        proxy.deliver_late()
    assert (texts(direct), head_of(direct)) == (["once"], after)

    proxy.cut_once(b"twice", how)  # one broken connection is mended without a word
    log.append(after, line("twice"))
    assert (texts(direct), proxy.cuts) == (["once", "twice"], [how, how])


@pytest.mark.parametrize("how", ["after", "late"])
def test_a_cut_append_is_settled_after_others_have_written(opened, url, proxy, how):
    log, head = made(opened(proxy.url(url)))
    proxy.cut_once(b"mine", how, then_down=True)
    with pytest.raises(Unreachable):
        log.append(head, line("mine"))
    rival = opened(url).open("batch")
    commit(rival, head, "theirs")
    proxy.down = False
    landed = log.append(head, line("mine")) is not None
    if how == "late":
        proxy.deliver_late()
    assert (landed, texts(rival)) == ((True, ["mine", "theirs"]) if how == "after" else (False, ["theirs"]))


def test_an_uncontended_commit_is_one_request(opened, url, proxy):
    log, head = made(opened(proxy.url(url)))
    before = proxy.requests
    for n in range(10):
        head = log.append(head, line(n))
    assert proxy.requests - before == 10


def test_a_silent_server_is_unreachable_and_acknowledged_commits_outlive_a_kill(opened, server, url, monkeypatch):
    log, head = made(opened(url))
    monkeypatch.setenv("FOURSTATE_STORE_TIMEOUT", "0.3")
    hasty = opened(url)
    until(lambda: _answer(hasty.batches))
    with server.frozen():
        for _ in ("with a connection", "while making one"):
            with pytest.raises(Unreachable, match="not answered"):
                hasty.batches()
    until(lambda: _answer(hasty.batches))

    log.server.put("output/big", b"\0\xff" * 100_000)
    for n in range(50):
        head = log.append(head, line(n))
    server.kill()
    try:
        with pytest.raises(Unreachable) as caught:
            log.append(head, line("lost"))
    finally:
        server.start()
    assert PASSWORD not in str(caught.value) and str(server.port) in str(caught.value)
    assert (texts(log), log.server.get("output/big")) == (list(range(50)), b"\0\xff" * 100_000)


def _answer(ask):
    try:
        return ask()
    except Unreachable:
        return None


def test_a_writer_that_stops_in_its_turn_blocks_nobody(opened, url):
    log, first = made(opened(url))
    sleeper = opened(url).open("batch")
    head = log.append(first, line("one"))
    assert sleeper.append(first, line("stale")) is None
    with sleeper.turn():
        log.append(head, line("two"))
        assert sleeper.append(head, line("too late")) is None
    assert texts(log) == ["one", "two"]


def test_leases_run_out_and_are_given_up(opened, url):
    store = opened(url)
    server, other = made(store)[0].server, made(store, "other")[0].server
    for runner, seconds in (("long", 600), ("short", 0.05), ("leaver", 600), ("leaver", 0)):
        server.renew(runner, seconds)
    until(lambda: server.present() == {"long"})
    assert other.present() == set()


def test_an_outage_gives_other_runners_time_to_renew(opened, url, proxy):
    mine, theirs = made(opened(proxy.url(url)))[0].server, opened(url).open("batch").server
    mine.renew("me", 600)
    theirs.renew("them", 600)
    assert mine.present() == {"me", "them"}
    proxy.down = True
    with pytest.raises(Unreachable):
        mine.present()
    theirs.renew("them", 0)
    proxy.down = False
    assert mine.present() == {"me", "them"}
    mine.renew("me", 0.01)
    until(lambda: mine.present() == set())


def test_the_local_folder_follows_the_batch_not_its_address_or_name(opened, url, proxy):
    store = opened(url)
    log, _ = made(store)
    assert Path(log.folder).is_relative_to(disk.state_home())
    assert opened(proxy.url(url)).open("batch").folder == log.folder
    store.rename("batch", "earlier")
    assert store.open("earlier").folder == log.folder != made(store)[0].folder
    disk.make_folder(log.folder)
    store.delete("earlier")
    assert not Path(log.folder).exists()


def test_a_deleted_batch_is_an_error_and_leaves_nothing_behind(opened, server, url):
    store = opened(url)
    log, head = made(store)
    log.server.put("output/a", b"a")
    log.server.renew("me", 600)
    store.delete("batch")
    log.server.put("output/b", b"b")
    log.server.renew("me", 600)
    for use in (lambda: log.append(head, line("x")), lambda: texts(log, head)):
        with pytest.raises(StoreError, match="vanished"):
            use()
    if isinstance(server, Postgres):
        tables = ("batches", "commits", "files", "leases", "waiting")
        assert [server.sql(url, f"select * from fourstate.{table}") for table in tables] == [[]] * 5
    else:
        assert server.client(url).keys() == []


def remove_commit(server, url, log, before):
    if isinstance(server, Postgres):
        server.sql(url, "delete from fourstate.commits where number = %s", before.commit + 1)
    else:
        server.client(url).xdel(f"fourstate:1:{Path(log.folder).name}:log", f"{before.offset}-{before.commit + 1}")


@pytest.mark.parametrize("removed", [0, 1])
def test_a_commit_removed_on_the_server_is_damage(opened, server, url, removed):
    log, head = made(opened(url))
    heads = [head]
    for n in range(2):
        heads.append(log.append(heads[-1], line(n)))
    remove_commit(server, url, log, heads[removed])
    seen = []
    with pytest.raises(DamagedLog, match=f"commit {removed + 2} "):
        seen.extend(after for _, after in log.read(Position()))
    assert seen == [heads[removed]]
    if removed:
        with pytest.raises(StoreError, match="went backwards"):
            log.append(heads[-1], line("astray"))


def test_a_wrong_password_is_reported_without_it(opened, url):
    with pytest.raises(StoreError, match="password") as caught:
        opened(url.replace(PASSWORD, "wr@ng/pa:ss#?word")).batches()
    assert "wr@ng" not in str(caught.value) and "ss#" not in str(caught.value) and LOOPBACK in str(caught.value)
    in_query = url.replace(f":{PASSWORD}@", "@") + f"?password={PASSWORD}"
    assert opened(in_query).batches() == {} and PASSWORD not in opened(in_query).where
