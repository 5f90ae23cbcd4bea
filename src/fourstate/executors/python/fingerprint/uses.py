"""What a function's code does with the names that it does not define: which parts it reads, and which it changes.

It is read from bytecode, since a notebook's `%%time` and `python -c` leave no source. `settings.model` is a read of
that one attribute. A name that is passed on, or used in any way that is not recognised, is a read of all of it.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from types import CodeType
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, operations

_CHANGING_METHODS = frozenset(
    {
        "add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft", "insert",
        "intersection_update", "move_to_end", "pop", "popitem", "popleft", "remove", "rotate", "setdefault",
        "subtract", "update",
    }
)  # fmt: skip


class Access(Enum):
    ATTRIBUTE = auto()  # .key
    ITEM = auto()  # [key]
    LOOKUP = auto()  # .get(key), which is an item only if this is a dict


class Hop(Struct, frozen=True):
    access: Access
    key: Any


class Effect(Enum):
    READS = auto()
    ASSIGNS = auto()  # the path's last hop or, with no path, the name itself
    SWITCHES = auto()  # as in `MODEL = "fallback"`. Unlike a counter's, the value that it starts with is a setting
    DEFAULTS = auto()  # as in `settings.setdefault("model", "small")`, which reads the key if it is there
    STORES_INSIDE = auto()  # as in `cache[key] = value`
    CALLS_A_CHANGER = auto()  # as in `seen.append(item)`, which changes a list but perhaps no other object


class Use(Struct, frozen=True):
    name: str
    is_global: bool
    path: tuple[Hop, ...]
    effect: Effect


class Import(Struct, frozen=True):
    """The arguments of `__import__`, and the way from what it returns to what gets a name."""

    module: str
    from_names: tuple[str, ...] | None
    level: int
    path: tuple[Hop, ...]


class Uses(Struct, frozen=True):
    uses: list[Use]
    imports: dict[str, Import]  # by the name that each binds


class _Op(Struct, frozen=True):
    """An instruction, in words that are the same for every version of Python."""

    name: str
    argument: Any
    begins: tuple[int | None, int | None]  # the line and column at which its expression does

    def does(self, name: str, *arguments: object) -> bool:
        return self.name == name and self.argument in arguments


_SAME_AS = {
    "LOAD_METHOD": "LOAD_ATTR",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_NAME": "LOAD_GLOBAL",
    "LOAD_FROM_DICT_OR_GLOBALS": "LOAD_GLOBAL",
    "LOAD_DEREF": "LOAD_FAST",
    "LOAD_CLASSDEREF": "LOAD_FAST",
    "LOAD_FROM_DICT_OR_DEREF": "LOAD_FAST",
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "STORE_DEREF": "STORE_FAST",
    "DELETE_GLOBAL": "STORE_GLOBAL",
    "DELETE_ATTR": "STORE_ATTR",
    "DELETE_SUBSCR": "STORE_SUBSCR",
    "STORE_SLICE": "STORE_SUBSCR",
}
_LOOKUPS = {"get": Effect.READS, "setdefault": Effect.DEFAULTS, "pop": Effect.ASSIGNS}
_LOADS = ("LOAD_GLOBAL", "LOAD_FAST")
_STORES = ("STORE_GLOBAL", "STORE_FAST")
_END = _Op("", None, (None, None))


@lru_cache(maxsize=MOST_FUNCTIONS)
def uses_in(code: CodeType) -> Uses:
    """Those of the functions and comprehensions inside it count too."""
    ops = list(_ops(code))
    imports = dict(_imports(ops))
    uses = list(_uses([*ops, *[_END] * 4]))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found = uses_in(inner)
            imports = found.imports | imports
            outer_names = {*inner.co_freevars, *found.imports}
            uses += (use for use in found.uses if use.is_global or use.name in outer_names)
    return Uses(list(dict.fromkeys(uses)), imports)


def _ops(code: CodeType) -> Iterator[_Op]:
    cells = {*code.co_cellvars, *code.co_freevars}
    for one in operations(code):
        begins = (one.positions.lineno, one.positions.col_offset) if one.positions else _END.begins
        name = one.opname.replace("_BORROW", "")
        if name.count("_FAST") == 2:  # two in one, such as STORE_FAST_LOAD_FAST
            first, second, _ = name.split("_FAST")
            yield _Op(f"{first}_FAST", one.argval[0], begins)
            yield _Op(f"{second[1:]}_FAST", one.argval[1], _END.begins)
        elif name == "BINARY_OP" and one.argrepr == "[]":
            yield _Op("BINARY_SUBSCR", None, begins)
        elif name != "PRECALL" and not (name == "LOAD_FAST" and one.argval in cells):  # that only makes a closure
            yield _Op(_SAME_AS.get(name, name), one.argval, begins)


def _imports(ops: list[_Op]) -> Iterator[tuple[str, Import]]:
    for at, op in enumerate(ops):
        if op.name != "IMPORT_NAME":
            continue
        from_names = ops[at - 1].argument
        path: tuple[Hop, ...] = ()
        for later in ops[at + 1 :]:
            if later.name == "IMPORT_FROM":
                path += (Hop(Access.ATTRIBUTE, later.argument),)
            elif later.name in _STORES:
                yield later.argument, Import(op.argument, from_names, ops[at - 2].argument, path)
                path = ()
                if not from_names:
                    break
            elif from_names:
                break


def _uses(ops: list[_Op]) -> Iterator[Use]:
    # In `cache[key] = value`, the store begins at the same place in the source as the load of `cache`.
    open_uses: dict[tuple[int | None, int | None], Use] = {}
    for at, op in enumerate(ops):
        if op.name in _STORES:
            is_global = op.name == "STORE_GLOBAL"
            is_switch = is_global and _is_fixed(ops[at - 1])
            yield Use(op.argument, is_global, (), Effect.SWITCHES if is_switch else Effect.ASSIGNS)
        elif op.name in _LOADS:
            use = Use(op.argument, op.name == "LOAD_GLOBAL", *_path_from(ops, at + 1))
            is_switch = use.effect == Effect.ASSIGNS and use.path[-1].access != Access.LOOKUP and _is_fixed(ops[at - 1])
            yield replace(use, effect=Effect.SWITCHES) if is_switch else use
            open_uses.pop(op.begins, None)
            has_a_call = any(hop.access == Access.LOOKUP for hop in use.path)
            if use.effect == Effect.READS and op.begins[1] is not None and not has_a_call:
                open_uses[op.begins] = use
        elif op.begins not in open_uses:
            continue
        elif op.name.startswith("CALL"):  # what it returns may be a copy
            del open_uses[op.begins]
        elif op.name in ("STORE_SUBSCR", "STORE_ATTR"):
            yield replace(open_uses[op.begins], effect=Effect.STORES_INSIDE)
        elif op.name == "LOAD_ATTR" and op.argument in _CHANGING_METHODS:
            yield replace(open_uses[op.begins], effect=Effect.CALLS_A_CHANGER)


def _path_from(ops: list[_Op], at: int) -> tuple[tuple[Hop, ...], Effect]:
    """The attributes and constant keys that follow a name."""
    path: tuple[Hop, ...] = ()
    while True:
        op, after = ops[at : at + 2]
        if op.name == "STORE_ATTR":
            return (*path, Hop(Access.ATTRIBUTE, op.argument)), Effect.ASSIGNS
        if op.does("COPY", 1) and after.name == "LOAD_ATTR":  # as in `stats.calls += 1`
            return (*path, Hop(Access.ATTRIBUTE, after.argument)), Effect.ASSIGNS
        if _is_key(op) and (after.name == "STORE_SUBSCR" or after.does("COPY", 2)):
            return (*path, Hop(Access.ITEM, op.argument)), Effect.ASSIGNS
        if _is_key(op) and after.name == "BINARY_SUBSCR":
            path += (Hop(Access.ITEM, op.argument),)
            at += 2
        elif op.does("LOAD_ATTR", *_LOOKUPS) and (call := _call_with_key(ops, at + 1)):
            path += (Hop(Access.LOOKUP, after.argument),)
            rest, effect = _path_from(ops, call + 1)
            if op.argument != "pop" and effect == Effect.READS and _only_looks_further(rest):
                return path + rest, effect
            return path, _LOOKUPS[op.argument]
        elif op.name == "LOAD_ATTR":
            path += (Hop(Access.ATTRIBUTE, op.argument),)
            at += 1
        else:
            return path, Effect.READS


def _is_fixed(op: _Op) -> bool:
    """Whether it loads a text, or a global that is named like a constant."""
    if op.name == "LOAD_GLOBAL":
        return bool(op.argument.isupper())
    return op.name == "LOAD_CONST" and type(op.argument) is str and op.argument != ""


def _is_key(op: _Op) -> bool:
    return op.name == "LOAD_CONST" and type(op.argument) in (str, int)


def _only_looks_further(path: tuple[Hop, ...]) -> bool:
    """As in `.get("llm", {})["model"]`, and unlike `.get("seen", {})["ids"].append(id)`."""
    return bool(path) and path[0].access != Access.ATTRIBUTE and all(hop.key not in _CHANGING_METHODS for hop in path)


def _call_with_key(ops: list[_Op], at: int) -> int | None:
    """Where the call is, if a key stands alone at `at`, and is not the beginning of something like `"a" + b`."""
    key, second = ops[at : at + 2]
    if not _is_key(key) or second.name == "LOAD_ATTR":
        return None
    if second.does("CALL", 1):
        return at + 1
    # All of a default's instructions begin after the key in the source.
    end = next((place for place in range(at + 1, len(ops)) if _begins_by(ops[place], key)), None)
    return end if end and ops[end].does("CALL", 2) else None


def _begins_by(op: _Op, other: _Op) -> bool:
    return None not in (*op.begins, *other.begins) and op.begins <= other.begins
