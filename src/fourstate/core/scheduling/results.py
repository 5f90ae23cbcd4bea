"""From the attempts that have ended to the records of a proposal."""

from __future__ import annotations

from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import delivery
from fourstate.core.scheduling.gates.pause import PauseGate
from fourstate.core.scheduling.hand import Hand
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.states import Cause
from fourstate.core.transitions import UNTOUCHED

_BETWEEN_STEPS = Cause.BETWEEN_STEPS


class ResultRecorder:
    def __init__(self, ledger: Ledger, hand: Hand, pause: PauseGate, steps: int) -> None:
        self._ledger = ledger
        self._hand = hand
        self._pause = pause
        self._steps = steps
        # Ids can change under a runner that was given up for lost. A task's first id never does.
        self._ids_at_joining = {first: id for id, first in ledger.first_ids.items()}
        self._listed = ledger.listed
        self._renamed: dict[str, str] = {}

    def add_to(self, proposal: Proposal, *, next_steps: bool) -> None:
        """Add each result, what it does to the pause and, with `next_steps`, the start of its task's next step."""
        if self._ledger.listed is not self._listed:
            self._follow_renames()
        tasks = self._ledger.tasks
        for start, result, limit in self._hand.ended:
            if self._renamed:
                result = replace(result, id=self._renamed.get(start.id, start.id))
            task = tasks.get(result.id, UNTOUCHED)
            is_awaited = task.start is start or task.awaits(result)
            if is_awaited:
                proposal.records.append(result)
            else:
                proposal.records += delivery(task, result)
            if limit and not limit.paced:
                self._pause.after_limit(proposal, start, limit)
            elif start.probe and not limit:
                self._pause.after_probe(proposal, start, result, self._steps)
            if result.cause == _BETWEEN_STEPS and is_awaited and next_steps:
                probe = start.probe and proposal.pause is not None
                proposal.starts.append(replace(start, at=proposal.now, step=task.step_after(start.step), probe=probe))

    def _follow_renames(self) -> None:
        self._listed = self._ledger.listed
        known = self._ids_at_joining
        self._renamed = {known.get(first, first): id for id, first in self._ledger.first_ids.items()}
