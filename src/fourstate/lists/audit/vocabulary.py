"""What another program's log calls its fields and its states."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED
from fourstate.errors import UsageError

_MEANINGS = {SUCCEEDED: SUCCEEDED, FAILED: FAILED, INTERRUPTED: INTERRUPTED, RUNNING: INTERRUPTED}
_SPANISH = {"exitoso": SUCCEEDED, "fallido": FAILED, "interrumpido": INTERRUPTED, "en curso": INTERRUPTED}


class LogVocabulary(msgspec.Struct, frozen=True):
    """A field left as None has its usual name: `id`, and `state` or `estado`.

    `states` maps the log's words, case-folded, to ours. A line whose word maps to "no trace" is passed over.
    """

    id_field: str | None = None
    state_field: str | None = None
    states: dict[str, str] = msgspec.field(default_factory=lambda: _MEANINGS | _SPANISH)


def build_vocabulary(
    id_field: str | None = None, state_field: str | None = None, states: Iterable[str] = ()
) -> LogVocabulary:
    """From the values of --id-field, --state-field and each --state THEIRS=OURS."""
    if "" in (id_field, state_field) or (id_field or "id") == (state_field or "state"):
        raise UsageError("--id-field and --state-field must name two different fields of a log line.")
    targets = _MEANINGS | {"ignore": NO_TRACE, NO_TRACE: NO_TRACE}
    given: dict[str, str] = {}
    for pair in states:
        theirs, equals, ours = (part.strip().casefold() for part in pair.rpartition("="))
        if not equals or ours not in targets:
            raise UsageError(
                f"--state {pair!r}: write the log's word, then =, then one of succeeded, failed, running, "
                "interrupted or ignore. For example: --state done=succeeded."
            )
        if given.setdefault(theirs, targets[ours]) != targets[ours]:
            raise UsageError(f"--state gives {theirs!r} two meanings. Keep one.")
    return LogVocabulary(id_field, state_field, LogVocabulary().states | given)
