"""The vocabulary: states, what comes next, causes, verdicts, and why a runner stopped."""

from __future__ import annotations

from enum import StrEnum
from typing import Final


class _ShownAsText(StrEnum):
    """Each member is the word that the log holds and that people see, and it is shown as that word."""

    __repr__ = str.__repr__


class State(_ShownAsText):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    NO_TRACE = "no trace"
    RUNNING = "running"


class Next(_ShownAsText):
    """What a task waits for. One that has succeeded, or is running, waits for nothing: its `next` is None."""

    RUN = "run"  # a free slot
    WAIT = "wait"  # the end of its back-off
    INSPECT = "inspect"
    PERSON = "person"


class Cause(_ShownAsText):
    """The causes that fourstate gives. A failed task's cause is free text, such as "exit 1" or "ValueError"."""

    RUNNER_DIED = "runner died"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    LIMIT = "limit"
    LOST_CONNECTION = "lost connection"
    LOST_CONTACT = "lost contact"
    CONVERSATION_GONE = "conversation gone"
    DAMAGED_LOG = "damaged log"
    UNSYNCED = "unsynced"  # it succeeded, and its files may not have reached the disk
    NOT_STARTED = "not started"
    NOT_FINISHED = "not finished"  # its command ended, and what had to follow went wrong
    BETWEEN_STEPS = "between steps"
    ADOPTED = "adopted"
    UNLOGGED = "no start logged"  # another program's log holds only results, and lacks this task
    MARKED_FAILED = "marked failed"
    SEEN_ELSEWHERE = "seen elsewhere"
    MAYBE_EDITED = "maybe an edited row"
    NOT_STORABLE = "value not storable"


class Verdict(_ShownAsText):
    """What a person, an inspection or a rule decides about a task."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RERUN = "rerun"
    CONTINUE = "continue"  # in an agent's own conversation
    HELD = "held"  # it cannot be told


class StopReason(_ShownAsText):
    """Why a runner started no more tasks."""

    FINISHED = ""
    LIMIT = "limit"
    SIGNAL = "signal"
    HALT = "halt"
    MAX_TASKS = "max tasks"
    UNTIL = "until"
    PAUSED = "paused"
    BUDGET = "budget"
    SUBMITTED = "submitted"  # the rest is with a provider
    JOB_ENDED = "job ended"  # a provider's job expired or was cancelled
    ASKED = "asked to stop"
    STORE_TROUBLE = "store"
    ERROR = "error"
    SPAWN_FAILED = "spawn failed"
    PARENT_DIED = "its process was killed"
    OUTPUT_CLOSED = "output closed"
    LEFT_LOOP = "the caller left its loop"
    BROKEN_POOL = "broken pool"
    # Nobody is left to give these, so whoever finds the runner gone does.
    DIED = "died"
    REBOOTED = "host went down"
    LOST_CONTACT = "lost contact"


# Short names for the members that loops over a million tasks compare with. Looking one up on its class is slow.
SUCCEEDED: Final = State.SUCCEEDED
FAILED: Final = State.FAILED
INTERRUPTED: Final = State.INTERRUPTED
NO_TRACE: Final = State.NO_TRACE
RUNNING: Final = State.RUNNING
RUN: Final = Next.RUN
WAIT: Final = Next.WAIT
INSPECT: Final = Next.INSPECT
PERSON: Final = Next.PERSON

STATES: Final = tuple(State)
CLEARED: Final = (RUN, WAIT)
"""The values of `next` that allow a start."""
NOT_IN_DOUBT: Final = (Cause.NOT_STARTED, Cause.BETWEEN_STEPS)
PRESUMED: Final = (Cause.RUNNER_DIED, Cause.LOST_CONTACT)
"""Causes that another process records, so the attempt's own result may still arrive."""
