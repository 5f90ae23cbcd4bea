"""What one turn of the scheduler would record and hand out."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from fourstate.core.records import Pause, Record, Start
from fourstate.core.transitions import TaskState


class CheckKind(StrEnum):
    INSPECT = "inspect"  # did this interrupted task act?
    CLAIM = "claim"  # has anybody else taken this untouched task?


class Check(Struct, frozen=True):
    """A question for the outside world. Like an attempt, it takes a slot."""

    kind: CheckKind
    id: str
    task: TaskState
    slot: int


class Proposal(Struct):
    now: float = 0.0
    pause: Pause | None = None  # the one in force once `records` are in the log
    results: int = 0  # how many of the results that were waiting it records
    answers: int = 0  # and how many of the answers
    records: list[Record] = []  # they end with the starts
    starts: list[Start] = []
    checks: list[Check] = []
    taken: dict[str, None] = {}  # the ids that it took out of the backlog, in order
