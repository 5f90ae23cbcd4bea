"""Errors. Each message says what happened, what is known, and what to do next."""

from __future__ import annotations


class FourstateError(Exception):
    """The base of every error that fourstate raises on purpose."""

    exit_code = 1


class UsageError(FourstateError, ValueError):
    """Bad usage or input. Nothing ran and nothing changed."""

    exit_code = 2


class Changed(UsageError):
    """The inputs or the work differ from what earlier attempts were given."""


class EmptyList(UsageError):
    """A list has no task. For a pipe, that is how its writer says that there is nothing to do."""

    is_piped = False


class StoreError(FourstateError):
    """The store is damaged, unreachable or not writable, so nothing more starts."""

    exit_code = 74


class Unreachable(StoreError):
    """The store's server did not answer. An append that raised this may have been committed."""


class DamagedLog(StoreError):
    """The log fails its checks somewhere before its final commit."""


class Busy(FourstateError):
    """Another process is working on the batch."""

    exit_code = 75


class Incomplete(FourstateError):
    """Every task's value was asked for, and some tasks have none."""


class Interrupted(BaseException):
    """A signal ended the command while it had no task in hand."""

    def __init__(self, number: int) -> None:
        self.number = number


def missing_extra(extra: str, needed_by: str) -> UsageError:
    return UsageError(
        f"{needed_by} needs fourstate's `{extra}` extra. Install fourstate again as you did before, with [{extra}] "
        f'after its path. In a clone, that is: pip install ".[{extra}]" (or: uv tool install ".[{extra}]").'
    )
