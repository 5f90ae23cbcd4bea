"""The rules by which a held task may run again with no inspection."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from fourstate.core.decisions import DecisionDraft
from fourstate.core.outcomes import MOST_CUTOFFS
from fourstate.core.states import INSPECT, NO_TRACE, Cause, Verdict
from fourstate.core.transitions import TaskState

_IDEMPOTENT = DecisionDraft(Verdict.RERUN, "idempotent", automatic=True)
_REFUSED = DecisionDraft(Verdict.RERUN, "limit_acted=False", "a limit refused its call", automatic=True)
_NOTHING_TO_CONTINUE = (Cause.CONVERSATION_GONE, Cause.LOST_CONTACT, Cause.DAMAGED_LOG, Cause.ADOPTED, Cause.UNLOGGED)
_CONTINUE = DecisionDraft(Verdict.CONTINUE, "--continue", "--continue was given", automatic=True)


class ClearingRules(Struct, frozen=True):
    """What the user has said of the work, by which a held task is cleared with no inspection."""

    idempotent: bool = False
    refusals_did_nothing: bool = False
    continues: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ClearingRules":
        return cls(
            options.get("idempotent", False), options.get("limit_acted") is False, options.get("continue_", False)
        )

    def clearing(self, task: TaskState) -> DecisionDraft | None:
        if task.state == NO_TRACE or task.conflict or not task.held:
            return None
        if self.refusals_did_nothing and task.refused and task.next == INSPECT:
            return _REFUSED
        if self.continues and task.next == INSPECT and task.cause not in _NOTHING_TO_CONTINUE:
            return _CONTINUE
        is_out_of_contact = task.cause == Cause.LOST_CONTACT and task.cutoffs < MOST_CUTOFFS
        if self.idempotent and (task.next == INSPECT or is_out_of_contact):
            return _IDEMPOTENT
        return None
