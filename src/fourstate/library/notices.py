"""What the library tells a person outside a run, on stderr."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from fourstate.api.location import Location
from fourstate.views.words import Hints, plain


def say(notice: str) -> None:
    print(plain(f"fourstate: {notice}"), file=sys.stderr, flush=True)


def say_each(notices: Iterable[str]) -> None:
    for notice in notices:
        say(notice)


def hints_for(location: Location) -> Hints:
    """Commands that name the batch, and its store unless a command typed in this folder would find that."""
    return Hints(None if location.is_found_from_here() else location.safe_address, location.name)
