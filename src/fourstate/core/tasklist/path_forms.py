"""The parts of a path that a placeholder can take, as `{/.}` and `{photo//}` do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import msgspec


def _basename(path: str) -> str:
    return path.rpartition("/")[2]


def _without_extension(path: str) -> str:
    dot = path.rfind(".")
    return path[:dot] if dot > path.rfind("/") else path


def _dirname(path: str) -> str:
    folder = path.rstrip("/").rpartition("/")[0].rstrip("/")
    if folder:
        return folder
    return "/" if path.startswith("/") else "."


PATH_FORMS: dict[str, Callable[[str], str]] = {
    ".": _without_extension,
    "/": _basename,
    "//": _dirname,
    "/.": lambda path: _without_extension(_basename(path)),
}
TEXT_FORMS = ("lower", "upper", "casefold", "title", "capitalize", "strip", "replace", "zfill")
"""The methods of text that a function may apply to a cell, as it builds a path."""


def with_method(placeholder: str, method: str, arguments: Sequence[Any]) -> str:
    """`{lang}` becomes `{lang|lower:}`. Any arguments follow the colon as JSON in hex, which needs no quoting."""
    given = msgspec.json.encode(list(arguments)).hex() if arguments else ""
    return f"{placeholder[:-1]}|{method}:{given}}}"


def in_form(text: str, form: str) -> str:
    """`form` is one of `PATH_FORMS`, or a row of methods."""
    if not form.startswith("|"):
        return PATH_FORMS.get(form, str)(text)
    for method, _, given in (call.partition(":") for call in form[1:].split("|")):
        text = getattr(text, method)(*msgspec.json.decode(bytes.fromhex(given) or b"[]"))
    return text
