"""Puts one function in another's place, wherever the user's code has stored it."""

from __future__ import annotations

import gc
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType
from typing import Any


class _Swap:
    """Not a closure, since the search would find its cell."""

    __slots__ = ("new", "old")

    def __init__(self, old: object, new: object) -> None:
        self.old = old
        self.new = new

    def __call__(self, value: object) -> Any:
        return self.new if value is self.old else value

    def in_dict(self, names: dict[Any, Any]) -> None:
        dict.update(names, {key: self.new for key, value in list(dict.items(names)) if value is self.old})


def rebind(old: object, new: Any, spared: list[object]) -> None:
    """It searches the whole heap. A set, a running function's own variable, and a tuple but of defaults keep `old`."""
    swap = _Swap(old, new)
    holders = [holder for holder in gc.get_referrers(old) if id(holder) not in map(id, spared)]
    for holder in holders:
        kind = type(holder)
        if issubclass(kind, dict):  # a module's and a class's names too
            swap.in_dict(holder)
        elif kind is list:
            holder[:] = map(swap, holder)
        elif kind is CellType:
            holder.cell_contents = new
        elif kind is staticmethod:
            holder.__init__(new)
        elif kind is partial:
            holder.__setstate__((swap(holder.func), holder.args, holder.keywords, vars(holder)))
        elif kind is not tuple:
            with suppress(AttributeError):
                swap.in_dict(object.__getattribute__(holder, "__dict__"))
    for owner in gc.get_referrers(*(holder for holder in holders if type(holder) in (tuple, dict))):
        kind = type(owner)
        if kind is FunctionType and owner.__defaults__:
            owner.__defaults__ = tuple(map(swap, owner.__defaults__))
        elif kind is partial:
            owner.__setstate__((owner.func, tuple(map(swap, owner.args)), owner.keywords, vars(owner)))
        elif issubclass(kind, type):  # a class remembers what it held until it is told
            for name in [name for name, value in vars(owner).items() if value is new]:
                type.__setattr__(owner, name, new)
