"""One call of the user's function: who it is, and its named steps."""

from __future__ import annotations

import inspect
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Raw

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start, Step
from fourstate.core.scheduling.proposal import Check
from fourstate.core.states import RUNNING, Cause
from fourstate.core.tasklist.fingerprints import is_same
from fourstate.engine.liveness import slots
from fourstate.errors import UsageError
from fourstate.executors.python import calls, functions, started_programs, step_files, values
from fourstate.executors.python.calls import Cut
from fourstate.executors.python.spending import Spending
from fourstate.log.journal import Journal
from fourstate.system import marking, started
from fourstate.system.host import clock

if TYPE_CHECKING:
    from fourstate.executors.python.fingerprint.of_steps import StepDigests
    from fourstate.executors.python.steps import StepWriter

Value = TypeVar("Value")
_AS_IT_IS = values.ValueForm()
running: ContextVar[Attempt | None] = ContextVar("fourstate.current", default=None)


class Home(Protocol):
    """What an attempt needs of its run."""

    timeout: float | None
    spending: Spending

    @property
    def steps(self) -> StepWriter: ...

    @property
    def step_digests(self) -> StepDigests: ...

    @property
    def name(self) -> str: ...

    @property
    def journal(self) -> Journal: ...

    def key(self, id: str) -> str: ...

    def item_of(self, id: str) -> object: ...

    async def aside(self, work: Callable[[], Value]) -> Value:
        """Do `work` off the event loop."""


def current() -> Attempt:
    """The task that this thread or coroutine is carrying out, or inspecting."""
    if (attempt := running.get()) is None:
        raise UsageError("fourstate.current() works only inside a task: in a mapped function, or under `with task:`.")
    return attempt


def _current_token() -> str | None:
    return _token_of(running.get())


def _token_of(attempt: Attempt | None) -> str | None:
    if attempt is None or not isinstance(attempt._job, Start):
        return None
    return slots.token(attempt.key, attempt._job)


def has_started_programs(attempt: Attempt) -> bool:
    return bool(started.by_token) and (_token_of(attempt) in started.by_token or started.UNCLAIMED in started.by_token)


def with_its_programs(attempt: Attempt, outcome: Outcome) -> Outcome:
    """The outcome of a call that has just ended, in the light of any programs that it started. It may wait."""
    if not (started.by_token and has_started_programs(attempt)):  # the first test spares most calls the second
        return outcome
    return started_programs.settled(str(_token_of(attempt)), outcome)


def track_children(function: Any) -> Any:
    """A program that a task starts may outlive this process, and the task is running for as long as it does.

    Returns what to call for `function`.
    """
    marking.mark_children(_current_token)
    return marking.marked(function, _current_token)


