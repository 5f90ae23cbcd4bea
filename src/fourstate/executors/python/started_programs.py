"""What the programs that a call started mean for its outcome, and what its outcome means for them.

Both may wait, so they are not for the run loop or an event loop.
"""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from fourstate.core.outcomes import Outcome
from fourstate.core.records import ABSENT
from fourstate.core.states import INTERRUPTED, SUCCEEDED, Cause
from fourstate.system import processes, started

ENDED_BY_THE_SIGNAL = "the signal also ended a program that it may have started"
_CUT_OFF = (Cause.TIMEOUT, Cause.SIGNAL, "TimeoutError")  # the last is under `retry_on`


def were_cut_off(token: str) -> bool:
    """We kept the KeyboardInterrupt from the call, so it went on as if its program had done the work."""
    own = started.by_token.get(token)
    if own:
        own.let_finish_dying()
    return any(programs and programs.were_cut_off() for programs in (own, started.by_token.get(started.UNCLAIMED)))


def settled(token: str, outcome: Outcome) -> Outcome:
    """Call it as the call ends."""
    if outcome.state != INTERRUPTED and were_cut_off(token):
        outcome = replace(outcome, state=INTERRUPTED, cause=Cause.SIGNAL, detail=ENDED_BY_THE_SIGNAL, value=ABSENT)
    own = started.by_token.get(token)
    # Or an inspection would find nothing done, and a second attempt would work beside the first.
    if own and outcome.state != SUCCEEDED and (outcome.cause in _CUT_OFF or own.has_killed_one()):
        with suppress(OSError):  # as with no descriptor left. The outcome must still be told
            processes.end(processes.Trail(token))
    started.release(token)
    return outcome
