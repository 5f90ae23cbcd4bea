"""Tells the --notify script of events. They are delivered in order, one at a time, and never hold up a task."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec

from fourstate.core import summary
from fourstate.core.ledger import Ledger
from fourstate.core.options import CommandOptions
from fourstate.core.quantities import seconds
from fourstate.core.records import Decision, Hold, Pause, Record, Result
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import FAILED, INSPECT, Cause, StopReason
from fourstate.engine.deadlines import DEFAULT_INSPECT_TIMEOUT
from fourstate.engine.loop import Dispatcher
from fourstate.executors.command.command_lines import CommandLines
from fourstate.executors.command.exits import last_line
from fourstate.executors.command.hooks import HookExit, Hooks
from fourstate.system.children import Child


class Notifier:
    def __init__(self, dispatcher: Dispatcher, hooks: Hooks, commands: CommandLines, options: CommandOptions) -> None:
        self._dispatcher = dispatcher
        self._hooks = hooks
        self._commands = commands
        self._time_limit = seconds(options.get("inspect_timeout", DEFAULT_INSPECT_TIMEOUT))
        self._settled_by_rule = "inspect" in options or options.get("idempotent", False)
        self._events: deque[dict[str, Any]] = deque()  # the first is being delivered
        self._child: Child | None = None
        self._deadline = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._events)

    def tell_of(self, records: Sequence[Record]) -> None:
        for record in records:
            if event := _event_for(self._dispatcher.journal.ledger, record, self._settled_by_rule):
                self._send(event)

    def tell_of_end(self, exit_code: int) -> None:
        why = self._dispatcher.stop_request.why or Stop(StopReason.FINISHED)
        counts = summary.counts(self._dispatcher.journal.ledger)
        self._send(
            {"event": "end", "counts": counts, "exit_code": exit_code, "reason": why.reason, "detail": why.detail}
        )

    def end_if_overdue(self) -> None:
        if self._child and time.monotonic() >= self._deadline:
            self._hooks.children.end({self._child: Cause.TIMEOUT})

    def give_up(self) -> None:
        if self._child:
            self._hooks.children.end({self._child: Cause.SIGNAL})

    def _send(self, event: dict[str, Any]) -> None:
        log = self._dispatcher.journal.log
        self._events.append({**event, "batch": log.name, "log": log.where})
        if len(self._events) == 1:
            self._deliver()

    def _deliver(self) -> None:
        launch = self._commands.notification(msgspec.json.encode(self._events[0]) + b"\n")
        self._deadline = time.monotonic() + self._time_limit
        self._child = self._hooks.run(launch, self._delivered)

    def _delivered(self, ended: HookExit) -> None:
        self._child = None
        event = self._events.popleft()["event"]
        if ended.code != 0:
            self._dispatcher.say(f"--notify failed for the event {event!r} ({ended.how}). {last_line(ended.output)}")
        if ended.code is None:  # the next would hang, or fail to start, as well
            self._events.clear()
        if self._events:
            self._deliver()


def _event_for(ledger: Ledger, record: Record, settled_by_rule: bool) -> dict[str, Any] | None:
    """What a person should hear about `record`. A task that a rule will look at first is not yet held."""
    if isinstance(record, Pause):
        until = {"until": record.until, "resets_at": record.until if record.stated else None}
        return {"event": "paused", "id": record.task, "kind": record.kind, "detail": record.message, **until}
    if not isinstance(record, Result | Decision | Hold) or record.next is None:
        return None
    id = record.task if isinstance(record, Hold) else record.id
    task = ledger.tasks[id]
    if task.held and not (settled_by_rule and isinstance(record, Result) and task.next == INSPECT):
        event = "held"
    elif isinstance(record, Result) and task.state == FAILED and not task.not_before:
        event = "failed"
    else:
        return None
    detail = record.note if isinstance(record, Decision) else task.detail
    facts = {"state": task.state, "cause": task.cause, "detail": detail, "attempts": task.attempts, "step": task.step}
    return {"event": event, "id": id, **facts}
