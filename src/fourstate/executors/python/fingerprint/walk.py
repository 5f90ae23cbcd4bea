"""The walk from a function to all that it reads: its variables, its helpers, and theirs in turn."""

from __future__ import annotations

import builtins
import inspect
import os
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from msgspec import Struct

from fourstate.core.tasklist.reads import ABSENT
from fourstate.executors.python.fingerprint import addresses, parts, signs
from fourstate.executors.python.fingerprint.contents import column_reader
from fourstate.executors.python.fingerprint.data import DataWalk
from fourstate.executors.python.fingerprint.exclusions import Ignored, Mutations, file_without_secrets
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.parts import UNCLEAR, UNDEFINED, is_a
from fourstate.executors.python.fingerprint.source import Scope, digest, digest_of_bytecode, digest_of_code
from fourstate.executors.python.fingerprint.uses import Access, Effect, Hop, Import, Use, uses_in

_CONTAINERS = (list, dict, set, deque, bytearray)
_IMPLICIT_METHODS = ("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__")
_CELL = "contents"  # the key under which a closure's variable is noted as changed


class Named(NamedTuple):
    value: Any
    name: str


class Read(Struct, frozen=True):
    """A variable, and the way into it that some code takes."""

    value: Any
    name: str
    path: tuple[Hop, ...] = ()
    effect: Effect = Effect.READS
    is_global: bool = False
    may_run: bool = True  # False for code that is reached only as a part of a whole class or module


