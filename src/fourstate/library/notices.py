"""What the library tells a person outside a run, on stderr."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from fourstate.views.words import plain


def say(notice: str) -> None:
    print(plain(f"fourstate: {notice}"), file=sys.stderr)


def say_each(notices: Iterable[str]) -> None:
    for notice in notices:
        say(notice)
