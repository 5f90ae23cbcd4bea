"""Carrying on with the list, the command, the options and the folder that the log has."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, cast

from fourstate.api.commands import CommandRun
from fourstate.api.folders import enter
from fourstate.api.list_drift import notices_of_drift
from fourstate.api.location import Location
from fourstate.api.options import settled
from fourstate.api.retrying import failed_tasks, tasks_to_follow_up
from fourstate.api.running import Listener
from fourstate.core.options import CommandOptions
from fourstate.core.records import Plan, Work
from fourstate.core.spelling import abridged, describe
from fourstate.core.tasklist.reads import now_unset
from fourstate.engine import lifecycle
from fourstate.engine.run_setup import RunRequest
from fourstate.errors import UsageError
from fourstate.executors.command import preflight
from fourstate.log.journal import Journal


class ResumedRun(CommandRun):
    def __init__(self, location: Location, given: Mapping[str, Any], listener: Listener, *, trusted: bool) -> None:
        """`given` options go on top of the remembered ones. If `trusted`, it runs what others could have stored."""
        super().__init__(location, {}, listener)
        self._given = given
        self.is_trusting = trusted

    def make_request(self) -> RunRequest:
        journal = self.existing()
        ledger = journal.ledger
        plan = _runnable_plan(journal)
        assert ledger.listed
        if not self.is_trusting and self.location.store.others_can_write(journal.log.name):
            raise UsageError(_distrust(journal, plan))
        options = self.options = settled(self._given, plan.options)
        lifecycle.refuse_if_a_copy(self.location.store, journal)
        enter(plan.folder, self.listener.notice)
        plan_now = self.plan_here(plan.work, plan.folder)
        _refuse_if_unset(plan, plan_now)
        request = RunRequest(plan_now, options, from_step=options.get("from_step"), carries_on=True)
        self.mind_listed_files(request)
        if request.replaced:
            self.listener.notice(
                f"Listed files were replaced after their tasks had worked on them: {len(request.replaced):,}, such as "
                f"that of {abridged(next(iter(request.replaced)))!r}. To do them again, type the `run` with "
                "`--changed rerun`."
            )
            request.replaced = {}  # so that the next `run` still asks
        self.equip(plan.work, ledger.listed.columns, None)
        self._tell_of_drift(journal)
        if options.get("stay") or any(task.next for task in ledger.tasks.values()):
            preflight.check_programs(self.commands, options)
        return request

    def _tell_of_drift(self, journal: Journal) -> None:
        for notice in notices_of_drift(journal):
            self.listener.notice(notice)


class RetryRun(ResumedRun):
    """Runs failed tasks again, and no others."""

    def __init__(
        self,
        location: Location,
        ids: Collection[str] | None,
        given: Mapping[str, Any],
        listener: Listener,
        *,
        trusted: bool,
        say: str | None = None,
    ) -> None:
        """With something to `say`, it goes on with the conversations of `ids`, whether or not they failed."""
        super().__init__(location, {**given, "retry_failed": True}, listener, trusted=trusted)
        self._ids = ids
        self._say = say

    def make_request(self) -> RunRequest:
        request = super().make_request()
        ledger = self.existing().ledger
        if self._say is None:
            failed = failed_tasks(ledger, self._ids)
        else:
            failed = tasks_to_follow_up(ledger, self._ids, self._say)
            request.say = self._say
            preflight.check_programs(self.commands, cast(CommandOptions, self.options))
        if ledger.has_worktrees:
            from fourstate.api.worktrees import refuse_if_checked_out

            refuse_if_checked_out(self.existing(), failed)
        request.only = failed
        self.has_nothing_to_retry = not failed
        return request

    def take_additions(self, ids: list[str]) -> list[str]:
        return []


def _runnable_plan(journal: Journal) -> Plan:
    plan = journal.ledger.plan
    name = journal.log.name
    if plan is None or journal.ledger.listed is None:
        raise UsageError(f"The log of the batch {name!r} has no whole list and command. Give them again with `run`.")
    if plan.work.function is not None:
        raise UsageError(
            f"The batch {name!r} calls the Python function {plan.work.function}. Run that script again to carry on."
        )
    if plan.work == Work():
        raise UsageError(f"The batch {name!r} has no command yet. Give it one: fourstate run FILE -b {name} -- COMMAND")
    return plan


def _refuse_if_unset(before: Plan, now: Plan) -> None:
    steps = range(1, before.work.steps + 1)
    unset = {name for step in steps for name in now_unset(before.reads_of(step), now.reads_of(step))}
    if unset:
        raise UsageError(
            f"This batch's command reads {', '.join(sorted(unset))}, which had a value when it last ran and is "
            "now unset. Nothing ran. Export it again, as it was. To go on without it, type the `run` again."
        )


def _distrust(journal: Journal, plan: Plan) -> str:
    lines = [f"in the folder {plan.folder}", describe(plan.work)]
    lines += [f"--then {step}" for step in plan.work.then]
    lines += [
        f"--{name} {plan.options[name]}" for name in ("inspect", "unclaimed", "notify", "setup") if name in plan.options
    ]
    if plan.work.lines_are_commands or "{" in "".join(plan.work.words[:1]):
        lines.append("and whatever the list's lines say (`fourstate resume --dry-run` shows them)")
    shown = "".join("  " + line.replace("\n", "\\n") + "\n" for line in lines)
    return (
        f"Whoever can write to {journal.log.where} could have chosen what it runs:\n"
        f"{shown}Nothing ran. If that is what you expect, add --trust-store."
    )
