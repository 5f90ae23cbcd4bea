"""What a user's function raises, and what an inspection returns."""

from __future__ import annotations

import time
from datetime import datetime, timedelta
from enum import Enum
from typing import Final, get_args

from msgspec import Struct

from fourstate.core.limits import LimitKind
from fourstate.core.quantities import moment, seconds


class Retry(Exception):
    """Raise it for a failure that is worth another attempt: three in all, unless `retries` says otherwise."""

    def __init__(self, message: object = "", *, after: float | str | timedelta | None = None) -> None:
        super().__init__(message)
        self.after: float | None = None
        if after is not None:
            self.after = seconds(after) if after else 0.0


class Limit(Exception):
    """Raise it for a usage cap. The batch pauses, and the task is held unless `acted` is False.

    With `kind="rate"`, a short pause is waited out without being asked.
    """

    def __init__(
        self,
        message: object = "",
        *,
        resets_at: float | str | datetime | timedelta | None = None,
        acted: bool | None = None,
        kind: LimitKind = "cap",
    ) -> None:
        """`resets_at` is a time, in epoch seconds if it is a number. By default `acted` follows `limit_acted`."""
        super().__init__(message)
        if isinstance(resets_at, timedelta):
            resets_at = time.time() + resets_at.total_seconds()
        elif isinstance(resets_at, str | datetime):
            resets_at = moment(resets_at, time.time())
        if resets_at is not None and not 0 <= resets_at < _YEAR_5000:
            raise ValueError(f"resets_at cannot be {resets_at!r}: give a datetime, or seconds since 1970")
        self.resets_at = None if resets_at is None else float(resets_at)
        if kind not in get_args(LimitKind):
            raise ValueError(f'kind cannot be {kind!r}: choose "cap", "rate" or "auth"')
        self.acted = acted
        self.kind = kind


class Done(Struct, frozen=True):
    """An inspection's answer that the work was done, with the value that the call would have returned."""

    value: object = None


class Rerun(Enum):
    RERUN = "rerun"

    def __repr__(self) -> str:
        return "fourstate.RERUN"


RERUN: Final = Rerun.RERUN
"""An inspection's answer that the work was not done."""

Answer = Done | Rerun | None
_YEAR_5000 = 9.5e10  # so that milliseconds are not taken for seconds
