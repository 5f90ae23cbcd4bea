"""The shapes in which each platform describes its processes and its filesystems."""

from __future__ import annotations

from msgspec import Struct

TOKEN_VARIABLE = "FOURSTATE_START"
"""Names one attempt in the environment of its processes."""


class ProcessFacts(Struct, frozen=True):
    pid: int
    born: float
    parent: int
    session: int
    token: str | None  # None if it has none, or if its environment cannot be read


class Mount(Struct, frozen=True):
    point: str
    kind: str
    device: str
    is_writable: bool
