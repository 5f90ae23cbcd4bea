"""Connections to one server: shared by threads, never by processes, and never waited on for long."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, Protocol, TypeVar

from fourstate.core.quantities import seconds
from fourstate.errors import Unreachable, UsageError

DEFAULT_TIMEOUT = 10.0
_GLANCE = 0.05
_SILENCE_REMEMBERED = 1.0


class Closable(Protocol):
    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=Closable)
Answer = TypeVar("Answer")


def duration_from(variable: str, default: float) -> float:
    try:
        if (length := seconds(os.environ.get(variable) or default)) <= 0:
            raise ValueError("it must be more than zero")
    except ValueError as why:
        raise UsageError(f"{variable} is not usable: {why}. Give a time such as 30s, or unset it.") from None
    return length


class Link(Generic[Connection]):
    """`connect` and the connections raise the built-in `ConnectionError` or `TimeoutError` when out of reach."""

    def __init__(self, where: str, connect: Callable[[float], Connection]) -> None:
        self._where = where
        self._connect = connect
        self._timeout = duration_from("FOURSTATE_STORE_TIMEOUT", DEFAULT_TIMEOUT)
        self._silent_until = 0.0
        self._answered = 0.0
        self._begin()

    def _begin(self) -> None:
        self._pid = os.getpid()
        self._idle: list[Connection] = []
        self._pending: list[Future[Connection]] = []
        weakref.finalize(self, _close_all, self._idle, self._pid)

    def call(self, ask: Callable[[Connection], Answer]) -> Answer:
        """`ask` must be safe to repeat: a connection that breaks is replaced, once."""
        if self._pid != os.getpid():
            self._begin()
        began = time.monotonic()
        try:
            try:
                return self._ask(ask)
            except ConnectionError:
                self.close()
                return self._ask(ask)
        except TimeoutError:
            if self._answered < began:  # else it was only this connection
                self.close()
                self._silent_until = time.monotonic() + _SILENCE_REMEMBERED
            why = f"it has not answered for {self._timeout:g} s"
        except ConnectionError as error:
            why = str(error).rstrip(".?")
        raise Unreachable(f"Cannot reach the store {self._where}: {why}. Check the address and the server.")

    def _ask(self, ask: Callable[[Connection], Answer]) -> Answer:
        connection = _take(self._idle) or self._fresh()
        try:
            answer = ask(connection)
        except BaseException:  # it may be in the middle of an exchange
            connection.close()
            raise
        self._idle.append(connection)
        self._answered = time.monotonic()
        self._silent_until = 0.0
        self.give_up_dialling()
        return answer

    def _fresh(self) -> Connection:
        # A thread connects, so that a runner can go on minding its tasks while the server stays silent.
        attempt = _take(self._pending)
        if attempt is None or (attempt.done() and attempt.exception()):
            attempt = self._start_dialling()
        if not wait([attempt], _GLANCE if time.monotonic() < self._silent_until else self._timeout).done:
            self._pending.append(attempt)
            raise TimeoutError
        return attempt.result()

    def _start_dialling(self) -> Future[Connection]:
        attempt: Future[Connection] = Future()
        threading.Thread(target=self._dial, args=(attempt,), name="fourstate-connect", daemon=True).start()
        return attempt

    def dial_ahead(self) -> None:
        if not (self._idle or self._pending):
            self._pending.append(self._start_dialling())

    def give_up_dialling(self) -> None:
        while stale := _take(self._pending):
            stale.add_done_callback(lambda attempt: attempt.exception() or attempt.result().close())

    def _dial(self, attempt: Future[Connection]) -> None:
        try:
            attempt.set_result(self._connect(self._timeout))
        except Exception as error:
            attempt.set_exception(error)

    def close(self) -> None:
        """A later call connects again."""
        _close_all(self._idle, self._pid)


def _take(items: list[Answer]) -> Answer | None:
    try:
        return items.pop()
    except IndexError:
        return None


def _close_all(connections: list[Connection], owner: int) -> None:
    while owner == os.getpid() and (connection := _take(connections)):  # a child's goodbye would end its parent's
        connection.close()
