"""GNU parallel hands its command to a shell, and we do not. This finds shell syntax in a command after `--`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from fourstate.core.spelling import either, how_to_use_a_shell
from fourstate.errors import UsageError
from fourstate.templates.placeholders import Vocabulary
from fourstate.templates.programs import code_in, mentions_a_language, program_name

_OPERATOR = r"&&|\|\||\|&?|;|<|[12&]?>>?(&[12]|[^\s<>=]*[./}][^\s<>]*)?|<\{[^\s<>]*|[\w{}./#%-]*[\w}];"
_INSIDE_A_WORD = r" (>>?|\||&&|\|\|) |\$\(|\$\{?[A-Za-z_]\w*\}?|`[^`]+`|^~/|\\\\"
_BESIDE_A_PLACEHOLDER = r"(?<=\})(>>?|&&|\|\|?)(?=[\w{./])"
_READ_BY_A_SHELL = r"""[\s|&;<>()$`'"\\]|^[~#]|^$"""
_RANGE = r"\{\w+\.\.\w+\}"
_PLACEHOLDER = r"\{[\w./#%-]*\}"
_PATH_PATTERN = r"[\w./-]*(\*|\{[\w.-]*,[\w.,-]*\})[\w.*/-]*"
_PARTS_OF_THE_LINE = r"\{[./]*\}( +\S*\{[./]*\}\S*)+"
_OPTION_AND_VALUE = r"--?[A-Za-z][\w:-]* \S"
_SPECIAL_TO_A_SHELL = frozenset("&|;<>$`~*'\"\\, ")
_HAVE_OPERATORS_OF_THEIR_OWN = {"expr", "test", "[", "find", "fd", "tr", "tmux", "xargs"}
_TAKE_A_PATTERN_FIRST = r"z?[ef]?grep|rg|ag"
_TAKES_A_SEPARATOR = r"-[dFst]|--[\w-]*(sep|delim|pattern|regex|prefix|suffix)[\w-]*"
_PARALLEL_VARIABLE = r"\$\{?(PARALLEL_(SEQ|JOBSLOT|TMP|PID))\b"
_OUR_VARIABLE = {"SEQ": "{#}", "JOBSLOT": "{%} or $FOURSTATE_SLOT", "TMP": "$(mktemp)", "PID": "$PPID"}


def check_typed_command(words: Sequence[str], vocabulary: Vocabulary) -> None:
    """Refuses a word that a shell would take for an operator, and warns of shell syntax inside a word."""
    if not _SPECIAL_TO_A_SHELL.intersection("".join(words[1:])):
        return
    if program_name(words[0]) in _HAVE_OPERATORS_OF_THEIR_OWN and not _goes_on_after_a_test(words):
        return
    given = either(command="a command after --", library="a list of words")
    in_code = {at for code in code_in(words) for at in code.positions}
    operators = [at for at in range(1, len(words)) if at not in in_code and _is_operator(words, at)]
    if operators:
        for_shell = " ".join(word if at in operators else _quoted(word) for at, word in enumerate(words))
        as_text = " ".join(map(_quoted, words))
        for_shell = either(command=f"-c {shlex.quote(for_shell)}", library=repr(for_shell))
        as_text = either(command=f"-c {_in_double_quotes(as_text)}", library=repr(as_text))
        raise UsageError(
            f"No shell reads {given}, so {program_name(words[0])} would be given {words[operators[0]]!r} "
            "as an argument. Nothing ran.\n"
            f"  For the shell's meaning:  {for_shell}\n"
            f"  For an argument:          {as_text}"
        )
    may_be_code = bool(in_code) or mentions_a_language(" ".join(words))
    for word in words[1:]:
        if syntax := _shell_syntax_in(word, may_be_code):
            vocabulary.warn(
                f"No shell reads {given}, so the {syntax} in it is passed on as text. "
                f"For the shell's meaning, {how_to_use_a_shell()}."
            )


def _goes_on_after_a_test(words: Sequence[str]) -> bool:
    """As in `[ -f {} ] || echo missing`. To a test itself, && or || can only be text to compare."""
    if program_name(words[0]) not in ("test", "["):
        return False
    return any(words[at] in ("&&", "||") and not words[at - 1].endswith("=") for at in range(3, len(words) - 1))


def _shell_syntax_in(word: str, may_be_code: bool) -> str | None:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[0]
    if may_be_code:
        return None
    if found := re.search(_INSIDE_A_WORD, word) or re.search(_BESIDE_A_PLACEHOLDER, word):
        return found[0].strip()
    if re.fullmatch(_PARTS_OF_THE_LINE, word) or re.match(_OPTION_AND_VALUE, word):
        return f"blank after {word.split()[0]}"
    filled = re.sub(_PLACEHOLDER, "x", word)
    if not re.fullmatch(_PATH_PATTERN, filled):
        return None
    from glob import iglob

    return word if filled != word or any(iglob(word)) else None


def word_changed_by_a_shell(words: Sequence[str]) -> str | None:
    """An argument that a shell would split or unescape, though it has no syntax that `check_typed_command` tells of."""
    in_code = {at for code in code_in(words) for at in code.positions}
    may_be_code = bool(in_code) or mentions_a_language(" ".join(words))
    arguments = [at for at in range(1, len(words)) if at not in in_code]
    if any(_is_operator(words, at) or _shell_syntax_in(words[at], may_be_code) for at in arguments):
        return None
    return next((words[at] for at in arguments if _is_changed_by_a_shell(words[at])), None)


def _is_changed_by_a_shell(word: str) -> bool:
    from glob import iglob

    filled = re.sub(_PLACEHOLDER, "x", word)
    if re.search(_READ_BY_A_SHELL, filled) or re.search(_RANGE, word):
        return True
    return any(path != filled for path in iglob(filled))


def check_variables(text: str) -> None:
    if "PARALLEL_" in text and (found := re.search(_PARALLEL_VARIABLE, text)):
        raise UsageError(f"${found[1]} is GNU parallel's, and would be empty here. Use {_OUR_VARIABLE[found[2]]}.")


def _is_operator(words: Sequence[str], at: int) -> bool:
    word = words[at]
    if not re.fullmatch(_OPERATOR, word):
        return False
    if word.endswith(";") and (at == len(words) - 1 or words[at - 1].startswith("-")):
        return False
    # A short option says too little of `>`, as `gzip -d > out` shows.
    if re.fullmatch(_TAKES_A_SEPARATOR, words[at - 1]) and (word == "|" or words[at - 1].startswith("--")):
        return False
    is_first_operand = all(before.startswith("-") or before.isdigit() for before in words[1:at])
    return not (is_first_operand and re.fullmatch(_TAKE_A_PATTERN_FIRST, program_name(words[0])))


def _quoted(word: str) -> str:
    """Placeholders need no quotes."""

    return word if re.fullmatch(r"[\w{}./#%:=+@,-]+", word) else shlex.quote(word)


def _in_double_quotes(text: str) -> str:
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'
