"""The library's keywords: the command's options, and those that take Python objects."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from fourstate.api.functions import Answer
from fourstate.api.options import settle_call_options, settled
from fourstate.core.options import FLAGS, CommandOptions, Options
from fourstate.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")


class _CallKeywords(Options, Generic[Item], total=False):
    """For a function, or for requests."""

    key: str | Callable[[Item], object] | None
    after: str | Callable[[Item], object] | Mapping[Any, object] | None
    version: str | int | None
    ignore: str | Collection[str] | None
    type: Any
    columns: str | Sequence[str | int] | None
    inspect: Callable[[Item], Answer | Awaitable[Answer]] | None
    retry_on: type[BaseException] | Sequence[type[BaseException]] | None
    limit_on: type[BaseException] | str | Callable[[Any], object] | Sequence[Any] | None
    prices: Mapping[str, Any] | Sequence[float] | None
    progress: bool


class Keywords(_CallKeywords[Item], total=False):
    """For a function."""

    codec: tuple[Callable[[Any], Any], Callable[[Any], Any]] | None
    limit_acted: bool
    executor: "Executor | None"


class SendKeywords(_CallKeywords[Item], total=False):
    """For requests."""

    endpoint: str | None
    half_price: bool


class CommandKeywords(CommandOptions, total=False):
    """For a command."""

    key: str | None
    agent: str | None
    prompt: str | None
    stdin: str | None
    then: str | Sequence[str]
    format: str
    encoding: str
    delimiter: str
    sheet: str
    null: bool
    colsep: str
    header_row: int
    no_header: bool
    comments: Literal["skip", "keep"]
    progress: bool


_OF_A_TERMINAL = {"quiet", "keep_order", "stream", "tag", "tty"}
_OWN_SWITCHES = ("limit_acted", "half_price", "progress")


def for_function(given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, checked, and each in one form."""
    found = _for_calls(given, Keywords.__annotations__)
    found.setdefault("jobs", getattr(found.get("executor"), "_max_workers", 1))
    return found


def for_requests(given: Mapping[str, Any]) -> dict[str, Any]:
    return _for_calls(given, SendKeywords.__annotations__)


def _for_calls(given: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    found = _checked(given, known, Options.__annotations__)
    settle_call_options(found)
    if "retry_on" in found:
        found["retry_on"] = several(found["retry_on"])
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in found["retry_on"]):
            raise UsageError(f"retry_on cannot be {given['retry_on']!r}: give an exception class, or several.")
    if not callable(found.get("inspect", print)):
        raise UsageError(f"inspect cannot be {found['inspect']!r}: give a function that takes an item.")
    if "columns" in found:
        is_one = isinstance(found["columns"], str) or not isinstance(found["columns"], Iterable)
        found["columns"] = [found["columns"]] if is_one else list(dict.fromkeys(found["columns"]))
        if not found["columns"]:
            raise UsageError("columns is empty. Name the columns that the function needs, or leave it out.")
    if "ignore" in found:
        found["ignore"] = several(found["ignore"])
        if not all(isinstance(name, str) for name in found["ignore"]):
            raise UsageError('ignore takes names, in quotes, as in ignore=["STARTED", "settings.run_id"].')
    return found


def for_command(given: Mapping[str, Any]) -> dict[str, Any]:
    found = _checked(given, CommandKeywords.__annotations__.keys() - _OF_A_TERMINAL, FLAGS)
    for name, value in found.items():
        if name in FLAGS and FLAGS[name].metavar == "SCRIPT" and not isinstance(value, str):
            raise UsageError(f"{name} cannot be {value!r}: for a command, give a shell script as text.")
    return found


def _checked(given: Mapping[str, Any], known: Collection[str], declared: Collection[str]) -> dict[str, Any]:
    """Those of the `known` keywords that are `declared` in core are settled as the command's flags are."""
    for name in given.keys() - known:
        from difflib import get_close_matches

        close = get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}=?" if close else f"There are: {', '.join(sorted(known))}."
        raise UsageError(f"There is no option {name}=. {hint}")
    own: dict[str, Any] = {}
    shared: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        is_switch = FLAGS[name].metavar is None if name in declared else name in _OWN_SWITCHES
        if is_switch and value not in (True, False):
            raise UsageError(f"{name} cannot be {value!r}: give True or False.")
        if name not in declared:
            own[name] = value
        elif FLAGS[name].many:
            shared[name] = [str(one) for one in several(value)]
        else:
            shared[name] = value
    return own | dict(settled(shared))


def several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
