"""From how a call ended to its outcome, and from an inspection's answer to a decision."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from msgspec import Raw, Struct
from msgspec.structs import replace

from fourstate.core.decisions import BY_INSPECTION, DecisionDraft
from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome
from fourstate.core.records import ABSENT
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED, Cause, Verdict
from fourstate.executors.python import values
from fourstate.executors.python.answers import RERUN, Done, Limit, Retry

if TYPE_CHECKING:
    from fourstate.limits.own_limits import LimitTest

Kind = TypeVar("Kind", bound=BaseException)
_STOPPED_CODES = (-1, -2, -9, -15, 129, 130, 137, 143)
_LONGEST_LINE = 500
_LONGEST_REPR = 1_000_000


class Cut(BaseException):
    """Ends an attempt from inside. It is no Exception, so that the function's own handlers let it by."""

    def __init__(self, cause: str, detail: str, rescue_copy: Raw = ABSENT) -> None:
        super().__init__(detail)
        self.cause = cause
        self.rescue_copy = rescue_copy  # of a step's value that cannot be stored


def cut_by_timeout(seconds: float | None) -> Cut:
    return Cut(Cause.TIMEOUT, f"timed out after {seconds:g}s")


class CallReader(Struct, frozen=True):
    retry_on: tuple[type[BaseException], ...] = ()
    limit_acted: bool = True
    dump: Callable[[Any], Any] | None = None  # the codec's
    limit_on: tuple[LimitTest, ...] = ()
    no_limits: bool = False

    def returned(self, value: object) -> Outcome:
        try:
            return Outcome(SUCCEEDED, values.encode(value, self.dump))
        except Exception as why:
            if isinstance(value, CoroutineType):
                value.close()
                return never_began("the function returned a coroutine, so use `await batch.amap(...)`")
            copy = values.rescue_copy(value)
            return Outcome(SUCCEEDED, copy, out=shown(value), cause=Cause.NOT_STORABLE, detail=line(why))

    def raised(self, error: BaseException) -> Outcome:
        try:
            return self._outcome_of(error)
        except Exception as why:  # as when the call has used up the descriptors that an import needs
            detail = f"{type(error).__name__}: {line(error)} (it may be a cutoff, but could not be read: {line(why)})"
            return Outcome(INTERRUPTED, err=trace(error), cause=Cause.NOT_FINISHED, detail=detail)

    def _outcome_of(self, error: BaseException) -> Outcome:
        outcome = Outcome(FAILED, err=trace(error), cause=type(error).__name__, detail=line(error))
        if retries := _only(error, Retry):
            outcome.recoverable = True
            outcome.retry_after = max((one.after for one in retries if one.after is not None), default=None)
            return outcome
        links = _links(error)
        if hit := self._limit(error, links):
            outcome.state = INTERRUPTED
            outcome.cause = Cause.LIMIT
            outcome.limit = hit
        elif cause := _cutoff(error, links):
            # To `retry_on`, our own time limit is a TimeoutError.
            named = TimeoutError() if isinstance(error, Cut) and cause == Cause.TIMEOUT else error
            if self._is_named_for_retry(named):
                outcome.recoverable = True
                outcome.cause = type(named).__name__
            else:
                outcome.state = INTERRUPTED
                outcome.cause = cause
                outcome.value = error.rescue_copy if isinstance(error, Cut) else ABSENT
        else:
            outcome.recoverable = isinstance(error, self.retry_on)
        return outcome

    def _is_named_for_retry(self, error: BaseException) -> bool:
        """Catching everything names nothing, and must not repeat a call that may have been billed."""
        return any(isinstance(error, kind) for kind in self.retry_on if kind not in (Exception, BaseException))

    def _limit(self, error: BaseException, links: list[BaseException]) -> LimitHit | None:
        from fourstate.limits.exceptions import from_exception, may_have_been_sent

        if limits := _only(error, Limit):
            limit = max(limits, key=lambda one: (one.acted is True, one.acted is None))  # the likeliest to have acted
            acted = self.limit_acted if limit.acted is None else limit.acted
            return LimitHit(limit.kind, line(limit), limit.resets_at, acted, refused=limit.acted is None)
        if not isinstance(error, Exception):
            return None
        now = time.time()
        wrapped = next((link for link in links if isinstance(link, Limit)), None)
        hit = LimitHit(wrapped.kind, line(wrapped), wrapped.resets_at) if wrapped else None
        if hit is None and not self.no_limits:
            hit = from_exception(error, now)
        if hit is None and self.limit_on:
            from fourstate.limits.own_limits import own_limit

            hit = own_limit(error, self.limit_on, now)
        if hit is None:
            return None
        # `limit_acted=False` speaks for a refused call, and not for one that a limit broke off.
        refused = not (may_have_been_sent(error) or any(isinstance(link, Limit) and link.acted for link in links))
        return replace(hit, acted=self.limit_acted or not refused, refused=refused)

    def draft(self, answer: object) -> DecisionDraft:
        if isinstance(answer, Done):
            try:
                value = values.encode(answer.value, self.dump)
            except Exception as why:
                return _draft(Verdict.HELD, f"done, but its value cannot be stored: {line(why)}", shown(answer.value))
            return DecisionDraft(Verdict.SUCCEEDED, BY_INSPECTION, "done", value=value, automatic=True)
        if answer is RERUN:
            return _draft(Verdict.RERUN, "not done")
        if answer is None:
            return _draft(Verdict.HELD, "cannot tell")
        if isinstance(answer, CoroutineType):
            answer.close()
        return _draft(Verdict.HELD, f"inspect returned {shown(answer)[:60]}, which is not Done(value), RERUN or None")


