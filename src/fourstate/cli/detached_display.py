"""A run that leaves its terminal once it has joined the batch."""

from __future__ import annotations

import os
import time

from fourstate.api.running import Run
from fourstate.cli.common import hints_for, say
from fourstate.cli.run_display import RunDisplay
from fourstate.core.records import Result
from fourstate.system.detaching import detach
from fourstate.views import notices


class DetachedDisplay(RunDisplay):
    """The tasks' output is only stored. Notices and the closing summary go to a file in the batch's folder."""

    def joined(self, run: Run) -> None:
        if not _ends_at_once(run):  # else it stays, so that its caller hears why and gets its exit code
            self._leave_terminal(run)
        super().joined(run)

    def _leave_terminal(self, run: Run) -> None:
        hints = hints_for(run.location)
        messages = f"{run.batch_folder}/detached.log"
        if pause := run.ledger.pause:
            say(f"The batch is paused. {notices.pause(pause)} {notices.waiting(pause, run.options)}")
        if run.ledger.amendments.paused:
            say(notices.paused_by_person(run.ledger.amendments.paused))
        say(
            f"Running in the background, with pid {os.getpid()}. Its messages go to {messages}.\n"
            f"  To watch: {hints.command('status', '--watch')}\n"
            f"  To end it: {hints.command('stop')}"
        )
        detach(self.signals, messages)

    def _print_result(self, result: Result) -> None:
        return


def _ends_at_once(run: Run) -> bool:
    """Whether it meets a pause that it will not wait for."""
    options = run.options
    if run.ledger.amendments.paused and not (options.get("wait") or options.get("stay")):
        return True
    pause = run.ledger.pause
    return pause is not None and pause.until > time.time() and not notices.is_waited_for(pause, options)
