"""Starting one process, with the descriptors that it should have."""

from __future__ import annotations

import errno
import fcntl
import os
import posix
import re
import signal
from collections.abc import Sequence
from functools import partial
from typing import IO, Any

from fourstate.system.programs import find_bash, find_program

_IGNORED_BY_US = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTIN, signal.SIGTTOU)
Environment = dict[bytes, bytes]


class Spawner:
    """The caller reaps what it starts."""

    def __init__(self) -> None:
        self._null = os.open(os.devnull, os.O_RDONLY)
        # Tasks inherit their lock under this number, which is above those that scripts redirect.
        try:
            self._lock_number = fcntl.fcntl(self._null, fcntl.F_DUPFD_CLOEXEC, 19)
        except OSError:  # a number above the limit on open files is called an invalid argument
            os.close(self._null)
            raise OSError(errno.EMFILE, f"{os.strerror(errno.EMFILE)}. Raise the limit with `ulimit -n`") from None
        self._start = self._by_posix_spawn
        self._to_reset = _signals_to_reset()

    def close(self) -> None:
        os.close(self._null)
        os.close(self._lock_number)

    def spawn(
        self,
        argv: list[str],
        skipped_shell: Sequence[str],
        env: Environment,
        pipes: Sequence[int],
        stdin: bytes | None,
        lock: int | None,
        folder: str | None,
    ) -> int:
        """Returns its pid. With no `pipes` for its output, it shares our terminal and our session.

        If the program cannot be started, a `skipped_shell` is given `argv`, and has the last word on it.
        """
        fds = {0: self._null, 1: pipes[0], 2: pipes[-1]} if pipes else {}
        if lock is not None:
            fds[self._lock_number] = lock
        if stdin is not None:
            fds[0] = _holding(stdin)
        start = self._start
        if folder:  # posix_spawn cannot change folder
            start = partial(self._by_popen, folder=folder)
            env[b"PWD"] = os.fsencode(folder)
        try:
            return start(_program_for(argv[0], env, folder), argv, env, fds, bool(pipes))
        except OSError as error:
            argv = [*skipped_shell, *argv] if skipped_shell else _second_try(argv, env, folder, error)
            return start(argv[0], argv, env, fds, bool(pipes))
        finally:
            if stdin is not None:
                os.close(fds[0])

    def _by_posix_spawn(self, path: str, argv: list[str], env: Environment, fds: dict[int, int], setsid: bool) -> int:
        actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in fds.items()]
        try:
            # In a run within a task, that of `os` would put the outer task's token over this one's.
            return posix.posix_spawn(path, argv, env, file_actions=actions, setsid=setsid, setsigdef=self._to_reset)
        except NotImplementedError:  # a Python that was built for an old C library, as conda's is, lacks `setsid`
            self._start = self._by_popen
            return self._start(path, argv, env, fds, setsid)

    def _by_popen(
        self,
        path: str,
        argv: list[str],
        env: Environment,
        fds: dict[int, int],
        setsid: bool,
        folder: str | None = None,
    ) -> int:
        import subprocess  # slow to import, and most runs never need it

        if self._lock_number in fds:  # Popen renumbers only the first three
            os.dup2(fds[self._lock_number], self._lock_number)
        try:
            child = subprocess.Popen(
                argv,
                executable=path,
                env=env,
                stdin=fds.get(0),
                stdout=fds.get(1),
                stderr=fds.get(2),
                close_fds=False,
                start_new_session=setsid,
                cwd=folder,
            )
        finally:
            os.dup2(self._null, self._lock_number, inheritable=False)
        child.returncode = 0  # or Popen would reap it
        return child.pid


def _program_for(name: str, env: Environment, folder: str | None) -> str:
    if "/" in name:  # starting it will tell what is wrong with it
        return name
    if found := find_program(name, os.fsdecode(env.get(b"PATH", os.defpath)), folder):
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _second_try(argv: list[str], env: Environment, folder: str | None, error: OSError) -> list[str]:
    """A script with no #! line is the shell's, as it would be if it were typed. For anything else it raises."""
    program = _program_for(argv[0], env, folder)
    head = head_of(os.path.join(folder or "", program))
    if error.errno == errno.ENOEXEC and b"\0" not in head:
        return [find_bash() or "/bin/sh", program, *argv[1:]]
    if interpreter := missing_interpreter(head):
        advice = ": give the file Unix line endings" if interpreter.endswith("\r") else ""
        raise OSError(f"the #! line of {program} names {interpreter!r}, which was not found{advice}")
    raise error


def head_of(program: str) -> bytes:
    """As much of the file as the kernel looks at to start it. Empty if it cannot be read."""
    try:
        with open(program, "rb") as file:
            return file.read(256)
    except OSError:
        return b""


def missing_interpreter(head: bytes) -> str | None:
    """What the #! line names, if there is no such file."""
    named = re.match(rb"#![ \t]*([^ \t\n\0]+)", head)
    return os.fsdecode(named[1]) if named and not os.path.exists(named[1]) else None


def _signals_to_reset() -> list[int]:
    """All but those that we were started with ignored, as by nohup.

    Any that is not named here costs the C library one more system call at each start, to ask how it is handled.
    """
    settable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    return [int(one) for one in settable if one in _IGNORED_BY_US or signal.getsignal(one) != signal.SIG_IGN]


def _holding(data: bytes) -> int:
    """A nameless file with all of `data`. A pipe would end early, unnoticed, if the runner were killed."""
    if hasattr(os, "memfd_create"):
        file: Any = open(os.memfd_create("stdin"), "wb")  # noqa: SIM115
    else:
        from tempfile import TemporaryFile

        file = TemporaryFile()  # noqa: SIM115
    with file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())


def complaint_of(argv: list[str]) -> str | None:
    """Run a quick check to its end. Returns its stderr if it failed."""
    import subprocess

    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stderr.decode(errors="replace").strip() if done.returncode else None


def run_to_end(
    argv: list[str], *, folder: str | None, env: Environment, output: IO[bytes], seconds: float
) -> int | None:
    """Run a program in a session of its own. Returns its exit code, or None if it was killed for taking too long."""
    import subprocess

    try:
        return subprocess.run(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=seconds,
            start_new_session=True,
        ).returncode
    except subprocess.TimeoutExpired:
        return None
