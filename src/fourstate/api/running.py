"""A run of a batch, whatever carries out its tasks: from its refusals to its result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.api.reading.status import Status
from fourstate.api.tally import Tally
from fourstate.core.ledger import Ledger
from fourstate.core.records import Output, Plan, Record, Start
from fourstate.core.scheduling.checks import Questions
from fourstate.core.scheduling.gates import UNKNOWN_DEMANDS
from fourstate.core.scheduling.stop_request import Stop, StopRequest
from fourstate.core.spelling import either, option
from fourstate.engine import lifecycle
from fourstate.engine.file_fields import fields_naming_files, paths_built_by
from fourstate.engine.live_changes import Adapter
from fourstate.engine.loop import Executor, Loop
from fourstate.engine.run_setup import RunRequest
from fourstate.errors import FourstateError
from fourstate.log import batches, payloads
from fourstate.log.journal import Journal
from fourstate.stores.base import Position
from fourstate.system.processes import in_forked_child
from fourstate.system.wakefulness import kept_awake

if TYPE_CHECKING:
    from fourstate.api.other_logs import OtherLogs
    from fourstate.engine.origins import Origin
    from fourstate.engine.runner import Runner


class RunResult(Struct):
    status: Status
    position: Position  # how far the log had got
    stop: Stop | None
    exit_code: int  # it leaves out the tasks that other runners of a shared batch have in hand
    started: int
    tally: Tally


class Listener:
    """The events of a run. A front overrides those that it shows.

    It is called in the run loop's thread. Nothing here may block, or a slow terminal would delay a record.
    """

    def notice(self, text: str) -> None:
        """Something that a person should hear."""

    def joined(self, run: Run) -> None:
        """The run is recorded, and its first task has yet to start."""

    def recorded(self, records: Sequence[Record]) -> None:
        """These records of the run are now durable."""

    def output(self, start: Start, fd: int, data: bytes) -> None:
        """A command's output as it comes, if the run streams it."""

    def before_turn(self) -> None:
        """The loop is about to record results and start tasks."""

    def is_congested(self) -> bool:
        """While it is, no task starts. Call the run's `wake` when that is over."""
        return False

    def left(self) -> None:
        """The run is over, however it ended. It is called even if the run never joined."""


