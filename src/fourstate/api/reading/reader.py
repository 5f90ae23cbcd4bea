"""A batch that is open for reading."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fourstate.api.location import Location
from fourstate.core.ledger import Ledger
from fourstate.engine.snapshot import Snapshot


class Reader:
    """It sees the batch at one moment, until it is refreshed. A damaged log is seen as `repair` would leave it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot  # for api/ alone
        self.name = snapshot.journal.log.name
        self.where = snapshot.journal.log.where
        self._inputs: dict[str, Any] = {}
        self._inputs_as_of: object = None

    @property
    def ledger(self) -> Ledger:
        return self.snapshot.ledger

    @property
    def damage(self) -> str | None:
        return str(self.snapshot.damage) if self.snapshot.damage else None

    @property
    def is_active(self) -> bool:
        """Whether a runner is alive, or a task that outlived one."""
        liveness = self.snapshot.liveness
        return bool(liveness.alive or liveness.orphans)

    def input_of(self, id: str) -> Any:
        """The first call reads every input, so it is for a caller who will ask about many."""
        lists = (self.ledger.listed, len(self.ledger.amendments.arrivals))
        if id not in self._inputs and self._inputs_as_of != lists:
            from fourstate.log import history

            self._inputs_as_of = lists
            self._inputs = history.inputs(self.snapshot.journal)
        return self._inputs.get(id)

    def refresh(self) -> None:
        self.snapshot.refresh()

    def watch(self, interval: float = 0.5) -> Iterator[None]:
        """Look again and again, for as long as the batch is active."""
        while self.is_active:
            yield
            time.sleep(interval)
            self.refresh()

    def warnings(self) -> list[str]:
        """What a person should know about the log itself."""
        damage = [self.damage] if self.damage else []
        return damage + self.snapshot.journal.log.notices


@contextmanager
def open_batch(
    location: Location, *, brief: bool = False, warn: Callable[[str], None] | None = None
) -> Iterator[Reader]:
    """A `brief` reader may only count the plain successes, which is enough for a status."""
    with location.journal() as journal:
        journal.brief = brief
        reader = Reader(Snapshot(journal))
        if warn:
            for warning in reader.warnings():
                warn(warning)
        yield reader
