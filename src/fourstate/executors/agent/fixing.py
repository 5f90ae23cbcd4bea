"""`fix`: a checker that fails has its output handed back to the agent's conversation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Continuation, Output
from fourstate.core.states import FAILED
from fourstate.errors import StoreError
from fourstate.executors.command.phases import CommandAttempt, Companion
from fourstate.limits.reports import decode
from fourstate.log import payloads

_QUOTED_BYTES = 12_000
_FACT = "failures"
"""How many of a task's failures were the agent's own, such as a client that did not start. Those use up no fix."""


class Fixer(Companion):
    def __init__(self, most_fixes: int, checkers: Sequence[str]) -> None:
        self._most_fixes = most_fixes
        self._checkers = checkers

    def finish(self, attempt: CommandAttempt, outcome: Outcome) -> Outcome:
        if outcome.state != FAILED:
            return outcome
        start = attempt.start
        ledger = attempt.journal.ledger
        failures = ledger.tasks[start.id].failures  # a person's decision sets it back to 0
        earlier = ledger.fact(_FACT, start.id)
        own = min(earlier.data["own"], failures) if earlier else 0
        outcome.facts = {**(outcome.facts or {}), _FACT: {"own": own + (start.step == 1)}}
        number = failures - own + 1
        if start.step == 1 or number > self._most_fixes:
            return outcome
        printed = "\n".join(filter(None, (_end_of(attempt, output) for output in (outcome.out, outcome.err))))
        message = (
            f"This check of your work failed ({outcome.cause}):\n\n{self._checkers[start.step - 2]}\n\n"
            f"It printed:\n\n{printed or '(nothing)'}\n\nMend what is wrong. The check will then be run again."
        )
        reason = f"the check's output goes back to the agent (fix {number} of {self._most_fixes})"
        return replace(outcome, continuation=Continuation(reason, message))


def _end_of(attempt: CommandAttempt, output: Output) -> str:
    with suppress(StoreError):
        text = decode(payloads.read(attempt.journal.log, output, _QUOTED_BYTES)).rstrip()
        return text if payloads.size(output) <= _QUOTED_BYTES else f"[earlier output left out]\n{text}"
    return ""
