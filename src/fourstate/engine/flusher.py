"""Gets the tasks' own files onto the disk, and logs how far that has reached.

By default a thread flushes about once a second, and the run does so once more before it leaves. So a runner that
has left has nothing unflushed, and one whose host went down has its last successes held (liveness/unsynced.py).
With a folder to `flush`, the flush comes before each result instead, so no success is ever held.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from fourstate.core.outcomes import is_success
from fourstate.core.records import Record, Result
from fourstate.core.spelling import option
from fourstate.engine.liveness import unsynced
from fourstate.errors import Busy, StoreError, UsageError
from fourstate.log.journal import Journal
from fourstate.stores.base import store_error

_SECONDS_APART = 1.0
_SECONDS_WORTH_A_NOTICE = 3.0


def flushes_in_background(options: Mapping[str, Any]) -> bool:
    return not options.get("no_flush") and "flush" not in options


def check_folder(options: Mapping[str, Any]) -> None:
    if "flush" in options and not os.path.isdir(options["flush"]):
        raise UsageError(f"{option('flush')} needs a folder, and {options['flush']} is none.")


class Flusher:
    def __init__(self, journal: Journal, runner: str, options: Mapping[str, Any], say: Callable[[str], None]) -> None:
        self._journal = journal
        self._host = journal.host
        self._runner = runner
        self._say = say
        self._in_background = flushes_in_background(options)
        self.comes_before_results = "flush" in options
        self._folders = [options.get("flush", os.curdir)]
        self._stop_thread: Callable[[], None] | None = None
        # Each is one of this runner's successes. They advance in this order.
        self._latest: Result | None = None
        self._flushed: Result | None = None
        self._logged: Result | None = None
        self.error: StoreError | None = None

    def before_results(self) -> None:
        self._flush()

    def note(self, records: Sequence[Record]) -> None:
        """These records of the runner's are now in the log."""
        if not self._in_background:
            return
        for record in reversed(records):
            if type(record) is Result and is_success(record):
                self._latest = record
                break
        if self._latest and not self._stop_thread:
            self._stop_thread = self._repeat(self._in_thread, _SECONDS_APART)

    def _repeat(self, deed: Callable[[], None], seconds: float) -> Callable[[], None]:
        try:
            return self._host.repeat(deed, seconds, "flush")
        except RuntimeError:  # no thread is to be had, so the last flush must do for all
            return lambda: None

    def _in_thread(self) -> None:
        # The loop does this sooner, unless a long call in its own thread keeps it from turning.
        with suppress(StoreError, Busy):
            self.log_progress()
        self._catch_up()

    def _catch_up(self) -> None:
        latest = self._latest
        if latest is not self._flushed and self._flush():
            self._flushed = latest

    def _flush(self) -> bool:
        if self.error is None:  # never again after a failure: a second sync can succeed with the data gone
            try:
                self._host.flush(self._folders)
            except OSError as error:
                self.error = store_error("sync the files that the tasks wrote", error)
        return self.error is None

    def log_progress(self) -> None:
        flushed = self._flushed
        if flushed and flushed is not self._logged:
            self._journal.commit(lambda: [unsynced.flushed_up_to(flushed, self._runner, self._host.now())])
            self._logged = flushed

    def finish(self) -> None:
        """Flush what is left. If that fails, `error` is set, and `hold_the_rest` must come before leaving."""
        if self._stop_thread is None:
            return
        notices = [f"Waiting for the disk to take what was written. {option('no_flush', True)} skips this."]

        def say_once() -> None:
            if notices:
                self._say(notices.pop())

        stop_watching = self._repeat(say_once, _SECONDS_WORTH_A_NOTICE)
        try:
            self._stop_thread()
            self._catch_up()
        finally:
            stop_watching()

    def close(self) -> None:
        """However the run ends, the thread must not outlive its log."""
        if self._stop_thread:
            self._stop_thread()

    def hold_the_rest(self) -> None:
        if self._latest is not self._flushed:
            self.log_progress()
            self._journal.commit(lambda: unsynced.holds(self._journal, self._runner, "the disk failed to sync"))
