"""Braces that look like a placeholder and are none of ours. Left as text, they would give every task one name."""

from __future__ import annotations

import re
from collections.abc import Sequence

# What may follow the opening brace, or a column's name or number, in GNU parallel (with --plus) or in rush.
_OTHER_TOOLS = r"""(?xs)
      [%/.:]+ | \+[/.]+           # {%.} {:} {..} {/..} {+/}
    | \#\# | 0[#%] | \?           # {##} {0#} {?}
    | [%/.:]* [\^@] \S.*          # {^.tar.gz} {@(\d+)}
    | :-.* | :\d+ (:\d+)?         # {:-default} {:2:3}
    | \#\#? [^\s#]+ | %%? [^\s%]+ # {#prefix} {%suffix}
    | //? [^\s/,]* / [^\s,]*      # {/old/new}
    | ,,? [A-Z]                   # {,A}
    | = .*                        # {= perl =}
    """
_EQUIVALENTS = {"%.": "{/.}", "?": "a number", "##": "a number"}
_REPEATS_BEFORE = r"(?:[\])]|\\[A-Za-z])\Z"
_MAY_REPEAT_BEFORE = r"""(?:[^\s/}'"]|[/'"^(] )\Z"""
_TAKES_PATTERNS = r"grep\b|\b(?:rg|ag|g?sed|[gmn]?awk|perl|rename|jq)\b|=~|regex|\bre\.\w+\("
_FIRST_COLUMN = r"\{(?:q:)?1[/.]*\}"
_OTHER_LANGUAGE_BEFORE = r"(?:[%^#]|(?<!\})@|\\[A-Za-z]*)\Z"


def is_from_another_tool(inside: str, columns: Sequence[str]) -> bool:
    """`inside` is the text between the braces, and `columns` has the names of the list's columns."""
    endings = [inside, inside.lstrip("-0123456789"), *map(inside.removeprefix, columns)]
    return any(re.fullmatch(_OTHER_TOOLS, ending) for ending in endings)


def instead_of(inside: str) -> str:
    if inside in _EQUIVALENTS:
        return f"Write {_EQUIVALENTS[inside]} instead."
    return "Work it out in a script, as in -c 'f={}; cmd \"${f%.tar.gz}\"'."


def is_repeat_count(before: str) -> bool:
    """Whether a number in braces after this text belongs to a regular expression, as in [0-9]{3}."""
    return bool(re.search(_REPEATS_BEFORE, before))


def may_be_repeat_count(before: str, command: str) -> bool:
    """As in `grep -E 'a{2}'`. But a command with a {1} counts columns, and its list has probably not been split."""
    has_patterns = re.search(_TAKES_PATTERNS, command) and not re.search(_FIRST_COLUMN, command)
    return bool(has_patterns and re.search(_MAY_REPEAT_BEFORE, before))


def is_in_another_language(before: str) -> bool:
    r"""Whether a word in braces after this text is another program's, as in %{http_code}, @{u} or \begin{table}."""
    return bool(re.search(_OTHER_LANGUAGE_BEFORE, before))
