"""Other programs' logs, and the four states that they give a list."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO

import msgspec

from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED
from fourstate.errors import UsageError
from fourstate.lists.audit.joblog import HEADER, read_joblog
from fourstate.lists.audit.jsonlog import JsonLog
from fourstate.lists.audit.vocabulary import LogVocabulary, build_vocabulary

__all__ = ["Audit", "ForeignLog", "LogVocabulary", "audit", "build_vocabulary", "read_log"]

MAX_LINE = 256_000_000
_BLOCK = 1 << 16
# An attempt that never ended is in doubt whatever another did, and a success must not be run again.
_PRECEDENCE = (INTERRUPTED, SUCCEEDED, FAILED)


class ForeignLog(msgspec.Struct):
    path: str
    states: dict[str, str]
    """Each logged id's last state: succeeded, failed or interrupted."""
    has_starts: bool
    """If not, a task that the log lacks may have acted."""
    torn_line: int | None = None


class Audit(msgspec.Struct):
    """The four id lists are in the list's order."""

    succeeded: list[str]
    failed: list[str]
    interrupted: list[str]
    no_trace: list[str]
    counts: dict[str, int]
    unlisted: dict[str, str]
    """The state of each id that is logged but not listed."""
    several_logs: dict[str, dict[str, str]]
    """For each id that more than one log started, its state in each."""
    logs: list[str]
    torn_lines: dict[str, int]
    without_starts: list[str]
    """The logs that hold no starts. If there is one, a task with no trace may have acted."""
    caveats: list[str] = []

    @property
    def exit_code(self) -> int:
        if self.no_trace and not self.without_starts:
            return 75
        if self.interrupted or self.no_trace or INTERRUPTED in self.unlisted.values():
            return 3
        return 1 if self.failed else 0


def read_log(
    path: str | os.PathLike[str], vocabulary: LogVocabulary | None = None, ids: Sequence[str] = ()
) -> ForeignLog:
    """A JSON Lines log or a GNU parallel joblog. A joblog names no tasks, so it needs the list's `ids`."""
    return _fold(os.fspath(path), vocabulary, ids, {})


def audit(ids: Sequence[str], logs: Sequence[str | os.PathLike[str]], vocabulary: LogVocabulary | None = None) -> Audit:
    """Set a list against its logs. Changes nothing."""
    named: dict[str, str] = {}
    for given in logs:
        named.setdefault(os.path.realpath(given), os.fspath(given))
    paths = list(named.values())
    if not paths:
        raise UsageError("there is no log to audit. Name one after the list.")
    states: dict[str, str] = dict.fromkeys(ids, NO_TRACE)
    listed = len(states)
    # The first log goes straight into `states`, so that a million ids are held once.
    read = [_fold(paths[0], vocabulary, ids, states), *(read_log(p, vocabulary, ids) for p in paths[1:])]
    several = _overlaps(read)
    for log in read[1:]:
        states.update(log.states)
    for key, each in several.items():
        states[key] = min(each.values(), key=_PRECEDENCE.index)
    groups: dict[str, list[str]] = {SUCCEEDED: [], FAILED: [], INTERRUPTED: [], NO_TRACE: []}
    in_order = iter(states.items())
    for key, state in islice(in_order, listed):
        groups[state].append(key)
    result = Audit(
        succeeded=groups[SUCCEEDED],
        failed=groups[FAILED],
        interrupted=groups[INTERRUPTED],
        no_trace=groups[NO_TRACE],
        counts={state: len(keys) for state, keys in groups.items()} | {RUNNING: 0},
        unlisted=dict(in_order),
        several_logs=several,
        logs=paths,
        torn_lines={log.path: log.torn_line for log in read if log.torn_line},
        without_starts=[log.path for log in read if not log.has_starts],
    )
    result.caveats = list(_caveats(result))
    return result


def _overlaps(logs: list[ForeignLog]) -> dict[str, dict[str, str]]:
    first = logs[0]
    owners: dict[str, ForeignLog] = {}
    several: dict[str, dict[str, str]] = {}
    for log in logs[1:]:
        for key, state in log.states.items():
            owner = first if first.states.get(key, NO_TRACE) != NO_TRACE else owners.setdefault(key, log)
            if owner is not log:
                several.setdefault(key, {owner.path: owner.states[key]})[log.path] = state
    return several


def _caveats(result: Audit) -> Iterator[str]:
    yield (
        f"Logs read: {', '.join(result.logs)}. 'no trace' means no line there; "
        "it says nothing of another process that may have taken the task."
    )
    if result.interrupted or INTERRUPTED in result.unlisted.values():
        yield "A log cannot tell whether a started task is still alive: an interrupted one may be running."
    for path in result.without_starts:
        yield (
            f"{path} holds no starts, only results, as a GNU parallel joblog does. "
            "A task missing from it may have acted, or may still be running."
        )
    for path, line in result.torn_lines.items():
        yield f"{path}: the last line ({line}) is torn, so what it was recording is not counted."
    if result.unlisted and not (result.succeeded or result.failed or result.interrupted):
        yield "No logged id is on the list. Check that these logs belong to it, and --id or --id-field."


def _fold(path: str, vocabulary: LogVocabulary | None, ids: Sequence[str], states: dict[str, str]) -> ForeignLog:
    try:
        with open(path, "rb") as file:
            rest = _blocks(file)
            first = next(rest)
            blocks = chain([first], rest)
            if first[1].startswith(HEADER):
                return ForeignLog(path, states, False, read_joblog(blocks, states, ids))
            log = JsonLog(vocabulary or LogVocabulary(), states, ids)
            log.read(blocks)
            return ForeignLog(path, states, log.has_starts, log.torn_line)
    except OSError as error:
        raise UsageError(f"{path}: cannot read the log: {error.strerror or error}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _blocks(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with its first line's number, and last whatever has no line end."""
    import webencodings

    held: list[str] = []
    line = 1
    size = 0
    try:
        # Bad bytes are kept apart, not refused here: a cut can fall inside the last character.
        texts = webencodings.iter_decode(iter(lambda: file.read(_BLOCK), b""), "utf-8", "surrogateescape")[0]
        for text in texts:
            whole, end, tail = text.rpartition("\n")
            if end:
                yield line, "".join([*held, whole, end])
                line += text.count("\n")
                held = []
                size = 0
            held.append(tail)
            size += len(tail)
            if size > MAX_LINE:
                raise UsageError(f"line {line} is over {MAX_LINE // 1_000_000} MB, so this is not a log.")
    except UnicodeDecodeError as error:
        raise UsageError(f"after line {line} it is not valid {error.encoding}. Save it as UTF-8.") from None
    yield line, "".join(held)
