"""Rebuilding a damaged log. Nothing starts."""

from __future__ import annotations

from collections.abc import Callable

from fourstate.api.location import Location
from fourstate.engine.repair import replacing
from fourstate.engine.repair.replacing import Repair as Repair


def repair(location: Location, say: Callable[[str], None], *, dry_run: bool) -> Repair | None:
    """None if the log is sound."""
    with location.journal() as journal:
        found = replacing.repair(journal, dry_run=dry_run)
        for notice in journal.log.notices:
            say(notice)
        return found
