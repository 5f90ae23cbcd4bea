"""What a run of a command would do. Nothing is recorded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from msgspec import Struct

from fourstate.api.commands import CommandRun
from fourstate.core.ledger import Ledger
from fourstate.core.scheduling.forecast import Forecast, forecast
from fourstate.engine.liveness import Liveness
from fourstate.engine.run_setup import RunSetup
from fourstate.engine.snapshot import Snapshot
from fourstate.log import history
from fourstate.log.numbers import TaskNumbers
from fourstate.system.host import clock


class DryRun(Struct):
    command_lines: Iterator[str]
    forecast: Forecast
    ledger: Ledger  # as it would be once the run had joined


def dry_run(run: CommandRun) -> DryRun:
    with closing(run):
        request = run.make_request()
        journal = run.earlier
        if journal and (damage := Snapshot(journal).damage):
            raise damage
        other_logs = run.other_logs(request)
        numbers = TaskNumbers(journal if run.commands.uses_numbers else None)
        ledger = RunSetup(request, journal).preview(Liveness())
        found = forecast(ledger, request.options, clock(), request.only, other_logs)
        inputs = run.inputs or (history.inputs(journal, set(found.starts)) if journal else {})
    if run.commands.uses_numbers:
        for id, first_id in ledger.first_ids.items():  # this run may be about to rename tasks
            if first_id in numbers.by_id:
                numbers.by_id.setdefault(id, numbers.by_id[first_id])
        for id in ledger.tasks:
            numbers.give(id)
    lines = (
        run.commands.display(id, inputs[id], ledger.tasks[id].step, numbers.by_id.get(id, 0)) for id in found.starts
    )
    return DryRun(lines, found, ledger)
