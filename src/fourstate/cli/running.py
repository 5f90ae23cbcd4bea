"""`run`: what it takes from the command line."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from io import BufferedReader
from itertools import takewhile
from typing import Any, cast

import click
from msgspec.structs import replace

from fourstate.api.agents import agent_work
from fourstate.api.commands import ListRun
from fourstate.api.lists import Source, columns_named, no_list, read_given_list, read_sources
from fourstate.api.location import Location
from fourstate.api.options import settled
from fourstate.api.running import Listener
from fourstate.cli.common import say, say_each, with_location
from fourstate.cli.flags import GroupedHelp, detach_flag, dry_run_flag, flag, run_flags
from fourstate.cli.habits import (
    SEPARATORS,
    answer_for,
    in_our_words,
    notes_on_shared_flags,
    notes_on_values,
    take_sources,
)
from fourstate.cli.list_flags import list_flags, take_list_flags
from fourstate.cli.runner_process import carry_out
from fourstate.core.options import AGENT_NAMES, AGENTS, COMMON, FAILURES
from fourstate.core.records import Work
from fourstate.errors import UsageError

_COMMAND = "fourstate.command"
_SOURCES = "fourstate.sources"
_WHERE_THE_COMMAND_GOES = "The command to run goes after --, as in: fourstate run list.txt -- echo {}"
_SLOW_PIPE = 1.0  # seconds


class _TakesCommand(GroupedHelp):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # for completion, when the line is half typed
            return super().parse_args(ctx, list(takewhile(lambda word: word not in ("--", *SEPARATORS), args)))
        split = args.index("--") if "--" in args else len(args)
        own_words, sources_before = take_sources(args[:split])
        command, sources_after = take_sources(args[split + 1 :])
        ctx.meta[_COMMAND] = tuple(command)
        sources = sources_before + sources_after
        if sources and args[-1] == "--dry-run":
            raise click.UsageError(
                "After :::, --dry-run would be a task, and the others would really run. Put it before the command. "
                "If it is a value, put it before another value.",
                ctx,
            )
        for note in notes_on_shared_flags(own_words, command, bool(sources)):
            say(note)
        return self._parse(ctx, own_words, sources, has_a_command=split < len(args))

    def _parse(self, ctx: click.Context, words: list[str], sources: list[Source], *, has_a_command: bool) -> list[str]:
        ctx.meta[_SOURCES] = sources
        try:
            return super().parse_args(ctx, list(words))
        except click.UsageError as error:
            is_unknown_flag = isinstance(error, click.NoSuchOption)
            problem = error.format_message()
            if isinstance(error, click.NoSuchOption):
                if translated := in_our_words(error.option_name, words, sources):
                    return self._parse(ctx, *translated, has_a_command=has_a_command)
                problem = answer_for(error.option_name) or problem
            if not has_a_command and (is_unknown_flag or "extra argument" in error.message):
                problem += f"\n{_WHERE_THE_COMMAND_GOES}"
            raise click.UsageError(problem, ctx) from None

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[FILE] [OPTIONS] -- COMMAND... [::: VALUE...]"]


@click.command("run", cls=_TakesCommand)
@click.argument("file", required=False, type=click.Path(readable=False))
@flag(COMMON, "-c", "scripts", metavar="SCRIPT", multiple=True, help="Run this bash script, in place of a command.")
@flag(COMMON, "--commands", is_flag=True, help="Each line of the list is itself a shell command.")
@flag(COMMON, "--stdin", metavar="TEXT", help="Feed each task this text, as in '{prompt}'.")
@flag(AGENTS, "--agent", type=click.Choice(AGENT_NAMES), metavar="CLIENT", help=f"{', '.join(AGENT_NAMES)}.")
@flag(AGENTS, "--prompt", metavar="TEXT", help="What to ask the agent (default: the prompt column, or the line).")
@flag(FAILURES, "--then", metavar="SCRIPT", multiple=True, help="A further step, such as a check. Repeatable.")
@dry_run_flag
@detach_flag
@run_flags()
@list_flags
@with_location
def run_command(
    location: Location, /, file: str | None, dry_run: bool, detach: bool, id_column: str | None, **typed: Any
) -> int:
    """Record a list of tasks and run them. Typing it again is a safe resume.

    The list is FILE (lines, CSV, JSON, xlsx, a folder), the values after :::, or stdin. {} is the line,
    {.} {/} {//} {/.} parts of it, {column} or {1} a cell, {id} the task's id and {#} its number.

    \b
    Examples:
      ls *.pdf | fourstate run -j 4 -- ocr {} {.}.txt
      fourstate run urls.txt -c 'curl -fsS {} | gzip > {/}.gz'
      fourstate run prompts.csv --agent claude -j 3 --wait
    """
    words = click.get_current_context().meta[_COMMAND]
    script, *other_scripts = typed.pop("scripts") or [None]
    if other_scripts:
        raise UsageError("Only one -c can run. Join the scripts, or give the later ones to --then.")
    work = Work(words, script, typed.pop("commands"), typed.pop("stdin"), typed.pop("then"))
    work = agent_work(work, typed.pop("agent"), typed.pop("prompt"))
    sources = click.get_current_context().meta[_SOURCES]
    if sources and file is not None:
        raise UsageError(
            f"There are two lists: {file!r}, and what follows :::. If that is the command, put -- before it, as in: "
            "fourstate run -- gzip ::: a b. To combine a file's lines with other values, write :::: FILE."
        )
    if (
        sources and not words and work.script is None and not work.agent
    ):  # as in parallel, the values are then the commands
        work = replace(work, lines_are_commands=True)
    if bool(words or work.agent) + (work.script is not None) + work.lines_are_commands != 1:
        raise UsageError("Say what to run in just one way: a command after --, -c SCRIPT, --commands or --agent.")
    if detach and typed["tty"]:
        raise UsageError("--tty needs the terminal, so it does not go with --detach. Choose one.")
    reading = take_list_flags(typed)
    options = settled(typed)
    say_each(notes_on_values(sources))
    reading["named"] = columns_named(work, options, id_column)
    stays = options.get("stay", False)
    reading["may_have_no_rows"] = stays
    if file is None and not sources and os.isatty(0) and not stays:
        raise UsageError("There is no list. Name a file, or pipe one in: ls *.pdf | fourstate run -- ocr {}")

    def make_run(listener: Listener) -> ListRun:
        if sources:
            from fourstate.api.parallel_quoting import note_on_quoting

            given = read_sources(sources, say, id_column, **reading)
            if not options.get("quiet") and (note := note_on_quoting(work, given.content)):
                say(note)
        else:
            with _watching_stdin() if file in (None, "-") else nullcontext():
                given = no_list() if stays and _is_empty(file) else read_given_list(file, say, id_column, **reading)
            if given.awaits_additions and not given.content.columns and reading["format"] not in (None, "lines"):
                say("To begin a table with no rows, give its header: echo id,name | fourstate run --stay --format csv")
        return ListRun(location, given, work, options, listener)

    return carry_out(make_run, dry_run=dry_run, detached=detach)


def _is_empty(file: str | None) -> bool:
    if file is None or file == "-":
        return os.isatty(0) or not cast(BufferedReader, sys.stdin.buffer).peek(1)
    return file == os.devnull or (os.path.isfile(file) and not os.path.getsize(file))


def _watching_stdin() -> AbstractContextManager[None]:
    from fourstate.system.pipes import if_slow_to_end

    return if_slow_to_end(0, _SLOW_PIPE, _tell_of_slow_pipe)


def _tell_of_slow_pipe() -> None:
    say(
        "Waiting for the list on standard input to end: nothing starts before that. To run tasks as they come, "
        "use `fourstate run --stay`, and pipe them to `fourstate add`."
    )
