"""The words of shell text as the shell would put them together: `"$DIR"/my\\ prompt.txt` is one file's name.

Nothing is run, so a word that needs a program's output stays as it is written.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, MutableMapping

from fourstate.core.tasklist.shell_words import words_read

_LONGEST_PATH = 4096
_SPACE = "\N{OPEN BOX}"  # stands for a space inside a word
_THIS_SCRIPT = "\N{PLACE OF INTEREST SIGN}"  # only its folder matters
_BACKTICKS = r"`([^`\n]*)`"
_OWN_NAME = r"\$(?:0|BASH_SOURCE)\b|\$\{(?:0|BASH_SOURCE(?:\[0\])?)(%/\*)?\}"
_PATH = r"(?:-- )?([^\s()]+)"
_FOLDER_OF = rf"\$\(dirname {_PATH}\)"
_IN_FULL = rf"\$\((?:cd (?:-P )?{_PATH} [^()\n]{{0,30}}pwd(?: -P)?|(?:realpath|readlink -[fe]) {_PATH})\)"
_DEEPEST = 4  # of such calls inside each other
_WORKING_FOLDER = r"\$\(pwd\)|\$PWD\b|\$\{PWD\}"
_TOP_OF_REPOSITORY = "$(git rev-parse --show-toplevel)"
_VARIABLE = r"""(?x) \$(?P<bare>[A-Za-z_]\w*)
    | \$\{(?P<braced>\w+) (?: \[@\] | :?\?[^{}\n]* | :?(?P<sign>[-=])(?P<default>(?:[^{}\n]|\{[^{}\n]*\})*) )? \}"""
_QUOTED_NAME = r"""(["'])([^"'`;&|()<>\n]*)\1"""
_ASSIGNMENT = r"(?<!\S)(\w+)=(?:\(([^()]*)\)|([^\s;]*))"
_LOOP = r"\bfor +(\w+) +in +([^;\n]*)"
_PLAIN = r"""[^"'`$;&|()<>\n]+"""


def expanded_words(text: str, home: str, given: MutableMapping[str, str]) -> list[tuple[str, str]]:
    """As `words_read` gives them. `home` is the folder of the text's file.

    `given` has what the job has assigned to its variables so far, and gains what this text assigns.
    """
    text = _with_folders(text, home).replace("\\ ", _SPACE)
    text = re.sub(_QUOTED_NAME, lambda found: _as_one_word(found[2]), text)
    outside = {name: _as_one_word(value) for name, value in os.environ.items()}
    # An assignment may be in a branch that is not taken, so a variable's value outside counts as well.
    readings = (_with_assignments(text, outside, given), _with_values(text, outside, {}))
    return [(before, _as_a_name(word)) for one in dict.fromkeys(readings) for before, word in words_read(one)]


def _with_folders(text: str, home: str) -> str:
    """Put in the folders that scripts commonly ask a program for."""
    text = re.sub(_BACKTICKS, r"$(\1)", text)
    folder = _as_one_word(home or ".")
    text = re.sub(_OWN_NAME, lambda found: folder if found[1] else f"{folder}/{_THIS_SCRIPT}", text)
    text = re.sub(_WORKING_FOLDER, ".", text)
    if _TOP_OF_REPOSITORY in text:
        text = text.replace(_TOP_OF_REPOSITORY, _top_of_repository())
    for _ in range(_DEEPEST):
        text = re.sub(_FOLDER_OF, lambda found: found[1].replace('"', "") + "/..", text)
        text = re.sub(_IN_FULL, lambda found: (found[1] or found[2]).replace('"', ""), text)
    return text


def _top_of_repository() -> str:
    folders = ("." + "/.." * depth for depth in range(os.getcwd().count("/")))
    return next((folder for folder in folders if os.path.exists(f"{folder}/.git")), ".")


def _with_assignments(text: str, outside: Mapping[str, str], given: MutableMapping[str, str]) -> str:
    commands = []
    for written in re.split(r"(?<=[;\n])", text):
        command = _with_values(written, outside, given)
        given.update((name, array or word) for name, array, word in re.findall(_ASSIGNMENT, command))
        given.update(re.findall(_LOOP, command))
        commands.append(command)
    return "".join(commands)


def _with_values(text: str, outside: Mapping[str, str], given: MutableMapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        name = found["bare"] or found["braced"]
        value = given.get(name) or outside.get(name) or _with_values(found["default"] or "", outside, given)
        if found["sign"] == "=":
            given[name] = value
        return value if len(value) <= _LONGEST_PATH and re.fullmatch(_PLAIN, value) else found[0]

    return re.sub(_VARIABLE, value_of, text)


def _as_one_word(text: str) -> str:
    return text.replace(" ", _SPACE)


def _as_a_name(word: str) -> str:
    """`a.txt/..` is the folder of that file."""
    name = word.replace(_SPACE, " ")
    return os.path.normpath(name) if "/.." in name else name
