"""What tokens cost. Prices are the user's own, or come from the data bundled with genai-prices, which is never updated.

A price that is not known is None, never 0.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from fourstate.core.spend import Spend
from fourstate.errors import UsageError

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

ModelPrices: TypeAlias = Mapping[str, float] | Sequence[float]
"""Dollars for a million tokens: `{"input": 3, "output": 15, "cache_read": 0.3}`, or `(3, 15)`."""
OwnPrices: TypeAlias = Mapping[str, ModelPrices] | ModelPrices
"""The prices of each model by its name, or one set of prices for every model."""

_PRICE_NAMES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_EVERY_MODEL = ""
_RELEASE_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")


class Tokens(Struct, frozen=True):
    """What one call used. `input` and `output` are totals, and the other counts of tokens are parts of them."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour
    reasoning: int = 0
    input_audio: int = 0
    output_audio: int = 0
    web_searches: int = 0


class PriceList:
    """`api_url` tells whose prices apply, where a reseller offers a model under its maker's name."""

    def __init__(self, own: OwnPrices | None = None, api_url: str | None = None) -> None:
        self._own = _read_own_prices(own) if own else {}
        self._api_url = api_url

    @property
    def own_as_json(self) -> dict[str, dict[str, float]] | None:
        return {
            model: {name: float(price) for name, price in vars(prices).items()} for model, prices in self._own.items()
        } or None

    def spend_in(self, response: Mapping[str, Any], asked_for: str | None, *, half_price: bool = False) -> Spend | None:
        """None if the response has no figures. It may name its model more exactly than the one `asked_for`."""
        tokens = tokens_in(response)
        if tokens is None:
            return None
        models = [model for model in (response.get("model"), asked_for) if isinstance(model, str)]
        own_model = next((model for model in (*models, *self._dated(models), "") if self._own_prices_of(model)), None)
        stated = (response.get("usage") or {}).get("cost")  # OpenRouter's
        if own_model is None and _is_price(stated):
            return Spend(stated, tokens.input, tokens.output)
        tier = response.get("service_tier")
        tier = tier if isinstance(tier, str) and not half_price else None
        candidates = models if own_model is None else [own_model]
        costs = (self.usd(model, tokens, half_price=half_price, service_tier=tier) for model in candidates)
        usd = next((cost for cost in costs if cost is not None), None)
        return Spend(usd, tokens.input, tokens.output, estimated=usd is not None)

    def _dated(self, models: list[str]) -> list[str]:
        """Their names without a release's date, as a user would write them."""
        return [_RELEASE_DATE.sub("", model) for model in models]

    def usd(
        self, model: str, tokens: Tokens, *, half_price: bool = False, service_tier: str | None = None
    ) -> float | None:
        """The cost of one call. Long prompts cost more for each token, so do not pass the sum of many calls."""
        prices = self._own_prices_of(model) or _bundled_prices(model, self._api_url, service_tier)
        if prices is None:
            return None
        full = _cost(prices, tokens)
        if full is None or not half_price:
            return full
        searches = _cost(prices, Tokens(web_searches=tokens.web_searches)) if tokens.web_searches else None
        # The discount is on tokens alone.
        return (full + (searches or 0.0)) / 2

    def _own_prices_of(self, model: str) -> ModelPrice | None:
        return self._own.get(model) or self._own.get(_EVERY_MODEL)


def tokens_in(response: Mapping[str, Any]) -> Tokens | None:
    """The counts in a response of OpenAI's, Anthropic's or Gemini's API, or None if it has none."""
    usage = response.get("usage") or response.get("usage_metadata")
    if not isinstance(usage, Mapping):
        return None
    if "prompt_token_count" in usage:
        return _gemini_tokens(usage)
    if "prompt_tokens" in usage:
        return _openai_tokens(usage, "prompt_tokens", "completion_tokens")
    if "cache_read_input_tokens" in usage or "cache_creation_input_tokens" in usage:
        return _anthropic_tokens(usage)
    if "input_tokens" in usage:
        return _openai_tokens(usage, "input_tokens", "output_tokens")
    return None


def _openai_tokens(usage: Mapping[str, Any], input_name: str, output_name: str) -> Tokens:
    return Tokens(
        input=_count(usage, input_name),
        output=_count(usage, output_name),
        cache_read=_count(usage, f"{input_name}_details", "cached_tokens")
        or _count(usage, "input_token_details", "cache_read"),  # LangChain's
        cache_write=_count(usage, f"{input_name}_details", "cache_write_tokens"),
        reasoning=_count(usage, f"{output_name}_details", "reasoning_tokens"),
        input_audio=_count(usage, f"{input_name}_details", "audio_tokens"),
        output_audio=_count(usage, f"{output_name}_details", "audio_tokens"),
    )


