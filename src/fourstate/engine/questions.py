"""What a run asks of the outside world before it starts a task: did it act, and has somebody else taken it?"""

from collections.abc import Callable

from msgspec import Struct

from fourstate.core.decisions import DecisionDraft
from fourstate.core.states import Verdict


class Questions(Struct, frozen=True):
    """What a run can find out about its tasks, besides what its own log says."""

    inspects: bool = False  # the executor can tell whether an interrupted task acted
    asks_unclaimed: bool = False  # the executor can tell whether anybody else has taken a task
    find_in_other_logs: Callable[[str], str | None] | None = None  # where another log has the task

    @property
    def checks_claims(self) -> bool:
        return self.asks_unclaimed or self.find_in_other_logs is not None

    def answer_from_logs(self, id: str) -> DecisionDraft | None:
        """What the other logs say of a claim. None leaves the question to the executor."""
        if self.find_in_other_logs and (where := self.find_in_other_logs(id)):
            return DecisionDraft(Verdict.HELD, "also", where)
        return None if self.asks_unclaimed else DecisionDraft(Verdict.RERUN, "also")
