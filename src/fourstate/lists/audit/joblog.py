"""The file that GNU parallel writes with --joblog: a row for each job that ended."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from signal import SIGBUS

from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED
from fourstate.errors import UsageError
from fourstate.lists.audit.joblog_match import Job, match_jobs
from fourstate.lists.list_file import excerpt

HEADER = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
_ROW = re.compile(r"(\d{1,18})\t([^\t]*)\t(?:[^\t]*\t){4}(-?\d{1,9})\t(\d{1,9})\t(.*)")
_CRASH_SIGNALS = (4, 6, 7, 8, 11, SIGBUS)  # ILL, ABRT, BUS (10 on macOS), FPE and SEGV: it ended by itself
_STOPPED_EXITS = (-1, 129, 130, 137, 143)  # parallel's own kill; HUP, INT, KILL and TERM as a shell reports them
_SSH_LOST = 255


def read_joblog(blocks: Iterable[tuple[int, str]], states: dict[str, str], ids: Sequence[str]) -> int | None:
    """Fold the rows into `states`, and return the number of a torn last line."""
    jobs: list[Job] = []
    outcomes: list[str] = []
    torn_line = None
    for first, block in blocks:
        *lines, unended = block.replace("\r", "").split("\n")
        for line, text in enumerate(lines, first):
            if row := _ROW.fullmatch(text):
                jobs.append(Job(line, int(row[1]), row[5].replace("\0", "\n")))
                outcomes.append(_outcome(int(row[3]), int(row[4]), remote=row[2] != ":"))
            elif text.strip() and text != HEADER:
                raise UsageError(
                    f"line {line} is damaged: {excerpt(text)} is not a joblog row. "
                    "Mend or remove the line in a copy, and audit that."
                )
        # Even if it parses: task-1 may be what is left of task-10.
        if unended.strip() and unended != HEADER:
            torn_line = first + len(lines)
    for key, outcome in zip(match_jobs(jobs, ids), outcomes, strict=True):
        if key.strip():
            states[key] = outcome
    return torn_line


def _outcome(exit_code: int, signal: int, remote: bool) -> str:
    if signal:
        return FAILED if signal in _CRASH_SIGNALS else INTERRUPTED
    if exit_code in _STOPPED_EXITS or (remote and exit_code == _SSH_LOST):
        return INTERRUPTED
    return FAILED if exit_code else SUCCEEDED
