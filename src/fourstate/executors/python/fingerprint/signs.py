"""What a function's names and constants hint that it does.

Each hint calls for a closer look at its source. Most functions need few of those, so each is loaded when due.
"""

from __future__ import annotations

import re
from functools import lru_cache
from types import CodeType, ModuleType

from fourstate.executors.python.fingerprint.parts import is_a, is_a_path
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, names_in, nested
from fourstate.executors.python.fingerprint.uses import Effect, Use

_READING = r"(^|_|im|up)(read(?!y)|load(?!s$)|parse)|Read|Load|Parse|from_?(\w+_)?(file|path|txt|json|csv)"
PLACE_OF_MODE = {"open": 1, "ZipFile": 1, "memmap": 2}
COPYING = ("copy", "copy2", "copyfile", "copytree")
DOTENV = ("load_dotenv", "dotenv_values")
STARTING = (
    "run", "call", "check_call", "check_output", "Popen", "system", "popen", "getoutput", "getstatusoutput",
    "create_subprocess_exec", "create_subprocess_shell",
)  # fmt: skip
_WRITTEN_BY_HAND = (
    ".cfg", ".ini", ".j2", ".jinja", ".jinja2", ".js", ".md", ".prompt", ".prompty", ".py", ".R", ".sh", ".sql",
    ".tmpl", ".toml", ".yaml", ".yml",
)  # fmt: skip
USING_TEMPLATES = frozenset({"get_template", "render", "render_async"})
WAYS_TO_ENVIRONMENT = frozenset({"environ", "getenv", "expandvars"})
LOGGING = ("debug", "info", "warning", "error", "exception", "critical")
BARS = ("set_description", "set_postfix", "set_postfix_str")
CLOCKS = ("time", "monotonic", "perf_counter", "now", "utcnow")
_TELLING = frozenset({"print", "open", *LOGGING, *BARS, *CLOCKS})
_WAYS_TO_STORE = ("update", "at", "loc")


@lru_cache(maxsize=MOST_FUNCTIONS)
def opens_files(code: CodeType) -> bool:
    """Whether its own text gives any sign of that."""
    constants = [*code.co_consts, *(constant for _, inner in nested(code) for constant in inner.co_consts)]
    has_a_reading_call = any(name in USING_TEMPLATES or is_a_reading_call(name) for name in names_in(code))
    return has_a_reading_call or any(map(is_written_by_hand, constants))


def is_written_by_hand(path: object) -> bool:
    return is_a_path(path) and str(path).endswith(_WRITTEN_BY_HAND)


@lru_cache(maxsize=MOST_FUNCTIONS)
def is_a_reading_call(name: str) -> bool:
    return name in (*PLACE_OF_MODE, *COPYING, *DOTENV, *STARTING) or re.search(_READING, name) is not None


def reads_environment(code: CodeType) -> bool:
    return not WAYS_TO_ENVIRONMENT.isdisjoint(names_in(code))


def may_tell_of_progress(code: CodeType, value: object) -> bool:
    return not callable(value) and not is_a(value, ModuleType) and not _TELLING.isdisjoint(names_in(code))


def may_store_by_key(use: Use) -> bool:
    is_store = use.effect in (Effect.STORES_INSIDE, Effect.CALLS_A_CHANGER)
    return is_store and bool(use.path) and use.path[-1].key in _WAYS_TO_STORE
