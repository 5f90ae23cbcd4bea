"""How much this host lets one process run at once."""

from __future__ import annotations

import os
import resource
import sys

LONGEST_ARGUMENT = 32 * resource.getpagesize() - 1 if sys.platform == "linux" else sys.maxsize
_DESCRIPTORS_A_JOB = 4
_DESCRIPTORS_BESIDES = 64
_PROCESSES_A_JOB = 4  # a shell and a short pipeline
_MOST_JOBS = 1000


def core_count() -> int:
    """The cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _limit(value: int) -> int:
    return sys.maxsize if value == resource.RLIM_INFINITY else value


def most_jobs() -> int:
    """As many tasks as the limits on open files and on processes leave room for."""
    descriptors = _limit(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    processes = _limit(resource.getrlimit(resource.RLIMIT_NPROC)[0])
    by_descriptors = (descriptors - _DESCRIPTORS_BESIDES) // _DESCRIPTORS_A_JOB
    return max(1, min(_MOST_JOBS, by_descriptors, processes // _PROCESSES_A_JOB))


def descriptors_for(jobs: int) -> int:
    return jobs * _DESCRIPTORS_A_JOB + _DESCRIPTORS_BESIDES


def allow_descriptors(needed: int) -> bool:
    """Raise the limit on open files if it is lower. False if the system will not have that."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if _limit(soft) < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (ValueError, OSError):
            return False
    return True


def room_for_arguments() -> int:
    """The bytes that a program's arguments may take, beside the environment and a margin for what we add to it."""
    environment = sum(len(name) + len(value) + 10 for name, value in os.environb.items())
    return os.sysconf("SC_ARG_MAX") - environment - 40_000


def is_out_of_processes(error: BaseException) -> bool:
    """Whether it is how a fork or a new thread fails at the limit on processes."""
    if isinstance(error, BlockingIOError):
        return not hasattr(error, "characters_written")  # else it was a write that would have had to wait
    return isinstance(error, RuntimeError) and "can't start new thread" in str(error)
