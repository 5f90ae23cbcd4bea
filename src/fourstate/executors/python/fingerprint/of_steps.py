"""What makes two calls of a step the same: the step's function, all that it reads, and its arguments."""

from __future__ import annotations

import marshal
import os
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

from fourstate.core.tasklist.fingerprints import combined, with_data
from fourstate.executors.python.fingerprint import Fingerprint, exclusions
from fourstate.executors.python.fingerprint.signs import reads_environment
from fourstate.executors.python.fingerprint.source import Scope, digest
from fourstate.executors.python.fingerprint.uses import Effect
from fourstate.executors.python.fingerprint.walk import Read, Walk
from fourstate.executors.python.functions import holds_no_state, innermost
from fourstate.executors.python.step_files import paths_among

_SIMPLE = frozenset({str, int, float, bool, type(None)})


class StepDigests:
    """For one run. What all tasks share, such as a global, a model or a plain function, is walked only once."""

    def __init__(self, fingerprint: Fingerprint, version: object) -> None:
        self.fingerprint = fingerprint
        self._version = None if version is None else str(version)
        self._known: dict[Any, tuple[object, str, Walk]] = {}  # each value is held, so that its id stays its own
        self._searched: set[object] = set()
        self._lock = Lock()
        self._of_function_alone = lru_cache(maxsize=1000)(self._walk_function_alone)
        self.token = os.urandom(8)

    def __reduce__(self) -> tuple[Any, ...]:
        fingerprint = self.fingerprint
        return _in_worker, (self.token, fingerprint.function, fingerprint.ignore, fingerprint.package, self._version)

    def of(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], item: object) -> tuple[str, list[str]]:
        """The step's digest, and the paths of the files that it may read."""
        is_simple = not kwargs and _SIMPLE.issuperset(map(type, args)) and holds_no_state(function)
        if is_simple and (alone := self._of_function_alone(function)):
            data = marshal.dumps(args, 2)  # this version does not show which objects are shared
            return with_data(alone, data), [one for one in args if type(one) is str]
        walk = self._walk(function, args, kwargs)
        if walk.reads_what_changes:  # it may be a cache, or it may be where the function has put its item
            walk.start_at(Read(item, "item"))
        return self._combined(walk), [*walk.files_named, *paths_among([*args, *kwargs.values()])]

    def _walk(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Walk:
        with self._lock:
            _ = self.shared
            self._find_mutations_of(function)
        walk = _StepWalk(self, function, args, kwargs)
        walk.start_at(Read(function, "step"), Read(args, "args"), Read(kwargs, "kwargs"))
        return walk

    def _combined(self, walk: Walk) -> str:
        return combined({**walk.entries, "version": digest(self._version)})

    def _walk_function_alone(self, function: Any) -> str | None:
        """None if it looks at files, the environment or a changing global, where each task may find something else."""
        walk = self._walk(function, (), {})
        looks_outside = walk.may_read_files or any(reads_environment(scope.code) for scope in walk.scopes)
        return None if looks_outside or walk.reads_what_changes else self._combined(walk)

    @cached_property
    def shared(self) -> dict[int, object]:
        """By id, the objects that the batch's function can reach before it is given an item."""
        collector = _Collector(self.fingerprint)
        if self.fingerprint.function is not None:
            self.fingerprint.find_mutations(collector)
        return collector.found

    def _find_mutations_of(self, function: Any) -> None:
        """A loop of the caller's own has no function to tell of its counters. Each step's has to."""
        code = getattr(innermost(function), "__code__", None)
        if self.fingerprint.function is None and code not in self._searched:
            self._searched.add(code)
            collector = _Collector(self.fingerprint)
            collector.finds_mutations = True
            collector.skips_bulk = True
            collector.start_at(Read(innermost(function), "step"))

    def of_shared(self, read: Read) -> tuple[str, Walk]:
        """Its digest, and the walk that gave it."""
        key = (id(read.value), read.name, read.path)
        if key not in self._known:
            fingerprint = self.fingerprint
            walk = Walk(fingerprint.own, fingerprint.mutations, fingerprint.ignored)
            entries = walk.start_at(read)
            self._known[key] = (read.value, combined(entries) if entries else "", walk)
        return self._known[key][1:]


_latest: dict[bytes, StepDigests] = {}


def _in_worker(token: bytes, function: Any, ignore: tuple[str, ...], package: str | None, version: object) -> Any:
    """A pool's worker keeps them from task to task, unless each task brings its own copy of the function."""
    if token not in _latest or _latest[token].fingerprint.function is not function:
        _latest.clear()
        _latest[token] = StepDigests(Fingerprint(function, ignore, package), version)
    return _latest[token]


class _Collector(Walk):
    def __init__(self, fingerprint: Fingerprint) -> None:
        super().__init__(fingerprint.own, fingerprint.mutations, fingerprint.ignored)
        self.found: dict[int, object] = {}

    def whole(self, value: object, name: str) -> None:
        self.found[id(value)] = value
        super().whole(value, name)


class _StepWalk(Walk):
    def __init__(self, digests: StepDigests, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        fingerprint = digests.fingerprint
        super().__init__(fingerprint.own, fingerprint.mutations, fingerprint.ignored)
        self._digests = digests
        self._function = function
        self._args = args
        self._kwargs = kwargs

    def find_files(self) -> None:
        """The step's arguments may name them."""
        function = innermost(self._function)
        for at, scope in enumerate(self.scopes):
            if scope.code is getattr(function, "__code__", None):
                parameters = scope.code.co_varnames[: scope.code.co_argcount]
                unbound = [name for name in parameters if name not in ("self", "cls")]
                given = dict(zip(unbound, self._args, strict=False)) | self._kwargs
                self.scopes[at] = Scope(scope.function, scope.variables | given)
        super().find_files()

    def file(self, name: str) -> None:
        """One task's own file may be gone by the time that the step is skipped."""
        if name in self._digests.fingerprint.files_read:
            super().file(name)

    def follow(self, read: Read) -> None:
        if not read.is_global:
            super().follow(read)
        elif read.effect in (Effect.READS, Effect.DEFAULTS):
            self._take_shared(read)

    def walk(self, value: Any, name: str, room: int) -> None:
        # Short texts and numbers are shared by chance, and must not have another digest when they are.
        if id(value) in self._digests.shared and not isinstance(value, str | bytes | int | float | tuple | None):
            self._take_shared(Read(value, name))
        else:
            super().walk(value, name, room)

    def _take_shared(self, read: Read) -> None:
        found, walk = self._digests.of_shared(read)
        self.scopes += walk.scopes
        self.reads_what_changes |= walk.reads_what_changes
        self.names_a_file |= walk.names_a_file
        if found:
            self.entries[f"{read.name}{[hop.key for hop in read.path]}"] = found

    def text(self, text: str, name: str) -> None:
        """An argument that looks like a key may be the very thing that differs."""
        if name.startswith("args"):
            self.note(name, text)
        else:
            super().text(text, name)

    def unknown(self, value: object, name: str) -> None:
        self.note(name, os.urandom(8))  # it cannot be shown to be the same, so the step is taken again

    def live(self, value: Any, name: str) -> None:
        if exclusions.is_stream(type(value)):
            self.unknown(value, name)
        super().live(value, name)