class Run(Adapter, ABC):
    """`carry_out` does it all. A caller who needs control between tasks uses `open`, `step` and `close`."""

    executor: Executor
    result: RunResult
    demands = UNKNOWN_DEMANDS
    can_end_tasks = False  # processes can be ended at any moment, unlike calls

    def __init__(self, location: Location, options: Mapping[str, Any], listener: Listener) -> None:
        """The run closes `location` when it is over."""
        self.location = location
        self.options = options
        self.listener = listener
        self.stop_request = StopRequest()
        self.origin: Origin | None = None  # what is being run, if the loss of its store should be noticed
        self.recovered: list[Record] = []  # what it recorded for dead runners as it joined
        self._runner: Runner | None = None
        self._resources = ExitStack()
        self._resources.enter_context(location)

    @abstractmethod
    def make_request(self) -> RunRequest:
        """What to record. Whatever can be refused is refused here, before anything is written."""

    @cached_property
    def earlier(self) -> Journal | None:
        """The batch as earlier runs left it, unless there is none or this run starts afresh."""
        assert self.location.name is not None
        journal = None if self.options.get("new") else batches.find(self.location.store, self.location.name)
        if journal:
            self._resources.enter_context(journal).catch_up()
        return journal

    def existing(self) -> Journal:
        """`earlier`, for a run that makes no sense without it."""
        if self.earlier is None:
            self.earlier = self._resources.enter_context(self.location.journal())
            self.earlier.catch_up()
        return self.earlier

    def keep_standing_options(self, if_set: Collection[str]) -> None:
        """A budget is the batch's, and so are the options `if_set` once they are set. They hold until another is given.

        A joiner's options are its own, except that it keeps to the budget.
        """
        ledger = self.earlier.ledger if self.earlier else Ledger()
        if ledger.plan is None:
            return
        if self.options.get("join"):
            if_set = ()
        were_set = {name: value for one in ledger.amendments.settings for name, value in one.options.items()}
        for name, value in ledger.plan.options.items():
            is_standing = name == "budget" or (name in if_set and were_set.get(name) == value)
            if not is_standing or (name == "jobs" and self.options.get("tty")):
                continue
            if name not in self.options:
                self.options = {**self.options, name: value}
                if not self.options.get("quiet"):  # or each idle tick of cron would send mail
                    how = either(command="`fourstate set`", library="batch.set()")
                    self.listener.notice(f"The batch keeps its {option(name, value)}. {how} changes that.")
            elif were_set.get(name) == value != self.options[name]:
                self.listener.notice(f"{option(name, self.options[name])} takes the place of the {value} that was set.")

    def carry_out(self) -> RunResult:
        with self:
            self._loop.run()
        return self.result

    def __enter__(self) -> Run:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> None:
        """Record the list and the work, and join the batch."""
        try:
            self.location.store.reach_ahead()
            import_module("fourstate.engine.runner")  # only now, so that a server answers meanwhile
            self._join(self.make_request())
        except BaseException:
            self.close()
            raise

    def _join(self, request: RunRequest) -> None:
        from fourstate.engine.runner import Runner

        questions = Questions(
            inspects=bool(self.options.get("inspect")),
            asks_unclaimed="unclaimed" in self.options,
            find_in_other_logs=self.other_logs(request),
        )
        runner = Runner(
            self._journal(),
            request,
            stop_request=self.stop_request,
            questions=questions,
            demands=self.demands,
            adapter=self,
            say=self.listener.notice,
            on_commit=self._recorded,
            on_own_commit=lambda records, starts: self._tally.take(records, starts),
        )
        self._tally = Tally(runner.journal.ledger, request.only if request.only_adds else None)
        self._runner = runner
        _open_runs.add(self)
        self._additions_read_to = runner.journal.position
        self._resources.enter_context(kept_awake())
        self.executor.open(runner)
        self._loop = Loop(runner, self.executor, self._is_ready)
        self.listener.joined(self)
        self.executor.recorded(self.recovered)

    def other_logs(self, request: RunRequest) -> OtherLogs | None:
        if not self.options.get("also"):
            return None
        from fourstate.api.other_logs import OtherLogs

        if request.task_list:
            ids = request.task_list.ids
            rule = request.task_list.rule
        else:
            ledger = self.existing().ledger
            ids = list(ledger.tasks)
            rule = ledger.listed.rule if ledger.listed else ""
        return self._resources.enter_context(closing(OtherLogs(self.options["also"], ids, rule)))

    def _journal(self) -> Journal:
        assert self.location.name is not None
        journal = lifecycle.for_run(
            self.location.store,
            self.location.name,
            new=self.options.get("new", False),
            origin=self.origin,
            default_store=self.location.is_default_store,
            say=self.listener.notice,
            found=self.earlier,
        )
        return journal if journal is self.earlier else self._resources.enter_context(journal)

    def added_inputs(self, ids: list[str]) -> dict[str, Any]:
        """The inputs of tasks that were added just now. Only the new part of the log is read for them."""
        from fourstate.log import history

        journal = self.runner.journal
        found = history.inputs(journal, set(ids), after=self._additions_read_to)
        self._additions_read_to = journal.position
        if missing := set(ids).difference(found):  # a long addition's rows go in ahead of it
            found |= history.inputs(journal, missing)
        return {id: found[id] for id in ids if id in found}

    def earlier_additions(self) -> dict[str, Any]:
        """The inputs of the tasks that were added before this run, and that it may have to do with."""
        journal = self.earlier
        if journal is None or not journal.ledger.amendments.added:
            return {}
        from fourstate.log import history

        ledger = journal.ledger
        return history.inputs(journal, ledger.amendments.added - ledger.amendments.private - ledger.removed)

    def mind_listed_files(self, request: RunRequest) -> None:
        """If the tasks name files, have each result stamp them, and find those that were replaced since."""
        journal = self.earlier
        before = journal.ledger.plan if journal else None
        task_list = request.task_list
        fields = set(before.file_fields if before else ())
        if task_list:
            to_run = task_list.without(journal.ledger.attempted_ids()) if journal else task_list
            fields |= fields_naming_files(request.plan, to_run.inputs, partial(self.paths_built, request.plan))
        if not fields:
            request.stamp_of = None if request.plan.work.function else self._stamp_of_addition
            return
        from fourstate.engine.file_watch import watch_files

        watch_files(request, fields, self.location.store, journal, self.input_of)

    def _stamp_of_addition(self, start: Start) -> dict[str, str] | None:
        """`add` may yet find that a command's tasks name files."""
        plan = self.ledger.plan
        if not (plan and plan.file_fields):
            return None
        from fourstate.engine.listed_files import ListedFiles

        return ListedFiles(plan, in_worktrees=self.ledger.has_worktrees).stamp(self.input_of(start.id), start)

    def paths_built(self, plan: Plan) -> set[str]:
        """What the work makes of an input that may be a path, such as `inbox/{name}.pdf`."""
        return paths_built_by(plan.work, plan.folder)

    def _recorded(self, records: Sequence[Record]) -> None:
        if self._runner is None:
            self.recovered += records
            return
        self.listener.recorded(records)
        self.executor.recorded(records)

    def _is_ready(self) -> bool:
        self.listener.before_turn()
        return not self.listener.is_congested()

    def step(self) -> bool:
        """Go once round the run loop. False when there is nothing more to do."""
        return self._loop.step()

    def wake(self) -> None:
        """Have the loop look again, as after a stop request. Any thread may call it, and so may a signal handler."""
        if self._runner:
            self.executor.wake()

    def close(self) -> None:
        """Leave the batch, set `result`, and raise whatever stopped the run."""
        if self.is_forked:
            return
        with self._resources:
            self._resources.callback(self.listener.left)
            if self in _open_runs:
                _open_runs.discard(self)
                self._leave()

    def _leave(self) -> None:
        runner = self.runner
        exit_code = 1
        try:
            with runner:
                self.executor.close()
            signal = self.stop_request.signal
            exit_code = 128 + signal if signal else runner.exit_code()
        except FourstateError as error:
            exit_code = error.exit_code
            raise
        finally:
            journal = runner.journal
            self.result = RunResult(
                status=Status(journal.ledger, journal.log.where, runner.membership.others, left=runner.membership.left),
                position=journal.position,
                stop=self.stop_request.why,
                exit_code=exit_code,
                started=runner.started,
                tally=self._tally,
            )
            with suppress(FourstateError):  # the store may be what stopped the run
                self.result.status.load_inputs(journal, self.input_of)
            self.executor.after_run(exit_code)

    @property
    def is_forked(self) -> bool:
        """Whether this is a child that a task forked. The run is its parent's."""
        return self in _inherited_runs

    # What a listener may look at, once the run has joined.

    @property
    def runner(self) -> Runner:
        """For api/ alone."""
        assert self._runner
        return self._runner

    @property
    def runner_id(self) -> str:
        return self.runner.id

    @cached_property
    def ledger(self) -> Ledger:
        return self.runner.journal.ledger

    @property
    def batch_folder(self) -> str:
        return self.runner.journal.log.folder

    @property
    def in_hand(self) -> int:
        return self.runner.in_hand

    def input_of(self, id: str) -> Any:
        """The task's input, if this run has it in memory. Any thread may ask."""
        return None

    def activity_of(self, id: str) -> str:
        """The last thing that a running agent did. Any thread may ask."""
        return ""

    def chunks(self, output: Output) -> Iterator[bytes]:
        """The bytes of an output that a record names."""
        return payloads.chunks(self.runner.journal.log, output)

    def stored_output(self, ids: Collection[str]) -> dict[str, Output]:
        """The command's stdout, for each of `ids` whose latest attempt at it finished."""
        from fourstate.log import history

        return history.stored_output(self.runner.journal, ids)


_open_runs: set[Run] = set()
_inherited_runs: set[Run] = set()  # kept, since collecting one would close its parent's connections


def _disown_in_child() -> None:
    for run in _open_runs:
        log = run.runner.journal.log
        if log.server is None:  # a file's lock is shared with the child, and would outlast a parent killed in mid-write
            log.close()
    _inherited_runs.update(_open_runs)
    _open_runs.clear()


in_forked_child(_disown_in_child)
