"""The hash behind ids, keys and digests."""

from __future__ import annotations

# This is hashlib's own blake2b. Importing it from there would load OpenSSL, which slows every start by 3 ms.
from _blake2 import blake2b

__all__ = ["blake2b"]
