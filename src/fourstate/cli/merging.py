"""`diff`, `merge` and `discard`: what to do with the tasks' branches."""

from __future__ import annotations

import os
import sys
from contextlib import closing

import click

from fourstate.api.location import Location
from fourstate.api.merging import Branches
from fourstate.api.reading.branches import branch_of, diff_of
from fourstate.api.reading.reader import open_batch
from fourstate.cli.common import choose_batch, complete_id, hints_for, say, with_location
from fourstate.cli.subcommand import Subcommand
from fourstate.core import summary
from fourstate.core.prefixes import full_id
from fourstate.errors import UsageError
from fourstate.views import branches as view
from fourstate.views.words import one_line, plain, some


@click.command("diff", cls=Subcommand)
@click.argument("id", shell_complete=complete_id)
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
@with_location
def diff_command(location: Location, /, id: str, stat: bool) -> int:
    """Print what a task has changed in its own tree, committed or not.

    \b
    Examples:
      fourstate diff task-4
      fourstate diff task-4 | git apply
    """
    on_terminal = sys.stdout.isatty()
    with open_batch(choose_batch(location, reading=True)) as reader:
        patch = diff_of(reader, id, stat=stat, binary=not on_terminal)
        branch = None if patch else branch_of(reader, full_id(reader.ledger, id))
    sys.stdout.buffer.write(plain(patch).encode() if on_terminal else os.fsencode(patch))
    if not patch:
        say(f"Task {one_line(id, 60)} has {view.no_changes(branch.by_products if branch else ())}.")
    return 0


@click.command("merge", cls=Subcommand)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_id)
@click.option("--all", "everything", is_flag=True, help="Every success that has not been merged or discarded.")
@with_location
def merge_command(location: Location, /, ids: tuple[str, ...], everything: bool) -> int:
    """Merge succeeded tasks' branches into your current branch.

    A task that conflicts is skipped and named, your tree is left as it was, and the exit code is 1.

    \b
    Examples:
      fourstate merge task-1 task-3
      fourstate merge --all
    """
    if bool(ids) == everything:
        raise UsageError("Say which tasks: either their ids, or --all for every success.")
    results = []
    with closing(Branches(choose_batch(location, reading=False), say)) as branches:
        for merged in branches.merge(ids or None):
            click.echo(view.of_merge(merged))
            results.append(merged)
        elsewhere = branches.merged_elsewhere() if everything else []
    if elsewhere:
        named = some(elsewhere, len(elsewhere), 200)
        again = hints_for(location).command("merge", ids=elsewhere[:1])
        say(f"Merged before, but not in this branch now: {named}. To merge one again, name it: {again}")
    elif not results:
        say("There is nothing to merge: every success has been merged or discarded.")
    skipped = [merged for merged in results if merged.problem]
    if not skipped:
        return 0
    named = some([merged.id for merged in skipped], len(skipped), 200)
    say(f"Not merged: {named}. To merge one by hand: git merge {skipped[0].branch}")
    return summary.SOME_FAILED


@click.command("discard", cls=Subcommand)
@click.argument("ids", metavar="ID...", nargs=-1, required=True, shell_complete=complete_id)
@with_location
def discard_command(location: Location, /, ids: tuple[str, ...]) -> int:
    """Delete tasks' trees and branches. Their work stays under a ref, which is printed.

    A task that had not succeeded is marked failed.

    \b
    Example:
      fourstate discard task-2
    """
    with closing(Branches(choose_batch(location, reading=False), say)) as branches:
        for id in ids:
            click.echo(view.of_discard(id, branches.discard(id)))
    return 0
