"""Making the order of a schema's properties part of a request's input, since a model answers in that order.

Inputs are compared, and hashed into ids, whatever the order of their keys. So a request that the batch has had in
another order gets one more key in the log, which spells its order out. Any other is recorded as it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fourstate.core.tasklist.identity import hashed_id

_MARK = "$order_of_properties"
_WITHOUT_SCHEMAS = ("messages", "input", _MARK)

_Order = tuple[tuple[str, ...], ...]


def with_order_marked(inputs: list[Any], logged: Iterable[Any]) -> list[Any]:
    """`logged` is every input that the log has had, oldest first. It is read only if a request has a schema."""
    orders = list(map(_order_of, inputs))
    if not any(orders):
        return inputs
    known: dict[str, dict[_Order, bool]] = {}  # for each request, whether each of its orders is marked
    for input in logged:
        if order := _order_of(input):
            known.setdefault(hashed_id(unmarked(input), False), {}).setdefault(order, _MARK in input)

    def marked(input: Any, order: _Order) -> Any:
        its_orders = known.setdefault(hashed_id(input, False), {})
        needs_mark = its_orders.setdefault(order, bool(its_orders))
        return {**input, _MARK: list(map(list, order))} if needs_mark else input

    return [marked(input, order) if order else input for input, order in zip(inputs, orders, strict=True)]


def unmarked(input: Any) -> Any:
    return {name: part for name, part in input.items() if name != _MARK} if isinstance(input, Mapping) else input


def _order_of(request: Any) -> _Order:
    if not isinstance(request, dict):
        return ()
    return tuple(_property_names({name: part for name, part in request.items() if name not in _WITHOUT_SCHEMAS}))


def _property_names(part: Any) -> Iterator[tuple[str, ...]]:
    """Those of each schema within `part`."""
    if isinstance(part, list):
        for inner in part:
            yield from _property_names(inner)
    elif isinstance(part, dict):
        for name, inner in sorted(part.items()):
            if name == "properties" and isinstance(inner, dict):
                yield tuple(inner)
                yield from _property_names(list(inner.values()))  # one of them may itself be named "properties"
            else:
                yield from _property_names(inner)
