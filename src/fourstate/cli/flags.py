"""Command-line flags, made from the options that core declares, and shown in groups."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import click

from fourstate.api.options import job_count
from fourstate.cli.subcommand import Subcommand
from fourstate.core.options import AGENTS, COMMON, DOUBT, FAILURES, FLAGS, LIMITS, LIST, OUTPUT, SHARING

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
_GROUPS = (COMMON, AGENTS, LIMITS, DOUBT, FAILURES, LIST, OUTPUT, SHARING)


class Grouped(click.Option):
    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class GroupedHelp(Subcommand):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for group in _GROUPS:
            options = (one for one in self.get_params(ctx) if isinstance(one, click.Option))
            members = (one for one in options if getattr(one, "group", COMMON) == group)
            if rows := [row for one in members if (row := one.get_help_record(ctx))]:
                with formatter.section(group):
                    formatter.write_dl(rows)


class Jobs(click.ParamType):  # type: ignore[type-arg]
    """The type of -j."""

    name = "N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return job_count(str(value))
        except ValueError as why:
            self.fail(f"{value!r} is not a number of tasks: {why}.", param, ctx)


def flag(group: str, *names: str, **settings: Any) -> Callable[[Decorated], Decorated]:
    return click.option(*names, cls=Grouped, group=group, **settings)


def dry_run_flag(command: Decorated) -> Decorated:
    return flag(COMMON, "--dry-run", is_flag=True, help="Show what would run, and record nothing.")(command)


def detach_flag(command: Decorated) -> Decorated:
    help = "Carry on in the background, once the batch is recorded."
    return flag(SHARING, "--detach", is_flag=True, help=help)(command)


def spell(name: str) -> str:
    return "--" + name.removesuffix("_").replace("_", "-")


def _opposite(name: str) -> str:
    return name.removeprefix("no_") if name.startswith("no_") else f"no_{name}"


def run_flags(names: Collection[str] = FLAGS, *, negatable: bool = False) -> Callable[[Decorated], Decorated]:
    """Add the declared options. If `negatable`, a remembered switch also gets its --no- form."""

    def decorate(command: Decorated) -> Decorated:
        for name in reversed(list(names)):
            one = FLAGS[name]
            long = spell(name)
            settings: dict[str, Any] = {"help": one.help, "metavar": one.metavar, "multiple": one.many}
            if one.metavar is None:
                settings = {"help": one.help, "is_flag": True, "default": None}
                if negatable and not one.once and (opposite := _opposite(name)) not in FLAGS:
                    long += f"/{spell(opposite)}"
            elif name == "jobs":
                settings["type"] = Jobs()
            elif one.metavar == "N":
                settings["type"] = int
            elif "|" in one.metavar:
                settings["type"] = click.Choice(one.metavar.split("|"))
            command = flag(one.group, *filter(None, [one.short, long]), name, **settings)(command)
        return command

    return decorate