class Walk(DataWalk):
    """Entries are named as the code names things, without modules, so that moving a helper changes nothing."""

    def __init__(self, own: Ownership, mutations: Mutations, ignored: Ignored) -> None:
        super().__init__(own, mutations, ignored)
        self.finds_mutations = False
        self.recorded_code: Mapping[str, str] = {}  # see `digest_of_code`
        self._waiting: deque[Read] = deque()  # a queue, since chains of helpers can outgrow the stack
        self._may_run = True
        self._done: dict[Any, object] = {}  # the values keep the ids in the keys from being reused
        self._names: dict[tuple[Any, str], str] = {}
        self._namesakes: Counter[str] = Counter()
        self.scopes: list[Scope] = []  # of the user's functions that it has met
        self.files_read: set[str] = set()  # relative to the working folder
        self.files_surely_read: set[str] = set()  # the others may turn out to be written
        self.files_named: list[str] = []  # likewise, with those that other code writes
        self.switches: set[str] = set()  # the names that the code may set to a fixed text

    def start_at(self, *reads: Read) -> dict[str, str]:
        self._namesakes.update(read.name for read in reads)
        self._names.update({(id(read.value), read.name): read.name for read in reads})
        self._waiting += reads
        while self._waiting:
            self.follow(self._waiting.popleft())
        if self.may_read_files:
            self.find_files()
        if not self.skips_bulk and any(signs.reads_environment(scope.code) for scope in self.scopes):
            from fourstate.executors.python.fingerprint.environment import settings_from_environment

            for variable, setting in settings_from_environment(self.scopes, self.own).items():
                self.whole(setting, f"os.environ[{variable!r}]")
        return self.entries

    @property
    def may_read_files(self) -> bool:
        return self.names_a_file or any(signs.opens_files(scope.code) for scope in self.scopes)

    def find_files(self) -> None:
        """What the code also writes is a cache or a result."""
        from fourstate.executors.python.fingerprint.expressions import UNKNOWN_TEXT, Expressions
        from fourstate.executors.python.fingerprint.file_calls import Handling, files_used
        from fourstate.executors.python.fingerprint.files import is_among

        used = files_used(Expressions(self.scopes, self.own))
        self.mutations.files |= used[Handling.WRITES]
        named = {path: os.path.relpath(path) for path in sorted(used[Handling.READS] | used[Handling.MAY_READ])}
        self.files_named = [name for name in named.values() if UNKNOWN_TEXT not in name]
        read = {path: name for path, name in named.items() if not is_among(path, self.mutations.files)}
        self.files_read = set(read.values())
        self.files_surely_read = {name for path, name in read.items() if path in used[Handling.READS]}
        for name in read.values():
            if not self.skips_bulk and name not in self.ignored and UNKNOWN_TEXT not in name:
                self.file(name)

    def file(self, name: str) -> None:
        from fourstate.executors.python.fingerprint.files import content_of

        content = content_of(name, self.mutations.files)
        if content is None:
            if name in self.files_surely_read and signs.is_written_by_hand(name) and " " not in name:
                self.entries[name] = ABSENT  # it may be optional, and come later
            return
        if (kept := file_without_secrets(name, content.strip(), self.ignored.secrets)) is not None:
            self.note(name, kept)

    def _is_new(self, key: Any, held: object) -> bool:
        key = (key, self._may_run)
        if key in self._done:
            return False
        self._done[key] = held
        return True

    def _name_for(self, home: Any, name: str) -> str:
        """Two modules may each have a PROMPT. The second to be met is PROMPT#2."""
        if (home, name) not in self._names:
            self._namesakes[name] += 1
            count = self._namesakes[name]
            self._names[home, name] = name if count == 1 else f"{name}#{count}"
        return self._names[home, name]

    def follow(self, read: Read) -> None:
        self._may_run = read.may_run
        value = read.value
        name = read.name
        for at, hop in enumerate(read.path):
            if name in self.ignored:
                return
            if read.effect in (Effect.ASSIGNS, Effect.DEFAULTS) and at == len(read.path) - 1:
                self._assigned(value, hop, is_a_default=read.effect == Effect.DEFAULTS)
                if read.effect == Effect.ASSIGNS or not is_a(value, dict):
                    return
            if read.effect in (Effect.READS, Effect.DEFAULTS) and self._gets_a_default(value, hop):
                self._setting_under_a_default(value, read.path[at:], name)
                return
            if self.mutations.is_assigned(value, hop.key):
                self.reads_what_changes |= read.effect == Effect.READS
                return
            if self.mutations.has_whole(value):
                if not _is_a_fixed_key(hop, value):
                    break
                self.reads_what_changes |= read.effect == Effect.READS
            part = parts.part_at(value, hop, self.own)
            if part is UNCLEAR or (not is_a(value, type | ModuleType) and self._is_live(value)):
                break
            owner = Named(value, name)
            value = part
            name += f".{hop.key}" if hop.access == Access.ATTRIBUTE else f"[{self._label(hop.key)}]"
            if is_a(part, MethodType) and part.__self__ is owner.value:
                self._callable(part.__func__, name, [owner], {})
                return
        if read.effect == Effect.SWITCHES:
            self.switches.add(name)
        elif read.effect != Effect.READS:
            self._changed_inside(value, read.effect)
        elif self._is_new((name, id(value)), value):
            self.whole(value, name)

    def _gets_a_default(self, owner: Any, hop: Hop) -> bool:
        if hop.access == Access.ATTRIBUTE or self.mutations.is_assigned(owner, hop.key):
            return False
        return hop.key in self.mutations.parts_of(owner)

    def _setting_under_a_default(self, value: Any, path: tuple[Hop, ...], name: str) -> None:
        """A text or a number there counts, until the calls are seen to change it. Anything else counts as None."""
        self.reads_what_changes = True
        for hop in takewhile(lambda hop: hop.access != Access.ATTRIBUTE, path):
            is_kept = is_a(value, dict) and not self.mutations.is_assigned(value, hop.key)
            value = dict.get(value, hop.key) if is_kept else None
            name += f"[{self._label(hop.key)}]"
        self.whole(value if is_a(value, str | int | float) else None, name)

    def _assigned(self, owner: Any, hop: Hop, *, is_a_default: bool = False) -> None:
        if not (self.finds_mutations and self._may_run):
            return
        if hop.access == Access.ATTRIBUTE or is_a(owner, dict) or column_reader(type(owner)):
            self.mutations.add_part(owner, hop.key, is_a_default=is_a_default)
        else:
            self._changed_inside(owner, Effect.STORES_INSIDE if hop.access == Access.ITEM else Effect.CALLS_A_CHANGER)

    def _changed_inside(self, value: Any, effect: Effect) -> None:
        takes_items = effect == Effect.STORES_INSIDE and hasattr(type(value), "__setitem__")
        if self.finds_mutations and self._may_run and (takes_items or is_a(value, _CONTAINERS)):
            self.mutations.add_whole(value)

    def code(self, value: Any, name: str) -> None:
        if is_a(value, ModuleType):
            self._module(value, name)
        elif is_a(value, type):
            self._class(value, name)
        else:
            self._callable(value, name, [], {})

    def live(self, value: object, name: str) -> None:
        self._note_address(name, addresses.address_of(value))

    def _note_address(self, name: str, address: str | None) -> None:
        if address is not None and f"{name}.base_url" not in self.ignored:
            self.note(f"{name}.base_url", address)

    def class_of(self, value: object, name: str) -> None:
        cls = type(value)
        if not self.own.of_class(cls):
            return
        self._waiting.append(Read(cls, self._name_for(id(cls), cls.__name__), may_run=self._may_run))
        for method in _IMPLICIT_METHODS:  # they are followed with their object, to see what they change in it
            hop = Hop(Access.ATTRIBUTE, method)
            if self.finds_mutations and is_a(parts.part_at(value, hop, self.own), MethodType):
                self._waiting.append(Read(value, name, (hop,), may_run=self._may_run))

    def _module(self, module: ModuleType, name: str) -> None:
        if not self.own.of_namespace(vars(module)):
            self.note(name, module.__name__)
            self._note_address(name, addresses.default_address(module))
        elif self._is_new(id(module), module):
            public = [member for member in vars(module) if not member.startswith("_")]
            self._waiting += (Read(module, name, (Hop(Access.ATTRIBUTE, member),), may_run=False) for member in public)

    def _class(self, cls: type, name: str) -> None:
        if not self.own.of_class(cls):
            self.note(name, cls.__name__)
            self._note_address(name, addresses.default_address(cls))
            return
        own_bases = [base for base in cls.__mro__ if self.own.of_class(base)]
        changed = {key for base in own_bases for key in self.mutations.parts_of(base)}
        members: dict[str, Any] = {}
        for depth, base in enumerate(own_bases):
            for label, member in parts.members(base):
                is_foreign = is_a(member, FunctionType) and not self.own.of_function(inspect.unwrap(member))
                if label not in changed and not is_foreign:
                    members[f"{label}#{depth + 1}" if label in members else label] = member
        self.note(name, cls.__name__, sorted(members))
        if self._is_new(id(cls), cls):
            class_name = self._name_for(id(cls), cls.__name__)
            self._waiting += (Read(member, f"{class_name}.{label}", may_run=False) for label, member in members.items())

    def _callable(self, value: Any, name: str, given: list[Named], keywords: dict[str, Any]) -> None:
        """`given` and `keywords` are the arguments that methods and partials around it have bound."""
        if name in self.ignored:
            return
        wrapped = parts.instance_dict(value).get("__wrapped__")
        if is_a(value, partial):
            bound = [Named(argument, "") for argument in value.args]
            self._callable(value.func, name, bound + given, value.keywords | keywords)
        elif is_a(value, MethodType):
            owner = Named(value.__self__, self._name_for(id(value.__self__), "self"))
            self._callable(value.__func__, name, [owner, *given], keywords)
        elif is_a(value, FunctionType) and self.own.of_function(value):
            self.own_function(value, name, given, keywords)
        elif wrapped is not None:  # a library's decorator, such as a cache or a retry
            self._callable(wrapped, name, given, keywords)
            for cls, variant in parts.instance_dict(value).get("registry", {}).items():  # of `singledispatch`
                self._callable(variant, f"{name}[{self._label(cls)}]", given, keywords)
        else:
            self._foreign(value, name)
            for at, argument in enumerate(given):
                self._read(argument.value, argument.name or f"{name}[{at}]")
            for keyword, argument in keywords.items():
                self._read(argument, self._name_for(name, keyword))

    def _read(self, value: Any, name: str) -> None:
        self._waiting.append(Read(value, name, may_run=self._may_run))

    def _foreign(self, value: Any, name: str) -> None:
        """A library's function is known by its name, and by any function of the user's that it has wrapped."""
        if not is_a(value, FunctionType | BuiltinFunctionType):
            self._read(value, name)
            return
        self.note(name, value.__name__)
        if not self._is_new((id(value), "foreign"), value):
            return
        if is_a(value, FunctionType):
            for variable, cell in _cells(value):
                if is_a(cell.cell_contents, FunctionType):
                    self._read(cell.cell_contents, f"{name}.{variable}")
        elif not is_a(value.__self__, ModuleType | None):
            self._read(value.__self__, f"{name}.self")

    def own_function(self, function: FunctionType, name: str, given: list[Named], keywords: dict[str, Any]) -> None:
        if self.skips_bulk:
            digest_of_bytecode(function.__code__)  # for the next walk, while its instructions are at hand
        else:
            self.entries[name] = digest_of_code(function, self.recorded_code)
        arguments = _bound_arguments(function, given, keywords)
        identity = (id(function), *(id(argument.value) for argument in arguments.values()))
        variables = {
            parameter: Named(value, known or self._name_for(identity, parameter))
            for parameter, (value, known) in arguments.items()
        }
        cells = dict(_cells(function))
        for variable, cell in cells.items():
            variables[variable] = Named(cell.cell_contents, self._name_for(id(cell), variable))
        if variables:  # two closures may share their code, and differ in what they close over
            self.entries[f"{name}()"] = digest([variable.name for variable in variables.values()])
        if self._is_new(identity, (function, arguments)):
            self._waiting += self._reads_of(function, variables, cells)
            self.scopes.append(Scope(function, {variable: known.value for variable, known in variables.items()}))

    def _reads_of(self, function: FunctionType, variables: dict[str, Named], cells: dict[str, Any]) -> Iterator[Read]:
        found = uses_in(function.__code__)
        uses = found.uses
        imports = found.imports
        rebound = {use.name for use in uses if not use.is_global and use.effect == Effect.ASSIGNS and not use.path}
        for use in (narrow for broad in uses for narrow in _narrowed(broad, function)):
            is_assignment = use.effect == Effect.ASSIGNS and not use.path
            if use.name in imports:
                if not is_assignment:
                    yield from self._imported(function, imports[use.name], use)
            elif use.is_global:
                yield from self._global(function, use)
            elif use.name not in variables or _only_tells_of_progress(function, use.name, variables[use.name].value):
                continue
            elif use.name in cells and use.name in rebound:
                self._assigned(cells[use.name], Hop(Access.ATTRIBUTE, _CELL))
                if not self.mutations.parts_of(cells[use.name]):
                    yield Read(*variables[use.name], may_run=self._may_run)
            elif use.name in rebound:  # a parameter that is given another value, perhaps a copy
                yield Read(*variables[use.name], may_run=self._may_run)
            elif use.name not in cells or not self.mutations.parts_of(cells[use.name]):
                yield Read(*variables[use.name], use.path, use.effect, may_run=self._may_run)
            else:
                self.reads_what_changes = True
        # `locals()` reads what the code never names, and `super()` reads `self`.
        named = {use.name for use in uses if not use.is_global}
        for variable, (value, name) in variables.items():
            is_unused_self = variable in ("self", "cls") and variable not in named and not name.startswith("self")
            if "__class__" in cells or (variable not in named and not is_unused_self):
                yield Read(value, name, may_run=self._may_run)

    def _global(self, function: FunctionType, use: Use) -> Iterator[Read]:
        namespace = function.__globals__
        if use.effect == Effect.ASSIGNS and not use.path:
            self._assigned(namespace, Hop(Access.ITEM, use.name))
            return
        if use.name == "globals":  # any may be read, but only these are likely to be settings
            for constant in [name for name in namespace if name[:1].isupper() and type(namespace[name]) is str]:
                yield from self._global(function, Use(constant, True, (), Effect.READS))
        is_builtin = use.name not in namespace and hasattr(builtins, use.name)
        is_pythons = use.name.startswith("__") and use.name != "__doc__"
        if is_builtin or is_pythons:
            return
        if use.name in self.mutations.parts_of(namespace):
            self.reads_what_changes = True
            return
        value = namespace.get(use.name, UNDEFINED)
        if _only_tells_of_progress(function, use.name, value):
            return
        # Code is the same thing wherever it is imported to.
        home = id(value) if is_a(value, FunctionType | type | ModuleType) else id(namespace)
        name = self._name_for(home, use.name)
        if f"{namespace.get('__name__')}.{use.name}" not in self.ignored:
            yield Read(value, name, use.path, use.effect, is_global=True, may_run=self._may_run)

    def _imported(self, function: FunctionType, statement: Import, use: Use) -> Iterator[Read]:
        """A module of the user's is imported now, if the function has not yet done so."""
        with suppress(Exception):  # the function will meet the same error, and may expect it
            if statement.level or self.own.of_import(statement.module):
                value = __import__(statement.module, function.__globals__, None, statement.from_names, statement.level)
                for hop in statement.path:
                    if hop.key in self.mutations.parts_of(value):
                        return
                    value = getattr(value, hop.key)
                name = self._name_for((statement.module, statement.path), use.name)
                yield Read(value, name, use.path, use.effect, is_global=True, may_run=self._may_run)


