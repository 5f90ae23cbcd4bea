"""What a run tells a person as it goes. The command and the library use the same words."""

import time

from fourstate.core.records import Pause
from fourstate.views.words import one_line, span, when

_LIMITS = {"cap": "a usage cap", "rate": "a rate limit", "auth": "a lost login"}


def pause(paused: Pause) -> str:
    """What paused the batch, and until when."""
    left = paused.until - time.time()
    until = f"{when(paused.until)} (in {span(left)})" if left > 0 else when(paused.until)
    if paused.stated:
        end = f"It resets at {until}." if left > 0 else f"It was due to reset at {until}."
    else:
        end = f"No reset time is known; the next try is due at {until}."
    met = f"Task {one_line(paused.task, 60)} met {_LIMITS[paused.kind]}"
    return f'{met}: "{one_line(paused.message, 200)}". {end}'
