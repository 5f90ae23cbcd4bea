"""What a function may read that is no setting: live resources, secrets, what it changes, and what `ignore=` names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cached_property
from types import ModuleType
from typing import Any

from fourstate.core.secrets import HIDDEN, hide_secrets, is_secret_name, secrets_in, without_secret_settings
from fourstate.executors.python.classes import class_names, once_per_class

_LIVE_PACKAGES = frozenset(
    {
        "_asyncio", "_contextvars", "_queue", "_random", "_thread", "asyncio", "concurrent", "distributed", "fourstate",
        "logging", "loguru", "multiprocessing", "opentelemetry", "prometheus_client", "queue", "sqlalchemy",
        "structlog", "threading", "unittest", "weakref",
    }
)  # fmt: skip
_LIVE_CLASSES = frozenset(
    {"os._Environ", "numpy.Generator", "numpy.RandomState", "torch.Generator", "django.ModelState"}
)
_LIVE_METHODS = ("close", "aclose", "acquire", "fileno", "__enter__", "__aenter__", "__next__", "__anext__")
_LOCKS = ("_thread.lock", "_thread.RLock", "threading.Condition", "asyncio.Lock")


@once_per_class
def is_live(cls: type) -> bool:
    """Whether objects of this class, which is not the user's own, are clients, locks, loggers, streams or the like."""
    name = class_names(cls)[0]
    is_known = name in _LIVE_CLASSES or name.partition(".")[0] in _LIVE_PACKAGES
    return is_known or any(method in vars(cls) for method in _LIVE_METHODS)


def is_lock(value: object) -> bool:
    return class_names(type(value))[0] in _LOCKS


def is_stream(cls: type) -> bool:
    """Whether it has content that cannot be looked at without using it up."""
    return any(hasattr(cls, method) for method in ("__next__", "__anext__", "read"))


def opens_with_instructions(value: Any) -> bool:
    """Whether it is a conversation whose first message is a setting, however many the function adds."""
    if type(value) is not list or not value:
        return False
    if type(value[0]) is dict:
        role = value[0].get("role")
        return type(role) is str and role in ("system", "developer")
    return "langchain_core.SystemMessage" in class_names(type(value[0]))


_LAST_WORD = r"(\w+?)[sS]?(?:#\d+)?(?:'\])?(?:\[\d+\])*\Z"
_SURELY_SECRET = r"(?i)pass|pwd|secret|credential|api|access|auth|private|bearer|subscription|\Atoken\Z"
_ALSO_SECRET = ("key", "auth", "authorization", "cookie", "pwd")
_LIKE_A_KEY = r"(?=.*[\d-]|.{20})[\w.~+/=:-]{4,}"


def without_secrets(name: str, text: str, known: list[str]) -> str | None:
    """What counts of a variable's text, so that a key may be rotated. None if it is a secret as a whole."""
    found = re.search(_LAST_WORD, name[-80:])
    word = found[1] if found else ""
    is_named_so = is_secret_name(word) or word.lower() in _ALSO_SECRET
    # SORT_KEY = "name" and STOP_TOKEN = "</s>" are settings.
    if is_named_so and (re.search(_SURELY_SECRET, word) or re.fullmatch(_LIKE_A_KEY, text)):
        return None
    text = hide_secrets(text, known)
    return None if text == HIDDEN else text


def file_without_secrets(path: str, text: str, known: list[str]) -> str | None:
    """Likewise for a file, whose name stands for a variable's."""
    if ".env" in os.path.basename(path):
        text = without_secret_settings(text)
    is_a_list = path.endswith(".txt") and "\n" in text  # a tokens.txt of many lines is no key
    return without_secrets("" if is_a_list else os.path.splitext(path)[0], text, known)


class Mutations:
    """The objects, the attributes and keys of objects, and the files that the function's code changes."""

    def __init__(self) -> None:
        # Each object is held, so that its id stays its own.
        self._whole: dict[int, object] = {}
        self._parts: dict[int, tuple[object, set[Any]]] = {}
        self._assigned: set[tuple[int, Any]] = set()  # the other parts are only given a default
        self.files: set[str] = set()

    def add_whole(self, value: object) -> None:
        self._whole[id(value)] = value

    def add_part(self, owner: object, key: Any, *, is_a_default: bool = False) -> None:
        owner = _namespace(owner)
        if not is_a_default:
            self._assigned.add((id(owner), key))
        self._parts.setdefault(id(owner), (owner, set()))[1].add(key)

    def is_assigned(self, owner: object, key: Any) -> bool:
        return (id(_namespace(owner)), key) in self._assigned

    def has_whole(self, value: object) -> bool:
        return id(value) in self._whole

    def parts_of(self, owner: object) -> set[Any]:
        found = self._parts.get(id(_namespace(owner)))
        return found[1] if found else set()


def _namespace(owner: object) -> object:
    """`module.count += 1` and `global count` change the same thing."""
    return vars(owner) if type(owner) is ModuleType else owner


class Ignored:
    """A name matches wherever it stands in a path: "run_id" matches `settings.run_id` and `CONFIG['run_id']`."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = [_dotted(name) for name in names]

    @cached_property
    def secrets(self) -> list[str]:
        """These are left out of any text."""
        return secrets_in(os.environ)

    def __contains__(self, name: str) -> bool:
        return bool(self._names) and any(ignored in _dotted(name) for ignored in self._names)


def _dotted(name: str) -> str:
    return "." + ".".join(re.findall(r"[^.\[\]'\"]+", re.sub(r"#\d+\b", "", name))) + "."
