"""`add`, `remove`, `set`, `pause` and `unpause`: changing a batch while it runs."""

from __future__ import annotations

import os
from typing import Any

import click

from fourstate.api import steering
from fourstate.api.adding import Adder
from fourstate.api.additions import add_arguments, add_file, add_sources, add_stream
from fourstate.api.location import Location
from fourstate.cli.common import choose_current_batch, complete_id, hints_for, say, say_each, with_location
from fourstate.cli.flags import GroupedHelp, flag, run_flags
from fourstate.cli.habits import take_sources
from fourstate.cli.list_flags import list_flags, take_list_flags
from fourstate.cli.subcommand import Subcommand
from fourstate.core.options import COMMON, KEEP, RERUN, SETTABLE
from fourstate.core.tasklist.identity import BY_COLUMN
from fourstate.errors import UsageError
from fourstate.system.pipes import bursts, has_writer
from fourstate.views.words import tasks


@click.command("add", cls=GroupedHelp)
@click.argument("items", metavar="[ITEM]...", nargs=-1)
@flag(COMMON, "--from", "file", metavar="FILE", type=click.Path(readable=False), help="Add the tasks in this list.")
@flag(COMMON, "--first", is_flag=True, help="Put them in front of the tasks that have yet to start.")
@flag(
    COMMON,
    "--changed",
    type=click.Choice([KEEP, RERUN]),
    help="What to do with finished tasks whose files changed.",
)
@list_flags
@with_location
def add_command(location: Location, /, items: tuple[str, ...], file: str | None, first: bool, **typed: Any) -> int:
    """Add tasks to a batch. Its runners take them up at once.

    They are the ITEMs, the list in FILE, or else standard input, which is added as it comes. For a
    table, give JSON objects, or rows as its own list has them. A task that it has already is not repeated.

    \b
    Examples:
      fourstate add --first urgent.pdf
      fourstate add --from more.csv
      tail -f inbox.txt | fourstate add
    """
    how = {name: value for name, value in take_list_flags(typed).items() if value}
    if typed["id_column"]:
        raise UsageError("Added tasks get their ids as the batch's others did, so leave out --id.")
    words, sources = take_sources(list(items))
    if bool(words) + bool(sources) + bool(file) > 1:
        raise UsageError("Give the tasks in just one way: as arguments, after :::, or with --from.")
    if "null" in how and items and not any(source.file for source in sources):
        raise UsageError("-0 is for a list in a file or a pipe. If it is a task, put -- before the tasks.")
    if not items and not file and os.isatty(0):
        raise UsageError("There is nothing to add. Name the tasks, give --from FILE, or pipe them in.")
    with choose_current_batch(location), Adder(location, first=first, changed=typed["changed"]) as adder:
        try:
            if sources:
                add_sources(adder, sources, say, how)
            elif items:
                add_arguments(adder, items, say, how)
            elif file and file != "-":
                add_file(adder, file, say, how)
            else:
                add_stream(adder, bursts(0), say, how, goes_on=lambda: has_writer(0))
        except BaseException:
            if adder.addition.ids:
                say(f"{tasks(len(adder.addition.ids))} had been added by then.")
            raise
        say(_summary(adder, location))
    return UsageError.exit_code if adder.addition.refused else 0


def _summary(adder: Adder, location: Location) -> str:
    addition = adder.addition
    sentences = [f"Added {tasks(len(addition.ids))}."]
    if len(addition.ids) == 1 and adder.listed.rule.startswith(BY_COLUMN):
        sentences.append(f"Its id is {addition.ids[0][:60]!r}.")
    counts = {
        "Of those, put back after they were removed": addition.put_back,
        "Moved to the front": addition.moved,
        "To run again, since their files were replaced": addition.again,
        "In the batch already, and not added again": addition.known - addition.again,
        "Removed earlier, and left off unless you name them": addition.left_off,
        "Lines refused": addition.refused,
    }
    sentences += [f"{what}: {count:,}." for what, count in counts.items() if count]
    if (addition.ids or addition.again) and not adder.has_live_runner():
        how = _how_to_run(location, is_a_function=bool(adder.plan.work.function))
        sentences.append(f"No runner is working on this batch. To run what is left: {how}")
    return " ".join(sentences)


def _how_to_run(location: Location, *, is_a_function: bool) -> str:
    return "run the script again" if is_a_function else hints_for(location).command("resume")


@click.command("remove", cls=Subcommand)
@click.argument("ids", metavar="ID...", nargs=-1, required=True, shell_complete=complete_id)
@with_location
def remove_command(location: Location, /, ids: tuple[str, ...]) -> int:
    """Take tasks that have not started off a batch.

    They stay off when the `run` is typed again. `add` puts one back.

    \b
    Example:
      fourstate remove task-7 task-8
    """
    steered = steering.remove(choose_current_batch(location), ids)
    say(f"Removed {tasks(len(set(ids)))}." if steered.changed else "That was off the list already.")
    say_each(steered.notices)
    return 0


@click.command("set", cls=GroupedHelp)
@run_flags(SETTABLE)
@with_location
def set_command(location: Location, /, **typed: Any) -> int:
    """Change the settings of a batch's live runners, and of a later `resume`.

    With fewer jobs, the tasks that are running still finish. A new timeout holds for them too. The
    value `off` removes a limit.

    \b
    Examples:
      fourstate set -j 8
      fourstate set --rate 20/min --timeout off
    """
    steered = steering.change_settings(choose_current_batch(location), typed)
    if steered.runners:
        say("Changed.")
    elif steered.runs_a_function:
        say("No runner is working on this batch. Its script's next run keeps the rate and the budget, and no more.")
    else:
        say("No runner is working on this batch. The change holds for `resume`.")
    say_each(steered.notices)
    return 0


@click.command("pause", cls=Subcommand)
@with_location
def pause_command(location: Location, /) -> int:
    """Start no more tasks until `unpause`. Those that are running finish.

    \b
    Example:
      fourstate pause
    """
    steered = steering.pause(choose_current_batch(location))
    sentences = ["Paused." if steered.changed else "It is paused already."]
    if steered.running:
        sentences.append(f"{tasks(steered.running)} will still finish.")
    sentences.append(f"To go on: {hints_for(location).command('unpause')}")
    say(" ".join(sentences))
    say_each(steered.notices)
    return 0


@click.command("unpause", cls=Subcommand)
@with_location
def unpause_command(location: Location, /) -> int:
    """Let tasks start again, after `pause` or a limit.

    \b
    Example:
      fourstate unpause
    """
    steered = steering.unpause(choose_current_batch(location))
    if not steered.changed:
        say("It is not paused.")
    elif steered.runners:
        say("Unpaused.")
    else:
        how = _how_to_run(location, is_a_function=steered.runs_a_function)
        say(f"Unpaused. No runner is working on this batch. To run the rest: {how}")
    say_each(steered.notices)
    return 0
