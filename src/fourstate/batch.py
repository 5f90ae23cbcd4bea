"""The Python API."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
    ValuesView,
)
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, Unpack
from weakref import WeakSet

from fourstate.api.functions import FunctionRetry, FunctionRun, Manner, as_id
from fourstate.api.location import Location
from fourstate.api.values import Codec, ValueForm
from fourstate.core.decisions import NO_VALUE
from fourstate.core.records import Work
from fourstate.errors import UsageError
from fourstate.library import keywords
from fourstate.library.keywords import CommandKeywords, Keywords, SendKeywords
from fourstate.library.left_open import end_loops
from fourstate.library.notices import say, say_each
from fourstate.library.report import Finished, Report
from fourstate.library.waiting import results_of, tasks_of, wait_for
from fourstate.library.watching import Watcher

if TYPE_CHECKING:
    from fourstate.api.estimating import Estimate
    from fourstate.api.functions import Task
    from fourstate.library.showing import ShownTask

Item = TypeVar("Item")
Value = TypeVar("Value")
Each = TypeVar("Each", covariant=True)


class _Sliceable(Protocol[Each]):
    def __iter__(self) -> Iterator[Each]: ...
    def __getitem__(self, part: slice, /) -> object: ...


# Any iterable will do, but a mapping is an iterable of its keys, so to say that would leave Item in doubt.
Items = Mapping[Any, Item] | Sequence[Item] | Iterator[Item] | Set[Item] | ValuesView[Item] | _Sliceable[Item]
Ids = str | int | Iterable[str | int]
_loops: WeakSet[Generator[Any, None, None]] = WeakSet()


class Batch:
    """A named list of tasks, and the log of what became of each. Running it again is a safe resume."""

    def __init__(self, name: str, store: str | os.PathLike[str] | None = None) -> None:
        """`store` is a folder or a URL: by default `FOURSTATE_STORE`, or else `.fourstate`."""
        self.name = name
        self._location = Location.fixed(store, name)
        self._script = _running_script()
        self._client: Any = None  # that of the last `send`, for `stop`

    def __repr__(self) -> str:
        return f"fourstate.Batch({self.name!r})"

    def map(self, fn: Callable[[Item], Value], items: Items[Item], **options: Unpack[Keywords[Item]]) -> Report[Value]:
        """Call `fn` on each item that may run: in this thread, in `jobs` threads, or through `executor`."""
        return wait_for(*self._prepare(fn, items, options))

    async def amap(
        self, fn: Callable[[Item], Awaitable[Value]], items: Items[Item], **options: Unpack[Keywords[Item]]
    ) -> Report[Value]:
        """`map` for an async function, with `jobs` calls at a time on this event loop."""
        from fourstate.library import awaiting

        return await awaiting.await_end(*self._prepare(fn, items, options, Manner.AWAITS))

    def imap(
        self, fn: Callable[[Item], Value], items: Items[Item], **options: Unpack[Keywords[Item]]
    ) -> Generator[Finished[Item, Value], None, None]:
        """`map`, yielding this run's results as they finish. Leaving the loop lets the calls in flight finish."""
        return _closed_at_exit(results_of(*self._prepare(fn, items, options, Manner.TAKES_RESULTS, collects=True)))

    def aimap(
        self, fn: Callable[[Item], Awaitable[Value]], items: Items[Item], **options: Unpack[Keywords[Item]]
    ) -> AsyncGenerator[Finished[Item, Value], None]:
        """`imap` for an async function. To leave its loop early, wrap it in `contextlib.aclosing`."""
        from fourstate.library import awaiting

        return awaiting.awaited_results(*self._prepare(fn, items, options, Manner.AWAITS, collects=True))

    def tasks(self, items: Items[Item], **options: Unpack[Keywords[Item]]) -> Generator[Task[Item], None, None]:
        """Yield each task that may run, for your own loop. Do its work under `with task:`."""
        run, _ = self._prepare(None, items, options, Manner.DOES_THE_WORK)
        return _closed_at_exit(tasks_of(run))

    def send(self, client: Any, requests: Items[Item], **options: Unpack[SendKeywords[Item]]) -> Report[Any]:
        """Send each request, the keywords of a `create` call, through an openai or anthropic client."""
        return wait_for(*self._prepare_to_send(client, requests, options, Manner.WAITS))

    async def asend(self, client: Any, requests: Items[Item], **options: Unpack[SendKeywords[Item]]) -> Report[Any]:
        """`send` for an async client."""
        from fourstate.library import awaiting

        return await awaiting.await_end(*self._prepare_to_send(client, requests, options, Manner.AWAITS))

    def estimate(self, requests: Items[Any], *, half_price: bool = False, prices: Any = None) -> Estimate:
        """The least and the most that sending all of these is likely to cost, in dollars. Nothing is sent."""
        from fourstate.api.estimating import estimate

        return estimate(requests, half_price=half_price, prices=prices)

    def _prepare_to_send(
        self, client: Any, requests: Any, options: Mapping[str, Any], manner: Manner
    ) -> tuple[FunctionRun, Watcher]:
        from fourstate.api.sending import SendRun

        found = keywords.for_requests(options)
        watcher = Watcher(progress=found.get("progress", True))
        run = SendRun(self._location.again(), client, requests, found, watcher, manner=manner, script=self._script)
        self._client = client
        return run, watcher

    def retry(
        self,
        fn: Callable[[Item], Value],
        items: Items[Item],
        ids: Ids | None = None,
        **options: Unpack[Keywords[Item]],
    ) -> Report[Value]:
        """`map`, for the failed tasks (or those of them in `ids`) and no others."""
        run, watcher = self._prepare(fn, items, {**options, "retry_failed": True}, kind=FunctionRetry)
        run.ids = None if ids is None else _ids(ids)
        return wait_for(run, watcher)

    def run(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        items: Iterable[Any] | os.PathLike[str],
        **options: Unpack[CommandKeywords],
    ) -> Report[str]:
        """`fourstate run`, for a shell script or a list of words. `items` are lines, rows, or a list file's Path.

        The tasks' output is stored, not printed. Each task's value is its stdout.
        With `agent=`, the words are added to the client's command, and there need be none.
        """
        from fourstate.api.agents import agent_work
        from fourstate.api.commands import ListRun
        from fourstate.api.lists import READING_OPTIONS, columns_named, list_from_python, read_given_list

        found = keywords.for_command(options)
        key = found.pop("key", None)
        how_to_read = {name: found.pop(name) for name in READING_OPTIONS if name in found}
        watcher = Watcher(progress=found.pop("progress", True))
        agent = found.pop("agent", None)
        work = _work_of(command, found.pop("stdin", None), found.pop("then", ()), may_be_empty=agent is not None)
        work = agent_work(work, agent, found.pop("prompt", None))
        if isinstance(items, os.PathLike):
            given = read_given_list(items, say, key, named=columns_named(work, found, key), **how_to_read)
        elif how_to_read:
            raise UsageError(f"{min(how_to_read)}= says how to read a file. Give a file's Path, or leave it out.")
        else:
            given = list_from_python(items, key)
        return wait_for(ListRun(self._location.again(), given, work, found, watcher), watcher)

    def status(self, *, type: Any = None, codec: Codec | None = None) -> Report[Any]:
        """The batch as it stands. Nothing runs and nothing is written."""
        return Report.of_store(self._location.again(), ValueForm.of({"type": type, "codec": codec}))

    def rescue(self, id: str | int) -> Any:
        """The copy that was kept of a value that could not be stored. This unpickles it, so trust the store first."""
        from fourstate.api.reading.stored_values import rescue

        with self._location.again() as location:
            return rescue(location, as_id(id))

    def show(self, id: str | int) -> ShownTask:
        """One task, with the fields of `fourstate show --json`. Printed, it is what `fourstate show` prints."""
        from fourstate.library.showing import show_task

        return show_task(self._location.again(), as_id(id))

    def export(self, path: str | os.PathLike[str], *, format: str | None = None, delimiter: str | None = None) -> None:
        """Write the table of `fourstate export`: csv, tsv, json or jsonl, by `format` or the file's extension."""
        from fourstate.library.showing import export

        export(self._location.again(), path, format, delimiter)

    def resolve(
        self,
        ids: Ids,
        verdict: Literal["succeeded", "failed", "rerun", "continue"],
        *,
        note: str = "",
        value: object = NO_VALUE,
        codec: Codec | None = None,
        again: bool = False,
        say: str = "",
    ) -> None:
        """Record your decision about a task, or about several. Nothing starts.

        To rerun a success takes `again`. `say` is for an agent that continues.
        """
        from fourstate.api import resolving

        selection = resolving.Selection(_ids(ids))
        if not selection.ids:
            return
        with self._location.again() as location:
            decided = resolving.resolve(
                location, selection, verdict, note=str(note), value=value, codec=codec, again=again, say=say
            )
        say_each(decided.notices)

    def add(
        self,
        items: Items[Any] | os.PathLike[str],
        *,
        first: bool = False,
        key: str | Callable[[Any], object] | None = None,
        after: str | Callable[[Any], object] | Mapping[Any, object] | None = None,
    ) -> list[str]:
        """Add tasks, which live runners take up at once, and return the ids of those that the batch lacked."""
        from fourstate.api.additions import add_from_python

        with self._location.again() as location:
            return add_from_python(location, items, say, first=first, key=key, after=after)

    def remove(self, ids: Ids) -> None:
        """Take tasks that have not started off the list."""
        from fourstate.api import steering

        with self._location.again() as location:
            say_each(steering.remove(location, _ids(ids)).notices)

    def set(
        self,
        *,
        jobs: int | str | None = None,
        rate: str | Literal[False] | None = None,
        budget: float | str | Literal[False] | None = None,
        timeout: float | str | timedelta | Literal[False] | None = None,
    ) -> None:
        """Change the settings of the live runners. False removes a limit."""
        from fourstate.api import steering

        settings = {"jobs": jobs, "rate": rate, "budget": budget, "timeout": timeout}
        with self._location.again() as location:
            say_each(steering.change_settings(location, settings).notices)

    def pause(self) -> None:
        """Start no more tasks until `unpause`. Those that are running finish."""
        from fourstate.api import steering

        with self._location.again() as location:
            say_each(steering.pause(location).notices)

    def unpause(self) -> None:
        """Let tasks start again, after `pause` or a limit."""
        from fourstate.api import steering

        with self._location.again() as location:
            say_each(steering.unpause(location).notices)

    def stop(self, ids: Ids | None = None, *, client: Any = None) -> Report[Any]:
        """End these running tasks. With no `ids`, ask each runner to finish the tasks that it holds, and exit.

        That also cancels half-price jobs, through `client`, or else that of the last `send`.
        """
        from fourstate.api import stopping

        with self._location.again() as location:
            if ids is None:
                say_each(stopping.stop_runners(location, client or self._client).notices)
            else:
                say_each(stopping.stop_tasks(location, _ids(ids)).notices)
        return self.status()

    def forget(self) -> None:
        """Delete the batch, with its log and output. Running its list again then runs every task again."""
        from fourstate.api import managing

        end_loops(self._location, {})
        with self._location.again() as location:
            managing.what_forgetting_loses(location)  # refuses one that is unknown, or in use
            managing.forget(location)

    def _prepare(
        self,
        fn: Any,
        items: Any,
        options: Mapping[str, Any],
        manner: Manner = Manner.WAITS,
        *,
        kind: Any = FunctionRun,
        collects: bool = False,
        quiet: bool = False,
    ) -> tuple[Any, Watcher]:
        """Check what the caller gave. Nothing is read or written until the run is carried out."""
        found = keywords.for_function(options)
        watcher = Watcher(progress=found.get("progress", True), collects=collects, quiet=quiet)
        return kind(self._location.again(), fn, items, found, watcher, manner=manner, script=self._script), watcher


