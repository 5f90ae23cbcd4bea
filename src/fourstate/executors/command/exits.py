"""What the end of a task's process means: a result of its own, or an interruption."""

from __future__ import annotations

import signal
import time
from collections.abc import Sequence

from fourstate.core.colours import without_colours
from fourstate.core.limits import LimitHit
from fourstate.core.options import CommandOptions
from fourstate.core.outcomes import Outcome
from fourstate.core.quantities import exit_codes
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED, Cause
from fourstate.limits import Recogniser
from fourstate.limits.clients import clients_in
from fourstate.system.children import STOP_CODES, Child

_LONGEST_DETAIL = 300


class ExitReader:
    def __init__(self, options: CommandOptions) -> None:
        self._limit_codes = _codes(options.get("limit_exit"))
        self._retry_codes = _codes(options.get("retry_on"))
        self._reads_output = not options.get("no_limits")
        self._limits = Recogniser(options.get("limit_on", ()), self._limit_codes, built_in=self._reads_output)

    def outcome(self, child: Child, out: bytes, err: bytes, whole: bool, argv: Sequence[str]) -> Outcome:
        """`out` and `err` are the ends of its output; `whole` says that `out` is all of it. `argv` started it."""
        code = child.code
        assert code is not None
        exit = code if code >= 0 else 128 - code
        from_agent = bool(out or err) and bool(clients_in(argv))
        if child.cause:
            outcome = Outcome(INTERRUPTED, exit=exit, cause=child.cause, detail=last_line(out, err))
            if child.cause == Cause.TIMEOUT:
                # An agent may print its banner and then sit at a prompt. The next one would too.
                outcome.limit = self._limits.read(exit or 1, out, err, time.time(), from_agent=from_agent)
            return outcome
        if code in STOP_CODES and code not in self._limit_codes:
            return Outcome(INTERRUPTED, exit=exit, cause=Cause.SIGNAL, detail=last_line(out, err))
        hit = self._limits.read(exit, out, err, time.time(), from_agent=from_agent, may_prove=from_agent and whole)
        if hit:
            return _limited(exit, hit)
        if from_agent and self._reads_output and (error := self._agents_own_error(code, exit, out, err)):
            return error
        if code == 0:
            return Outcome(SUCCEEDED, exit=0)
        return self._failed(exit, describe_exit(code), last_line(out, err))

    def _agents_own_error(self, code: int, exit: int, out: bytes, err: bytes) -> Outcome | None:
        from fourstate.limits.client_errors import client_error

        error = client_error(out, err, time.time(), failed=code != 0)
        if error is None:
            return None
        if error.limit:
            return _limited(exit, error.limit)
        if error.cut_off:
            return Outcome(INTERRUPTED, exit=exit, cause=Cause.LOST_CONNECTION, detail=error.message)
        return self._failed(exit, describe_exit(code) if code else "agent error", error.message)

    def _failed(self, exit: int, cause: str, detail: str) -> Outcome:
        return Outcome(FAILED, exit=exit, cause=cause, detail=detail, recoverable=exit in self._retry_codes)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit {code}"
    return signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"


def last_line(out: bytes, err: bytes = b"") -> str:
    """The last line that says anything, from stderr if it has one."""
    output = err.rstrip() or out.rstrip()
    text = without_colours(output[-8 * _LONGEST_DETAIL :].decode(errors="replace"))
    said = (line.strip() for line in reversed(text.splitlines()) if line.strip())
    return next(said, "")[:_LONGEST_DETAIL]


def _limited(exit: int, hit: LimitHit) -> Outcome:
    return Outcome(INTERRUPTED, exit=exit, cause=Cause.LIMIT, detail=hit.message, limit=hit)


def _codes(given: Sequence[str] | None) -> frozenset[int]:
    return exit_codes(given) if given else frozenset()
