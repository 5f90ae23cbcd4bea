"""Finding and signalling every process of an attempt, and no stranger."""

from __future__ import annotations

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Lock, RLock

from msgspec import Struct

from fourstate.system.facts import ProcessFacts
from fourstate.system.kernel import native

DEFAULT_GRACE = 5.0
_BETWEEN_LOOKS = 0.02
uptime = native.uptime


class Process(Struct, frozen=True, order=True):
    pid: int
    alive_at: float  # on the clock of `uptime`

    def alive(self) -> bool:
        """Whether its pid still names it. A process that took the pid over began later."""
        born = native.born(self.pid)
        return born is not None and born <= self.alive_at

    def input_has_ended(self) -> bool:
        return native.input_has_ended(self.pid)


class Trail(Struct, frozen=True):
    """What is known of an attempt's processes."""

    token: str
    leader: int = 0  # its first process, which leads its session
    leader_alive_at: float = 0.0
    watched_until: float = 0.0  # until then its runner kept the leader's pid from being used again
    lock: str | None = None


def find(trails: Iterable[Trail]) -> dict[str, list[Process]]:
    """By token, the live processes that carry it, hold its lock, share its session, or descend from those."""
    trails = list(trails)
    table = _ProcessTable(trails)
    return {trail.token: table.members(trail) for trail in trails}


class _ProcessTable:
    """One look at every process, indexed so that many trails cost no more than one."""

    def __init__(self, trails: list[Trail]) -> None:
        self._by_token: dict[str | None, list[ProcessFacts]] = defaultdict(list)
        self._by_session: dict[int, list[ProcessFacts]] = defaultdict(list)
        self._by_parent: dict[int, list[ProcessFacts]] = defaultdict(list)
        self._by_lock: dict[str | None, list[ProcessFacts]] = defaultdict(list)
        tokens = {trail.token for trail in trails}
        locks = {trail.lock for trail in trails if trail.lock}
        for process in native.all_processes():
            if process.pid == os.getpid():
                continue
            self._by_token[process.token].append(process)
            self._by_session[process.session].append(process)
            self._by_parent[process.parent].append(process)
            if locks and process.token not in tokens:
                # A task holds its lock open to write. A probe opens it only to read.
                for lock in locks.intersection(native.files_open_to_write(process.pid)):
                    self._by_lock[lock].append(process)

    def members(self, trail: Trail) -> list[Process]:
        ours = {*self._by_token[trail.token], *self._by_lock[trail.lock]}
        session = self._by_session[trail.leader] if trail.leader else []
        if any(member in ours or _proves_session(member, trail) for member in session):
            ours.update(session)
        unvisited = list(ours)
        while unvisited:
            children = set(self._by_parent[unvisited.pop().pid]) - ours
            ours.update(children)
            unvisited += children
        return sorted(Process(member.pid, member.born) for member in ours)


def _proves_session(member: ProcessFacts, trail: Trail) -> bool:
    """Whether it is too old to belong to a later session that was given the same number."""
    if member.pid == trail.leader:
        return member.born <= trail.leader_alive_at
    return member.born <= trail.watched_until


def children_in_this_job() -> list[Process]:
    """This process's own children that a signal from its terminal would reach too."""
    job = os.getpgrp()
    try:
        with suppress(AttributeError):  # macOS has `waitid` from 3.13
            os.waitid(os.P_PGID, job, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # as for most scripts, which are then spared the look at every process
        return []
    found = []
    for process in native.all_processes():
        with suppress(OSError):
            if process.parent == os.getpid() and os.getpgid(process.pid) == job:
                found.append(Process(process.pid, process.born))
    return found


def send(processes: Iterable[Process], number: int) -> None:
    """The oldest first. A shell whose child went before it would run its next command."""
    for process in sorted(processes, key=lambda one: (one.alive_at, one.pid)):
        if process.alive():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)
                if number == signal.SIGTERM:
                    os.kill(process.pid, signal.SIGCONT)  # a suspended process cannot act on it


def end(trail: Trail) -> None:
    """TERM its processes, KILL them after the grace, and wait until they are gone or cannot be killed."""
    began = time.monotonic()
    told: set[Process] = set()
    while alive := {*find([trail])[trail.token], *filter(Process.alive, told)}:
        waited = time.monotonic() - began
        if waited > 2 * DEFAULT_GRACE:
            return
        if waited > DEFAULT_GRACE:
            send(alive, signal.SIGKILL)
        else:
            send(alive - told, signal.SIGTERM)
        told |= alive
        time.sleep(_BETWEEN_LOOKS)


def in_forked_child(deed: Callable[[], None]) -> None:
    """Have each child that this process forks from now on do `deed` first."""
    os.register_at_fork(after_in_child=deed)


def hold_across_forks(lock: Lock | RLock) -> None:
    """Have each fork wait for `lock`, so that no child begins with it taken by a thread that it lacks."""
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
