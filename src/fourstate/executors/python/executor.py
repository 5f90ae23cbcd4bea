"""What the ways of calling a function share: the call itself, and reporting what came of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakSet

from msgspec.structs import replace

from fourstate.core.decisions import DecisionDraft
from fourstate.core.outcomes import Outcome
from fourstate.core.quantities import seconds
from fourstate.core.records import Start
from fourstate.core.scheduling.proposal import Check
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import Cause, StopReason
from fourstate.engine.deadlines import DEFAULT_INSPECT_TIMEOUT
from fourstate.engine.liveness import slots
from fourstate.engine.loop import Dispatcher, Executor
from fourstate.errors import UsageError
from fourstate.executors.python import calls, values
from fourstate.executors.python.attempt import Attempt, running, track_children, with_its_programs
from fourstate.executors.python.fingerprint import Fingerprint
from fourstate.executors.python.spending import Spending
from fourstate.log import payloads
from fourstate.log.journal import Journal
from fourstate.system.processes import in_forked_child

if TYPE_CHECKING:
    from fourstate.executors.python.fingerprint.of_steps import StepDigests
    from fourstate.executors.python.steps import StepWriter

Value = TypeVar("Value")
_executors: WeakSet[FunctionExecutor] = WeakSet()


def _note_fork() -> None:
    for executor in _executors:
        executor.is_forked = True


in_forked_child(_note_fork)


class FunctionExecutor(Executor):
    """It is also the `Home` of its attempts. A subclass says where each call runs."""

    dispatcher: Dispatcher
    fingerprint: Fingerprint
    is_inline = False  # whether its calls are made in the run loop's own thread

    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any]) -> None:
        self.name = name
        self.function = function
        self.items: dict[str, Any] = {}  # by id; filled in before the run opens
        self.inspect = keywords.get("inspect")
        self.timeout = seconds(keywords["timeout"]) if "timeout" in keywords else None
        self.inspect_timeout = seconds(keywords.get("inspect_timeout", DEFAULT_INSPECT_TIMEOUT))
        self.reader = calls.CallReader(
            retry_on=keywords.get("retry_on", ()),
            limit_acted=keywords.get("limit_acted", True),
            dump=keywords["codec"][0] if "codec" in keywords else None,
            limit_on=keywords.get("limit_on", ()),
            no_limits=keywords.get("no_limits", False),
        )
        self.spending = Spending(keywords.get("prices"))
        self._version = keywords.get("version")
        self.is_forked = False  # in a child that the function forked, which must leave the batch alone
        _executors.add(self)
        self._unstorable = values.UnstorableValue()  # it gathers the calls that were in flight, too

    def open(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.function = track_children(self.function)

    # Most functions take no named step, so these two wait for the first.

    @cached_property
    def steps(self) -> StepWriter:
        from fourstate.executors.python.steps import StepWriter

        return StepWriter(self._gives_up)

    @cached_property
    def step_digests(self) -> StepDigests:
        from fourstate.executors.python.fingerprint.of_steps import StepDigests

        return StepDigests(self.fingerprint, self._version)

    @property
    def journal(self) -> Journal:
        if self.is_forked:
            raise UsageError("A forked process cannot record steps. Take them in the process that the task began in.")
        return self.dispatcher.journal

    def key(self, id: str) -> str:
        return slots.task_key(self.dispatcher.journal.ledger, id)

    def item_of(self, id: str) -> object:
        return self.items.get(id)

    async def aside(self, work: Callable[[], Value]) -> Value:
        return work()

    def _gives_up(self) -> bool:
        stop_request = self.dispatcher.stop_request
        return stop_request.is_impatient or stop_request.error is not None

    def call(self, attempt: Attempt, start: Start) -> Outcome:
        """Call the function in this thread."""
        token = running.set(attempt)
        try:
            if self.timeout is None:
                value = self.function(self.items[start.id])
            else:
                with _time_limit(self.timeout):
                    value = self.function(self.items[start.id])
        except BaseException as error:
            return with_its_programs(attempt, self.raised(error))
        finally:
            running.reset(token)
        if self.is_forked:
            calls.end_child(None)
        return with_its_programs(attempt, self.reader.returned(value))

    def ask(self, check: Check) -> DecisionDraft:
        """Inspect a task in this thread."""
        assert self.inspect
        token = running.set(Attempt(self, check))
        try:
            with _time_limit(self.inspect_timeout):
                answer = self.awaited(self.inspect(self.items[check.id]))
            return self.reader.draft(answer)
        except BaseException as error:
            self.raised(error)
            return calls.failed_inspection(error)
        finally:
            running.reset(token)

    def awaited(self, answer: object) -> object:
        """An inspection's answer, once it is ready."""
        return answer

    def raised(self, error: BaseException) -> Outcome:
        if self.is_forked:
            calls.end_child(error)
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.dispatcher.stop_request.ask(Stop(StopReason.SIGNAL), error=error)
        return self.reader.raised(error)

    def finish(self, start: Start, outcome: Outcome) -> None:
        if self.spending.by_task:
            outcome.spent = self.spending.by_task.pop(start.id, outcome.spent)
        if outcome.cause or len(outcome.value) > values.ALWAYS_INLINE:
            self._store_long_parts(start, outcome)
            self._stop_if_hopeless(start, outcome)
        self.dispatcher.finish(start, outcome)

    def answer(self, check: Check, draft: DecisionDraft | None) -> None:
        if draft:
            value, file = values.place(self.dispatcher.journal.log, draft.value)
            draft = replace(draft, value=value, value_file=file)
        self.dispatcher.answer(check, draft)

    def _store_long_parts(self, start: Start, outcome: Outcome) -> None:
        log = self.dispatcher.journal.log
        outcome.value, outcome.value_file = values.place(log, outcome.value)
        for stream in slots.STREAMS:
            text = getattr(outcome, stream)
            if len(text) > payloads.INLINE_BYTES:
                name = f"{slots.token(self.key(start.id), start)}.{stream}"
                setattr(outcome, stream, payloads.keep(log, name, text.encode()))

    def _stop_if_hopeless(self, start: Start, outcome: Outcome) -> None:
        """The next task would end in the same way."""
        if outcome.cause == Cause.NOT_STORABLE:
            self._unstorable.ids += (start.id,)
            self._unstorable.args = (
                f"A value cannot be stored ({outcome.detail}), so nothing more was started. Return data that can be, "
                f'or give codec=(dump, load); then run it again with changed="keep".\n'
                + how_to_rescue(self._unstorable.ids),
            )
            self.dispatcher.fail(self._unstorable)
        elif outcome.cause == Cause.NOT_STARTED and outcome.detail:
            self.dispatcher.fail(UsageError(f"Task {start.id!r} could not begin: {outcome.detail}."))


def _time_limit(seconds: float) -> AbstractContextManager[None]:
    from fourstate.executors.python.alarm import TimeLimit

    return TimeLimit(seconds)


def how_to_rescue(ids: Sequence[str]) -> str:
    which = f"Task {ids[0]!r} has" if len(ids) == 1 else f"These {len(ids):,} tasks have"
    listed = "" if len(ids) == 1 else f": {', '.join(map(repr, ids))}"
    return (
        f"{which} returned a value that was not stored{listed}. batch.rescue({ids[0]!r}) loads the copy that was "
        f'kept. Store what you want of it with batch.resolve({ids[0]!r}, "succeeded", value=...).'
    )
