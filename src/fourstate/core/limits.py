"""What a usage cap, a rate limit or a lost login does to a batch."""

from typing import Literal

from msgspec import Struct

LimitKind = Literal["cap", "rate", "auth"]


class LimitHit(Struct, frozen=True):
    """A limit that one attempt met."""

    kind: LimitKind
    message: str
    resets_at: float | None = None
    acted: bool = True  # False only on proof that the attempt did nothing first
