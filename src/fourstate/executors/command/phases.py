"""An attempt at a command has three phases, and none of them blocks the run loop.

1. Prepare, in a side thread: give the attempt its folder, its environment or another command line.
2. Observe, in the loop's thread: the process runs, and its output comes in. Only this phase has the time limit.
3. Finish, in a side thread: tidy up, and amend the outcome.

A `Companion` takes part in them. A run that has none uses no thread.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Record, Start
from fourstate.core.states import Cause
from fourstate.engine.loop import Dispatcher
from fourstate.executors.command.capture import Capture
from fourstate.executors.command.command_lines import Launch
from fourstate.log.journal import Journal

Echo = Callable[[Start, int, bytes], None]
"""Gets an attempt's output as it comes, with its descriptor: 1 or 2."""


class CommandAttempt:
    """One step of one task, on its way through the phases."""

    # For a companion that reads the process's output from files, and tells of it in its own words:
    output_files: Sequence[str] = ()  # for stdout and stderr, in place of pipes
    stderr: Capture
    echo: Callable[[int, bytes], None]  # for a run that prints output as it comes. A side thread may call it

    def __init__(
        self,
        journal: Journal,
        start: Start,
        item: Any,
        key: str,
        token: str,
        launch: Launch,
        env: dict[bytes, bytes],
        lock: int,
    ) -> None:
        self.journal = journal
        self.start = start
        self.item = item
        self.key = key
        self.token = token
        self.launch = launch
        self.env = env
        self.lock = lock  # a process that inherits this descriptor counts as part of the attempt
        self.folder: str | None = None  # None is the run's own
        self.tree_content: Callable[[], str | None] | None = None  # in a worktree: its hash as it is now. It blocks
        self.ignored_since: Callable[[float], list[str]] | None = None  # in a worktree: newer files that git ignores
        self.cut: Cause | None = None  # why it was ended while it was being prepared

    def record(self, records: Sequence[Record]) -> None:
        """Durably add records about the attempt, unless it has been given up for lost. Not for `observe`."""
        running = self.journal.ledger.running
        self.journal.commit(lambda: records if running.get(self.start.id) == self.start else [])


class Companion:
    """Goes along with every attempt of a run. Of several, the first prepares first and finishes last."""

    def open(self, dispatcher: Dispatcher) -> None:
        """The runner has joined the batch."""

    def prepare(self, attempt: CommandAttempt) -> Outcome | None:
        """It may block. An outcome ends the attempt without its process."""
        return None

    def observe(self, attempt: CommandAttempt, fd: int, data: bytes) -> None:
        """It must not block."""

    def finish(self, attempt: CommandAttempt, outcome: Outcome) -> Outcome:
        """It may block. It is called for each attempt that this companion prepared."""
        return outcome

    def activity_of(self, id: str) -> str:
        """The last thing that a running task did, if this companion can tell. Any thread may ask."""
        return ""

    def after_run(self) -> None:
        """The runner has left the batch."""
