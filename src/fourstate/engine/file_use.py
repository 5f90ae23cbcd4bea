"""What a step's commands are known to do to one of a task's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise, takewhile
from typing import Any

from fourstate.core.tasklist.shell_words import program_of, writes_next_word
from fourstate.engine.file_fields import is_built, paths_in

_NEVER_EDIT_A_FILE = r"""(?x) cat | wc | \w+sum | cksum | base64 | head | tail | cut | [ef]?grep | jq | [mg]?awk | iconv
    | (?:g|pi)(?:un)?z(?:ip)? | b(?:un)?zip2 | (?:un)?(?:xz|zstd) | \w*zcat | curl | sort | sed | du"""
_TAKE_ONLY_ITS_NAME = ("rm", "echo", "printf", "test", "[", "[[", "basename", "dirname", "mkdir", "ls", "stat")
_WRITE_ONLY_THEIR_LAST = ("cp", "mv", "scp", "rsync", "convert", "magick", "sox", "ffmpeg")
_READ_THEIR_FIRST = ("unzip", "pdftotext")
_PACKS = r"tar (?:-?[a-z]*c[a-z]*|--create) .+|zip (?:-\S+ )*[^-].*"  # the words before a file that goes in
_EDITORS = r"black|isort|ruff|\w+fmt|mogrify|optipng|jpegoptim|dos2unix|chmod|chown|touch|truncate|git|make"
_EDITING_OPTION = r"--(?:write|fix)|-{0,2}in-?place.*|-overwrite_original"
_IN_PLACE = r"-[a-zA-Z]*i.*"  # for the programs that follow
_TAKE_DASH_I = ("sed", "perl", "ruby", "yq", "clang-format")
_HIDES_THE_FILE = r"\$(?:[1-9@*]|FOURSTATE_ID)|xargs"


class FileUse(IntEnum):
    """Where the commands differ, the last of these counts."""

    NONE = 0
    READS = 1
    UNKNOWN = 2
    EDITS = 3


def use_of(commands: list[list[str]], input: Any, path: str) -> FileUse:
    path = os.path.normpath(path)
    return max((use for words in commands for use in _uses(words, input, path)), default=FileUse.NONE)


def names_an_output(commands: list[list[str]]) -> bool:
    """Whether they have an option for one, write to a file, or build a second path from the task."""
    words = [word for words in commands for word in words]
    writes = any(writes_next_word(word) and after != "/dev/null" for word, after in pairwise(words))
    return writes or any(word.startswith("--out") for word in words) or len(set(filter(is_built, words))) > 1


def _uses(words: list[str], input: Any, path: str) -> Iterator[FileUse]:
    program = os.path.basename(program_of(words))
    plain = takewhile(lambda word: not word.startswith(">"), words)
    operands = [at for at, word in enumerate(plain) if not word.isdigit() and not word.startswith("-")]
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        named = _path_named(input, word.rpartition("=")[2])
        is_target = writes_next_word(before) or (program in _WRITE_ONLY_THEIR_LAST and [at] == operands[-1:])
        if re.search(_HIDES_THE_FILE, word) or named.startswith(path + "/"):
            yield FileUse.UNKNOWN
        elif named == path and is_target and before != "-a":
            yield FileUse.EDITS
        elif named == path:
            yield FileUse.READS if before == "<" else _use_by(program, words, at)
        elif is_target and (word.startswith("$") or named == (os.path.dirname(path) or ".")):
            yield FileUse.UNKNOWN  # it may come to the same file
        elif is_built(word) and not is_target and program not in ("tar", "zip"):
            # A program that gets a part of the name may find the file.
            yield FileUse.UNKNOWN if _use_by(program, words, at) > FileUse.READS else FileUse.NONE


def _use_by(program: str, words: list[str], at: int) -> FileUse:
    """`at` is the file's place among the words."""
    takes_dash_i = any(os.path.basename(word) in _TAKE_DASH_I for word in words[:at])
    option = f"{_EDITING_OPTION}|{_IN_PLACE}" if takes_dash_i else _EDITING_OPTION
    if re.fullmatch(_EDITORS, program) or any(re.fullmatch(option, word) for word in words):
        return FileUse.EDITS
    if program in _TAKE_ONLY_ITS_NAME:
        return FileUse.NONE
    only_reads = (
        re.fullmatch(_NEVER_EDIT_A_FILE, program)
        or program in _WRITE_ONLY_THEIR_LAST
        or (program in _READ_THEIR_FIRST and all(word.startswith("-") for word in words[1:at]))
        or re.fullmatch(_PACKS, " ".join(words[:at]))
    )
    return FileUse.READS if only_reads else FileUse.UNKNOWN


def _path_named(input: Any, word: str) -> str:
    paths = [path for _, path in paths_in(input, word)] if is_built(word) else [word]
    return os.path.normpath(paths[0]) if paths and paths[0] else ""
