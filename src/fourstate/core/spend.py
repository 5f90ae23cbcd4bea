"""What an attempt cost, and what a batch has cost so far."""

from __future__ import annotations

from msgspec import Struct


class Spend(Struct, frozen=True, omit_defaults=True, gc=False):
    """`usd` is None where no price is known. `input_tokens` includes cached ones, and `output_tokens` reasoning."""

    usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False  # the dollars come from a price list, and not from the provider
    partial: bool = False  # the attempt was cut off before it had reported all that it spent

    def __add__(self, other: Spend) -> Spend:
        """Of two calls in one attempt. If either has no price, the attempt has none."""
        return Spend(
            usd=None if self.usd is None or other.usd is None else self.usd + other.usd,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            estimated=self.estimated or other.estimated,
            partial=self.partial or other.partial,
        )


UNREPORTED = Spend(partial=True)


class TotalSpend(Struct):
    """The sum over every attempt that reported what it spent."""

    known_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False  # some of the dollars are
    priced: int = 0  # attempts
    unpriced: int = 0  # attempts that the dollars leave out, in whole or in part
    dearest_usd: float = 0.0  # of one attempt

    @property
    def usd(self) -> float | None:
        """None if nothing that was spent has a price. While `unpriced` is above 0, the true sum is higher."""
        if self.unpriced and not self.priced:
            return None
        return round(self.known_usd, 10)

    @property
    def is_reported(self) -> bool:
        """Whether any attempt said what it spent."""
        return bool(self.priced or self.unpriced)

    @property
    def has_figures(self) -> bool:
        """False if the only attempts that spent anything were cut off before they said how much."""
        return bool(self.priced or self.input_tokens or self.output_tokens)

    def add(self, spend: Spend) -> None:
        self.input_tokens += spend.input_tokens
        self.output_tokens += spend.output_tokens
        if spend.usd is None:
            self.unpriced += 1
            return
        self.priced += 1
        self.unpriced += spend.partial
        self.known_usd += spend.usd
        self.dearest_usd = max(self.dearest_usd, spend.usd)
        self.estimated = self.estimated or spend.estimated