def _work_of(
    command: str | Sequence[str | os.PathLike[str]], stdin: str | None, then: str | Sequence[str], *, may_be_empty: bool
) -> Work:
    steps = keywords.several(then)
    if isinstance(command, str) and command:
        return Work(script=command, stdin=stdin, then=steps)
    if isinstance(command, list | tuple) and (command or may_be_empty):
        return Work(words=tuple(map(str, command)), stdin=stdin, then=steps)
    raise UsageError(
        f"The command cannot be {command!r}: give a shell script, or a list of words. For a function, use map()."
    )


def _closed_at_exit(loop: Generator[Value, None, None]) -> Generator[Value, None, None]:
    _loops.add(loop)
    return loop


@atexit.register
def _close_loops() -> None:
    """Wait for the calls of loops that were left unfinished, while their threads can still run."""
    for loop in list(_loops):
        with suppress(ValueError):  # it is running in another thread
            loop.close()


def _ids(ids: Ids) -> list[str]:
    return [as_id(id) for id in ([ids] if isinstance(ids, str | int) else ids)]


def _running_script() -> str:
    """The program that is running. A notebook or a prompt has no file, so its folder stands for it."""
    main = sys.modules.get("__main__")
    path: str | None = getattr(main, "__file__", None)
    # A launcher (pytest, ipykernel, a task runner) is the same file for everything that it launches.
    if path and os.path.isfile(path) and not _is_installed(path):
        return os.path.realpath(path)
    return f"Python in {os.getcwd()}"


def _is_installed(path: str) -> bool:
    beside_python = os.path.dirname(path) == os.path.dirname(sys.executable)
    return beside_python or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