def _is_a_fixed_key(hop: Hop, owner: object) -> bool:
    """Of a dict that the code fills, where a setting may sit too. A Counter or a defaultdict holds none."""
    return hop.access != Access.ATTRIBUTE and is_a(owner, dict) and not hasattr(type(owner), "__missing__")


def _narrowed(use: Use, function: FunctionType) -> list[Use]:
    if not signs.may_store_by_key(use):
        return [use]
    from fourstate.executors.python.fingerprint.stores import narrowed

    return narrowed(use, function)


def _only_tells_of_progress(function: FunctionType, name: str, value: object) -> bool:
    if not signs.may_tell_of_progress(function.__code__, value):
        return False
    from fourstate.executors.python.fingerprint.progress import only_tells_of_progress

    return only_tells_of_progress(function, name, value)


def _cells(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Those of its closure that are filled."""
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            _ = cell.cell_contents
            yield variable, cell


def _bound_arguments(function: FunctionType, given: list[Named], keywords: dict[str, Any]) -> dict[str, Named]:
    """The parameters whose values are known before the call."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    by_keyword = defaults | (function.__kwdefaults__ or {}) | keywords
    arguments = {parameter: Named(by_keyword[parameter], "") for parameter in sorted(by_keyword)}
    for at, argument in enumerate(given):
        arguments[positional[at] if at < len(positional) else f"args[{at}]"] = argument
    return arguments
