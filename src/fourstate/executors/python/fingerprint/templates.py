"""The files behind a Jinja template, which its loader opens out of the code's sight."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fourstate.executors.python.classes import class_names
from fourstate.executors.python.fingerprint.expressions import UNKNOWN_TEXT, Expressions, name_called, owner_of
from fourstate.executors.python.fingerprint.parts import instance_dict
from fourstate.executors.python.fingerprint.signs import USING_TEMPLATES

_LOADER = frozenset({"FileSystemLoader"})
_INCLUDED = r"""\{%[-+]?\s*(?:include|extends|import|from)\s+["']([^"']+)"""
_ANY_TEMPLATE = ("**/*.j2", "**/*.jinja*")


def templates_used(expressions: Expressions) -> Iterator[str]:
    """Paths, or patterns where the code does not tell which template it takes."""
    made = [
        (scope, call.args[:1] or [one.value for one in call.keywords]) for scope, call in expressions.calls(_LOADER)
    ]
    made_here = [folder for scope, given in made for folder in expressions.values(given, scope)]
    for scope, call in expressions.calls(USING_TEMPLATES):
        owners = expressions.values(owner_of(call), scope)
        if name_called(call) == "get_template":
            folders = [folder for owner in owners for folder in _folders_of(owner)] or made_here
            yield from _files(folders, expressions.values(call.args[:1], scope))
            continue
        for template in map(instance_dict, owners):  # one that was loaded before may include others as it renders
            if type(template.get("name")) is str:
                yield from _files(_folders_of(template.get("environment")), [template["name"]])


def _folders_of(holder: object) -> list[Any]:
    """Of an environment or a loader."""
    held = instance_dict(holder) if any(name.startswith("jinja2.") for name in class_names(type(holder))) else {}
    inner = held.get("loaders", [held["loader"]] if "loader" in held else [])
    own = held.get("searchpath", [held["_template_root"]] if "_template_root" in held else [])
    return [*own, *(folder for loader in inner for folder in _folders_of(loader))]


def _files(folders: list[Any], names: list[Any]) -> Iterator[str]:
    folders = [os.path.abspath(folder) for folder in folders if isinstance(folder, str | Path)]
    names = [name for name in names if type(name) is str and UNKNOWN_TEXT not in name]
    for folder in () if names else folders:
        is_only_for_templates = not Path.cwd().is_relative_to(folder)
        yield from (os.path.join(folder, one) for one in (("**/*",) if is_only_for_templates else _ANY_TEMPLATE))
    for name in names:  # it grows by what they include
        for path in (os.path.join(folder, name) for folder in folders):
            yield path
            with suppress(OSError, ValueError):
                names += set(re.findall(_INCLUDED, Path(path).read_text())).difference(names)
