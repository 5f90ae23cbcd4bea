"""Telling a log that a newer release has written to from one that is damaged."""

from __future__ import annotations

import re
from typing import get_args

from fourstate.core.records import FORMAT, Record
from fourstate.errors import StoreError
from fourstate.version import __version__

_OUR_HEADER = b'{"type":"batch","format":%d,' % FORMAT
_DECLARED = rb'(?m)^\{"type": ?"(?:batch|format)", ?"format": ?(\d{1,9})[,}]'
_TYPE = rb'(?m)^\{"type": ?"([\w -]{1,40})"[,}]'


def refuse_newer_format(lines: bytes, where: str) -> None:
    """`lines` need not have passed their check: a newer format may frame its commits in another way."""
    if lines.startswith(_OUR_HEADER) and lines.count(b'"format"') == 1:  # spares most starts a pattern to compile
        return
    declared = max(map(int, re.findall(_DECLARED, lines)), default=0)
    if declared > FORMAT:
        raise _needs_newer_release(where, f"is in format {declared}")


def refuse_unknown_records(checked_lines: bytes, where: str) -> None:
    """A record that passed its check is as its writer meant it. If we do not know it, the writer was newer."""
    refuse_newer_format(checked_lines, where)
    known = {kind.__struct_config__.tag for kind in get_args(Record)}
    for kind in map(bytes.decode, re.findall(_TYPE, checked_lines)):
        if kind not in known:
            raise _needs_newer_release(where, f"holds a record of the type {kind!r}")


def _needs_newer_release(where: str, why: str) -> StoreError:
    return StoreError(
        f"The log {where} needs a newer release: it {why}, and fourstate {__version__} reads up to "
        f"format {FORMAT}. Upgrade fourstate. The log was left as it is."
    )
