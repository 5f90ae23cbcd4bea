"""A rough reading of shell text: enough to tell which files it may name, without loading the shell parser."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby, pairwise

from fourstate.core.records import Work
from fourstate.core.tasklist.likeness import is_launcher

COMMAND_START = ""
INSTALLED = ("/usr/", "/bin/", "/sbin/", "/opt/", "/nix/", "/snap/")  # an upgrade is not an edit of the job
_TOKEN = re.compile(r"""(?P<start>[;&|(`\n]|\b(?:then|do|else|if)\s)|>+\|?|<+|[^\s'"`;&|()<>]+""")
_WRITES_NEXT_WORD = re.compile(r">+\|?|-o|--out(?:put)?|tee|-a")
_READ_UNASKED = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}


def first_step_text(work: Work) -> str:
    if work.script is not None:
        return work.script
    return " ".join(f'"{word}"' if " " in word else word for word in work.words)


def has_shell_shebang(text: str) -> bool:
    return re.match(r"#!.*sh\b", text) is not None


def without_comments(script: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", script)


def _tokens(text: str) -> list[str]:
    return [COMMAND_START if found["start"] else found[0] for found in _TOKEN.finditer(text.replace("\\\n", " "))]


def writes_next_word(word: str) -> bool:
    return _WRITES_NEXT_WORD.fullmatch(word) is not None


def words_written(text: str) -> set[str]:
    return _written_among(pairwise(_tokens(text)))


def _written_among(pairs: Iterable[tuple[str, str]]) -> set[str]:
    return {word for before, word in pairs if writes_next_word(before)}


def words_read(text: str) -> list[tuple[str, str]]:
    """Each word, after the one before it or `COMMAND_START`. Those that the text plainly writes to are left out.

    A file that a program reads unasked, as make does its Makefile, is added as if it followed `-f`.
    """
    pairs = dict.fromkeys(pairwise([COMMAND_START, *_tokens(text)]))
    written = _written_among(pairs)
    commands = commands_in(text)
    for program, *arguments in commands:
        if program == "cat":  # it reads them all, not only the first
            pairs.update(dict.fromkeys((program, word) for word in arguments))
    words = [(before, word) for before, word in pairs if word and word not in written and word.isprintable()]
    for program in dict.fromkeys(map(program_of, commands)):
        words += [("-f", name) for name in _READ_UNASKED.get(program.rpartition("/")[2], ())]
    return words


def commands_in(text: str) -> list[list[str]]:
    return [list(words) for is_start, words in groupby(_tokens(text), COMMAND_START.__eq__) if not is_start]


def program_of(command: list[str]) -> str:
    """What does the command's work: `job.py` in `nice python3 -u job.py`."""
    return next((word for word in command if not is_launcher(word)), "")


def programs_in(text: str) -> list[str]:
    return list(dict.fromkeys(map(program_of, commands_in(text))))


def folders_entered(words: list[tuple[str, str]]) -> list[str]:
    return [word for before, word in words if before in ("cd", "pushd") or (before == "-C" and not word.isdigit())]
