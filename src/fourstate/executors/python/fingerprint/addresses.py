"""Where a client sends its calls. Another provider gives other answers, even for a model of the same name."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from types import ModuleType
from typing import Any

from fourstate.core.secrets import hide_secrets
from fourstate.executors.python.fingerprint.parts import instance_dict, is_a

_LOOPBACK = r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0"
_USUAL_PORTS = r":(80|443)\Z"
_HOLDERS = ("client", "options")  # how the attributes that lead to an address end
_DEEPEST = 3
_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}


def address_of(client: Any, depth: int = _DEEPEST) -> str | None:
    """Its `base_url`, or that of a client that it holds."""
    held = instance_dict(client)
    url = held.get("_base_url", held.get("base_url"))
    if is_a(getattr(type(client), "base_url", None), property):
        with suppress(Exception):  # it is another package's code, on an object in any state
            url = client.base_url
    if url is not None:
        return _essence(str(url))
    inner = [part for name, part in held.items() if depth and str(name).endswith(_HOLDERS)]
    return next(filter(None, (address_of(part, depth - 1) for part in inner)), None)


def default_address(thing: ModuleType | type) -> str | None:
    """For a provider's package or its class of clients: where a client that the function makes would send."""
    is_module = is_a(thing, ModuleType)
    package = thing.__name__ if is_module else str(thing.__module__).partition(".")[0]
    if package not in _VARIABLES or not (is_module or hasattr(thing, "base_url")):
        return None
    url = vars(thing).get("base_url") if is_module else None
    return _essence(str(url or os.environ.get(_VARIABLES[package], "")))


def _essence(url: str) -> str:
    """Without what may differ for the same server: a key, and the port of a local server or a tunnel."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
    except ValueError:
        return hide_secrets(url)
    host = re.sub(_USUAL_PORTS, "", parts.netloc.rpartition("@")[2].lower())
    is_local = re.fullmatch(_LOOPBACK, parts.hostname or "")
    return ("localhost" if is_local else host) + hide_secrets(parts.path.rstrip("/"))
