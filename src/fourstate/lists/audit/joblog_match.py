"""Which task each joblog row was for.

A row's Seq is a position in the list as it was then, so it proves nothing about the list as it is now.
The command does: learn where in the commands the argument stands, and read it from there.
"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourstate.errors import UsageError
from fourstate.lists.list_file import excerpt

_SAMPLE = 16
_MOST_COMMANDS = 4  # one joblog can span runs of different commands
_MOST_PLACES = 24
_BARE = re.compile(r"[-_.+a-zA-Z0-9/]+")
_MID_WORD = re.compile(r"(?<=\d)\d|(?<=[^\W\d_])[^\W\d_]")  # between two digits or two letters
_ARGUMENT = r"""((?:'[^']*+'|"'"|\\.|[^\s'"\\])+?)"""


class Job(NamedTuple):
    line: int
    seq: int
    command: str


def match_jobs(jobs: list[Job], ids: Sequence[str]) -> list[str]:
    """Each job's task. One that has left the list still gets its argument as its id."""
    listed = set(ids) if jobs else set()
    if any(job.command in listed for job in jobs):  # the list's lines were themselves the commands
        return [job.command for job in jobs]
    found: dict[int, str] = {}
    left = jobs
    for _ in range(_MOST_COMMANDS):
        place = _learn_place(left[:: len(left) // _SAMPLE + 1], ids, listed) if left else None
        if place is None:
            break
        found |= {job.line: key for job in left if (key := _argument(place, job)) is not None}
        left = [job for job in left if job.line not in found]
    for job in left:
        key = _at_seq(job, ids)
        if key is None or not _mentions(job.command, key):
            there = "the list has no such task" if key is None else f"that task is {excerpt(key)}"
            raise UsageError(
                f"line {job.line} cannot be matched to the list: job {job.seq} ran {excerpt(job.command)}, "
                f"and {there}. Audit with the list that parallel was given."
            )
        found[job.line] = key
    return [found[job.line] for job in jobs]


def _at_seq(job: Job, ids: Sequence[str]) -> str | None:
    return ids[job.seq - 1] if 0 < job.seq <= len(ids) else None


def _spans(command: str, key: str) -> Iterator[tuple[int, int]]:
    """Where the key stands in the command, quoted as parallel quotes, and not inside a word or number."""
    quoted = ("'" + key.replace("'", "'\"'\"'") + "'").removeprefix("''").removesuffix("''")
    forms = [quoted, key if _BARE.fullmatch(key) else re.sub(r"([^-\w.+/])", r"\\\1", key)]  # or escaped
    for form in forms:
        start = -1
        while (start := command.find(form, start + 1)) >= 0:
            if not (_MID_WORD.match(command, start) or _MID_WORD.match(command, start + len(form))):
                yield start, start + len(form)


def _mentions(command: str, key: str) -> bool:
    """Whether the command holds the key, or has its {.}, {/} or {/.} as a whole word."""
    name = posixpath.basename(key)
    parts = {name, posixpath.splitext(name)[0], posixpath.splitext(key)[0]} - {""}
    return any(_spans(command, key)) or any(
        f" {command} "[start] == f" {command} "[end + 1] == " "
        for part in parts
        for start, end in _spans(command, part)
    )


def _argument(place: re.Pattern[str], job: Job) -> str | None:
    match = place.search(job.command)
    if match is None:
        return None
    return match[1] if _BARE.fullmatch(match[1]) else "".join(shlex.split(match[1]))


def _places(job: Job, ids: Sequence[str]) -> Iterator[str]:
    """Patterns for each listed id in the command, by the text before it and by the text after it."""
    command = job.command
    plain = command.replace("'\"'\"'", "'").replace('"\'"', "'")
    unescaped = command.replace("\\", "")
    keys = [key for key in ids if key in plain or key in unescaped]
    keys.sort(key=len, reverse=True)
    spans = [span for key in keys[:_MOST_PLACES] for span in _spans(command, key)][:_MOST_PLACES]
    for start, end in spans:
        if any(a <= start and end <= b and b - a > end - start for a, b in spans):
            continue
        before = command[:start]
        after = command[end:]
        word_start = re.split(r"\s", before)[-1]
        word_end = re.split(r"\s", after)[0]
        yield rf"\A{re.escape(before)}{_ARGUMENT}{re.escape(word_end)}(?!\S)"
        yield rf"(?<!\S){re.escape(word_start)}{_ARGUMENT}{re.escape(after)}\Z"


def _learn_place(sample: list[Job], ids: Sequence[str], listed: set[str]) -> re.Pattern[str] | None:
    several = len({job.command for job in sample}) > 1
    ranked = []
    for pattern in dict.fromkeys(pattern for job in sample for pattern in _places(job, ids)):
        place = re.compile(pattern)
        read = [(job, key) for job in sample if (key := _argument(place, job)) is not None]
        keys = {key for _, key in read}
        in_order = sum(key == _at_seq(job, ids) for job, key in read)
        # A fixed word of the command can be on the list too (the 1 of `sleep 1`), but it does not vary.
        last_word = all(job.command.endswith((f" {key}", f" '{key}'")) for job, key in read)
        if keys & listed and (len(keys) > 1 if several else in_order or last_word):
            not_job_number = not several or any(key != str(job.seq) for job, key in read)
            ranked.append(((not_job_number, len(keys & listed), in_order, pattern.startswith(r"\A")), place))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None
