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
_BACKTICKS = r"`([^`\n]*)`"
_OWN_NAME = r"""(?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?"""
_OWN_PATH = rf"""\$\((?:realpath|readlink -[fe]) {_OWN_NAME}\)"""
_OWN_FOLDER = rf"""\$\(dirname {_OWN_NAME}\)|\$\{{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}}"""
_FOLDER_IN_FULL = r"""\$\((?:cd (?:-P )?(?:-- )?([^\s()]+) [^()\n]{0,30}pwd(?: -P)?|realpath ([^\s()]+))\)"""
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
    return [(before, word.replace(_SPACE, " ")) for one in dict.fromkeys(readings) for before, word in words_read(one)]


def _with_folders(text: str, home: str) -> str:
    """Put in the folders that scripts commonly ask a program for."""
    text = re.sub(_BACKTICKS, r"$(\1)", text)
    text = re.sub(_OWN_PATH, "$0", text)
    text = re.sub(_OWN_FOLDER, lambda _: _as_one_word(home or "."), text)
    text = re.sub(_FOLDER_IN_FULL, lambda found: (found[1] or found[2]).replace('"', ""), text)
    if _TOP_OF_REPOSITORY in text:
        text = text.replace(_TOP_OF_REPOSITORY, _top_of_repository())
    return re.sub(_WORKING_FOLDER, ".", text)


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
