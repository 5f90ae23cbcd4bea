"""What an expression may come to, worked out from the source and the variables. None of the user's code is run."""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice, product
from operator import add, truediv
from pathlib import Path
from typing import Any

from fourstate.core.secrets import hide_secrets, is_secret_name
from fourstate.core.tasklist.path_forms import TEXT_FORMS
from fourstate.core.tasklist.reads import is_of_the_session
from fourstate.executors.python.fingerprint import parts
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, Definition, Scope, definition_of, names_in
from fourstate.executors.python.fingerprint.uses import Access, Hop

UNKNOWN_TEXT = "\ufffc"
"""Stands for a part of a text that cannot be known, as in `f"out/{name}.md"`."""
_DEEPEST = 12
NEAREST = 100  # functions
_MOST = 100  # values of one expression
_OPERATORS: dict[type, Callable[..., Any]] = {ast.Add: add, ast.Div: truediv}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Path": Path,
    "str": str,
    "join": os.path.join,
    "dirname": os.path.dirname,
    "abspath": os.path.abspath,
    "realpath": os.path.realpath,
    "expanduser": os.path.expanduser,
    "expandvars": lambda text: re.sub(r"\$\{?(\w+)\}?", lambda found: _setting(found[1]), text),
    "getcwd": os.getcwd,
    "cwd": Path.cwd,
    "home": Path.home,
}
_METHODS = ("joinpath", "resolve", "absolute", "expanduser", "with_name", "with_suffix", "format")
# A folder's listing comes to one member, a pattern, which then goes wherever the code takes each of the files.
_LISTINGS: dict[str, Callable[..., Any]] = {
    "glob": lambda start, pattern="": [Path(start, pattern)],
    "iglob": lambda pattern: [Path(pattern)],
    "rglob": lambda folder, pattern: [folder / "**" / pattern],
    "iterdir": lambda folder: [folder / "*"],
    "scandir": lambda folder: [Path(folder, "*")],
    "listdir": lambda folder: ["*"],
}
# These call the function that they are given, with the arguments that follow it.
_PLACE_OF_FUNCTION = {"step": 1, "astep": 1, "to_thread": 0, "submit": 0, "run_in_executor": 1}
_REORDERING = ("sorted", "list", "tuple", "reversed", "sample")


