"""Finding a store's own files in a list of paths, as `find .` gives them. A task could destroy the log."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from fourstate.core.raw_bytes import from_os, to_os
from fourstate.stores import DEFAULT_STORE

_AT_A_TIME = 100  # lines that are searched together
_LOG = "log.jsonl"
_LOG_BEGINS = b'{"type":"batch","format":'


def store_files(lines: Sequence[str], store: str | None) -> list[bool] | None:
    """Which lines are paths in the folder `store`, in any default store, or in the folder of any batch's log."""
    folders = {os.path.abspath(store), os.path.realpath(store)} if store else set()
    names = {DEFAULT_STORE, _LOG, *(from_os(os.path.basename(folder)) for folder in folders)}
    stretches = ("\0".join(lines[at : at + _AT_A_TIME]) for at in range(0, len(lines), _AT_A_TIME))
    if not any(name in stretch for stretch in stretches for name in names):
        return None
    logs = (to_os(line) for line in lines if os.path.basename(line) == _LOG)
    folders |= {os.path.dirname(os.path.abspath(path)) for path in logs if _is_a_log(path)}
    # A store that holds the work itself, such as `--store .`, is left out batch by batch.
    prefixes = tuple(folder + "/" for folder in folders if not (os.getcwd() + "/").startswith(folder.rstrip("/") + "/"))
    in_default_store = re.compile(rf"(^|/){re.escape(DEFAULT_STORE)}(/|$)")
    found = [
        bool(in_default_store.search(line)) or (os.path.abspath(to_os(line)) + "/").startswith(prefixes)
        for line in lines
    ]
    # A line that merely spells such a path, as a word or a URL may, is a task.
    return [is_found and os.path.lexists(to_os(line)) for line, is_found in zip(lines, found, strict=True)]


def _is_a_log(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_LOG_BEGINS)) == _LOG_BEGINS
    except (OSError, ValueError):
        return False
