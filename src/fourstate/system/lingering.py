"""When a task whose first process has exited is really over.

Two things may keep it a little longer.

Its output may still be on its way. After `exec > >(tee log)`, the script ends before `tee` has passed everything
on. But a daemon holds the pipes in just the same way, and never lets go. What tells them apart is that a *helper*
reads a pipe that has ended, so it is about to end too. It is waited for, and anything else only briefly.

And a TERM that goes to every process of a job may reach the task just before it reaches us. A task that traps it
would then pass for one that ended by itself. So each exit is believed only after a moment, which is a small share
of the task's own time, so that it costs no speed.
"""

from __future__ import annotations

from collections.abc import Callable

_SHARE_TO_SETTLE = 0.03
_LONGEST_SETTLING = 0.1
TOO_SHORT_TO_SETTLE = 0.001 / _SHARE_TO_SETTLE
"""A task that ran for less than this would settle in under a millisecond, so it is over at once."""
_DAEMON_SILENCE = 0.2
_DAEMON_PATIENCE = 1.0
_HELPER_SILENCE = 5.0
_HELPER_PATIENCE = 60.0


class Lingering:
    def __init__(self, now: float, ran_for: float) -> None:
        self._exited_at = now
        self._heard_at = now
        self._asked_at = now
        self.settled_at = now + min(ran_for * _SHARE_TO_SETTLE, _LONGEST_SETTLING)

    def hear_output(self, now: float) -> None:
        self._heard_at = now

    def start_over(self, now: float) -> None:
        """Time in which the pipes were left unread says nothing about those who write to them."""
        self._exited_at = now
        self._heard_at = now

    def expects_output(self, now: float, has_helper: Callable[[], bool]) -> bool:
        silence = now - self._heard_at
        waited = now - self._exited_at
        if silence < _DAEMON_SILENCE and waited < _DAEMON_PATIENCE:
            return True
        if silence > _HELPER_SILENCE or waited > _HELPER_PATIENCE:
            return False
        if now - self._asked_at < _DAEMON_SILENCE:  # the question costs a look at every process
            return True
        self._asked_at = now
        return has_helper()
