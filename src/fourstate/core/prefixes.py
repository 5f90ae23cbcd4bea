"""An id as a person types it: whole or, if ids are hashes, by its first few characters."""

from __future__ import annotations

from collections.abc import Iterable

from fourstate.core.ledger import Ledger
from fourstate.core.summary import has_hashed_ids
from fourstate.errors import UsageError

_NAMED = 5


def full_id(ledger: Ledger, typed: str) -> str:
    """`typed` itself if it is no prefix, so that the caller can say that there is no such task."""
    if not typed or typed in ledger.tasks or not has_hashed_ids(ledger):
        return typed
    matches = [id for id in ledger.tasks if id.startswith(typed)]
    if len(matches) > 1:
        more = ", …" if len(matches) > _NAMED else ""
        raise UsageError(
            f"{len(matches):,} ids begin with {typed!r}: {', '.join(matches[:_NAMED])}{more}. Type more of it."
        )
    return matches[0] if matches else typed


def full_ids(ledger: Ledger, typed: Iterable[str]) -> list[str]:
    """In the order given, each once."""
    return list(dict.fromkeys(full_id(ledger, one) for one in typed))
