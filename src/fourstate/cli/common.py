"""What the subcommands share: the --store and --batch options, and notices on stderr."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any

import click

from fourstate.api.location import Location
from fourstate.core.ledger import Ledger
from fourstate.core.summary import has_hashed_ids
from fourstate.errors import FourstateError, UsageError
from fourstate.views.words import Hints, plain, shell_word, wrapped

USUAL_WIDTH = 80
_MOST_COMPLETIONS = 200
_NO_BATCH_YET = "Start one with `fourstate run`, or name another store with --store."


def names_of(location: Location, ledger: Ledger, ids: Collection[str]) -> Callable[[str], str]:
    """What to call these tasks. The log is read again only if their ids are hashes."""
    from fourstate.api.reading.look_ups import inputs_of
    from fourstate.views.names import Names

    return Names(ledger, inputs_of(location, ids).get if ids and has_hashed_ids(ledger) else None)


def width_of_stderr() -> int | None:
    """None unless it is a terminal."""
    try:
        return os.get_terminal_size(2).columns or USUAL_WIDTH
    except OSError:
        return None


def as_notice(notice: str) -> str:
    """On a terminal, it is broken between words."""
    text = plain(f"fourstate: {notice}")
    width = width_of_stderr()
    if width is None:
        return text
    lines = []
    for line in text.split("\n"):
        # Indented lines are data, and a line with a command in it must stay whole to be pasted.
        lines += [line] if re.search(r"^ |: fourstate ", line) else wrapped(line, width)
    return "\n".join(lines)


def say(notice: str) -> None:
    with suppress(OSError):
        click.echo(as_notice(notice), err=True)


def choose_batch(location: Location, *, reading: bool) -> Location:
    """Fill in the batch's name if none was typed. Of several, a command that only reads takes the latest."""
    if location.name is not None:
        return location
    names = location.names()
    if not names:
        known = "".join(f"\n  --store {shell_word(store)}" for store in location.other_stores_for(os.getcwd()))
        advice = f"Lists in this folder were run with:{known}" if known else _NO_BATCH_YET
        raise UsageError(f"There is no batch in {location.where}. {advice}")
    if len(names) > 1 and not reading:
        choices = "".join(f"\n  -b {shell_word(name)}" for name in names[:30])
        raise UsageError(f"{location.where} has {len(names)} batches. Say which one:{choices}")
    if len(names) > 1:
        say(f"This is the latest of {len(names)} batches, {names[0]!r}. -b chooses another.")
    location.name = names[0]
    return location


def choose_current_batch(location: Location) -> Location:
    """For steering, which nobody means for a batch that `--new` has put away."""
    if location.name is None and len(current := location.current_names()) == 1:
        location.name = current[0]
    return choose_batch(location, reading=False)


def hints_for(location: Location) -> Hints:
    """Commands that name the store if it was typed, and the batch if there are several."""
    store = location.address and (location.where if "://" in location.address else location.address)
    with suppress(FourstateError):
        if len(location.names()) <= 1:
            return Hints(store)
    return Hints(store, location.name)


def say_each(notices: Iterable[str]) -> None:
    for notice in notices:
        say(notice)


def with_location(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --store and --batch, and pass them to `command` as its first argument, a `Location`."""

    @click.option("-b", "--batch", metavar="NAME", shell_complete=_complete_batch, help="The batch's name.")
    @click.option(
        "--store",
        metavar="DIR|URL",
        type=click.Path(readable=False),
        help="Where logs go (default: $FOURSTATE_STORE or .fourstate).",
    )
    @wraps(command)
    def placed(store: str | None, batch: str | None, **others: Any) -> Any:
        return command(Location(store, batch), **others)

    return placed


def _complete_batch(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    with suppress(FourstateError):
        return [name for name in Location(ctx.params.get("store")).names() if name.startswith(typed)]
    return []


def complete_id(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from fourstate.api.reading.look_ups import ids_starting_with

    with suppress(FourstateError):
        location = Location(ctx.params.get("store"))
        location.name = ctx.params.get("batch") or next(iter(location.names()), "")
        return ids_starting_with(location, typed, _MOST_COMPLETIONS)
    return []


def confirm(question: str, yes: bool) -> bool:
    """Ask before something that cannot be undone. With nobody there to answer, refuse."""
    try:
        return yes or click.confirm(plain(question), err=True)
    except click.Abort:
        if os.isatty(0):
            raise
        raise UsageError("Nobody answered, so nothing changed. Add --yes to go ahead without asking.") from None
