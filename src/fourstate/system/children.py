"""This process's children: reading their pipes, reaping them, and ending their whole trees."""

from __future__ import annotations

import os
import select
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from fourstate.core.states import Cause
from fourstate.system import processes
from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.lingering import TOO_SHORT_TO_SETTLE, Lingering
from fourstate.system.processes import Process, Trail, uptime
from fourstate.system.spawning import Spawner
from fourstate.system.wakeup import Wakeup

Sink = Callable[[bytes], None]
_READ = 1 << 16
_LARGEST_PIPE = 1 << 20
_MOST_LEFT_OPEN = 32
_ENDING_POLL = 0.02
_LONGEST_POLL = 0.05
_TOKEN = TOKEN_VARIABLE.encode()
STOP_SIGNALS = frozenset((signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
STOP_CODES = frozenset((129, 130, 137, 143)) | {-number for number in STOP_SIGNALS}
"""The exits of a process that was stopped, or of a shell whose child was."""


class Child:
    __slots__ = (
        "began_before_the_end",
        "born",
        "cause",
        "code",
        "doomed",
        "kill_at",
        "on_end",
        "pid",
        "pipes",
        "token",
    )

    def __init__(self, pid: int, token: str, pipes: list[int], on_end: Callable[[Child], None]) -> None:
        self.pid = pid
        self.token = token
        self.pipes = pipes
        self.on_end = on_end
        self.born = uptime()
        self.began_before_the_end = True
        self.code: int | None = None  # negative for a signal
        self.cause: Cause | None = None  # why we ended it, if we did
        self.doomed: list[Process] = []
        self.kill_at = 0.0


class Children:
    """It reaps only those that it started, so other threads may run programs of their own."""

    def __init__(self, wakeup: Wakeup, grace: float, is_job_ending: Callable[[], bool]) -> None:
        """Once `is_job_ending`, the children of that moment may have been signalled by somebody else."""
        self._is_job_ending = is_job_ending
        self._wakeup = wakeup
        self.wake = wakeup.wake
        self._grace = grace
        self._last_closed = 0.0  # when a child's pipe last closed
        self._poll = select.poll()
        self._poll.register(wakeup.fd, select.POLLIN)
        self._sinks: dict[int, tuple[Sink, Child | None]] = {}
        self._left_open: list[int] = []
        self._running: dict[int, Child] = {}
        self._ending: list[Child] = []
        self._lingering: dict[Child, Lingering] = {}  # exited by themselves, and not yet over
        self._spawner = Spawner()

    def close(self) -> None:
        for fd in list(self._sinks):
            self._close(fd)
        self._spawner.close()

    def spawn(
        self,
        argv: list[str],
        skipped_shell: Sequence[str],
        env: dict[bytes, bytes],
        token: str,
        sinks: Sequence[Sink],
        on_end: Callable[[Child], None],
        *,
        stdin: bytes | None = None,
        lock: int | None = None,
        folder: str | None = None,
        files: Sequence[str] = (),
    ) -> Child:
        """Start a process in a session of its own, where it has no terminal to hang on.

        One sink takes both stdout and stderr. With none, its output goes to the `files` or else to our terminal.
        """
        ours: list[int] = []
        theirs: list[int] = []
        try:
            for file in files:
                theirs.append(os.open(file, os.O_WRONLY | os.O_APPEND))
            for _ in sinks:
                read, write = os.pipe()
                ours.append(read)
                theirs.append(write)
            env[_TOKEN] = token.encode()
            pid = self._spawner.spawn(argv, skipped_shell, env, theirs, stdin, lock, folder)
        except BaseException:
            theirs += ours
            raise
        finally:
            for fd in theirs:
                os.close(fd)
        child = self._running[pid] = Child(pid, token, ours, on_end)
        child.began_before_the_end = not self._is_job_ending()
        for fd, sink in zip(ours, sinks, strict=True):
            self._sinks[fd] = (sink, child)
            self._poll.register(fd, select.POLLIN)
        return child

    def wait(self, seconds: float, *, reading: bool = True) -> None:
        """Pass output to its sinks until a child is over, a signal comes, or the time is up."""
        wakeup = self._wakeup
        if self._ending or not reading:
            seconds = min(seconds, _ENDING_POLL)
        if self._lingering:
            seconds = min(seconds, self._until_a_child_settles())
        if self._running and not wakeup.hears_children:
            # Nothing will tell us of an exit, but one mostly comes just after the pipes close.
            seconds = min(seconds, _LONGEST_POLL, (time.monotonic() - self._last_closed) / 2)
        if reading:
            self._read_for(seconds)
        else:
            select.select([wakeup.fd], [], [], seconds)
        wakeup.take()
        self.reap()
        if self._ending:
            self._press_on()
        if self._lingering:
            self._end_lingering(reading)

    def _read_for(self, seconds: float) -> None:
        wakeup = self._wakeup
        deadline = time.monotonic() + seconds
        woken = False
        while not woken:
            left = deadline - time.monotonic()
            woken = left <= 0
            for fd, event in self._poll.poll(max(left * 1000, 0)):
                if fd == wakeup.fd:
                    woken = True
                elif event & select.POLLIN and (data := os.read(fd, _READ)):
                    sink, child = self._sinks[fd]
                    sink(data)
                    if child and child in self._lingering:
                        self._lingering[child].hear_output(time.monotonic())
                else:
                    self._close(fd)
                    if self._lingering or not wakeup.hears_children:
                        self._last_closed = time.monotonic()
                        woken = True

    def reap(self) -> None:
        stopped = []
        for child in list(self._running.values()):
            pid, status = os.waitpid(child.pid, os.WNOHANG)
            if not pid:
                continue
            del self._running[pid]
            child.code = os.waitstatus_to_exitcode(status)
            if child.kill_at:
                continue
            if child.code in STOP_CODES or self._may_have_been_signalled(child):
                stopped.append(child)
            else:
                self._exited(child)
        if stopped:  # "interrupted" says that nothing of it is alive, so what it left behind goes too
            self._doom(stopped)

    def _may_have_been_signalled(self, child: Child) -> bool:
        """If so its exit proves nothing, since it may have trapped the signal. It is then marked as stopped."""
        if not (self._is_job_ending() and child.began_before_the_end):
            return False
        child.cause = Cause.SIGNAL
        return True

    def _exited(self, child: Child) -> None:
        self._take_output(child)
        ran_for = uptime() - child.born
        if child.pipes or ran_for > TOO_SHORT_TO_SETTLE:
            self._lingering[child] = Lingering(time.monotonic(), ran_for)
        else:
            child.on_end(child)

    def _until_a_child_settles(self) -> float:
        now = time.monotonic()
        return min(
            _ENDING_POLL if child.pipes else max(lingering.settled_at - now, 0.0)
            for child, lingering in self._lingering.items()
        )

    def _end_lingering(self, reading: bool) -> None:
        now = time.monotonic()
        stopped = []
        for child, lingering in list(self._lingering.items()):
            if not reading:
                lingering.start_over(now)
            if self._may_have_been_signalled(child):
                del self._lingering[child]
                stopped.append(child)
            elif now < lingering.settled_at:
                continue
            elif not (child.pipes and lingering.expects_output(now, partial(self._has_helper, child))):
                del self._lingering[child]
                self._over(child)
        if stopped:
            self._doom(stopped)

    def _has_helper(self, child: Child) -> bool:
        return any(process.input_has_ended() for process in self._find([child])[child.token])

    def end(self, causes: Mapping[Child, Cause]) -> None:
        """TERM each child's whole tree, then KILL it. It is over when nothing of it is left."""
        self.reap()  # one that has already ended by itself keeps its result
        children = [child for child in causes if child.code is None and not child.kill_at]
        for child in children:
            child.cause = causes[child]
        if children:
            self._doom(children)

    def signal_all(self, number: int) -> None:
        for found in self._find([*self._running.values(), *self._ending, *self._lingering]).values():
            processes.send(found, number)

    def _doom(self, children: list[Child]) -> None:
        found = self._find(children)
        for child in children:
            child.doomed = found[child.token]
            child.kill_at = time.monotonic() + self._grace
            processes.send(child.doomed, signal.SIGTERM)
        self._ending += children

    def _press_on(self) -> None:
        now = time.monotonic()
        overdue = [child for child in self._ending if now >= child.kill_at]
        quiet = [
            child for child in self._ending if child.code is not None and not any(one.alive() for one in child.doomed)
        ]
        found = self._find([*overdue, *quiet]) if overdue or quiet else {}
        for child in dict.fromkeys([*overdue, *quiet]):
            child.doomed = [one for one in {*child.doomed, *found[child.token]} if one.alive()]
            if child.code is not None and not child.doomed:
                self._ending.remove(child)
                self._over(child)
            elif child in overdue:
                processes.send(child.doomed, signal.SIGKILL)
                child.kill_at = now + 0.5
            else:
                processes.send(child.doomed, signal.SIGTERM)

    def _find(self, children: list[Child]) -> dict[str, list[Process]]:
        # A pid is not used again within the moments since we reaped it, nor while its session has a member.
        now = uptime()
        return processes.find(Trail(child.token, child.pid, child.born, now) for child in children)

    def _over(self, child: Child) -> None:
        self._take_output(child)
        for fd in child.pipes:  # a daemon holds it, and closing it would kill the daemon at its next write
            self._sinks[fd] = (_discard, None)
            self._left_open.append(fd)
        while len(self._left_open) > _MOST_LEFT_OPEN:
            self._close(self._left_open[0])
        child.on_end(child)

    def _take_output(self, child: Child) -> None:
        """Take what is in its pipes now, and close those that have ended."""
        for fd in child.pipes.copy():
            os.set_blocking(fd, False)
            with suppress(BlockingIOError):
                self._empty(fd)

    def _empty(self, fd: int) -> None:
        sink, _ = self._sinks[fd]
        for _read in range(_LARGEST_PIPE // _READ):  # no further, or a writer that never stops would keep us here
            data = os.read(fd, _READ)
            if not data:
                self._close(fd)
                return
            sink(data)

    def _close(self, fd: int) -> None:
        self._poll.unregister(fd)
        os.close(fd)
        _, owner = self._sinks.pop(fd)
        if owner:
            owner.pipes.remove(fd)
        else:
            self._left_open.remove(fd)


def _discard(_: bytes) -> None:
    pass
