"""Tell a usage cap, a rate limit or a lost login from an ordinary result."""

from __future__ import annotations

from fourstate.limits.recogniser import TAIL_BYTES, Recogniser

__all__ = ["TAIL_BYTES", "Recogniser"]