def failed_inspection(error: BaseException) -> DecisionDraft:
    return _draft(Verdict.HELD, f"inspect raised {type(error).__name__}: {line(error)}", trace(error))


def _draft(verdict: Verdict, note: str, evidence: str = "") -> DecisionDraft:
    return DecisionDraft(verdict, BY_INSPECTION, note, evidence, automatic=True)


def never_began(why: str = "") -> Outcome:
    """With a reason, it stops the batch: the next task would fare no better."""
    return Outcome(INTERRUPTED, cause=Cause.NOT_STARTED, detail=why)


def end_child(error: BaseException | None) -> NoReturn:
    """End a process that the function forked, now that it is out of it. Going on would run the batch twice."""
    code = error.code if isinstance(error, SystemExit) else error and trace(error)
    with suppress(Exception):
        if code and not isinstance(code, int):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code if isinstance(code, int) else int(bool(code)))


def _only(error: BaseException, kind: type[Kind]) -> list[Kind]:
    """The error if it is of this kind, or the members of a group that holds nothing else."""
    if isinstance(error, BaseExceptionGroup):
        found = [_only(member, kind) for member in error.exceptions]
        return list(chain.from_iterable(found)) if all(found) else []
    return [error] if isinstance(error, kind) else []


def _links(error: BaseException) -> list[BaseException]:
    """The error, and all that it wraps or was raised from."""
    from fourstate.limits.exceptions import chains

    return list(chain.from_iterable(chains(error)))


def _cutoff(error: BaseException, links: list[BaseException]) -> str | None:
    """Why the call was stopped, if it did not end by itself."""
    from fourstate.limits.exceptions import may_have_been_sent, timed_out
    from fourstate.limits.replies import class_names

    names = class_names(error)
    for link in links:  # a clean-up may fail on the way out
        if isinstance(link, Cut):
            return link.cause
        if isinstance(link, KeyboardInterrupt):
            return Cause.SIGNAL
    if not isinstance(error, Exception) or names & {"BrokenExecutor", "CancelledError"}:
        return Cause.SIGNAL
    if "CalledProcessError" in names and getattr(error, "returncode", 0) in _STOPPED_CODES:
        return Cause.SIGNAL
    if any("TimeoutExpired" in class_names(link) for link in links) or may_have_been_sent(error):
        return Cause.TIMEOUT if timed_out(error) else Cause.LOST_CONNECTION
    return None


def line(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return _text(" ".join(message[: 4 * _LONGEST_LINE].split())[:_LONGEST_LINE]) or type(error).__name__


def trace(error: BaseException) -> str:
    try:
        from fourstate.executors.python.tracebacks import traceback_of

        return _text(traceback_of(error))
    except Exception:  # the error's own attributes may raise anything
        return f"{type(error).__name__}: {line(error)}\n"


def shown(value: object) -> str:
    try:
        return _text(repr(value)[:_LONGEST_REPR])
    except Exception:
        return object.__repr__(value)


def _text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
