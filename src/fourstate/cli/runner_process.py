"""The runner's process: it carries out a run, and tells how it ended."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import suppress

import click

from fourstate.api.commands import CommandRun
from fourstate.cli.common import USUAL_WIDTH, say, width_of_stderr
from fourstate.cli.run_display import RunDisplay
from fourstate.errors import EmptyList, StoreError
from fourstate.system.signals import Signals
from fourstate.views import notices, status
from fourstate.views.words import plain


def carry_out(make_run: Callable[[RunDisplay], CommandRun], *, dry_run: bool, detached: bool) -> int:
    signals: Signals = click.get_current_context().obj
    if detached:
        from fourstate.cli.detached_display import DetachedDisplay

        display: RunDisplay = DetachedDisplay(signals)
    else:
        display = RunDisplay(signals)
    try:
        run = make_run(display)
    except EmptyList as empty:
        if not empty.is_piped:
            raise
        say("The piped list is empty, so there is nothing to run.")
        return 0
    if dry_run:
        return _show_what_would_run(run)
    run.owns_signals = True
    code = run.carry_out().exit_code
    if not (signals.parent_is_gone() and os.isatty(2)):  # else the shell's prompt is back by now
        _sum_up(run, display)
    if code >= 128:
        return code
    if display.is_output_closed:
        return 128 + signal.SIGPIPE
    return StoreError.exit_code if display.is_output_incomplete else code


def _sum_up(run: CommandRun, display: RunDisplay) -> None:
    result = run.result
    say(notices.of_tally(result.tally))
    if not result.started:
        if run.has_nothing_to_retry:
            say("Nothing to retry: no task has failed.")
        else:
            say(notices.nothing_started(result.status.ledger))
        if run.options.get("quiet") and not result.exit_code:
            return  # an idle tick of cron
    lines = status.as_lines(result.status, display.hints, width_of_stderr() or USUAL_WIDTH)
    with suppress(OSError):
        click.echo("\n".join(lines), err=True)


def _show_what_would_run(run: CommandRun) -> int:
    from fourstate.api.dry_run import dry_run
    from fourstate.views.forecast import in_words

    found = dry_run(run)
    tame = plain if os.isatty(1) else str
    for line in found.command_lines:
        print(tame(line))
    say(in_words(found.forecast, found.ledger, run.options))
    return 0
