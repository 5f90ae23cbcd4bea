"""A file store on a network filesystem is for one host: appends and locks are not dependable between hosts."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress

from fourstate.errors import StoreError
from fourstate.stores.base import Log
from fourstate.system import disk
from fourstate.system.filesystems import is_on_network


def refuse_second_host(log: Log, host: str, hosts_at_work: Collection[str], *, writing: bool) -> None:
    """The first host to write a batch on a network filesystem owns it. Others may read it while it is at rest."""
    if not (writing or hosts_at_work):
        return
    note = f"{log.folder}/host"
    others = sorted(set(hosts_at_work) - {host})
    if not os.path.exists(note) and not ((writing or others) and is_on_network(log.folder)):
        return
    owner = others[0] if others else host
    with suppress(OSError):  # a store that cannot be written is reported by the first write to its log
        if writing and not others and not disk.exists(note):
            _claim(note, host)
        owner = disk.read_file(note).decode(errors="replace").strip()
    if owner != host:
        raise StoreError(
            f"The batch in {log.folder} is on a network filesystem and belongs to the host {owner}. Appends and "
            f"locks are not dependable there, so {host} may not use it too. Use it on {owner}, or share work through "
            f"a postgresql:// or redis:// store. If nothing of it is still running on {owner}, move it to this host "
            f"by putting the name {host} in {note}."
        )


def _claim(note: str, host: str) -> None:
    draft = f"{disk.parent_of(note)}/.{os.urandom(6).hex()}.host"
    disk.write_file(draft, os.fsencode(f"{host}\n"))
    try:
        os.link(draft, note)  # of two hosts one fails, even on NFS
    except FileExistsError:
        pass
    except OSError:  # a filesystem without links
        os.rename(draft, note)
    disk.remove_file(draft)
