"""A runner's place in a batch: joining it, keeping an eye on the others, and leaving it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fourstate.core.records import Left, Record
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import Cause
from fourstate.engine.flusher import flushes_in_background
from fourstate.engine.liveness import Liveness
from fourstate.engine.liveness.presence import Presence
from fourstate.engine.liveness.recovery import Recovery
from fourstate.engine.run_setup import RunRequest, RunSetup
from fourstate.errors import Unreachable
from fourstate.log.journal import Journal

if TYPE_CHECKING:
    from fourstate.engine.liveness.orphans import Orphans

_MOST_NAMED = 10


class Membership:
    def __init__(
        self,
        journal: Journal,
        request: RunRequest,
        say: Callable[[str], None],
        on_commit: Callable[[Sequence[Record]], None],
    ) -> None:
        """Join the batch, recording the request. A refusal leaves the log as it was."""
        self._journal = journal
        self._say = say
        self._on_commit = on_commit
        self.others = Liveness()
        self.left: Left | None = None
        self.is_ending_orphans = False
        self._named_orphans: set[str] = set()
        self.presence = Presence(
            journal.log,
            journal.host,
            int(request.options.get("jobs", 1)),
            flushes=flushes_in_background(request.options),
        )
        self.id = self.presence.joined.runner
        self._recovery = Recovery(journal, self.id)
        self._join(request)

    def _join(self, request: RunRequest) -> None:
        try:
            self._recovery.check_files(writing=True)
            setup = RunSetup(request, self._journal)
            ledger = self._journal.ledger
            if ledger.runners:
                setup.records(self._recovery.look())  # refuses before recovery has written anything
            setup.commit(self.presence.joined, lambda: self.recover() if ledger.runners else Liveness())
        except BaseException as error:
            # If the log has this runner and its lock file is gone, a caller that lives on would pass for it.
            may_have_joined = self.id in self._journal.ledger.runners or isinstance(error, Unreachable)
            self.presence.close(left=not may_have_joined)
            raise
        finally:
            self.pass_on_notices()
        for notice in setup.notices:
            self._say(notice)

    @cached_property
    def _orphans(self) -> Orphans:
        from fourstate.engine.liveness.orphans import Orphans

        return Orphans(self._journal, self._recovery)

    def recover(self) -> Liveness:
        """Catch up with the log, and record the attempts of runners that have died."""
        self.others, records = self._recovery.recover()
        if records:
            self._on_commit(records)
        return self.others

    def pass_on_notices(self) -> None:
        notices = self._journal.log.notices
        while notices:
            self._say(notices.pop(0))

    def orphans(self) -> set[str]:
        """The tasks that still run on this host for a runner that is dead or leaving. Each takes a slot."""
        ledger = self._journal.ledger
        ids = [start.id for start in self.others.orphans]
        for runner in self.others.alive:
            if runner.runner in ledger.leaving and self._recovery.is_here(runner):
                ids += [start.id for start in ledger.running.values() if start.runner == runner.runner]
        self._name_once(ids)
        return set(ids)

    def _name_once(self, orphans: list[str]) -> None:
        unnamed = [id for id in orphans if id not in self._named_orphans]
        if not unnamed:
            return
        self._named_orphans.update(unnamed)
        more = ", …" if len(unnamed) > _MOST_NAMED else ""
        self._say(
            f"Still running from an earlier run: {', '.join(unnamed[:_MOST_NAMED])}{more}. "
            "Each takes a slot, so this run waits for it as needed. `fourstate stop ID` ends one."
        )

    def end_orphans_older_than(self, seconds: float) -> None:
        """Without this, one hung orphan would keep its slot all night."""
        if not self.others.orphans:
            self.is_ending_orphans = False
            return
        overdue = (start for start in self.others.orphans if self._orphans.age(start) > seconds)
        self.is_ending_orphans = self._orphans.press(overdue, Cause.TIMEOUT)

    def leave(self, why: Stop) -> None:
        """Record that this runner has left, unless the log still has it running a task."""
        journal = self._journal
        self.recover()
        if all(start.runner != self.id for start in journal.ledger.running.values()):
            (self.left,) = journal.commit(
                lambda: [Left(self.id, journal.host.now(), why.reason, why.detail, why.tasks)]
            )
            journal.save_cache()

    def close(self) -> None:
        self.presence.close(left=self.left is not None)
