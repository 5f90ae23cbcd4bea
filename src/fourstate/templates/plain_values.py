"""Which values can stand in a program's text without changing what the program does."""

from __future__ import annotations

import re
from unicodedata import category

from msgspec import Struct

from fourstate.core.spelling import abridged, option
from fourstate.templates.placeholders import Filling, Placeholder

PLAIN_MARKS = "._-/:,@%+="
_NOT_SURELY_PLAIN = rf"[^\w{re.escape(PLAIN_MARKS)}]"


class CodeUse(Struct, frozen=True):
    """A place where a value becomes part of a program."""

    placeholder: Placeholder
    place: str
    safe_form: str
    """A sentence, in which {} and {q:} stand for the placeholder."""
    special_marks: str = ""
    """Plain elsewhere, but not here: sed's delimiter, for one."""
    only_those: bool = False
    """Whether anything but the special marks is harmless."""

    def problem(self, task: Filling) -> str | None:
        """Why this task's value may not stand here, if it may not."""
        value = self.placeholder.read(task)
        marks = [mark for mark in self.special_marks if mark in value]
        if not self.only_those:
            # An accent that is stored apart from its letter, as on macOS, is no mark.
            marks += [char for char in re.findall(_NOT_SURELY_PLAIN, value) if not category(char).startswith("M")]
        if not marks:
            return None
        return (
            f"{self.placeholder} lands in {self.place}, where the {marks[0]!r} in {abridged(value)!r} could be taken "
            f"for code. {self.advice}. If the values are meant as code, add {option('values_as_code', True)}."
        )

    @property
    def advice(self) -> str:
        name = self.placeholder.name
        return self.safe_form.replace("{q:}", f"{{q:{name}}}").replace("{}", f"{{{name}}}")
