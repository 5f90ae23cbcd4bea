"""The files other than programs that a command names, such as its settings, a prompt or a table."""

from __future__ import annotations

import os
import re

_SETTINGS = r"""(?ix) (?:.*/)? (?: [^/]*\.(?:ya?ml|toml|ini|cfg|conf|env|mk|tmpl|j2|sql|xslt?)
    | [^/]*(?:config|settings|prompt|template|(?:make|just)file)[^/]* )"""
_BEFORE_AN_INPUT = r"<|cat|-f|--[\w-]*(?:config|settings|template|input)[\w-]*"
_NEVER_READ_IT = ("-e", "-s", "rm", "touch", "flock", "ls", "stat", "echo")
# These change with no change to the work.
_LIVE = r"/(?:proc|sys|dev|run)/.*|.*\.(?:log|lock|pid|db|sqlite3?|duckdb)"
_KEYS = r"(?i).*(?:\.pem|\.key|\.crt|netrc|\bid_[a-z]\w*(?:sa|25519)|cookies?(?:\.\w+)?)"
_LARGEST_READ = 1_000_000


def is_settings(name: str) -> bool:
    return re.fullmatch(_SETTINGS, name) is not None


def introduces_an_input(before: str) -> bool:
    return re.fullmatch(_BEFORE_AN_INPUT, before) is not None


def essence_of_data(path: str, before: str) -> bytes:
    """What tells one state of the file from another, less any keys. It is empty if the file has no bearing."""
    from fourstate.core.secrets import hide_secrets, is_secret_name, without_secret_settings

    holds_a_key = re.fullmatch(_KEYS, path) or is_secret_name(os.path.splitext(path)[0])
    if holds_a_key or is_secret_name(before.removesuffix("-file")):
        return b""
    if before in _NEVER_READ_IT or re.fullmatch(_LIVE, path):
        return b""
    try:
        status = os.stat(path)
        if status.st_size > _LARGEST_READ:
            return f"{status.st_size}@{status.st_mtime_ns}".encode()
        with open(path, "rb") as file:
            content = file.read()
    except OSError:
        return b""
    if len(content) > _LARGEST_READ // 20:  # too long for settings, and slow to search
        return content
    return hide_secrets(without_secret_settings(content.decode("latin-1"))).encode()
