"""Comparing what two runs' functions read: a digest for each name, as in `Work.fingerprint`.

Only names that both runs have are compared. A name comes or goes when code or a container changes, which shows in
their own digests; or else because it is ignored, or is now a live resource, and that is no change.
"""

from __future__ import annotations

from collections.abc import Mapping

from fourstate.core.hashing import blake2b
from fourstate.core.records import Work

SEND = "send"
"""Stands as the function of a batch of requests, which has no code."""
_BETWEEN = "/"
_MOST_NAMED = 10


def code_digest(of_source: str, of_bytecode: str) -> str:
    """Code has two digests, since either may differ for the same code. With no source, the first is empty."""
    return f"{of_source}{_BETWEEN}{of_bytecode}"


def is_code(digest: str) -> bool:
    return _BETWEEN in digest


def has_source(digest: str) -> bool:
    return is_code(digest) and not digest.startswith(_BETWEEN)


def bytecode_part(digest: str) -> str:
    return digest.rpartition(_BETWEEN)[2]


def is_same(one: str, other: str) -> bool:
    source = one.partition(_BETWEEN)[0]
    return bytecode_part(one) == bytecode_part(other) or (source != "" and source == other.partition(_BETWEEN)[0])


def combined(fingerprint: Mapping[str, str]) -> str:
    """One digest for them all, which `is_same` can compare."""
    by_source = {name: digest.partition(_BETWEEN)[0] or digest for name, digest in fingerprint.items()}
    by_bytecode = {name: bytecode_part(digest) for name, digest in fingerprint.items()}
    return code_digest(_digest(by_source), _digest(by_bytecode))


def with_data(digest: str, data: bytes) -> str:
    """The `combined` digest of some code, made to depend on `data` too."""
    of_data = blake2b(data, digest_size=8).hexdigest()
    return digest.replace(_BETWEEN, of_data + _BETWEEN) + of_data


def _digest(fingerprint: dict[str, str]) -> str:
    return blake2b(ascii(sorted(fingerprint.items())).encode(), digest_size=8).hexdigest()


def differing(before: Work, work: Work) -> list[str]:
    """The names whose digests differ."""
    earlier = before.fingerprint or {}
    names = (
        name for name, now in (work.fingerprint or {}).items() if name in earlier and not is_same(earlier[name], now)
    )
    return list(dict.fromkeys(name.removesuffix("()") for name in names))


def kind_of(work: Work) -> str:
    """What does the work, in words."""
    if not work.function:
        return "the command"
    return "the client" if work.function == SEND and work.code is None else "the function"


def in_words(names: list[str], work: Work) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    text = f"    What differs: {', '.join(names[:_MOST_NAMED])}{more}."
    others = [name for name in names if name != work.function]
    return f"{text} If that has no bearing on the results, say ignore={others[:_MOST_NAMED]!r}." if others else text


def is_same_function(before: Work, work: Work) -> bool:
    if (before.function, before.version) != (work.function, work.version):
        return False
    if before.fingerprint is None:  # recorded by 0.1.0
        return before.code == work.code
    return not differing(before, work)
