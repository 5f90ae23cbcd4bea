"""Whole filesystems: which kind a folder is on, and getting all that was written to them onto the disk."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from fourstate.system.disk import is_inside
from fourstate.system.kernel import native

# How the names of network filesystems begin.
_NETWORK = """nfs cifs smb afs afpfs webdav davfs 9p ceph lustre gpfs beegfs panfs wekafs pvfs2 ocfs2 gfs2
    fuse.sshfs fuse.glusterfs fuse.ceph fuse.s3fs fuse.gcsfuse fuse.rclone fuse.juicefs fuse.mfs fuse.daos
    fuse.blobfuse fuse.mountpoint-s3"""
_LOCAL_WITHOUT_DEVICE = ("overlay", "zfs", "virtiofs")


def is_on_network(folder: str) -> bool:
    kinds = {mount.point: mount.kind for mount in native.mounts() if is_inside(folder, mount.point)}
    if not kinds:
        return False
    nearest = max(kinds, key=len)
    return kinds[nearest].startswith(tuple(_NETWORK.split()))


def flush(folders: Iterable[str]) -> None:
    """Sync the filesystems of `folders`, and every local disk's, since a task may write anywhere.

    One with nothing to write costs next to nothing. Only trouble with the `folders` is raised: a broken disk
    that the run has no known use for must not stop it.
    """
    done: set[int] = set()
    for folder in folders:
        with suppress(FileNotFoundError, PermissionError):
            _sync_once(folder, done)
    for mount in native.mounts():
        if mount.is_writable and (mount.device.startswith("/dev/") or mount.kind in _LOCAL_WITHOUT_DEVICE):
            with suppress(OSError):
                _sync_once(mount.point, done)


def _sync_once(folder: str, done: set[int]) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        device = os.fstat(fd).st_dev
        if device not in done:
            done.add(device)
            native.sync_filesystem(fd)
    finally:
        os.close(fd)
