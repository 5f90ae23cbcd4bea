"""When two commands that were typed differently are probably the same job."""

from __future__ import annotations

import re

from fourstate.core.records import Work
from fourstate.core.spelling import describe

# A program that only starts another, or one of such a program's own options and numbers.
_LAUNCHERS = frozenset(
    {
        "sh", "bash", "dash", "zsh", "ksh", "node", "deno", "bun", "Rscript", "npx", "uv", "uvx", "poetry", "pipx",
        "run", "env", "sudo", "doas", "nice", "ionice", "nohup", "setsid", "stdbuf", "timeout", "time", "exec",
        "command", "caffeinate",
    }
)  # fmt: skip
_LAUNCHER = re.compile(r"(?:python|pypy|perl|ruby|php)[\d.]*|-.*|\w+=.*|[\d.]+[smhd]?")
_ONLY_PRINT = ("echo", "printf")


def purpose_of(work: Work) -> str:
    """The command without its folders, since from cron the same job is typed with full paths."""
    return " ".join(word.rpartition("/")[2] for word in re.split(r"[\s'\"]+", describe(work)) if word)


def is_launcher(word: str) -> bool:
    name = word.rpartition("/")[2]
    return name in _LAUNCHERS or _LAUNCHER.fullmatch(name) is not None


def essence_of(work: Work) -> list[str]:
    """The words of its purpose from the program that does the job: `nice sh ./send.sh {}` comes to `send.sh`."""
    words = [word for word in purpose_of(work).split() if word != "{}"]
    first = next((at for at, word in enumerate(words) if not is_launcher(word)), 0)
    return words[first:]


def is_same_job(one: Work, other: Work, *, whatever_arguments: bool) -> bool:
    """Whether they differ only in how the program is started or, with `whatever_arguments`, run the same script."""
    short, long = sorted((essence_of(one), essence_of(other)), key=len)
    if not short:
        return not long
    if short[0] == long[0]:
        return short == long or (whatever_arguments and "." in short[0])
    return long[-len(short) :] == short and long[0] not in _ONLY_PRINT