def name_called(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def owner_of(call: ast.Call) -> list[ast.expr]:
    """What comes before the dot, if anything does."""
    return [call.func.value] if isinstance(call.func, ast.Attribute) else []


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _passed_on(call: ast.Call) -> list[ast.Call]:
    place = _PLACE_OF_FUNCTION.get(name_called(call), len(call.args))
    if place >= len(call.args):
        return []
    return [ast.copy_location(ast.Call(call.args[place], call.args[place + 1 :], call.keywords), call)]


def _end_of(node: ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


class _Body:
    def __init__(self, definition: Definition | None) -> None:
        self.calls: list[ast.Call] = []
        self.returned: list[ast.expr] = []
        self.assigned: dict[str, list[ast.expr]] = defaultdict(list)
        self.surely_assigned = {  # whichever way the code goes
            statement.value
            for statement in (definition.body if definition and isinstance(definition.body, list) else ())
            if isinstance(statement, ast.Assign)
        }
        for node in ast.walk(definition) if definition else ():
            match node:
                case ast.Call():
                    self.calls += [node, *_passed_on(node)]
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    self.assigned[name].append(value)
                case ast.Return(ast.expr() as value):
                    self.returned.append(value)
                case ast.For(target, values) | ast.comprehension(target, values):
                    self._note_loop(target, values)

    def _note_loop(self, target: ast.expr, values: ast.expr) -> None:
        match target, values:
            case ast.Name(name), _:
                self.assigned[name].append(ast.copy_location(ast.Starred(values), values))
            case ast.Tuple([_, member]), ast.Call(ast.Name("enumerate"), [members, *_]):
                self._note_loop(member, members)


_body_of = lru_cache(maxsize=MOST_FUNCTIONS)(_Body)


def _calls_in(scopes: Iterable[Scope]) -> Iterator[tuple[Scope, ast.Call]]:
    return ((scope, call) for scope in scopes for call in _body_of(definition_of(scope.function)).calls)


class Expressions:
    """Of all the functions that a walk has met, so that a helper's parameter is whatever its callers give."""

    def __init__(self, scopes: list[Scope], own: Ownership) -> None:
        self._scopes = scopes
        self._own = own
        self._known: dict[tuple[ast.expr, int], list[Any]] = {}
        self._callers: dict[str, list[tuple[Scope, ast.Call]]] = {}
        self._depth = 0

    def calls(self, names: Set[str]) -> Iterator[tuple[Scope, ast.Call]]:
        """Those with one of the `names`. A function that has none of them is not parsed."""
        scopes = dict.fromkeys(scope for name in sorted(names) for scope in self._naming.get(name, ()))
        return ((scope, call) for scope, call in _calls_in(scopes) if name_called(call) in names)

    def nearest_calls(self) -> Iterator[tuple[Scope, ast.Call]]:
        """All that the functions nearest to the first one make. To parse a whole project would take long."""
        return _calls_in(self._scopes[:NEAREST])

    def calls_after(self, call: ast.Call, scope: Scope) -> list[ast.Call]:
        return [other for _, other in _calls_in([scope]) if _end_of(other) > _end_of(call)]

    def assigned_to(self, name: ast.Name, scope: Scope) -> list[ast.expr]:
        """What the function may have given the variable by the time that it is used here."""
        body = _body_of(definition_of(scope.function))
        assigned = body.assigned.get(name.id, [])
        if name.id in scope.code.co_cellvars:  # an inner function may use it at any time
            return assigned
        sure = [value for value in assigned if value in body.surely_assigned]
        too_late = [value for value in sure if _end_of(value) >= _end_of(name)]
        latest = max((_end_of(value) for value in sure if value not in too_late), default=(0, 0))
        return [value for value in assigned if value not in too_late and _end_of(value) >= latest]

    @property
    def names(self) -> Iterable[str]:
        """All that the functions use."""
        return self._naming

    def is_a_helper(self, name: str) -> bool:
        return name in self._helpers

    @cached_property
    def _helpers(self) -> dict[str, list[Scope]]:
        found = defaultdict(list)
        for scope in self._scopes:
            found[scope.code.co_name].append(scope)
        return found

    @cached_property
    def _naming(self) -> dict[str, list[Scope]]:
        found = defaultdict(list)
        for scope in self._scopes:
            for name in names_in(scope.code).union(scope.code.co_freevars, scope.code.co_varnames):
                found[name].append(scope)
        return found

    def _callers_of(self, name: str) -> list[tuple[Scope, ast.Call]]:
        if name not in self._callers:
            self._callers[name] = list(self.calls({name}))
        return self._callers[name]

    def values(self, nodes: Iterable[ast.expr], scope: Scope) -> list[Any]:
        """Those that can be known, of any of the nodes."""
        found: list[Any] = []
        for node in nodes:
            key = (node, id(scope))
            if key not in self._known and self._depth < _DEEPEST:
                self._known[key] = []  # it may be made from itself
                self._depth += 1
                self._known[key] = list(islice(self._values(node, scope), _MOST))
                self._depth -= 1
            found += self._known.get(key, ())
        return found

    def _values(self, node: ast.expr, scope: Scope) -> Iterator[Any]:
        match node:
            case ast.Subscript(owner, key) if _is_the_environment(owner):
                yield from self._applied(_setting, [key], scope)
            case ast.Call(_, [key, *_]) if _gets_a_variable(node):
                yield from list(self._applied(_setting, [key], scope)) or self.values(arguments_of(node)[1:], scope)
            case ast.Constant(value):
                yield value
            case ast.Name(name):
                yield from self.values(self.assigned_to(node, scope), scope)
                yield from self._of_name(name, scope)
            case ast.Attribute(owner, name):
                for value in self.values([owner], scope):
                    is_folder = parts.is_a(value, Path) and name == "parent"
                    yield value.parent if is_folder else parts.part_at(value, Hop(Access.ATTRIBUTE, name), self._own)
            case ast.Subscript(owner, ast.Constant(key)):
                hop = Hop(Access.ITEM, key)
                yield from (parts.part_at(value, hop, self._own) for value in self.values([owner], scope))
            case ast.Starred(ast.List(members) | ast.Tuple(members)):
                yield from self.values(members, scope)
            case ast.Subscript(owner, ast.Slice()) if members := self._lists(owner, scope):
                yield from members
            case ast.Call(_, [owner, *_]) if name_called(node) in _REORDERING:
                yield from self._lists(owner, scope)
            case ast.Call(function, arguments) if name_called(node) in _LISTINGS:
                owners = [function.value] if isinstance(function, ast.Attribute) else []
                folder = [owner for owner in owners if ast.unparse(owner) not in ("os", "glob")]
                yield from self._applied(_LISTINGS[name_called(node)], folder + arguments, scope)
            case ast.ListComp(member) | ast.GeneratorExp(member):
                yield self.values([member], scope)
            case ast.Subscript(owner) | ast.Starred(owner):  # any of its members
                for value in self.values([owner], scope):
                    if type(value) in (dict, list, tuple) and len(value) <= _MOST:
                        yield from value.values() if type(value) is dict else value
            case ast.BoolOp(ast.Or(), choices):
                yield from self.values(choices, scope)
            case ast.IfExp(_, one, other):
                yield from self.values([one, other], scope)
            case ast.FormattedValue(inner, -1, None):
                yield from list(self._applied(str, [inner], scope)) or [UNKNOWN_TEXT]
            case ast.JoinedStr(pieces):
                yield from self._applied(lambda *texts: "".join(texts), pieces, scope)
            case ast.BinOp(left, ast.Add(), ast.Constant(str() as ending)) if not self.values([left], scope):
                yield UNKNOWN_TEXT + ending
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                yield from self._applied(_OPERATORS[type(operator)], [left, right], scope)
            case ast.Call(ast.Attribute(owner, name), arguments) if name in _METHODS:
                yield from self._applied(lambda text, *rest: getattr(text, name)(*rest), [owner, *arguments], scope)
            case ast.Call(ast.Attribute(owner, name), arguments) if name in TEXT_FORMS:  # a Path's `replace` moves it
                yield from self._applied(getattr(str, name), [owner, *arguments], scope)
        if isinstance(node, ast.Call) and name_called(node) in _FUNCTIONS:
            yield from self._applied(_FUNCTIONS[name_called(node)], node.args, scope)
        if isinstance(node, ast.Call):
            for helper in self._helpers.get(name_called(node), ()):
                yield from self.values(_body_of(definition_of(helper.function)).returned, helper)

    def _lists(self, node: ast.expr, scope: Scope) -> list[Any]:
        return [value for value in self.values([node], scope) if type(value) in (list, tuple)]

    def _applied(self, function: Callable[..., Any], nodes: list[ast.expr], scope: Scope) -> Iterator[Any]:
        choices = [[value for value in self.values([node], scope) if _is_plain(value)] for node in nodes]
        for arguments in islice(product(*choices), _MOST):
            with suppress(Exception):  # they do not go together
                yield function(*arguments)

    def _of_name(self, name: str, scope: Scope) -> Iterator[Any]:
        """What it may have been given outside the function."""
        code = scope.code
        if name in scope.variables:
            yield scope.variables[name]
        elif name in scope.function.__globals__ and name not in code.co_varnames + code.co_cellvars:
            yield scope.function.__globals__[name]
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if name in parameters:
            place = parameters.index(name) - (parameters[0] in ("self", "cls"))
            for caller, call in self._callers_of(code.co_name):
                by_keyword = [keyword.value for keyword in call.keywords if keyword.arg == name]
                yield from self.values(by_keyword or call.args[place : place + 1], caller)


def _is_the_environment(node: ast.expr) -> bool:
    return (getattr(node, "id", None) or getattr(node, "attr", None)) == "environ"


def _gets_a_variable(call: ast.Call) -> bool:
    name = name_called(call)
    return name == "getenv" or (name == "get" and any(map(_is_the_environment, owner_of(call))))


def _setting(name: str) -> str:
    """A variable of the environment. The names of paths and patterns are logged, so no secret may be in one."""
    value = os.environ[name]
    differs_by_session = is_of_the_session(name) and name not in ("HOME", "PWD")
    passes_for_a_pattern = re.search(r"[*?[]", value) and not os.path.exists(value)
    if differs_by_session or passes_for_a_pattern or is_secret_name(name) or hide_secrets(value) != value:
        raise KeyError(name)
    return value


def _is_plain(value: object) -> bool:
    return type(value) in (str, int) or parts.is_a(value, Path)
