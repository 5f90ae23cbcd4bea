"""An audit of other programs' logs, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, SUCCEEDED
from fourstate.lists.audit.foreign import Audit
from fourstate.views.words import one_line, plain

_SAMPLES = 8


def _by_state(audit: Audit) -> dict[str, list[str]]:
    return {SUCCEEDED: audit.succeeded, FAILED: audit.failed, INTERRUPTED: audit.interrupted, NO_TRACE: audit.no_trace}


def _some(texts: Iterable[str], count: int) -> str:
    shown = ", ".join(one_line(text, 100) for text in islice(texts, _SAMPLES))
    return shown + (f", and {count - _SAMPLES:,} more" if count > _SAMPLES else "")


def lines(audit: Audit) -> Iterator[str]:
    width = len(f"{max(audit.counts.values()):,}")
    for state, ids in _by_state(audit).items():
        yield f"{state:<12} {len(ids):>{width},}  {_some(ids, len(ids))}".rstrip()
    if unlisted := audit.unlisted:
        yield f"Logged but not listed: {_some((f'{id} ({state})' for id, state in unlisted.items()), len(unlisted))}"
    if several := audit.several_logs:
        each = (f"{id} ({', '.join(logs)})" for id, logs in several.items())
        yield f"Started in several logs, so maybe done twice: {_some(each, len(several))}"
    yield from map(plain, audit.caveats)


def facts(audit: Audit) -> dict[str, Any]:
    details = ("unlisted", "several_logs", "logs", "torn_lines", "without_starts", "caveats", "exit_code")
    return {"counts": audit.counts, "ids": _by_state(audit), **{name: getattr(audit, name) for name in details}}