class Attempt:
    __slots__ = ("_cut", "_deadline", "_home", "_in_step", "_job", "_stamps", "_taken", "_was_broken_into")

    def __init__(self, home: Home, job: Start | Check) -> None:
        self._home = home
        self._job = job
        self._cut: str | None = None
        self._was_broken_into = False
        self._deadline = home.timeout and time.monotonic() + home.timeout
        self._taken: set[str] | None = None
        self._in_step = ""

    def __repr__(self) -> str:
        return f"<task {self.id!r} of {self.batch!r}, attempt {self.attempt}>"

    @property
    def id(self) -> str:
        return self._job.id

    @property
    def batch(self) -> str:
        return self._home.name

    @property
    def attempt(self) -> int:
        """Counts from 1. In an inspection, it is the attempt that was interrupted."""
        return self._job.attempt if isinstance(self._job, Start) else self._job.task.attempts

    @property
    def key(self) -> str:
        """An idempotency key: the same for every attempt of this task, and for no other task or batch."""
        return self._home.key(self.id)

    @property
    def open_step(self) -> str | None:
        """In an inspection, the step that was cut off. The answer settles that step alone."""
        return None if isinstance(self._job, Start) else self._job.task.open_step

    def spent(
        self,
        response: object = None,
        /,
        *,
        usd: float | None = None,
        input_tokens: int = 0,
        output_tokens: int = 0,
        model: str | None = None,
    ) -> None:
        """Add one call to this attempt's cost: give the client's response, or `usd`, or tokens and their `model`."""
        if not isinstance(self._job, Start):
            raise UsageError("An inspection is no attempt, so what it spends is not recorded.")
        spending = self._home.spending
        if isinstance(response, int | float):
            spend = spending.of_figures(response, input_tokens, output_tokens, model)
        elif response is None:
            spend = spending.of_figures(usd, input_tokens, output_tokens, model)
        else:
            spend = spending.of_response(response, model)
        spending.add(self.id, spend)

    def take_no_more_steps(self, cause: Cause) -> None:
        self._cut = cause

    def note_break(self, cause: Cause) -> None:
        """Something is being raised into the call. If a step catches that, what it returns is no value."""
        self._cut = cause
        self._was_broken_into = True

    def step(self, name: str, fn: Callable[..., Value], /, *args: Any, type: Any = None, **kwargs: Any) -> Value:
        """Call `fn`, unless an earlier attempt finished this step, and return its value as it is stored.

        If `fn` is async, await what this returns. A `codec` that is a pair of functions is not passed on to `fn`.
        """
        if functions.is_async(fn):
            return self.astep(name, fn, *args, type=type, **kwargs)  # type: ignore[arg-type,return-value]
        form = _take_form(type, kwargs)
        with self._alone_in(name):
            digest, paths = self._home.step_digests.of(fn, args, kwargs, self._home.item_of(self.id))
            if (kept := self._begin(name, digest, paths)) is None:
                value = fn(*args, **kwargs)
                if inspect.iscoroutine(value):
                    value.close()
                    raise UsageError(f"The step {name!r} returned a coroutine. Use `await task.astep(...)` for it.")
                kept = self._end(name, _encoded(name, value, form))
        return form.decode(kept)  # type: ignore[no-any-return]

    async def astep(
        self, name: str, fn: Callable[..., Awaitable[Value]], /, *args: Any, type: Any = None, **kwargs: Any
    ) -> Value:
        """`step` for coroutines. Its records are written off the event loop."""
        form = _take_form(type, kwargs)
        with self._alone_in(name):
            digest, paths = self._home.step_digests.of(fn, args, kwargs, self._home.item_of(self.id))
            if (kept := await self._home.aside(lambda: self._begin(name, digest, paths))) is None:
                value = fn(*args, **kwargs)
                encoded = _encoded(name, await value if inspect.isawaitable(value) else value, form)
                kept = await self._home.aside(lambda: self._end(name, encoded))
        return form.decode(kept)  # type: ignore[no-any-return]

    @contextmanager
    def _alone_in(self, name: str) -> Iterator[None]:
        """An inspection settles one step, so a second that was cut off with it would be repeated unasked."""
        if not isinstance(name, str) or not name.isprintable() or not name:
            raise UsageError(f"{name!r} cannot name a step. Give a line of text.")
        if self._in_step:
            raise UsageError(
                f"The step {name!r} began during {self._in_step!r}. Take steps one at a time, or make them one step."
            )
        taken = self._taken = self._taken or set()
        if name in taken:
            raise UsageError(f"Two steps are named {name!r}, and the second would get the first's value. Rename one.")
        self._in_step = name
        try:
            yield
            taken.add(name)
        finally:
            self._in_step = ""

    def _begin(self, name: str, digest: str, paths: list[str]) -> bytes | None:
        """The step's value if it is finished. Otherwise its beginning is durable on return."""
        job = self._job
        if not isinstance(job, Start):
            raise UsageError("An inspection only looks, so it cannot take steps.")
        if self._cut or (self._deadline and time.monotonic() > self._deadline):
            raise Cut(self._cut or Cause.TIMEOUT, f"stopped before the step {name!r}")
        journal = self._home.journal
        earlier = (journal.ledger.tasks[job.id].steps or {}).get(name)
        # On a mere retry a finished step stands, even if its arguments hold the time of day.
        if earlier and earlier.done and (not earlier.carried or _still_stands(earlier, digest)):
            return values.stored(journal.log, earlier)
        self._record(Step(job.id, RUNNING, job.attempt, clock(), name, digest=digest))
        self._stamps = step_files.stamps_of(paths)
        return None

    def _end(self, name: str, value: Raw) -> bytes:
        if self._was_broken_into:
            raise Cut(self._cut or Cause.TIMEOUT, f"cut off in the step {name!r}")
        if has_started_programs(self) and started_programs.were_cut_off(str(_token_of(self))):
            raise Cut(Cause.SIGNAL, started_programs.ENDED_BY_THE_SIGNAL)
        inline, file = values.place(self._home.journal.log, value)
        stamp = step_files.only_read(self._stamps)
        self._record(
            Step(self.id, RUNNING, self.attempt, clock(), name, done=True, value=inline, value_file=file, stamp=stamp)
        )
        return bytes(value)

    def _record(self, step: Step) -> None:
        assert isinstance(self._job, Start)
        self._home.steps.write(self._home.journal, self._job, step)


def _still_stands(carried: Step, digest: str) -> bool:
    return is_same(carried.digest, digest) and not (carried.stamp and step_files.changed_among(carried.stamp))


def _take_form(wanted: Any, kwargs: dict[str, Any]) -> values.ValueForm:
    if wanted is None and "codec" not in kwargs:
        return _AS_IT_IS
    codec = kwargs.pop("codec") if values.is_codec(kwargs.get("codec")) else None
    return values.ValueForm.of({"type": wanted, "codec": codec})


def _encoded(name: str, value: object, form: values.ValueForm) -> Raw:
    try:
        return values.encode(value, form.dump)
    except Exception as why:
        detail = f"the step {name!r} returned {calls.shown(value)[:200]}: {calls.line(why)}"
        raise Cut(Cause.NOT_STORABLE, detail, values.rescue_copy(value)) from None
