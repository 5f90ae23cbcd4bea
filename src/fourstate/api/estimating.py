"""What LLM requests are likely to cost, before any is sent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fourstate.executors.request.costs import Costs
from fourstate.executors.request.costs import Estimate as Estimate
from fourstate.executors.request.endpoints import Provider, check_request
from fourstate.prices import OwnPrices, PriceList


def estimate(requests: Any, *, half_price: bool, prices: OwnPrices | None) -> Estimate:
    by_id = requests if isinstance(requests, Mapping) else dict(enumerate(requests))
    for id, request in by_id.items():
        check_request(str(id), request)
    return Costs(PriceList(prices), Provider.OPENAI, None).estimate(by_id.values(), half_price=half_price)
