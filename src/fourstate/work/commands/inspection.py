"""Inspections outside a run, for `resolve --inspect`."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from fourstate.core.decisions import Ruling, decide
from fourstate.core.options import CommandOptions
from fourstate.core.records import Record, Work
from fourstate.core.rows import cell_text
from fourstate.core.scheduler import Check
from fourstate.engine import history, slots
from fourstate.engine.journal import Journal, clock
from fourstate.engine.processes import DEFAULT_GRACE
from fourstate.engine.runner import TICK
from fourstate.errors import Interrupted
from fourstate.work.commands import preflight
from fourstate.work.commands.children import Children
from fourstate.work.commands.context import Context
from fourstate.work.commands.recipe import Recipe
from fourstate.work.commands.scripts import Scripts
from fourstate.work.commands.signals import Signals


def inspect_tasks(
    journal: Journal, ids: Sequence[str], options: CommandOptions, say: Callable[[str], None]
) -> list[Record]:
    """Ask the --inspect script about each task, and record each answer unless its task has moved on."""
    if not ids:
        return []
    ledger, owner = journal.ledger, os.urandom(4).hex()
    inputs = history.inputs(journal, set(ids))
    columns = ledger.listed.columns if ledger.listed else None
    if ledger.plan and ledger.plan.work.function is not None:
        columns = _as_text(inputs)
    recipe = Recipe(Work(), columns, options)
    preflight.check_programs(recipe, options)
    jobs = min(options.get("jobs", 1), len(ids))
    preflight.reserve_descriptors(jobs)
    signals = Signals()
    signals.listen()
    children = Children(signals, DEFAULT_GRACE)
    scripts = Scripts(journal, children, Context(journal, owner, inputs), options, say)
    waiting, free = deque(ids), list(range(jobs))
    answers: list[tuple[Check, Ruling]] = []
    records: list[Record] = []

    def take(check: Check, ruling: Ruling | None) -> None:
        free.append(check.slot)
        if ruling:
            answers.append((check, ruling))

    def decisions() -> list[Record]:
        current = [(check, ruling) for check, ruling in answers if ledger.tasks.get(check.id) == check.task]
        return [record for check, ruling in current for record in decide(ledger, check.id, ruling, clock())]

    try:
        while waiting or scripts.busy:
            while waiting and free:
                id = waiting.popleft()
                if ledger.tasks[id].held:
                    scripts.ask(Check("inspect", id, ledger.tasks[id], free.pop()), recipe, take)
            children.wait(TICK if scripts.busy else 0)
            scripts.end_overdue()
            if signals.first:
                waiting.clear()
                scripts.end_all()
            records += journal.commit(decisions)
            answers.clear()
    finally:
        slots.remove_files(journal.log, owner)
    if signals.first:
        raise Interrupted(signals.first)
    return records


def _as_text(inputs: dict[str, Any]) -> list[str] | None:
    """Turn a function's items, which may be any JSON, into rows or lines. Returns the rows' columns."""
    if not all(isinstance(item, dict) for item in inputs.values()):
        inputs.update((id, cell_text(item)) for id, item in inputs.items())
        return None
    columns = list({name: None for row in inputs.values() for name in row})
    inputs.update((id, {name: cell_text(row.get(name, "")) for name in columns}) for id, row in inputs.items())
    return columns
