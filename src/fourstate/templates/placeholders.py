"""Finding the placeholders in a text, and reading their values from a task."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.raw_bytes import to_os
from fourstate.core.spelling import either, option
from fourstate.core.tasklist.path_forms import PATH_FORMS
from fourstate.core.tasklist.rows import Item, column_key, numbered_columns
from fourstate.errors import UsageError
from fourstate.templates import lookalikes

MARK = "\0"
"""Stands for a placeholder in a script's text. No real script can hold it."""


class Filling(Struct, frozen=True):
    """All that a placeholder can say of a task."""

    id: str
    item: Item
    number: int = 1
    slot: int = 1


Reader = Callable[[Filling], str]


class Placeholder(Struct, frozen=True):
    name: str
    read: Reader
    quoted: bool = False
    read_whole: Reader | None = None  # the line or cell that it is taken from
    is_operand: bool = False  # it begins an argument, where a leading dash would make an option

    def as_operand(self) -> Placeholder:
        return replace(self, is_operand=self.read_whole is not None)

    def __str__(self) -> str:
        return f"{{q:{self.name}}}" if self.quoted else f"{{{self.name}}}"

    def fill(self, task: Filling) -> str:
        value = to_os(self.read(task))
        if self.is_operand and value[:1] == "-" and self._is_from_a_path(task):
            value = f"./{value}"
        return shlex.quote(value) if self.quoted else value

    def _is_from_a_path(self, task: Filling) -> bool:
        """Any other value may well be meant as an option, or be a negative number."""
        return self.read_whole is not None and os.path.lexists(to_os(self.read_whole(task)))


class Gap(str):
    """The space between the cells that one `{}` stands for. In a command, it ends an argument."""

    __slots__ = ()


Parts = list[str | Placeholder]
ID = Placeholder("id", lambda task: task.id)
_COUNTERS = {
    "#": Placeholder("#", lambda task: str(task.number)),
    "%": Placeholder("%", lambda task: str(task.slot)),
}
_BRACES = re.compile(
    r"""
      \$\{++
    | (?P<json> [{,] \s*+ \\?" [^"{},]*+ " \s*+ : \s*+ \{\} (?= \s*+ [,}] ) )
    | \{\{ (?P<doubled> [^{}]*+ ) \}\}
    | \{ (?P<single> [^{}]*+ ) \}
    | (?<![%@]) \{ (?P<unclosed> -?\d*+ (?: = | @[(\\] ) )
    """,
    re.VERBOSE,
)
_POSITION = r"-?[0-9]{1,9}"
_WORD = r"(?!\d+\Z)\w[\w-]*+"
_PHRASE = r"\w[\w .-]{0,80}"
_FOR_FILES = "To work on a folder's files by their paths, pipe them in: find FOLDER -type f | fourstate run … "
_CONTEXT = 30  # how much of the text before a brace is looked at


def _split_form(name: str) -> tuple[str, str]:
    """`photo/.` is the subject `photo` in the path form `/.`."""
    form = next((form for form in ("//", "/.", "/", ".") if name.endswith(form)), "")
    return name.removesuffix(form), form


def _cell_reader(column: str) -> Reader:
    key = column_key(column)

    def read(task: Filling) -> str:
        item = task.item
        if isinstance(item, str):
            return item
        if column in item:
            return item[column]
        return next((cell for name, cell in item.items() if column_key(name) == key), "")

    return read


def _in_form(read: Reader, form: str) -> Reader:
    change = PATH_FORMS.get(form)
    return (lambda task: change(read(task))) if change else read


def reader(parts: Parts) -> Reader:
    """Joins the parts, with each placeholder filled."""
    if len(parts) == 1 and isinstance(parts[0], Placeholder):
        return parts[0].fill
    return lambda task: "".join([part if isinstance(part, str) else part.fill(task) for part in parts])


def placeholders_in(parts: Parts) -> list[Placeholder]:
    return [part for part in parts if isinstance(part, Placeholder)]


def names_in(texts: Iterable[str]) -> set[str]:
    """The key of every column that the texts could be naming, whatever columns there are."""
    typed = {match["single"] for text in texts for match in _BRACES.finditer(text) if match["single"]}
    names = typed | {name.removeprefix("q:") for name in typed}
    names |= {_split_form(name)[0] for name in names}
    names |= {name.partition(".")[0] for name in names}  # {user.email} reaches into a column
    return {column_key(name) for name in names if any(map(str.isalpha, name))}


