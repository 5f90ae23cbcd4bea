"""GNU parallel joins a command's words, pastes quoted values in, and has a shell read the whole again. We do neither.

Our reading is nearly always the one that was meant, so nothing is refused. Somebody who types `:::` is told where it
gives another result.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence

from fourstate.core.records import Work
from fourstate.core.tasklist.rows import Item
from fourstate.lists.list_file import ListFile, excerpt
from fourstate.templates.placeholders import Filling, Vocabulary, marked
from fourstate.templates.shell.outline import Quoting
from fourstate.templates.shell_habits import word_changed_by_a_shell

_LEFT_BARE_BY_PARALLEL = r"(?a)[-+./\w]+"
_PARALLELS_PLACEHOLDER = r"\{(-?\d+)?(\.|/|//|/\.)?\}|\{[#%]\}"


def note_on_quoting(work: Work, content: ListFile) -> str | None:
    if work.agent:
        return None
    if work.script is not None:
        return _note_on_braces([work.script], content) or _note_on_script(work.script, content)
    return _note_on_braces(work.words, content) or _note_on_words(work.words)


def _note_on_braces(texts: Iterable[str], content: ListFile) -> str | None:
    vocabulary = Vocabulary(content.columns)
    for text in texts:
        if found := re.search(_PARALLELS_PLACEHOLDER, marked(vocabulary.parse(text))):
            return f"The {found[0]} in {excerpt(text)} stays text, where GNU parallel would fill it in."
    return None


def _note_on_words(words: Sequence[str]) -> str | None:
    if (word := word_changed_by_a_shell(words)) is None:
        return None
    return (
        f"{shlex.quote(word)} is one argument, just as it is, as under GNU parallel's -q. "
        "To have a shell read it again, as parallel otherwise does, use -c."
    )


def _note_on_script(text: str, content: ListFile) -> str | None:
    from fourstate.templates.script import Script

    outline = Script(Vocabulary(content.columns).parse(text)).outline
    if not outline.placeholders and re.search(r"(?<!\\)[;&]\s*\Z", text):
        return "Each value goes to the script's last command. GNU parallel would run it as a command of its own."
    for placeholder, quoting in zip(outline.placeholders, outline.quotings, strict=True):
        if quoting in (Quoting.BARE, Quoting.COMMENT):
            continue
        for value in map(placeholder.fill, _fillings(content.items)):
            if _is_changed_by_parallel(value, quoting):
                return (
                    f"{placeholder} inside quotes is the value itself, such as {excerpt(value)}. GNU parallel would "
                    "put its own quotes inside yours. Outside quotes, it means the same in both."
                )
    return None


def _fillings(items: Iterable[Item]) -> Iterable[Filling]:
    return (Filling("id", item) for item in items)


def _is_changed_by_parallel(value: str, quoting: Quoting) -> bool:
    if quoting is Quoting.SINGLE:  # its quotes undo the script's, which leaves the value bare
        return shlex.quote(value) != value
    return not re.fullmatch(_LEFT_BARE_BY_PARALLEL, value)
