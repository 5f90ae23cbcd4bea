"""What the subcommands share: the --store and --batch options, and notices on stderr."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from itertools import islice
from textwrap import TextWrapper
from typing import Any

import click

from fourstate.engine import batches
from fourstate.engine.journal import Journal
from fourstate.errors import FourstateError, UsageError
from fourstate.stores import is_default, open_store
from fourstate.stores.base import Store
from fourstate.views.words import Hints, plain, shell_word

_NO_BATCH_YET = "Start one with `fourstate run`, or name another store with --store."


def as_notice(notice: str) -> str:
    """On a terminal, it is broken between words."""
    text = plain(f"fourstate: {notice}")
    try:
        width = os.get_terminal_size(2).columns or 80
    except OSError:
        return text
    wrapper = TextWrapper(width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    # Indented lines are data, and a line with a command in it must stay whole to be pasted.
    return "\n".join(line if re.search(r"^ |: fourstate ", line) else wrapper.fill(line) for line in text.split("\n"))


def say(notice: str) -> None:
    with suppress(OSError):
        click.echo(as_notice(notice), err=True)


class Place:
    """The store and the batch that a command is about."""

    def __init__(self, address: str | None, name: str | None) -> None:
        self.address, self.name = address, name

    @cached_property
    def store(self) -> Store:
        return open_store(self.address)

    @property
    def is_default_store(self) -> bool:
        return is_default(self.address)

    def choose(self, *, reading: bool) -> str:
        """The batch's name. Of several, a command that only reads takes the latest."""
        if self.name is not None:
            return self.name
        found = self.store.batches()
        if not found:
            from fourstate.engine import origins

            known = "".join(f"\n  --store {shell_word(store)}" for store in origins.stores_for(os.getcwd(), self.store))
            advice = f"Lists in this folder were run with:{known}" if known else _NO_BATCH_YET
            raise UsageError(f"There is no batch in {self.store.where}. {advice}")
        names = sorted(found, key=found.__getitem__, reverse=True)
        if len(names) > 1 and not reading:
            choices = "".join(f"\n  -b {shell_word(name)}" for name in names[:30])
            raise UsageError(f"{self.store.where} has {len(names)} batches. Say which one:{choices}")
        if len(names) > 1:
            say(f"This is the latest of {len(names)} batches, {names[0]!r}. -b chooses another.")
        return names[0]

    def open(self, *, reading: bool) -> Journal:
        """The batch's journal, not yet read."""
        return batches.existing(self.store, self.choose(reading=reading))

    def hints(self, name: str) -> Hints:
        store = self.address and (self.store.where if "://" in self.address else self.address)
        with suppress(FourstateError):
            if len(self.store.batches()) <= 1:
                return Hints(store)
        return Hints(store, name)


def pass_on_notices(journal: Journal) -> None:
    while journal.log.notices:
        say(journal.log.notices.pop(0))


def with_place(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --store and --batch, and pass them to `command` as its first argument, a `Place`."""

    @click.option("-b", "--batch", metavar="NAME", shell_complete=_complete_batch, help="The batch's name.")
    @click.option(
        "--store",
        metavar="DIR|URL",
        type=click.Path(readable=False),
        help="Where logs are kept (default: $FOURSTATE_STORE, or .fourstate).",
    )
    @wraps(command)
    def placed(store: str | None, batch: str | None, **others: Any) -> Any:
        return command(Place(store, batch), **others)

    return placed


def _complete_batch(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    with suppress(FourstateError):
        return [name for name in open_store(ctx.params.get("store")).batches() if name.startswith(typed)]
    return []


def complete_id(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    with suppress(FourstateError):
        store = open_store(ctx.params.get("store"))
        found = store.batches()
        with batches.existing(
            store, ctx.params.get("batch") or max(found, key=found.__getitem__, default="")
        ) as journal:
            journal.catch_up()
            return list(islice((id for id in journal.ledger.tasks if id.startswith(typed) and id.isprintable()), 200))
    return []


def confirm(question: str, yes: bool) -> bool:
    """Ask before something that cannot be undone. With nobody there to answer, refuse."""
    try:
        return yes or click.confirm(plain(question), err=True)
    except click.Abort:
        if os.isatty(0):
            raise
        raise UsageError("Nobody answered, so nothing changed. Add --yes to go ahead without asking.") from None


def source_path(file: str | None) -> str | None:
    """A list's file, unless it came through a pipe."""
    if not file or file == "-" or file.startswith(("/dev/fd/", "/dev/std", "/proc/")) or not os.path.isfile(file):
        return None
    return os.fsencode(os.path.realpath(file)).decode(errors="replace")


def enter(folder: str) -> None:
    """Go to the folder that the batch runs in, where its commands and scripts expect to be."""
    try:
        if os.path.samefile(folder, "."):
            return
        os.chdir(folder)
    except OSError as error:
        raise UsageError(
            f"This batch runs in {folder}, which cannot be entered: {error.strerror}. Nothing ran. "
            "If it has moved, type the `run` command again in its new place."
        ) from None
    os.environ["PWD"] = folder
    say(f"Working in {folder}, where this batch runs.")
