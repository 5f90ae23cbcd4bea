"""The log in a Redis or Valkey stream, on a server that syncs every write and evicts nothing."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from hashlib import sha1
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.connection import parse_url

from fourstate.errors import StoreError, UsageError
from fourstate.stores.addresses import Url
from fourstate.stores.base import Position
from fourstate.stores.remote import Key, Page

_SCRIPT = Path(__file__).with_suffix(".lua").read_bytes()
_SCRIPT_ID = sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_PREFIX = "fourstate:1"  # with the layout's version
_NAMES = f"{_PREFIX}:batches"
_FLAG = "assume_durable"
_NEEDED = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_SEND_BYTES = 1 << 18
_AS_BYTES = {"decode_responses": False, "encoding": "utf-8"}  # a URL that other programs share may say otherwise
# These match an error's class and words, since redis-py takes the code out of the errors that it has a class for.
_PASSING = r"\bBUSY|MASTERDOWN|MasterDown|READONLY|ReadOnly|NOREPLICAS"
_REMEDIES = {
    r"\bOOM\b|OutOfMemory": "Raise the server's `maxmemory`, or free some with `fourstate forget`",
    r"(?i:cluster|crossslot)|\b(Moved|Ask)Error|\b(MOVED|ASK) ": "Redis Cluster is not supported: name a single server",
    r"MISCONF": "Free some space on the server's disk, or mend it",
    r"NOPERM|NoPermission|\bACL\b|can't (run|access)": "Check this user's rights",
}


class _Redis:
    warning = ""

    def __init__(self, url: Url, timeout: float) -> None:
        self._url = url
        try:
            given: dict[str, Any] = parse_url(url.public)  # type: ignore[no-untyped-call]
            if (database := urlsplit(url.public).path[1:]) and not database.isdecimal():
                raise ValueError("its path must be the number of a database")
            self._assumes_durable = given.pop(_FLAG, "").lower() in ("yes", "true", "on", "1")
            kind = given.pop("connection_class", redis.Connection)
            defaults = {"socket_timeout": timeout, "protocol": 2, "password": os.environ.get("REDISCLI_AUTH")}
            if hasattr(redis, "DriverInfo"):  # else it reads its own version from the disk, at each connection
                defaults["driver_info"] = None
            self._connection = kind(**{**defaults, **given, **url.secrets, **_AS_BYTES})
        except (TypeError, ValueError, redis.RedisError) as error:
            raise UsageError(f"Redis cannot use the address {url.public}: {url.scrub(error)}.") from None

    def check(self) -> None:
        settings = self._settings()
        if wrong := [name for name, value in settings.items() if value != _NEEDED[name]]:
            raise StoreError(
                f"The server of {self._url.public} could lose records, so nothing runs. It has "
                f"{', '.join(f'`{name} {settings[name]}`' for name in wrong)}. Put "
                f"{', '.join(f'`{name} {_NEEDED[name]}`' for name in wrong)} in its configuration."
            )
        if (unknown := [name for name in _NEEDED if name not in settings]) and not self._assumes_durable:
            joiner = "&" if "?" in self._url.public else "?"
            raise StoreError(
                f"Cannot check that the server of {self._url.public} keeps records, because it refuses CONFIG GET, "
                f"so nothing runs. If you know that it has {', '.join(f'`{name} {_NEEDED[name]}`' for name in unknown)}"
                f", add `{joiner}{_FLAG}=yes` to the URL."
            )

    def _settings(self) -> dict[str, str]:
        """Those that the server will tell. Hosted servers often hide CONFIG, and still answer INFO."""
        settings = {}
        with suppress(_Denied):
            for name in _NEEDED:
                if answer := self._command("CONFIG", "GET", name):
                    settings[name] = (answer[name.encode()] if isinstance(answer, dict) else answer[1]).decode()
        if len(settings) < len(_NEEDED):
            with suppress(_Denied):
                info = self._command("INFO").decode(errors="replace")
                if found := re.search(r"^aof_enabled:(\d)", info, re.MULTILINE):
                    settings["appendonly"] = "no" if found[1] == "0" else "yes"
                if found := re.search(r"^maxmemory_policy:(\S+)", info, re.MULTILINE):
                    settings["maxmemory-policy"] = found[1]
        return settings

    def batches(self) -> dict[str, float]:
        found = self._run("batches", Key("", ""))
        return {name.decode(errors="replace"): int(at) / 1e6 for name, at in zip(found[::2], found[1::2], strict=True)}

    def find(self, name: str) -> str | None:
        token: bytes | None = self._command("HGET", _NAMES, name)
        return None if token is None else token.decode(errors="replace")

    def create(self, key: Key, data: bytes, after: Position) -> None:
        self._run("create", key, data, after.crc)

    def rename(self, key: Key, new_name: str) -> bool:
        return bool(self._run("rename", key, new_name))

    def delete(self, key: Key) -> None:
        self._run("delete", key)

    def fetch(self, key: Key, offset: int, most: int) -> Page | None:
        found = self._run("fetch", key, offset, most)
        return Page(*found) if found else None

    def append(self, key: Key, head: Position, data: bytes, after: Position, writer: str, hold: float) -> int:
        return int(self._run("append", key, head.offset, head.crc, data, after.commit, after.crc, writer, hold))

    def queue(self, key: Key, writer: str, hold: float) -> int:
        return int(self._run("queue", key, writer, hold))

    def renew(self, key: Key, runner: str, seconds: float) -> None:
        self._run("renew", key, runner, seconds)

    def present(self, key: Key) -> set[str]:
        return {runner.decode(errors="replace") for runner in self._run("present", key)}

    def put(self, key: Key, name: str, data: bytes) -> None:
        self._run("put", key, name, data)

    def get(self, key: Key, name: str) -> bytes | None:
        data: bytes | None = self._command("HGET", f"{_PREFIX}:{key.token}:files", name)
        return data

    def close(self) -> None:
        self._connection.disconnect()

    def _run(self, operation: str, key: Key, *values: object) -> Any:
        parts = (f"{_PREFIX}:{key.token}:{part}" for part in ("log", "waiting", "leases", "files"))
        arguments = (6, _NAMES, f"{_PREFIX}:heads", *parts, operation, key.token, key.name, *values)
        try:
            return self._command("EVALSHA", _SCRIPT_ID, *arguments)
        except redis.exceptions.NoScriptError:
            return self._command("EVAL", _SCRIPT, *arguments)

    def _command(self, *words: object) -> Any:
        """On a bare connection, which does not retry: `Link` decides that."""
        try:
            packed = b"".join(self._connection.pack_command(*words))
            # In pieces, since the timeout is for each one.
            pieces = [packed[at : at + _SEND_BYTES] for at in range(0, len(packed), _SEND_BYTES)]
            self._connection.send_packed_command(pieces)
            return self._connection.read_response()
        except redis.exceptions.NoScriptError:
            raise
        except redis.TimeoutError:
            raise TimeoutError from None
        except (redis.RedisError, OSError) as error:
            why = self._url.scrub(error)
            signs = f"{type(error).__name__} {why}"
            if not isinstance(error, redis.ResponseError) or re.search(_PASSING, signs):
                raise ConnectionError(why) from None
            remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, signs)), "Check the server")
            raise _Denied(
                f"The store {self._url.public} refused: {why.partition(' script: ')[0].rstrip('.')}. "
                f"Nothing more starts. {remedy}, then run it again."
            ) from None


class _Denied(StoreError):
    pass


def connect(url: Url, timeout: float) -> _Redis:
    session = _Redis(url, timeout)
    try:
        session._command("PING")  # so that a refused login is not taken for a hidden CONFIG
        session.check()
    except BaseException:
        session.close()
        raise
    return session
