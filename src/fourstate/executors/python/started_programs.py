"""What the programs that a call started mean for its outcome, and what its outcome means for them."""

import time
from contextlib import suppress

from msgspec.structs import replace

from fourstate.core.outcomes import Outcome
from fourstate.core.records import ABSENT
from fourstate.core.states import INTERRUPTED, Cause
from fourstate.system import marking, processes

_CUT_OFF = (Cause.TIMEOUT, Cause.SIGNAL, "TimeoutError", "TimeoutExpired")  # the last two under `retry_on`
_FOR_THE_HANDLER = 0.25  # only the main thread handles a signal, and another may see a program die of it first


def settled(token: str, outcome: Outcome) -> Outcome:
    """Call it as the call ends, and not in the run loop, since it may wait."""
    programs = marking.started[token]
    if outcome.state != INTERRUPTED and programs.look_cut_off and not programs.were_cut_off:
        time.sleep(_FOR_THE_HANDLER)
    del marking.started[token]
    # We kept the KeyboardInterrupt from the call, so it went on as if its program had done the work.
    if outcome.state != INTERRUPTED and programs.were_cut_off:
        detail = "the signal also ended a program that it had started"
        outcome = replace(outcome, state=INTERRUPTED, cause=Cause.SIGNAL, detail=detail, value=ABSENT)
    # Or an inspection would find nothing done, and a second attempt would work beside the first.
    if outcome.cause in _CUT_OFF:
        with suppress(OSError):  # as with no descriptor left. The outcome must still be told
            processes.end(processes.Trail(token))
    return outcome
