"""The words of shell text as the shell would put them together: `"$DIR"/my\\ prompt.txt` is one file's name.

Nothing is run, so a word that needs a program's output stays as it is written.
"""

from __future__ import annotations

import os
import re

from fourstate.core.tasklist.shell_words import words_read

_LONGEST_PATH = 4096
_SPACE = "\N{OPEN BOX}"  # stands for a space inside a word
_OWN_FOLDER = r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}"""
_OWN_FOLDER_IN_FULL = rf"""\$\(cd (?:-- )?"?(?:{_OWN_FOLDER})"?[^()\n]{{0,30}}pwd(?: -P)?\)"""
_WORKING_FOLDER = r"\$\(pwd\)|`pwd`|\$PWD\b|\$\{PWD\}"
_VARIABLE = r"\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<braced>\w+)(?::?[-=](?P<default>[^{}\n]*)|:?\?[^{}\n]*)?\}"
_QUOTED_NAME = r"""(["'])([^"'`;&|()<>\n]*)\1"""
_ASSIGNMENT = r"(?:^|(?<=[\s;]))(\w+)=([^\s;]*)"
_PLAIN = r"""[^"'`$;&|()<>\n]*"""


def expanded_words(text: str, home: str) -> list[tuple[str, str]]:
    """As `words_read` gives them. `home` is the folder of the text's file."""
    folder = _as_one_word(home or ".")
    text = re.sub(f"{_OWN_FOLDER_IN_FULL}|{_OWN_FOLDER}", lambda _: folder, text)
    text = re.sub(_WORKING_FOLDER, ".", text).replace("\\ ", _SPACE)
    text = re.sub(_QUOTED_NAME, lambda found: _as_one_word(found[2]), text)
    words = words_read(_with_values(text))
    return [(before, word.replace(_SPACE, " ")) for before, word in words]


def _with_values(text: str) -> str:
    """Each variable gets what the text last gave it, or else its value in our environment."""
    values = dict(os.environ)

    def value_of(found: re.Match[str]) -> str:
        value = values.get(found["bare"] or found["braced"]) or found["default"]
        is_a_name = value and len(value) <= _LONGEST_PATH and re.fullmatch(_PLAIN, value)
        return _as_one_word(value) if is_a_name else found[0]

    commands = []
    for command in re.split(r"(?<=[;\n])", text):
        commands.append(re.sub(_VARIABLE, value_of, command))
        values.update(re.findall(_ASSIGNMENT, commands[-1]))
    return "".join(commands)


def _as_one_word(text: str) -> str:
    return text.replace(" ", _SPACE)
