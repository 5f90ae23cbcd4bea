"""Who is alive, and what became of the attempts of those who are not."""

from __future__ import annotations

from msgspec import Struct

from fourstate.core.records import Decision, Joined, Result, Start
from fourstate.stores.base import Log


class Liveness(Struct):
    """What recovery found."""

    alive: list[Joined] = []
    orphans: list[Start] = []  # running, though their runner is dead
    dead: list[Joined] = []  # with nothing left running
    results: list[Result] = []
    holds: list[Decision] = []  # of successes whose files may be lost
    runners: set[str] = set()  # all that it speaks of; the ledger may since have gained more


def live_folder(log: Log) -> str:
    """Where runners and their attempts keep their locks."""
    return f"{log.folder}/live"
