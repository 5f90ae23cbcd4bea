"""What a provider's response means for its task, whether it came at once or in a job's results."""

from __future__ import annotations

from fourstate.core.outcomes import Outcome
from fourstate.core.spend import Spend
from fourstate.core.states import FAILED, SUCCEEDED
from fourstate.executors.python.calls import CallReader
from fourstate.executors.request.endpoints import Response, was_cut_short
from fourstate.limits.reports import shorten
from fourstate.prices import PriceList

CUT_SHORT = "the answer was cut short by a limit on tokens"


def outcome_of(response: Response, model: str, reader: CallReader, prices: PriceList, *, half_price: bool) -> Outcome:
    """`model` is the request's name for it."""
    spent = prices.spend_in(response, model, half_price=half_price)
    # Some servers, and the Responses API, report a failure under the status 200.
    if error := response.get("error"):
        message = error.get("message") if isinstance(error, dict) else None
        return Outcome(FAILED, cause="APIError", detail=shorten(str(message or error)), spent=spent)
    outcome = reader.returned(response)
    outcome.spent = spent or Spend()
    if outcome.state == SUCCEEDED and not outcome.cause and was_cut_short(response):
        outcome.detail = CUT_SHORT
    return outcome


def notice_of_cut_answers(count: int) -> str:
    were = "1 answer was" if count == 1 else f"{count:,} answers were"
    return f"{were} cut short by a token limit. report.cut_short names them."