def _anthropic_tokens(usage: Mapping[str, Any]) -> Tokens:
    cache_read = _count(usage, "cache_read_input_tokens")
    cache_write = _count(usage, "cache_creation_input_tokens")
    return Tokens(
        input=_count(usage, "input_tokens") + cache_read + cache_write,  # its own figure leaves the cache out
        output=_count(usage, "output_tokens"),
        cache_read=cache_read,
        cache_write=cache_write,
        cache_write_1h=_count(usage, "cache_creation", "ephemeral_1h_input_tokens"),
        reasoning=_count(usage, "output_tokens_details", "thinking_tokens"),
        web_searches=_count(usage, "server_tool_use", "web_search_requests"),
    )


def _gemini_tokens(usage: Mapping[str, Any]) -> Tokens:
    reasoning = _count(usage, "thoughts_token_count")
    return Tokens(
        input=_count(usage, "prompt_token_count"),
        output=_count(usage, "candidates_token_count") + reasoning,  # its own figure leaves the thoughts out
        cache_read=_count(usage, "cached_content_token_count"),
        reasoning=reasoning,
    )


def _count(usage: Mapping[str, Any], *path: str) -> int:
    found: Any = usage
    for key in path:
        found = found.get(key) if isinstance(found, Mapping) else None
    return found if isinstance(found, int) and found > 0 else 0


def _cost(prices: ModelPrice, tokens: Tokens) -> float | None:
    from genai_prices import Usage

    parts = {
        "cache_read_tokens": tokens.cache_read,
        "cache_write_tokens": tokens.cache_write,
        "cache_write_1h_tokens": tokens.cache_write_1h,
        "output_reasoning_tokens": tokens.reasoning,
        "input_audio_tokens": tokens.input_audio,
        "output_audio_tokens": tokens.output_audio,
        "web_searches": tokens.web_searches,
    }
    reported = {name: count for name, count in parts.items() if count}
    try:
        usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, **reported)
        return float(prices.calc_price(usage)["total_price"])
    except ValueError:  # the parts add up to more than their total
        return None


@lru_cache(maxsize=256)
def _bundled_prices(model: str, api_url: str | None, service_tier: str | None) -> ModelPrice | None:
    from datetime import UTC, datetime

    found = _bundled_model(model, api_url)
    if found is None:
        return None
    prices = found.get_prices(datetime.now(UTC), {"service_tier": service_tier} if service_tier else None)
    # A model that is listed with no prices would otherwise look free.
    return prices if any(price is not None for price in vars(prices).values()) else None


@lru_cache(maxsize=256)
def _bundled_model(model: str, api_url: str | None) -> ModelInfo | None:
    from genai_prices import Usage, calc_price

    maker, _, bare_name = model.rpartition("/")
    ways: list[tuple[str, dict[str, Any]]] = [(model, {"provider_api_url": api_url})]
    if maker:
        ways.append((bare_name, {"provider_id": maker}))
    ways.append((bare_name, {}))
    ways.append((bare_name, {"provider_id": "openai"}))  # the names of its embedding models do not show whose they are
    for name, provider in ways:
        try:
            return calc_price(Usage(), name, **provider).model
        except LookupError:
            continue
    return None


def _read_own_prices(own: OwnPrices) -> dict[str, ModelPrice]:
    by_model = isinstance(own, Mapping) and all(isinstance(prices, Mapping | Sequence) for prices in own.values())
    listed: Any = own if by_model else {_EVERY_MODEL: own}
    return {model: _read_model_prices(prices) for model, prices in listed.items()}


def _read_model_prices(given: ModelPrices) -> ModelPrice:
    from genai_prices.types import ModelPrice

    named: dict[str, Any] = {}
    if isinstance(given, Mapping):
        named = {str(name).removesuffix("_mtok"): price for name, price in given.items()}
    elif isinstance(given, Sequence) and len(given) == 2:
        named = {"input": given[0], "output": given[1]}
    if not ({"input", "output"} <= named.keys() <= set(_PRICE_NAMES) and all(map(_is_price, named.values()))):
        raise UsageError(
            f"prices= cannot use {given!r}. Give dollars for a million tokens, as in "
            '{"my-model": {"input": 3, "output": 15}}. "cache_read", "cache_write" and "cache_write_1h" are optional.'
        )
    if "cache_write_1h" in named:
        named.setdefault("cache_write", named["input"])
    return ModelPrice(**{f"{name}_mtok": Decimal(str(price)) for name, price in named.items()})


def _is_price(price: object) -> bool:
    return isinstance(price, int | float | Decimal) and not isinstance(price, bool) and 0 <= price < math.inf
