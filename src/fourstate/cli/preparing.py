"""From a command line to a run that is ready. Whatever can be refused is refused here, before any record."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fourstate.cli.common import Place, enter, say, source_path
from fourstate.cli.flags import options_from
from fourstate.cli.session import Run
from fourstate.core.decisions import find, in_state
from fourstate.core.differences import brief, describe
from fourstate.core.identity import Listing, identify
from fourstate.core.ledger import Ledger
from fourstate.core.options import CommandOptions
from fourstate.core.records import Plan, Work
from fourstate.core.states import FAILED, SUCCEEDED
from fourstate.engine import batches, lifecycle, origins
from fourstate.engine.enrolment import Request, make_plan
from fourstate.engine.journal import Journal
from fourstate.errors import UsageError
from fourstate.lists.read import TaskList, read_list
from fourstate.views.words import Hints, one_line
from fourstate.work.commands import preflight


def prepare_run(
    place: Place,
    file: str | None,
    reading: Mapping[str, Any],
    id_column: str | None,
    work: Work,
    options: CommandOptions,
    dry_run: bool,
) -> Run:
    if file is None and os.isatty(0):
        raise UsageError("There is no list. Name a file, or pipe one in: ls *.pdf | fourstate run -- ocr {}")
    table = read_list(file, **reading)
    for note in table.notes:
        say(note)
    source = source_path(file)
    name = place.name if place.name is not None else batch_name(file if source else None, work)
    new, store = options.get("new", False), place.store
    journal = None if new else batches.find(store, name)
    if journal:
        journal.catch_up()
    ledger = journal.ledger if journal else Ledger()
    listing = identify(
        table.items, table.lines, table.columns, id_column=id_column, source=source,
        recorded_rule=ledger.listed.rule if ledger.listed else None, duplicates=options.get("duplicates"),
    )  # fmt: skip
    request = Request(make_plan(work, os.getcwd(), options), options, listing, from_step=options.get("from_step"))
    if journal and store.others_can_write(name):
        request.only = set(listing.ids)  # never a row that somebody else slipped in
    run = Run(request, options, listing, listing.ids, dry_run)
    preflight.check_programs(run.recipe, options)
    _check_tasks(run, listing, table, ledger)
    origin = origins.Origin(source, origins.purpose_of(work)) if source else None
    if journal is None and not new:
        if origin and place.is_default_store:
            lifecycle.refuse_if_run_before(store, name, origin)
        if place.name is None:
            lifecycle.refuse_renamed_copy(store, name, listing, work)
    if ledger.plan and ledger.plan.folder not in ("", request.plan.folder):
        if "inspect" in options and os.path.isdir(ledger.plan.folder) and any(t.held for t in ledger.tasks.values()):
            raise UsageError(
                f"This batch's held tasks ran in {ledger.plan.folder}, so --inspect could look in the wrong place "
                "from here. Nothing ran. Run it from there, or use `fourstate resume`."
            )
        say(f"This batch last ran in {ledger.plan.folder}. From now on, `resume` and `retry` run here instead.")
    if not dry_run:
        journal = lifecycle.for_run(store, name, new=new, origin=origin, default_store=False, say=say, found=journal)
    run.journal, run.hints = journal, place.hints(name)
    return run


def prepare_resume(
    place: Place, typed: Mapping[str, Any], retry: Sequence[str] | None, trusted: bool, dry_run: bool
) -> Run:
    journal = place.open(reading=False)
    journal.catch_up()
    ledger, hints = journal.ledger, place.hints(journal.log.name)
    plan = _runnable_plan(journal)
    assert ledger.listed
    if not (trusted or dry_run) and place.store.others_can_write(journal.log.name):
        raise UsageError(_distrust(journal, plan))
    options = options_from(typed, plan.options)
    request = Request(make_plan(plan.work, plan.folder, options), options, from_step=options.get("from_step"))
    if retry is not None:
        request.only = _failed(ledger, retry, hints)
    enter(plan.folder)
    run = Run(request, options, ledger.listed, list(ledger.tasks) if "also" in options else [], dry_run)
    if any(task.next for task in ledger.tasks.values()):
        preflight.check_programs(run.recipe, options)
    run.journal, run.hints = journal, hints
    return run


def batch_name(file: str | None, work: Work) -> str:
    if file:
        return batches.name_from_file(file)
    first = re.search(r"[\w./+-]+", work.words[0] if work.words else work.script or "")
    return batches.name_from(Path(first[0]).name if first else "commands")


def _check_tasks(run: Run, listing: Listing, table: TaskList, ledger: Ledger) -> None:
    def place_of(id: str) -> str:
        item = listing.inputs[listing.ids.index(id)]
        return f"Line {table.lines[table.items.index(item)]} ({one_line(brief(id), 40)}): "

    tasks, everything = ledger.tasks, run.options.get("changed") == "rerun"
    pairs = zip(listing.ids, listing.inputs, strict=True)
    unfinished = (pair for pair in pairs if everything or pair[0] not in tasks or tasks[pair[0]].state != SUCCEEDED)
    preflight.check_tasks(run.recipe, unfinished, place_of)


def _runnable_plan(journal: Journal) -> Plan:
    plan, name = journal.ledger.plan, journal.log.name
    if plan is None or journal.ledger.listed is None:
        raise UsageError(f"The log of the batch {name!r} has no whole list and command. Give them again with `run`.")
    if plan.work.function is not None:
        raise UsageError(
            f"The batch {name!r} calls the Python function {plan.work.function}. Run that script again to carry on."
        )
    if plan.work == Work():
        raise UsageError(f"The batch {name!r} has no command yet. Give it one: fourstate run FILE -b {name} -- COMMAND")
    return plan


def _distrust(journal: Journal, plan: Plan) -> str:
    lines = [f"in the folder {plan.folder}", describe(plan.work), *(f"--then {step}" for step in plan.work.then)]
    lines += [f"--{name} {plan.options[name]}" for name in ("inspect", "unclaimed", "notify") if name in plan.options]
    if plan.work.lines_are_commands or "{" in "".join(plan.work.words[:1]):
        lines.append("and whatever the list's lines say (`fourstate resume --dry-run` shows them)")
    return (
        f"Whoever can write to {journal.log.where} could have chosen what it runs:\n"
        + "".join(f"  {one_line(line)}\n" for line in lines)
        + "Nothing ran. If that is what you expect, add --trust-store."
    )


def _failed(ledger: Ledger, ids: Sequence[str], hints: Hints) -> set[str]:
    for id in ids:
        if id in ledger.removed:
            raise UsageError(f"Task {id!r} is no longer on the list. Put it back, and use `run` with --retry-failed.")
        if (state := find(ledger, id).state) != FAILED:
            rerun = hints.command("resolve", "--as", "rerun", ids=[id])
            raise UsageError(f"`retry` is for failed tasks, and {id!r} is {state}. To clear it for a run: {rerun}")
    return set(ids or in_state(ledger, FAILED))
