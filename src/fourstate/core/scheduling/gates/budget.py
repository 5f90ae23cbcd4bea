"""`budget`: no task starts that is likely to take the whole batch's spend past it.

The log has what every run and runner has spent, and which tasks are in flight. What those will cost is a guess, so
the gate is wary while it only has to wait, and goes by the average when it would have to end the run.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import Outcome
from fourstate.core.records import UNMEASURABLE, Result, Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.gates import Allowance, Gate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.spelling import either, option
from fourstate.core.states import SUCCEEDED, StopReason

_ROUNDING = 1e-9
_IN_FLIGHT_FOR_EACH_PRICED = 4  # one cheap task says little about the rest


class BudgetGate(Gate):
    def __init__(
        self, usd: float, ledger: Ledger, backlog: Backlog, most_usd: Callable[[str], float | None] | None
    ) -> None:
        self.usd = usd
        self._ledger = ledger
        self._backlog = backlog
        self._most_usd = most_usd
        self._costs = _CostsSoFar(ledger)
        self._unmeasurable: str | None = None

    def stay_shut_if_unmeasurable(self) -> None:
        """Or each new run would spend on one more task, and enough of them would do the whole batch unmeasured."""
        left = self._ledger.last_left
        if left and left.was_unmeasurable:
            self._unmeasurable = left.detail

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        if not self._backlog.has_more():
            return Allowance(wanted)
        if self._unmeasurable:
            return Allowance(0, stop=Stop(StopReason.BUDGET, self._unmeasurable))
        results = [record for record in proposal.records if isinstance(record, Result)]
        ended = {result.id for result in results}
        in_flight = [start for id, start in self._ledger.running.items() if id not in ended and start.step == 1]
        spent = self._ledger.spent.known_usd + sum(result.spent.usd or 0 for result in results if result.spent)
        left = self.usd + _ROUNDING - spent - self._set_aside_for(in_flight)
        if starts := self._how_many_fit(left, wanted, len(in_flight)):
            return Allowance(starts)
        if any(self._will_be_heard_of(start) for start in in_flight):
            return Allowance(0)
        if self._is_worth_a_try(next(self._backlog.upcoming(), None), left):
            return Allowance(min(wanted, 1))
        return Allowance(0, stop=Stop(StopReason.BUDGET, self._in_words(spent, len(in_flight))))

    def _set_aside_for(self, in_flight: list[Start]) -> float:
        """A provider's job was priced when it was submitted, and counts until it is over."""
        jobs = {runner: job.most_usd for runner, job in self._ledger.submissions.items() if job.most_usd}
        return sum(jobs.values()) + sum(self._at_worst(start.id) for start in in_flight if start.runner not in jobs)

    def _is_worth_a_try(self, id: str | None, left: float) -> bool:
        """For a task that would not fit at its worst."""
        return left > 2 * _ROUNDING and left >= self._likely(id)

    def _likely(self, id: str | None) -> float:
        """A request goes by this run's answers alone: earlier ones may have been at half price, or another model's."""
        most = self._most(id)
        if most is None:
            return min(self._costs.average(), self._costs.dearest())
        average = self._costs.average_of_this_run()
        return most if average is None else min(average, most)

    def _how_many_fit(self, left: float, wanted: int, in_flight: int) -> int:
        if self._most_usd is None:
            wanted = min(wanted, _IN_FLIGHT_FOR_EACH_PRICED * self._costs.measured() - in_flight)
        starts = 0
        for id in islice(self._backlog.upcoming(), max(wanted, 0)):
            if not self._costs.measured() and self._most(id) is None:
                break
            left -= self._at_worst(id)
            if left < 0:
                break
            starts += 1
        return starts

    def _most(self, id: str | None) -> float | None:
        return self._most_usd(id) if self._most_usd and id is not None else None

    def _at_worst(self, id: str | None) -> float:
        most = self._most(id)
        return self._costs.dearest() if most is None else most

    def _will_be_heard_of(self, start: Start) -> bool:
        """A task that was left with a provider, or whose runner has died, will bring no news."""
        return start.runner in self._ledger.runners and start.runner not in self._ledger.submissions

    def _in_words(self, spent: float, in_flight: int) -> str:
        words = f"{_dollars(spent)} of {_dollars(self.usd)} is spent"
        if in_flight:
            return f"{words}, and the tasks that are still running may cost the rest."
        if spent + _ROUNDING < self.usd:
            id = next(self._backlog.upcoming(), None)
            costs = "a task costs about" if self._most(id) is None else "the next request may cost"
            return f"{words}, and {costs} {_dollars(self._likely(id))}."
        return f"{words}."

    def ended(self, start: Start, outcome: Outcome, result: Result) -> None:
        spent = outcome.spent
        if spent and spent.usd is not None:
            self._costs.add(spent.usd, is_whole=outcome.state == SUCCEEDED)
        elif spent and (spent.input_tokens or spent.output_tokens):
            self._cannot_measure(f"no price is known for what task {start.id!r} used")
        elif outcome.state == SUCCEEDED and start.step == 1 and not self._costs.measured():
            how = either(command="Only --agent does", library="Call current().spent(...) in the function")
            self._cannot_measure(f"task {start.id!r} did not say what it spent. {how}")

    def _cannot_measure(self, why: str) -> None:
        self._unmeasurable = f"{UNMEASURABLE}: {why}. Once that is mended, {option('now', True)} tries again."


class _CostsSoFar:
    """What attempts have cost. One that a limit cut off before it spent anything says nothing of the rest."""

    def __init__(self, ledger: Ledger) -> None:
        self._dearest = 0.0
        self._ledger = ledger
        self._total = 0.0
        self._count = 0

    def add(self, usd: float, *, is_whole: bool) -> None:
        if usd or is_whole:
            self._total += usd
            self._count += 1
            self._dearest = max(self._dearest, usd)

    def measured(self) -> int:
        logged = self._ledger.spent
        return max(self._count, logged.priced if logged.known_usd else 0)

    def dearest(self) -> float:
        return max(self._dearest, self._ledger.spent.dearest_usd)

    def average_of_this_run(self) -> float | None:
        return self._total / self._count if self._count else None

    def average(self) -> float:
        logged = self._ledger.spent
        return max(self.average_of_this_run() or 0.0, logged.known_usd / max(logged.priced, 1))


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.2g}"
