"""The runs of a batch, and the pauses in them."""

from __future__ import annotations

import time
from collections.abc import Container, Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from fourstate.api.reading.reader import Reader
from fourstate.core.records import Joined, Left, Pause, Result, Start, Unpause
from fourstate.core.states import StopReason
from fourstate.log import history
from fourstate.log.history import LoggedAttempt


class PausedSpell(NamedTuple):
    pause: Pause
    until: float  # earlier than the record says, if the pause was lifted or replaced


class Runs(Struct, frozen=True):
    joined: dict[str, Joined]  # by runner, oldest first
    left: dict[str, Left]  # of every runner that is gone, whether or not it could say so
    pauses: list[PausedSpell]


def read_runs(reader: Reader) -> Runs:
    runs = Runs(joined={}, left={}, pauses=[])
    kinds = [b'{"type":"%s"' % kind for kind in (b"runner", b"left", b"pause", b"unpause")]
    for record in reader.snapshot.journal.scan(*kinds):
        if isinstance(record, Joined):
            runs.joined[record.runner] = record
        elif isinstance(record, Left) and not record.finishing:
            runs.left[record.runner] = record
        elif isinstance(record, Pause | Unpause):
            if runs.pauses:
                earlier = runs.pauses.pop()
                runs.pauses.append(earlier._replace(until=min(earlier.until, record.at)))
            if isinstance(record, Pause):
                runs.pauses.append(PausedSpell(record, record.until))
    liveness = reader.snapshot.liveness
    dead = {start.runner for start in liveness.orphans} | {joined.runner for joined in liveness.dead}
    for runner in reader.ledger.runners.keys() - {joined.runner for joined in liveness.alive}:
        reason = StopReason.DIED if runner in dead else StopReason.LOST_CONTACT
        runs.left[runner] = Left(runner=runner, at=time.time(), reason=reason)
    return runs


def attempts_except(reader: Reader, ids: Container[str]) -> Iterator[LoggedAttempt]:
    """The attempts of all other tasks, in the order in which they ended."""
    snapshot = reader.snapshot
    findings = ((result.id, result) for result in snapshot.findings)
    unfinished: dict[str, LoggedAttempt] = {}
    for id, event in chain(history.events(snapshot.journal), findings):
        if isinstance(event, Start) and id not in ids:
            unfinished[id] = LoggedAttempt(event)
        elif isinstance(event, Result) and (attempt := unfinished.pop(id, None)):
            attempt.result = event
            yield attempt
    yield from (attempt for id, attempt in unfinished.items() if id in reader.ledger.running)
