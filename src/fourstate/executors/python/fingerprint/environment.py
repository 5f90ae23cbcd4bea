"""The environment variables that a function reads as it runs."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from string import Template
from types import CodeType

from fourstate.core.secrets import is_secret_name
from fourstate.core.tasklist.reads import is_of_the_session
from fourstate.executors.python.fingerprint.expressions import Expressions, arguments_of, name_called, owner_of
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.signs import WAYS_TO_ENVIRONMENT, reads_environment
from fourstate.executors.python.fingerprint.source import (
    MOST_FUNCTIONS,
    Definition,
    Scope,
    definition_of,
    nested,
)

_VARIABLE_NAME = r"[A-Z][A-Z\d_]*"
_IN_A_TEMPLATE = rf"[${{]({_VARIABLE_NAME})\b"  # $MODEL, ${MODEL} or {MODEL}
_FILLING = ("format", "format_map", "substitute", "safe_substitute")


def settings_from_environment(scopes: list[Scope], own: Ownership) -> dict[str, str | None]:
    """By each name that the code spells out or is given, where it looks at the environment. None if it is unset."""
    expressions = Expressions(scopes, own)
    names: set[str] = set()
    for scope in scopes:
        if reads_environment(scope.code):
            keys = expressions.values(_keys_in(definition_of(scope.function)), scope)
            names.update(_spelled_out(scope.code), (key for key in keys if type(key) is str and "$" not in key))
            for template in expressions.values(_templates_in(definition_of(scope.function)), scope):
                names.update(re.findall(_IN_A_TEMPLATE, _text_of(template)))
    settings = (name for name in sorted(names) if not is_of_the_session(name) and not is_secret_name(name))
    return {name: os.environ.get(name) for name in settings}


def _spelled_out(function_code: CodeType) -> Iterator[str]:
    """These are known even for code that has no source."""
    for code in function_code, *(inner for _, inner in nested(function_code)):
        yield from (text for text in code.co_consts if isinstance(text, str) and re.fullmatch(_VARIABLE_NAME, text))


@lru_cache(maxsize=MOST_FUNCTIONS)
def _keys_in(definition: Definition | None) -> list[ast.expr]:
    keys = []
    for node in ast.walk(definition) if definition else ():
        match node:
            case ast.Subscript(way, key) | ast.Call(way, [key, *_]) | ast.Compare(key, _, [way]):
                if _leads_to_environment(way):
                    keys.append(key)
    return keys


@lru_cache(maxsize=MOST_FUNCTIONS)
def _templates_in(definition: Definition | None) -> list[ast.expr]:
    """The texts that are filled in from the environment, as in `"{MODEL}".format(**os.environ)`."""
    templates = []
    for node in ast.walk(definition) if definition else ():
        if not isinstance(node, ast.Call):
            continue
        if name_called(node) == "expandvars":
            templates += node.args
        elif name_called(node) in _FILLING and any(map(_leads_to_environment, arguments_of(node))):
            for owner in owner_of(node):
                templates += owner.args if isinstance(owner, ast.Call) else [owner]  # as in Template("$MODEL")
    return templates


def _leads_to_environment(node: ast.expr) -> bool:
    return not WAYS_TO_ENVIRONMENT.isdisjoint(ast.unparse(node).split("."))


def _text_of(template: object) -> str:
    text = template.template if isinstance(template, Template) else template
    return text if isinstance(text, str) else ""
