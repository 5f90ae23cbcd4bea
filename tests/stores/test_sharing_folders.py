"""A file store that another user owns, or that is on a network filesystem."""

import os
from pathlib import Path

import pytest
from logs import made

from fourstate.errors import StoreError
from fourstate.stores import mounts
from fourstate.system.facts import Mount
from fourstate.system.kernel import native


@pytest.fixture
def log(opened, tmp_path):
    return made(opened(tmp_path))[0]


@pytest.fixture
def on_nfs(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "mounts", lambda: mounted([("/", "ext4"), (os.path.realpath(tmp_path), "nfs4")]))


def test_the_innermost_mount_decides(monkeypatch):
    assert not mounts.is_on_network(Path("/dev")) and "/" in [mount.point for mount in native.mounts()]
    table = [("/", "ext4"), ("/home", "autofs"), ("/home", "nfs"), ("/home/me/fast", "xfs"), ("/a b", "fuse.sshfs")]
    monkeypatch.setattr(native, "mounts", lambda: mounted(table))
    folders = ["/home/me", "/home/me/fast/x", "/homework", "/a b/c"]
    assert [mounts.is_on_network(Path(folder)) for folder in folders] == [True, False, False, True]


def test_a_second_host_may_only_read_a_batch_at_rest(log, on_nfs):
    mounts.refuse_second_host(log, "reader", [], writing=False)
    mounts.refuse_second_host(log, "first", [], writing=True)
    mounts.refuse_second_host(log, "first", ["first"], writing=True)
    mounts.refuse_second_host(log, "second", [], writing=False)
    for at_work, writing in (([], True), (["first"], False)):
        with pytest.raises(StoreError, match=r"belongs to the host first.*postgresql://"):
            mounts.refuse_second_host(log, "second", at_work, writing=writing)
    Path(log.folder, "host").write_text("second\n")
    mounts.refuse_second_host(log, "second", ["first"], writing=True)


def test_the_host_that_exports_the_folder_counts_as_the_first(log, on_nfs):
    with pytest.raises(StoreError, match="belongs to the host exporter"):
        mounts.refuse_second_host(log, "client", ["exporter"], writing=True)


def test_the_command_refuses_a_second_host_only_where_the_batch_has_an_owner(shell):
    shell.write_list(["a", "b", "c"])
    for host in ("old-name", "new-name"):
        shell.env["FOURSTATE_HOST"] = host
        shell("run", "list.txt", "--max-tasks", 1, "--", "sh", "task.sh", code=75)
    shell.write(".fourstate/list/host", "elsewhere\n")
    for command in (["resume"], ["resolve", "c", "--as", "failed"]):
        assert "belongs to the host elsewhere" in shell(*command, code=74).stderr
    assert shell.counts() == {"succeeded": 2, "no trace": 1}


def test_a_folder_that_another_user_owns_needs_trust(opened, tmp_path, log, monkeypatch):
    assert not opened(tmp_path).others_can_write("batch")
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    assert opened(tmp_path).others_can_write("batch")


def mounted(table):
    return [Mount(point, kind, "device", is_writable=True) for point, kind in table]
