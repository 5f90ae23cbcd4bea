"""Command-line flags, made from the options that core declares, and shown in groups."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

import click

from fourstate.core import options as declared
from fourstate.core.options import COMMON, DOUBT, FAILURES, FLAGS, LIMITS, LIST, OUTPUT, SHARING, CommandOptions
from fourstate.errors import UsageError
from fourstate.lists.formats import FORMATS
from fourstate.stores import absolute

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
_GROUPS = (COMMON, LIMITS, DOUBT, FAILURES, LIST, OUTPUT, SHARING)
_OPPOSED = [("quiet", "stream"), ("quiet", "keep_order"), ("stream", "keep_order"), ("keep_going", "halt_after")]
_OPPOSED += [("tty", other) for other in ("quiet", "keep_order")]


class Grouped(click.Option):
    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class GroupedHelp(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for group in _GROUPS:
            options = (one for one in self.get_params(ctx) if isinstance(one, click.Option))
            members = (one for one in options if getattr(one, "group", COMMON) == group)
            if rows := [row for one in members if (row := one.get_help_record(ctx))]:
                with formatter.section(group):
                    formatter.write_dl(rows)


def flag(group: str, *names: str, **settings: Any) -> Callable[[Decorated], Decorated]:
    return click.option(*names, cls=Grouped, group=group, **settings)


def spell(name: str) -> str:
    return "--" + name.replace("_", "-")


def run_flags(names: Collection[str] = FLAGS, *, negatable: bool = False) -> Callable[[Decorated], Decorated]:
    """Add the declared options. If `negatable`, a remembered switch also gets its --no- form."""

    def decorate(command: Decorated) -> Decorated:
        for name in reversed(list(names)):
            one, long = FLAGS[name], spell(name)
            settings: dict[str, Any] = {"help": one.help, "metavar": one.metavar, "multiple": one.many}
            if one.metavar is None:
                settings = {"help": one.help, "is_flag": True, "default": None}
                if negatable and not one.once:
                    long += f"/--no-{long[2:]}"
            elif one.metavar == "N":
                settings["type"] = int
            elif "|" in one.metavar:
                settings["type"] = click.Choice(one.metavar.split("|"))
            command = flag(one.group, *filter(None, [one.short, long]), name, **settings)(command)
        return command

    return decorate


def list_flags(command: Decorated) -> Decorated:
    """Add the options that say how to read a list. `take_list_flags` collects them."""
    for add in reversed(
        [
            flag(LIST, "--id", "id_column", metavar="COLUMN", help="The column that identifies a row."),
            flag(LIST, "--format", type=click.Choice(FORMATS), metavar="FORMAT", help=f"{', '.join(FORMATS)}."),
            flag(LIST, "-0", "--null", is_flag=True, help="Tasks end with NUL, as from `find -print0`."),
            flag(LIST, "--encoding", metavar="NAME", help="The list's encoding, if it is not UTF-8."),
            flag(LIST, "--delimiter", metavar="CHAR", help="What separates a table's cells."),
            flag(LIST, "--sheet", metavar="NAME", help="The sheet of an xlsx file."),
            flag(LIST, "--header-row", type=int, metavar="N", help="The line that holds a table's header."),
        ]
    ):
        command = add(command)
    return command


def take_list_flags(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given.pop(name) for name in ("format", "null", "encoding", "delimiter", "sheet", "header_row")}


def options_from(typed: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> CommandOptions:
    """The options that were typed, checked, on top of the `remembered` ones that they do not oppose."""
    given = {name: value for name, value in typed.items() if value is not None and value != ()}
    for name in given.keys() & {"workspace", "flush"}:
        given[name] = os.path.abspath(given[name])
    if "also" in given:
        given["also"] = list(map(absolute, given["also"]))
    options = {name: value for name, value in (remembered or {}).items() if name in FLAGS}
    for pair in _OPPOSED:
        chosen = [name for name in pair if given.get(name)]
        if len(chosen) == 2:
            raise UsageError(f"{spell(pair[0])} and {spell(pair[1])} do not go together. Choose one.")
        if chosen:
            options = {name: value for name, value in options.items() if name not in pair}
    if given.get("tty") and "jobs" not in given:
        options.pop("jobs", None)
    options = {name: value for name, value in (options | given).items() if value is not False and value != ""}
    declared.check(options, spell)
    if options.get("tty") and options.get("jobs", 1) > 1:
        raise UsageError("--tty runs one task at a time, so it does not go with -j. Choose one.")
    return cast(CommandOptions, options)
