"""What a request is likely to count for and to cost before it is sent, and what it did cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fourstate.executors.request.endpoints import (
    Endpoint,
    Provider,
    Request,
    endpoint_of,
    guess_input_tokens,
    output_cap,
)
from fourstate.executors.request.quotas import Size
from fourstate.prices import PriceList, Tokens

HALF = 0.5
"""The share of its price that a request costs in a job."""
UNCAPPED_OUTPUT = 4096
"""The tokens that an answer is taken to have at most, where the request sets no limit and few answers are in."""
_ENOUGH_ANSWERS = 20
_FEWEST_FOR_GUESS = 0.5  # how far a guess from the length of a text can be off
_MOST_FOR_GUESS = 1.5
_FRAMING_TOKENS = 16
_MOST_FOR_ANY_TEXT = 4  # a token for each byte
_UNSEEN_TOKENS = 1000  # that a server may add: its own instructions, or those for tools
_LONG_PROMPT = 100_000  # past this, some models charge more for each token
_SAMPLE = 1000


class Estimate(NamedTuple):
    """Dollars. Both are None if a model has no known price."""

    low: float | None
    high: float | None


class _Experience:
    """How one model's responses have compared with our guesses."""

    def __init__(self) -> None:
        self.answers = 0
        self.guessed_input = 0.0
        self.input = 0
        self.output = 0
        self.most_for_guess = 0.0
        self.longest_output = 0

    def add(self, guess: float, tokens: Tokens) -> None:
        self.answers += 1
        self.guessed_input += guess
        self.input += tokens.input
        self.output += tokens.output
        self.most_for_guess = max(self.most_for_guess, tokens.input / max(guess, 1.0))
        self.longest_output = max(self.longest_output, tokens.output)

    def likely_input(self, guess: float) -> float:
        return guess * self.input / self.guessed_input if self.guessed_input else guess

    def high_input(self, guess: float) -> float:
        if not self.answers:
            return guess * _MOST_FOR_GUESS + _FRAMING_TOKENS
        return max(guess, 1.0) * self.most_for_guess * 1.1

    def most_output(self) -> int:
        if self.answers < _ENOUGH_ANSWERS:
            return max(UNCAPPED_OUTPUT, 2 * self.longest_output)
        return 2 * self.longest_output


class Costs:
    def __init__(self, prices: PriceList, provider: Provider, endpoint: Endpoint | None) -> None:
        """With no `endpoint`, each request's shape tells."""
        self.prices = prices
        self._provider = provider
        self._endpoint = endpoint
        self._experience: defaultdict[str, _Experience] = defaultdict(_Experience)
        self._usd_a_token: dict[str, tuple[float, float] | None] = {}

    def endpoint_of(self, request: Request) -> Endpoint:
        return self._endpoint or endpoint_of(request, self._provider)

    def size(self, request: Request) -> Size:
        """What a rate limit will count. OpenAI counts the most that the answer may have, and Anthropic what it has."""
        experience = self._experience[request["model"]]
        output: float | None = output_cap(request)
        if output is None or (self._provider == Provider.ANTHROPIC and experience.answers):
            output = experience.output / max(experience.answers, 1)
        return Size(requests=1, input=experience.likely_input(guess_input_tokens(request)), output=output)

    def high_usd(self, request: Request) -> float | None:
        """At full price, if its input is ordinary text and its answer is as long as may be."""
        experience = self._experience[request["model"]]
        return self._usd(request["model"], experience.high_input(guess_input_tokens(request)), self._longest(request))

    def most_usd(self, request: Request) -> float | None:
        """What a budget sets aside. Until an answer shows how the model counts input, that allows for the worst."""
        if self._experience[request["model"]].answers:
            return self.high_usd(request)
        most_input = guess_input_tokens(request) * _MOST_FOR_ANY_TEXT + _UNSEEN_TOKENS
        return self._usd(request["model"], most_input, self._longest(request))

    def _longest(self, request: Request) -> int:
        """The tokens of its answer."""
        if (cap := output_cap(request)) is not None:
            return cap
        if self.endpoint_of(request) == Endpoint.EMBEDDINGS:
            return 0
        return self._experience[request["model"]].most_output()

    def learn(self, request: Request, tokens: Tokens) -> None:
        self._experience[request["model"]].add(guess_input_tokens(request), tokens)

    def unpriced_model(self, requests: Collection[Request]) -> str | None:
        models = dict.fromkeys(request["model"] for request in requests)
        unpriced = [model for model in models if self._usd(model, 1, 1) is None]
        return unpriced[0] if unpriced else None

    def estimate(self, requests: Collection[Request], *, half_price: bool) -> Estimate:
        if self.unpriced_model(requests):
            return Estimate(None, None)
        low = 0.0
        high = 0.0
        for request in requests:
            low += self._usd(request["model"], guess_input_tokens(request) * _FEWEST_FOR_GUESS, 0) or 0.0
            high += self.high_usd(request) or 0.0
        share = HALF if half_price else 1.0
        return Estimate(low * share, high * share)

    def _usd(self, model: str, input: float, output: float) -> float | None:
        """Asking the price list takes too long to do for every request at every turn."""
        if input > _LONG_PROMPT:
            return self.prices.usd(model, Tokens(input=round(input), output=round(output)))
        if model not in self._usd_a_token:
            for_input = self.prices.usd(model, Tokens(input=_SAMPLE))
            for_output = self.prices.usd(model, Tokens(output=_SAMPLE))
            self._usd_a_token[model] = None if for_input is None else (for_input / _SAMPLE, (for_output or 0) / _SAMPLE)
        prices = self._usd_a_token[model]
        return None if prices is None else prices[0] * input + prices[1] * output
