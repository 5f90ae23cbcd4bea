"""What was spent, in words and as JSON. An estimate is called one, and an unknown cost is never 0."""

from __future__ import annotations

from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.spend import TotalSpend


def dollars(usd: float) -> str:
    """A small sum keeps enough digits not to look like nothing."""
    if 0 < usd < 0.000001:
        return "<$0.000001"
    if 0 < usd < 1:
        digits = f"{usd:.6f}" if usd < 0.01 else f"{usd:.4f}"
        return "$" + digits.rstrip("0").ljust(4, "0")
    return f"${usd:,.2f}"


def cost(spent: TotalSpend) -> str:
    """As in "$1.50" or "at least $1.50 (estimate)". It is empty if no attempt reported anything."""
    if not spent.is_reported:
        return ""
    if spent.usd is None:
        return "cost unknown"
    text = dollars(spent.usd)
    if spent.unpriced:
        text = f"at least {text}"
    return f"{text} (estimate)" if spent.estimated else text


def cost_and_tokens(spent: TotalSpend) -> str:
    if not spent.input_tokens and not spent.output_tokens:
        return cost(spent)
    return f"{cost(spent)}; {spent.input_tokens:,} tokens in, {spent.output_tokens:,} out"


def of_batch(ledger: Ledger) -> str | None:
    """A sentence, if any attempt reported what it spent."""
    spent = ledger.spent
    if not spent.is_reported:
        return None
    text = f"Spent: {cost_and_tokens(spent)}."
    if spent.unpriced and spent.priced:
        text += f" Attempts whose full cost is not known: {spent.unpriced:,}."
    if ledger.plan and (budget := ledger.plan.options.get("budget")) is not None:
        from fourstate.core import quantities

        text += f" The budget is {dollars(quantities.dollars(budget))}."
    return text


def as_json(spent: TotalSpend) -> dict[str, Any]:
    reported = spent.has_figures
    return {
        "usd": spent.usd if reported else None,
        "input_tokens": spent.input_tokens if reported else None,
        "output_tokens": spent.output_tokens if reported else None,
        "estimated": spent.estimated,
        "unpriced": spent.unpriced,
    }
