"""What the commands that read a batch share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fourstate.api.location import Location
from fourstate.api.reading.reader import Reader, open_batch
from fourstate.cli.common import choose_batch, say
from fourstate.core.states import NO_TRACE
from fourstate.core.summary import counts


@contextmanager
def looking_at(location: Location, *, brief: bool = False) -> Iterator[Reader]:
    with open_batch(choose_batch(location, reading=True), brief=brief, warn=say) as reader:
        yield reader


def say_which_log(reader: Reader) -> None:
    if counts(reader.ledger)[NO_TRACE]:
        sys.stdout.flush()
        say(f'"no trace" means in {reader.where}; it says nothing of other processes.')
