"""The log in PostgreSQL. Each call is one round trip and leaves nothing in the session, as PgBouncer needs."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from fourstate.errors import StoreError, UsageError
from fourstate.stores.addresses import Url
from fourstate.stores.base import Position
from fourstate.stores.remote import Key, Page
from fourstate.system.wakeup import wait_for

SCHEMA_VERSION = 1
_NO_SCHEMA = ("3F000", "42P01")
_MADE_MEANWHILE = ("42P06", "42P07", "42710", "23505")
_TRY_AGAIN = ("40001", "40P01", "23505")  # races, where the server's default isolation is stricter than ours
_OUT_OF_REACH = ("08", "57", "53300", "55P03")
_READ_ONLY = "25006"  # as in a failover, so it may pass
_REMEDIES = {
    "42501": "Grant this role its rights on the schema `fourstate` (see docs/several-machines.md).",
    "53100": "Free some space on the server, then run it again.",
}
_SLOW_CALL_FACTOR = 30


class _Refused(StoreError):
    state = ""


class _Postgres:
    warning = ""

    def __init__(self, url: Url, timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        defaults: dict[str, Any] = {"connect_timeout": math.ceil(timeout), "fallback_application_name": "fourstate"}
        try:
            conninfo = make_conninfo("", **{**defaults, **conninfo_to_dict(url.public), **url.secrets})
        except (psycopg.Error, ValueError) as error:
            raise UsageError(f"PostgreSQL cannot use the address {url.public}: {url.scrub(error)}") from None
        try:
            self._connection = psycopg.connect(conninfo, autocommit=True, client_encoding="UTF8")
        except psycopg.errors.ConnectionTimeout:
            raise TimeoutError from None
        except psycopg.Error as error:
            raise ConnectionError(url.scrub(error)) from None
        self._wire = self._connection.pgconn

    def check(self) -> None:
        if self._rows("select current_setting('fsync')") == [[b"off"]]:
            self.warning = f"The server of {self._url.public} has fsync off, so a power cut there can lose records."
        self._has_schema()

    def _has_schema(self) -> bool:
        with _unless(_NO_SCHEMA):
            if (version := self._number("select max(version) from fourstate.version")) != SCHEMA_VERSION:
                raise StoreError(
                    f"The schema in {self._url.public} is version {version}, and this fourstate knows version "
                    f"{SCHEMA_VERSION}. Upgrade fourstate. The store was left as it is."
                )
            return True
        return False

    def batches(self) -> dict[str, float]:
        with _unless(_NO_SCHEMA):
            rows = self._rows("select name, (extract(epoch from written) * 1e6)::bigint from fourstate.batches")
            return {name.decode(errors="replace"): _integer(written) / 1e6 for name, written in rows}
        return {}

    def find(self, name: str) -> str | None:
        with _unless(_NO_SCHEMA):
            for (token,) in self._rows("select token from fourstate.batches where name = $1", name.encode()):
                return token.hex()
        return None

    def create(self, key: Key, data: bytes, after: Position) -> None:
        if not self._has_schema():
            with _unless(_MADE_MEANWHILE):  # one message is one transaction, and a rival's waits for it
                self._exchange(Path(__file__).with_suffix(".sql").read_text(), None, self._timeout)
            self._has_schema()
        self._rows("call fourstate.create_batch($1, $2, $3, $4)", key.token, key.name.encode(), data, after.crc)

    def rename(self, key: Key, new_name: str) -> bool:
        return bool(self._number("call fourstate.rename_batch($1, $2, null)", key.token, new_name.encode()))

    def delete(self, key: Key) -> None:
        self._exchange("call fourstate.delete_batch($1)", (key.token,), self._timeout * _SLOW_CALL_FACTOR)

    def fetch(self, key: Key, offset: int, most: int) -> Page | None:
        sql = "select * from fourstate.page($1, $2, $3, $4)"
        for size, crc, data in self._rows(sql, key.token, key.name.encode(), offset, most):
            return Page(_integer(size), _integer(crc), data)
        return None

    def append(self, key: Key, head: Position, data: bytes, after: Position, writer: str, hold: float) -> int:
        return self._number(
            "call fourstate.append($1, $2, $3, $4, $5, $6, $7, $8, $9, null)",
            key.token,
            key.name.encode(),
            head.offset,
            head.crc,
            data,
            after.commit,
            after.crc,
            writer,
            hold,
        )

    def queue(self, key: Key, writer: str, hold: float) -> int:
        return self._number("call fourstate.queue($1, $2, $3, null)", key.token, writer, hold)

    def renew(self, key: Key, runner: str, seconds: float) -> None:
        self._rows("call fourstate.renew($1, $2, $3)", key.token, runner.encode(), seconds)

    def present(self, key: Key) -> set[str]:
        rows = self._rows("select runner from fourstate.leases where token = $1 and until > now()", key.token)
        return {runner.decode(errors="replace") for (runner,) in rows}

    def put(self, key: Key, name: str, data: bytes) -> None:
        self._rows("call fourstate.put($1, $2, $3)", key.token, name.encode(), data)

    def get(self, key: Key, name: str) -> bytes | None:
        rows = self._rows("select data from fourstate.files where token = $1 and name = $2", key.token, name.encode())
        return rows[0][0] if rows else None

    def close(self) -> None:
        if self._wire.transaction_status == TransactionStatus.ACTIVE:
            # In a thread, since the server may be silent.
            threading.Thread(target=self._cancel_and_close, name="fourstate-cancel", daemon=True).start()
        else:
            self._connection.close()

    def _cancel_and_close(self) -> None:
        """A backend that waits, for a lock or a standby, does not notice that its client has gone."""
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=self._timeout)
        self._connection.close()

    def _number(self, sql: str, *values: object) -> int:
        return _integer(self._rows(sql, *values)[0][0])

    def _rows(self, sql: str, *values: object) -> list[list[bytes]]:
        for _ in range(100):
            try:
                result = self._exchange(sql, values, self._timeout)
                columns = range(result.nfields)
                return [[result.get_value(row, column) or b"" for column in columns] for row in range(result.ntuples)]
            except _Refused as error:
                if error.state not in _TRY_AGAIN:
                    raise
                refusal = error
        raise refusal

    def _exchange(self, sql: str, values: tuple[object, ...] | None, timeout: float) -> PGresult:
        """psycopg's own `execute` would wait for ever on a silent server."""
        wire = self._wire
        results = []
        try:
            if values is None:
                wire.send_query(sql.encode())
            else:
                parameters = [value if isinstance(value, bytes) else str(value).encode() for value in values]
                formats = [int(isinstance(value, bytes)) for value in values]
                wire.send_query_params(sql.encode(), parameters, None, formats, 1)
            while wire.flush():
                self._wait(timeout, to_write=True)
            while True:
                while wire.is_busy():
                    self._wait(timeout)
                if (result := wire.get_result()) is None:
                    break
                results.append(result)
        except psycopg.Error as error:
            raise ConnectionError(self._url.scrub(error)) from None
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise self._error(result)
        return results[-1]

    def _wait(self, timeout: float, *, to_write: bool = False) -> None:
        is_ready = partial(wait_for, self._wire.socket, read=True, write=to_write)
        # The second look is for a process that was suspended meanwhile.
        if not is_ready(timeout) and not is_ready(0):
            raise TimeoutError
        self._wire.consume_input()

    def _error(self, result: PGresult) -> Exception:
        state = (result.error_field(DiagnosticField.SQLSTATE) or b"08000").decode()
        message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        words = self._url.scrub(message.decode(errors="replace"))
        if state.startswith(_OUT_OF_REACH):
            return ConnectionError(words)
        if state == _READ_ONLY:
            return ConnectionError(f"it refused to write ({words}), which takes a primary and a role that may write")
        remedy = _REMEDIES.get(state, "Check the server, then run it again.")
        refusal = _Refused(f"The store {self._url.public} refused: {words}. Nothing more starts. {remedy}")
        refusal.state = state
        return refusal


def connect(url: Url, timeout: float) -> _Postgres:
    session = _Postgres(url, timeout)
    try:
        session.check()
    except BaseException:
        session.close()
        raise
    return session


@contextmanager
def _unless(states: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        if error.state not in states:
            raise


def _integer(binary: bytes) -> int:
    return int.from_bytes(binary, signed=True)
