"""Calling a Python function on each of a caller's items."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.api.running import Listener, Run
from fourstate.api.sameness import Sameness
from fourstate.core.ledger import Ledger
from fourstate.core.options import Options
from fourstate.core.quantities import seconds
from fourstate.core.records import Decision, Fact, Order, Plan, Result
from fourstate.core.scheduling.stop_request import Stop, Urgency
from fourstate.core.states import StopReason
from fourstate.core.tasklist.identity import TaskList
from fourstate.engine.run_setup import RunRequest, make_plan
from fourstate.errors import StoreError, UsageError
from fourstate.executors.python import functions, values
from fourstate.executors.python.answers import Answer as Answer
from fourstate.executors.python.executor import FunctionExecutor
from fourstate.executors.python.fingerprint import Fingerprint
from fourstate.executors.python.fingerprint.ownership import calling_package
from fourstate.executors.python.functions import is_async as is_async
from fourstate.executors.python.items import Items
from fourstate.executors.python.items import as_id as as_id
from fourstate.executors.python.values import ValueForm

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from fourstate.executors.python.coroutines import Coroutines
    from fourstate.executors.python.own_loop import OwnLoop
    from fourstate.executors.python.own_loop import Task as Task


class Manner(Enum):
    """How the caller takes part."""

    WAITS = auto()  # for the whole run
    TAKES_RESULTS = auto()  # as they come
    AWAITS = auto()  # the calls are coroutines on its event loop
    DOES_THE_WORK = auto()  # in a loop of its own


class RecordedWork(Struct):
    """All that another process needs in order to join a run. It has the plan, since it may lack the source."""

    plan: Plan
    items: dict[str, Any]


class FunctionRun(Run):
    executor: FunctionExecutor
    recorded_work: RecordedWork  # once the run is open
    row_ids: list[str] | None = None  # for a frame, each row's task

    def __init__(
        self,
        location: Location,
        function: Any,
        items: Any,
        keywords: Mapping[str, Any],
        listener: Listener,
        *,
        manner: Manner,
        script: str,
    ) -> None:
        """`items` may be another run's `recorded_work`. `script` names the program, so a lost store is noticed."""
        super().__init__(location, keywords, listener)
        _check_working_folder()
        if manner != Manner.DOES_THE_WORK:
            functions.check(function, "The function", may_be_async=manner == Manner.AWAITS)
        if "inspect" in keywords:
            functions.check(keywords["inspect"], "inspect", may_be_async=manner == Manner.AWAITS)
        self.function = function
        self.value_form = ValueForm.of(keywords)
        self._given = (
            items if isinstance(items, RecordedWork) else Items(items, keywords.get("key"), keywords.get("columns"))
        )
        self._fingerprint = Fingerprint(function, keywords.get("ignore", ()), calling_package())
        self._sameness: Sameness | None = None  # until the function's mutations are noted
        self._mutations: Fact | None = None
        self.executor = _executor_for(manner, location, function, keywords)
        self.executor.fingerprint = self._fingerprint
        if location.is_default_store and isinstance(self._given, Items):
            from fourstate.engine.origins import Origin

            self.origin = Origin(script, str(location.name))

    @property
    def has_no_items(self) -> bool:
        """Such a run is never opened, so that it takes no task off the batch's list."""
        return isinstance(self._given, Items) and not len(self._given) and not self.options.get("stay")

    @property
    def is_inline(self) -> bool:
        """Whether the calls are made in the run loop's own thread."""
        return self.executor.is_inline

    @property
    def items(self) -> dict[str, Any]:
        return self.executor.items

    def make_request(self) -> RunRequest:
        self.keep_standing_options(["rate"])  # the rest is built into the executor by now
        options: Any = {name: value for name, value in self.options.items() if name in Options.__annotations__}
        if self.options.get("retry_on"):
            options["retry_on"] = [kind.__name__ for kind in self.options["retry_on"]]
        task_list = None
        order = None
        if isinstance(self._given, RecordedWork):
            self.existing()
            self.recorded_work = self._given
        else:
            self._fingerprint.item_classes = self._given.classes
            self._sameness = Sameness(self._fingerprint, self.options, self.earlier)
            listed = self._sameness.listed(self._given, self.listener.notice, self._to_record)
            task_list = listed.task_list
            items = listed.by_id
            self.row_ids = listed.row_ids
            order = self._order(task_list, items)
            items.update((id, item) for id, item in self.earlier_additions().items() if id not in items)
            self.recorded_work = RecordedWork(make_plan(self._sameness.work, os.getcwd(), options), items)
            self._tell_of_retrying_client()
        self.executor.items = self.recorded_work.items
        options["limit_acted"] = self.options.get("limit_acted", True)
        request = RunRequest(self.recorded_work.plan, options, task_list, only=self.items, order=order)
        request.only_adds = self._only_adds
        request.facts = self._sameness.facts if self._sameness else []
        self.mind_listed_files(request)
        self.recorded_work.plan = request.plan
        return request

    def _tell_of_retrying_client(self) -> None:
        if "openai" in sys.modules or "anthropic" in sys.modules:
            from fourstate.executors.python.retrying_clients import notice_about

            if notice := notice_about(self.function):
                self.listener.notice(notice)

    def _to_record(self, inputs: list[Any]) -> list[Any]:
        """A kind of run may add to the items' inputs whatever else counts as an edit."""
        return inputs

    def paths_built(self, plan: Plan) -> set[str]:
        return self._fingerprint.paths_built()

    @property
    def _only_adds(self) -> bool:
        return bool(self.options.get("join")) or isinstance(self, FunctionRetry)

    def _order(self, task_list: TaskList, items: dict[str, Any]) -> Order | None:
        ledger = self.earlier.ledger if self.earlier else Ledger()
        if "after" not in self.options and not ledger.after:
            return None
        from fourstate.api.ordering import order_of_items

        return order_of_items(task_list, items, self.options.get("after"), ledger, replaces_list=not self._only_adds)

    def take_additions(self, ids: list[str]) -> list[str]:
        added = self.added_inputs(ids)
        self.items.update((id, item) for id, item in added.items() if id not in self.items)
        return list(added)

    def take_settings(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        if "timeout" in settings:
            self.executor.timeout = settings["timeout"] and seconds(settings["timeout"])
        most = 1 if self.is_inline else inf
        if "executor" in self.options:
            most = getattr(self.options["executor"], "_max_workers", inf)
        if settings.get("jobs", 1) <= most:
            return settings
        self.listener.notice(f"This run can make only {most} of its calls at a time. For more, start it with jobs=.")
        return {**settings, "jobs": most}

    def input_of(self, id: str) -> Any:
        return self.items.get(id)

    def value_reader(self, record: Result | Decision) -> Callable[[], Any]:
        return partial(self.value_form.decode, values.stored(self.runner.journal.log, record))

    def note_mutations(self) -> None:
        """See what the calls have changed. Do so before the caller has control again, and could edit a setting."""
        if self._sameness:
            self._mutations = self._sameness.mutations()
            self._sameness = None

    def _leave(self) -> None:
        try:
            if self.runner.started:
                self.note_mutations()
            if mutations := self._mutations:
                with suppress(StoreError):  # leaving meets the same trouble, and tells of it
                    self.runner.journal.commit(lambda: [mutations])
        finally:
            super()._leave()

    def use_event_loop(self, event_loop: AbstractEventLoop) -> None:
        self._coroutines().event_loop = event_loop

    def cancel_calls(self) -> None:
        """Cancel the coroutines in flight. Call it on their event loop."""
        self.stop_request.ask(Stop(StopReason.SIGNAL), Urgency.END_TASKS)
        self._coroutines().cancel_all()

    def _coroutines(self) -> Coroutines:
        return cast("Coroutines", self.executor)

    def own_tasks(self) -> Generator[Task[Any], None, None]:
        with self:
            yield from cast("OwnLoop", self.executor).tasks(self.step)


class FunctionRetry(FunctionRun):
    """Runs failed tasks again, and no others. It needs only their items, and takes no task off the list."""

    ids: Collection[str] | None = None  # None is every failed task that is among the items

    def make_request(self) -> RunRequest:
        from fourstate.api.retrying import failed_tasks

        ledger = self.existing().ledger
        request = super().make_request()
        assert request.task_list
        failed = failed_tasks(ledger, self.ids)
        absent = sorted(failed - self.items.keys())
        if absent and self.ids is not None:
            raise UsageError(f"Task {absent[0]!r} is not among the items, so it cannot be retried. Give its item too.")
        request.only = failed.difference(absent)
        if ledger.listed and ledger.listed.rule != request.task_list.rule:
            raise UsageError(
                "These items get their ids in another way than the batch's tasks did, so nothing was retried. "
                "Give key= as before, or give map() the whole list with retry_failed=True."
            )
        return request

    @property
    def has_no_items(self) -> bool:
        return super().has_no_items and not self.ids

    def take_additions(self, ids: list[str]) -> list[str]:
        return []


def _check_working_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise UsageError("The working folder has been deleted, so nothing ran. Go to another with os.chdir.") from None


def _executor_for(manner: Manner, location: Location, function: Any, keywords: Mapping[str, Any]) -> FunctionExecutor:
    name = str(location.name)
    is_parallel = keywords.get("jobs", 1) > 1 or "executor" in keywords
    if manner == Manner.DOES_THE_WORK:
        from fourstate.executors.python.own_loop import OwnLoop

        if is_parallel:
            raise UsageError("tasks() gives one task at a time, so it takes no jobs= or executor=. Use map().")
        return OwnLoop(name, keywords)
    if manner == Manner.AWAITS:
        from fourstate.executors.python.coroutines import Coroutines

        if "executor" in keywords:
            raise UsageError("Coroutines run on the event loop, so executor= has no use here. Use map().")
        return Coroutines(name, function, keywords)
    if "executor" in keywords:
        from fourstate.executors.python.pool import Pool

        return Pool(name, function, keywords, store_address=location.address)
    if is_parallel:
        from fourstate.executors.python.threads import Threads

        return Threads(name, function, keywords)
    from fourstate.executors.python.inline import Inline

    return Inline(name, function, keywords, hands_over=manner == Manner.TAKES_RESULTS)
