"""Gets the scheduler's proposals into the log, also when the store's answer is lost on the way."""

from __future__ import annotations

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Record, Result
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.scheduler import Scheduler
from fourstate.core.states import INTERRUPTED, Cause
from fourstate.core.transitions import UNTOUCHED
from fourstate.engine.liveness.presence import Presence
from fourstate.errors import Unreachable
from fourstate.log.journal import Journal

LOST_START = Outcome(INTERRUPTED, cause=Cause.NOT_STARTED, detail="the store did not confirm its start in time")
_NOTHING = Proposal()


class Committer:
    def __init__(self, journal: Journal, scheduler: Scheduler, presence: Presence) -> None:
        self._journal = journal
        self._scheduler = scheduler
        self._presence = presence
        self._may_start = True
        self._proposal = _NOTHING
        self.in_doubt = False  # the last proposal was sent, and no answer came
        self._kept: list[Result] = []
        self._keeping_worked = True

    def commit(self, may_start: bool) -> Proposal:
        """The proposal that is now durable."""
        self._may_start = may_start
        self._proposal = _NOTHING  # the journal may fail before it asks for one
        try:
            self._journal.commit(self._propose)
        except Unreachable:
            self.in_doubt = True
            raise
        self._scheduler.committed(self._proposal)
        return self._proposal

    def _propose(self) -> list[Record]:
        self._proposal = self._scheduler.propose(
            self._journal.host.now(), may_start=self._may_start and self._presence.may_start
        )
        return self._proposal.records

    def settle_doubt(self) -> Proposal | None:
        """The proposal that was in doubt, if it reached the log after all."""
        landed = self._journal.landed(self._proposal.records)
        self.in_doubt = False
        if not landed:
            self.keep_unsent()  # or "not started" could be taken for the result of the start that is made next
            return None
        self._scheduler.committed(self._proposal)
        return self._proposal

    def keep_unsent(self) -> None:
        """Leave the results that the log has not taken where the next fourstate on this host will find them."""
        results = self._unsent()
        if self.in_doubt:
            rules = self._scheduler.rules
            results += [rules.result(UNTOUCHED, start, LOST_START, start.at) for start in self._proposal.starts]
        if results != self._kept:
            self._kept = results
            self._keeping_worked = self._presence.keep_unsent(results)

    def about_unsent(self) -> str | None:
        """What a person should know of the results that the log has not taken."""
        results = ", ".join(f"{result.id} {result.state}" for result in self._unsent())
        if not results:
            return None
        if self._keeping_worked:
            return f"These results are kept on this host, and the next run here records them: {results}."
        return (
            "These results could not be saved anywhere, so their tasks will show as interrupted; "
            f"settle them with `fourstate resolve`: {results}."
        )

    def _unsent(self) -> list[Result]:
        return [result for _, result, _ in self._scheduler.hand.ended]
