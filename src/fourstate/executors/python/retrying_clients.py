"""Notice that a function uses an openai or anthropic client that repeats dropped calls by itself."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_PACKAGES = ("openai", "anthropic")
_MOST_OBJECTS = 2000
_MOST_MEMBERS = 100
_DEEPEST = 5
_PLAIN = (str, bytes, int, float, type(None))


def notice_about(function: object) -> str | None:
    package = _retrying_package(function)
    if package is None:
        return None
    return (
        f"The function uses an {package} client that retries by itself, so a dropped call may be repeated, and billed "
        "twice, unseen. Make the client with max_retries=0, or use batch.send(client, requests)."
    )


def _retrying_package(function: object) -> str | None:
    """Look through what the function can reach by name, nearest first."""
    waiting = deque([(function, 0)])
    seen: dict[int, object] = {}
    while waiting and len(seen) < _MOST_OBJECTS:
        thing, depth = waiting.popleft()
        if isinstance(thing, _PLAIN) or id(thing) in seen:
            continue
        seen[id(thing)] = thing
        if package := _package_of_client(thing if isinstance(thing, type) else type(thing)):
            # A class is there to make a client with, and code that names max_retries was passed over.
            if isinstance(thing, type) or vars(thing).get("max_retries"):
                return package
        elif depth < _DEEPEST:
            with suppress(Exception):  # other people's objects may raise at any look
                waiting.extend((reached, depth + 1) for reached in _reached_from(thing))
    return None


def _package_of_client(kind: type) -> str | None:
    for base in kind.__mro__:
        package = str(base.__module__).partition(".")[0]
        if base.__name__ == "BaseClient" and package in _PACKAGES:
            return package
    return None


def _reached_from(thing: Any) -> Iterator[object]:
    if isinstance(thing, FunctionType):
        yield from _named_in(thing)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, dict | list | tuple):
        if len(thing) <= _MOST_MEMBERS:
            yield from thing.values() if isinstance(thing, dict) else thing
    elif not isinstance(thing, ModuleType | type):
        yield from list(vars(thing).values())[:_MOST_MEMBERS]


def _named_in(function: FunctionType) -> Iterator[object]:
    words = set(_words_in(function.__code__))
    if "max_retries" in words or function.__module__.partition(".")[0] in (*_PACKAGES, "fourstate"):
        return
    named = [function.__globals__.get(word) for word in words]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    named += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for thing in named:
        yield thing
        if isinstance(thing, ModuleType):
            yield from (vars(thing).get(word) for word in words)
        if isinstance(thing, ModuleType) and thing.__name__ == "openai" and words & {"chat", "responses", "embeddings"}:
            yield thing.OpenAI if thing.max_retries else None  # the package's own client


def _words_in(code: CodeType) -> Iterator[str]:
    """The names that it uses, and those of the keywords that it passes."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        elif isinstance(constant, tuple):
            yield from (word for word in constant if isinstance(word, str))
