"""What one run of a client cost, from the figures that it gave."""

from __future__ import annotations

from functools import reduce
from math import ceil
from operator import add

from msgspec.structs import replace

from fourstate.agents.client import Client
from fourstate.agents.conversation import Conversation
from fourstate.agents.transcript import Usage
from fourstate.core.spend import UNREPORTED, Spend
from fourstate.prices import PriceList, Tokens

_ORDINARY_CALL = 100_000  # input tokens. Above some such size, a call pays more for each


def counted(client: Client, conversation: Conversation) -> tuple[Spend | None, Conversation]:
    """What this run of the conversation cost, and the conversation with that counted."""
    spent = spend_of(client, conversation.reported)
    if client.transcript.usage and client.is_cumulative:
        conversation = replace(conversation, reported=client.transcript.usage[0])
    return spent, conversation


def spend_of(client: Client, earlier: Usage | None) -> Spend | None:
    """`earlier` is what the conversation's earlier runs reported. None if this run spent nothing."""
    transcript = client.transcript
    spent = _reported(client, earlier)
    was_cut_off = transcript.has_events and not transcript.has_ended
    if was_cut_off or (transcript.has_replied and not transcript.usage):
        return replace(spent, partial=True) if spent else UNREPORTED
    return spent


def _reported(client: Client, earlier: Usage | None) -> Spend | None:
    usage = client.transcript.usage
    if not usage:
        return None
    # Figures that are too low to include the earlier ones have been counted from zero again.
    if client.is_cumulative and earlier and usage[0].input >= earlier.input + client.transcript.own_input:
        usage = [_since(earlier, usage[0])]
    used = [_priced(one) for one in usage if one.input or one.output or one.usd]
    return reduce(add, used) if used else None


def _since(before: Usage, now: Usage) -> Usage:
    return Usage(
        input=now.input - before.input,
        output=max(now.output - before.output, 0),
        cache_read=max(now.cache_read - before.cache_read, 0),
        cache_write=max(now.cache_write - before.cache_write, 0),
        usd=None if now.usd is None else max(round(now.usd - (before.usd or 0.0), 10), 0.0),
        model=now.model,
    )


def _priced(usage: Usage) -> Spend:
    if usage.usd is not None or not usage.model:
        return Spend(usage.usd, usage.input, usage.output)
    calls = ceil(usage.input / _ORDINARY_CALL) or 1  # the figures are a sum, which must not pass for one long call
    tokens = Tokens(
        input=usage.input // calls,
        output=usage.output // calls,
        cache_read=usage.cache_read // calls,
        cache_write=usage.cache_write // calls,
    )
    usd = PriceList().usd(usage.model, tokens)
    if usd is None:
        return Spend(None, usage.input, usage.output)
    return Spend(round(usd * calls, 10), usage.input, usage.output, estimated=True)