class Vocabulary:
    """The placeholders that one list offers, and the warnings about how they were used.

    With `first_release`, it has only those of 0.1.0, for a batch that was begun there.
    """

    def __init__(self, columns: Sequence[str] | None, *, first_release: bool = False) -> None:
        self.columns = columns
        self.first_release = first_release
        self.warnings: list[str] = []
        self.loose_words: list[str] = []
        """Each `{word}` that was left as text because the list has no columns."""
        self._by_key = {key: name for name in columns or () if (key := column_key(name))}
        self._known: dict[tuple[str, bool], Placeholder] = {}
        self._command = ""  # all of the one that is being parsed

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def has_given(self, name: str) -> bool:
        return any(given == name for given, _ in self._known)

    def parse(self, text: str, command: str = "") -> Parts:
        """Splits a text into literal pieces and placeholders. `command` is the one that it is a part of."""
        self._command = command
        text = to_os(text)
        parts: Parts = []
        done = 0
        for match in _BRACES.finditer(text):
            if replacement := self._replacement(match, text[max(0, match.start() - _CONTEXT) : match.start()]):
                parts += [text[done : match.start()], *replacement]
                done = match.end()
        return [part for part in (*parts, text[done:]) if part]

    def appended(self) -> Parts:
        """What a command without placeholders is given."""
        if self.columns is not None and not self._is_numbered:
            raise UsageError(
                "The list is a table, and the command uses none of its columns. "
                f"Put one in the command or in {option('stdin')}: {self._choices()}."
            )
        return self._whole("", quoted=False)

    @property
    def _is_numbered(self) -> bool:
        """Whether the columns have no names of their own, as from `:::` or a table with no header."""
        return not self.first_release and self.columns == numbered_columns(len(self.columns or ()))

    def _replacement(self, match: re.Match[str], before: str) -> Parts | None:
        if (typed := match["single"]) is not None:
            return self._meaning(typed, before)
        if (typed := match["doubled"]) is not None and self._needs_doubling(typed):
            return [f"{{{typed}}}"]
        if match["unclosed"] and not self.first_release:
            raise self._from_another_tool(match["unclosed"] + "…")
        if match["json"] and self.columns is None:
            self.warn('The {} in "key":{} is left as an empty JSON object. For the line, write {id}.')
        return None

    def _needs_doubling(self, typed: str) -> bool:
        name = typed.removeprefix("q:")
        if not name or name in PATH_FORMS or column_key(name) in self._by_key:
            return True
        if re.fullmatch(_WORD, name) or self._near(name):
            return True
        if self.first_release:
            return False
        subject = _split_form(name)[0]
        if re.fullmatch(_POSITION, subject) or re.fullmatch(_WORD, subject) or column_key(subject) in self._by_key:
            return True
        return name in _COUNTERS or lookalikes.is_from_another_tool(name, self.columns or ())

    def _meaning(self, typed: str, before: str) -> Parts | None:
        """What `{typed}` stands for, or None if it is text."""
        quoted = typed.startswith("q:") and column_key(typed) not in self._by_key
        name = typed.removeprefix("q:") if quoted else typed
        if not name or name in PATH_FORMS:
            return self._whole(name, quoted)
        read = self._named(name) if not re.fullmatch(_POSITION, name) or self.first_release else None
        form = ""
        if read is None and not self.first_release:
            read = self._counter_or_cell(name, before)
            form = _split_form(name)[1]
        if read is not None:
            return [self._placeholder(name, read, form, quoted)]
        self._check_text(typed, name, before)
        return None

    def _placeholder(self, name: str, read: Reader, form: str, quoted: bool) -> Placeholder:
        read_whole = None if self.first_release else read
        return self._known.setdefault((name, quoted), Placeholder(name, _in_form(read, form), quoted, read_whole))

    def _named(self, name: str) -> Reader | None:
        key = column_key(name)
        if name != "id" and key in self._by_key:
            return _cell_reader(self._by_key[key])
        if name == "id" or (key == "id" and self.columns is not None):
            return ID.read
        return None

    def _counter_or_cell(self, name: str, before: str) -> Reader | None:
        if name in _COUNTERS:
            if name == "%" and not before.endswith(("=", "(", ":")):
                self.warn("{%} is the task's slot, as in GNU parallel. For a file's name, as in rush, write {/}.")
            return _COUNTERS[name].read
        subject, form = _split_form(name)
        if not re.fullmatch(_POSITION, subject):
            return self._named(subject)
        if not form and lookalikes.is_repeat_count(before):
            if self.columns and int(subject) <= len(self.columns):
                self.warn(f"The {{{name}}} in {before[-2:]}{{{name}}} is left as part of a regular expression.")
            return None
        if read := self._named(subject):
            return read
        is_no_column = int(subject) > len(self.columns or [""])
        if is_no_column and not form and lookalikes.may_be_repeat_count(before, self._command):
            return None
        return self._at_position(int(subject), name)

    def _at_position(self, position: int, name: str) -> Reader:
        columns = self.columns or [""]
        if 0 < abs(position) <= len(columns):
            return _cell_reader(columns[position - 1 if position > 0 else position])
        if self.columns is None:
            remedy = either(command="To split them into columns, give --colsep", library="For columns, give tuples")
            has = f"is plain lines. {remedy}"
        else:
            has = f"has {{1}} to {{{len(columns)}}}"
        raise UsageError(f"{{{name}}} stands for column {position}, but the list {has}. {_as_text(name)}")

    def _whole(self, form: str, quoted: bool) -> Parts:
        """The line or, where the columns are numbered, every cell."""
        columns = self.columns or [""]
        if len(columns) == 1:
            return [self._placeholder(form, _cell_reader(columns[0]), form, quoted)]
        if not self._is_numbered:
            of_a_folder = _FOR_FILES if list(columns) == ["id", "prompt"] else ""
            raise UsageError(
                f"{{{form}}} stands for a whole line, but the list is a table. "
                f"Name a column: {self._choices()}. {of_a_folder}{_as_text(form)}"
            )
        parts: Parts = []
        for column in columns:
            parts += [Gap(" "), self._placeholder(column + form, _cell_reader(column), form, quoted)]
        return parts[1:]

    def _check_text(self, typed: str, name: str, before: str) -> None:
        """Refuses braces that are no placeholder, if they were probably meant as one."""
        is_foreign = lookalikes.is_from_another_tool(name, self.columns or ())
        if is_foreign and not self.first_release:
            raise self._from_another_tool(typed)
        if self.first_release and (is_foreign or name in _COUNTERS or re.match(_POSITION, name)):
            self.warn(f"{{{typed}}} stays text, because this batch was begun by fourstate 0.1.0.")
        subject = name if self.first_release else _split_form(name)[0]
        is_word = bool(re.fullmatch(_WORD, subject)) and not re.fullmatch(_POSITION, subject)
        if not self.first_release and lookalikes.is_in_another_language(before):
            is_word = False
        if self.columns is None:
            if is_word and name != typed:
                raise UsageError(f"{{{typed}}} names a column, but the list is lines: use {{q:}}. {_as_text(typed)}")
            if is_word and not self.first_release:
                self.loose_words.append(typed)
        elif (near := self._near(subject)) or is_word:
            guess = f" Did you mean {{{typed.replace(subject, near, 1)}}}?" if near else ""
            raise UsageError(f"{{{typed}}} is not a column.{guess} The table has {self._choices()}. {_as_text(typed)}")

    def _from_another_tool(self, typed: str) -> UsageError:
        return UsageError(
            f"{{{typed}}} looks like a placeholder of GNU parallel or rush, and is not supported. "
            f"{lookalikes.instead_of(typed)} {_as_text(typed)}"
        )

    def _near(self, name: str) -> str | None:
        if not self._by_key or not re.fullmatch(_PHRASE, name) or name.isdigit():
            return None
        from difflib import get_close_matches

        # A phrase may well be a program, such as awk's {print name}, so it has to be nearer.
        cutoff = 0.6 if re.fullmatch(_WORD, name) else 0.85
        close = get_close_matches(column_key(name), self._by_key, 1, cutoff)
        return self._by_key[close[0]] if close else None

    def _choices(self) -> str:
        return ", ".join(f"{{{column}}}" for column in self._by_key.values())


def _as_text(typed: str) -> str:
    return f"For the text {{{typed}}} itself, write {{{{{typed}}}}}."


def marked(parts: Parts) -> str:
    return "".join(part if isinstance(part, str) else MARK for part in parts)


def unmarked(text: str, placeholders: Sequence[Placeholder]) -> Parts:
    first, *rest = text.split(MARK)
    parts: Parts = [first]
    for placeholder, piece in zip(placeholders, rest, strict=True):
        parts += [placeholder, piece]
    return [part for part in parts if part]
