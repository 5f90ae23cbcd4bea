"""What a function says that it spent, kept until its task's result is recorded."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from threading import Lock
from typing import TYPE_CHECKING, Any

from fourstate.core.spend import Spend
from fourstate.errors import UsageError

if TYPE_CHECKING:
    from fourstate.prices import OwnPrices, PriceList

_lock = Lock()  # a function may make its calls in several threads
_RESPONSE_FIELDS = ("model", "model_version", "response_metadata", "service_tier", "usage", "usage_metadata")


class Spending:
    def __init__(self, own_prices: OwnPrices | None) -> None:
        self.own_prices = own_prices
        self.by_task: dict[str, Spend] = {}
        self._prices: PriceList | None = None

    def add(self, id: str, spend: Spend) -> None:
        with _lock:
            earlier = self.by_task.get(id)
            self.by_task[id] = earlier + spend if earlier else spend

    def of_response(self, response: object, model: str | None) -> Spend:
        """A response that has no figures has an unknown cost. Raising here would lose what was paid for."""
        fields = {name: _plain(_field(response, name)) for name in _RESPONSE_FIELDS}
        named = fields["response_metadata"] if isinstance(fields["response_metadata"], Mapping) else {}
        fields["model"] = fields["model"] or fields["model_version"] or named.get("model_name") or named.get("model")
        return self._price_list().spend_in(fields, model) or Spend()

    def of_figures(self, usd: float | None, input_tokens: int, output_tokens: int, model: str | None) -> Spend:
        from fourstate.prices import Tokens

        if not all(0 <= figure < inf for figure in (usd or 0, input_tokens, output_tokens)):
            raise UsageError("spent() takes a response, or figures that are not negative: usd=, input_tokens=, …")
        tokens = Tokens(input=int(input_tokens), output=int(output_tokens))
        if usd is not None:
            return Spend(float(usd), tokens.input, tokens.output)
        return Spend(self._price_list().usd(model or "", tokens), tokens.input, tokens.output, estimated=True)

    def _price_list(self) -> PriceList:
        from fourstate.prices import PriceList

        self._prices = self._prices or PriceList(self.own_prices)
        return self._prices


def _field(response: object, name: str) -> Any:
    return response.get(name) if isinstance(response, Mapping) else getattr(response, name, None)


def _plain(part: Any) -> Any:
    return part.model_dump() if hasattr(part, "model_dump") else part
