"""Notices that a task's files are not those that it worked on, as in an inbox that reuses a name.

A result records a stamp of each file that the task's fields name, as the step left it. A file that changed while the
step ran is marked by who changed it:

- `_WRITTEN`: the step did. It is an output or a log, or it was edited in place.
- `_UNSETTLED`: somebody else did, since the step only reads it. So the task may have seen only a part of it.
- `_UNEXPLAINED`: either may have. If the other tasks leave their files alone, it was probably somebody else.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from fourstate.core.records import Decision, Note, Plan, Result, Start
from fourstate.core.states import FAILED, INTERRUPTED, RUNNING, SUCCEEDED, Cause, Verdict
from fourstate.core.tasklist.revision import Replacement
from fourstate.core.transitions import TaskState
from fourstate.engine.commands_run import commands_run
from fourstate.engine.file_fields import WHOLE_INPUT, is_built, paths_in
from fourstate.engine.file_stamps import GONE, File, look_at
from fourstate.engine.file_use import FileUse, names_an_output, use_of
from fourstate.log import history
from fourstate.log.journal import Journal

_WRITTEN = "+"
_UNSETTLED = "?"
_UNEXPLAINED = "~"
_MARKS = _WRITTEN + _UNSETTLED + _UNEXPLAINED
_ANOTHER = "another file of that name"
_ROUNDING = 0.001  # of the times in the log
_RARE = 50  # beyond the first, one change for this many tasks that made none is still not the command's habit


class _Stamped(NamedTuple):
    at: float
    stamp: dict[str, str] | None  # None if somebody decided the outcome, so that only the time is known


class ListedFiles:
    def __init__(self, plan: Plan, inputs: Iterable[Any] = (), *, in_worktrees: bool = False) -> None:
        """Make it before any task starts. The `inputs` tell which files several tasks name.

        For tasks `in_worktrees`, a relative path names a file of the task's own tree, and is not watched.
        """
        self._in_worktrees = in_worktrees
        self._folder = plan.folder
        self._fields = plan.file_fields
        self._work = plan.work
        self._commands = cache(partial(commands_run, plan.work, folder=plan.folder))
        named = Counter(path for input in inputs for path in {path for _, path in self._paths(input)})
        self._shared = {path: _version(look_at(self._folder, path)) for path, count in named.items() if count > 1}
        self._at_rest: set[str] = set()  # paths that changed in their tasks, and that nobody has changed since

    def stamp(self, input: Any, start: Start) -> dict[str, str]:
        """By place."""
        stamp = {}
        for place, path in self._paths(input):
            file = self._look_at(input, path)
            mark = ""
            if path in self._shared:
                mark = "" if self._shared[path] == _version(file) else _WRITTEN
            elif file and file.may_have_changed_since(start.at):
                mark = self._mark(input, place, path, file, start)
            stamp[place] = mark + (file.stamp() if file else GONE)
        return stamp

    def has_changed_under(self, input: Any, start: Start) -> bool:
        """Whether somebody else may have changed a running task's file."""
        return any(stamp[0] in _UNSETTLED + _UNEXPLAINED for stamp in self.stamp(input, start).values())

    def _mark(self, input: Any, place: str, path: str, file: File, start: Start) -> str:
        if is_built(place) and not all(map(is_built, self._fields)):
            return _WRITTEN  # many programs name their output after the listed file
        use = self._use(input, path, start.step)
        has_surely_changed = file.edited > start.at + _ROUNDING
        if use == FileUse.READS:
            return _UNSETTLED if has_surely_changed else ""
        # If it rests between runs and changes in each, the task does edit it. To doubt that would repeat it for ever.
        if use == FileUse.EDITS or is_built(place) or path in self._at_rest:
            return _WRITTEN
        if has_surely_changed:
            return _UNEXPLAINED
        return "" if start.step == 1 else _WRITTEN  # else the earlier step's stamp would stand

    def _use(self, input: Any, path: str, step: int) -> FileUse:
        if step == 1 and (self._work.agent or self._work.lines_are_commands):
            return FileUse.EDITS
        return FileUse.UNKNOWN if self._work.function else use_of(self._commands(step), input, path)

    def replaced(
        self,
        journal: Journal,
        inputs: Mapping[str, Any],
        counts: Callable[[TaskState], bool],
        later_stages: Iterable[str] = (),
    ) -> dict[str, Replacement]:
        """Those of `inputs` that count, and whose files are not the ones they had.

        A file that is gone is no news. Nor is one that its task edited, and then one of the `later_stages` did: to
        do that task again would repeat its edit. Their stamps are read only if that may be so.
        """
        edited_later = cache(lambda: {one[1:] for one in later_stages if one[0] in _WRITTEN + _UNEXPLAINED})
        stamps = _stamps(journal, inputs)
        self._settle_unexplained(stamps)
        writers = Counter(
            path
            for id, stamped in stamps.items()
            for place, path in self._paths(inputs[id])
            if stamped.stamp and stamped.stamp.get(place, "").startswith(_WRITTEN)
        )
        found = {}
        for id, stamped in stamps.items():
            task = journal.ledger.tasks[id]
            if counts(task):
                files = self._inputs_of(task, inputs[id], stamped.stamp or {}, writers)
                if replacement := self._replacement(files, stamped, edited_later):
                    found[id] = replacement
        if self._work.function:
            found |= self._replaced_after_steps(journal.ledger.tasks, inputs, stamps, counts)
        return found

    def _replaced_after_steps(
        self,
        tasks: Mapping[str, TaskState],
        inputs: Mapping[str, Any],
        stamps: dict[str, _Stamped],
        counts: Callable[[TaskState], bool],
    ) -> dict[str, Replacement]:
        """A function that was cut off has left no stamp, but the steps that it finished had the files as they were."""
        cut_off = {id: task for id, task in tasks.items() if task.steps and task.state in (RUNNING, INTERRUPTED)}
        known = [stamped.stamp for stamped in stamps.values() if stamped.stamp] if cut_off else []
        edited_by_habit = {place for stamp in known for place, one in stamp.items() if one[0] == _WRITTEN}
        found = {}
        for id, task in cut_off.items():
            steps = (task.steps or {}).values()
            last_seen = max(step.at for step in steps)
            if id not in inputs or not counts(task) or (id in stamps and stamps[id].at >= last_seen):
                continue
            read = {os.path.normpath(path) for step in steps for path in step.stamp or ()}
            for place, path in self._paths(inputs[id]):
                may_be_written = place in edited_by_habit or (is_built(place) and os.path.normpath(path) not in read)
                file = None if may_be_written else look_at(self._folder, path)
                if file and file.edited > last_seen + _ROUNDING:
                    found[id] = Replacement(f"{path}, as its finished steps had it", _ANOTHER, {place: file.stamp()})
        return found

    def _settle_unexplained(self, stamps: dict[str, _Stamped]) -> None:
        """They are the work's own if they are common, or if it has nowhere else to put its result."""
        has_an_output = not self._work.function and names_an_output(self._commands(1))
        known = [stamped.stamp for stamped in stamps.values() if stamped.stamp]
        counts = Counter((place, one[0] in _MARKS) for stamp in known for place, one in stamp.items() if one != GONE)
        for stamp in known:
            for place, one in stamp.items():
                changed = counts[place, True]
                untouched = counts[place, False]
                is_rare = changed <= min(untouched, 1 + untouched // _RARE)
                if one[0] == _UNEXPLAINED and not (is_rare and has_an_output):
                    stamp[place] = _WRITTEN + one[1:]

    def _inputs_of(
        self, task: TaskState, input: Any, stamp: dict[str, str], writers: Counter[str]
    ) -> Iterator[tuple[str, str, File]]:
        """Each file that is there and is no output, after its place and its path."""
        paths = list(self._paths(input))
        read = [path for place, path in paths if stamp.get(place, GONE)[0] != _WRITTEN and place in stamp]
        # A task with no other file of its own may be editing its input in place.
        has_an_input = self._work.lines_are_commands or any(path not in self._shared for path in read)
        was_cut_off = task.state not in (SUCCEEDED, FAILED) and task.cause != Cause.BETWEEN_STEPS
        for place, path in paths:
            is_written = stamp.get(place, "").startswith(_WRITTEN)
            is_output = is_written and place != WHOLE_INPUT and (has_an_input or path in self._shared)
            if is_output or writers[path] > is_written:
                continue
            if was_cut_off and task.step <= self._work.steps and self._use(input, path, task.step) > FileUse.READS:
                continue
            if file := self._look_at(input, path):
                yield place, path, file

    def _replacement(
        self, files: Iterable[tuple[str, str, File]], stamped: _Stamped, edited_later: Callable[[], set[str]]
    ) -> Replacement | None:
        before = stamped.stamp or {}
        now = {place: stamp.lstrip(_UNSETTLED + _UNEXPLAINED) for place, stamp in before.items()}
        changes: list[tuple[str, str]] = []
        for place, path, file in files:
            stamp = before.get(place, "")
            if stamped.stamp is None:
                differs = file.edited > stamped.at and not is_built(place) and not file.is_folder
            elif stamp:
                differs = file.differs(stamp.lstrip(_MARKS), stamped.at)
            else:
                differs = _is_a_new_match(place, path, before)
            if differs and stamp.startswith(_WRITTEN) and file.stamp() in edited_later():
                continue
            if differs:
                kind = "the folder with a new or changed file in it" if file.is_folder else _ANOTHER
                changes.append((f"{path}, as its task left it", kind))
                now[place] = file.stamp()
            elif stamp.startswith(_UNSETTLED):
                changes.append((f"{path}, as its task began", "a file that changed while the task was reading it"))
            elif stamp.startswith(_UNEXPLAINED):
                changes.append((f"{path}, as its task began", "changed while it ran, unlike the other tasks' files"))
                self._at_rest.add(path)
        return Replacement(*changes[0], now) if changes else None

    def _look_at(self, input: Any, path: str) -> File | None:
        """To most programs a folder is a place to work in, or a mere word. To those that pack or copy it, an input."""

        def is_an_input() -> bool:
            is_own = path not in self._shared and os.path.basename(os.path.normpath(path)) not in ("", ".", "..")
            return is_own and self._use(input, path, 1) == FileUse.READS

        return look_at(self._folder, path, takes_a_folder=is_an_input)

    def _paths(self, input: Any) -> Iterator[tuple[str, str]]:
        for field in self._fields:
            for place, path in paths_in(input, field):
                if not self._in_worktrees or os.path.isabs(path):
                    yield place, path


def _is_a_new_match(place: str, path: str, stamp: dict[str, str]) -> bool:
    """Whether a file has joined a pattern whose other files the task read."""
    field = place.removesuffix(f"{path}]")
    is_a_pattern = field != place and is_built(field) and "*" in field
    return is_a_pattern and any(other.startswith(field) and one[0] != _WRITTEN for other, one in stamp.items())


def _version(file: File | None) -> str:
    return file.version if file else GONE


def _stamps(journal: Journal, ids: Mapping[str, Any]) -> dict[str, _Stamped]:
    """Each task's files as it has worked on them."""
    known = {id: None for id in ids if id in journal.ledger.tasks and journal.ledger.attempted(id)}
    stamps: dict[str, _Stamped] = {}
    for id, event in history.events(journal, known) if known else ():
        if isinstance(event, Result) and event.stamp:
            earlier = (stamps[id].stamp if event.step > 1 and id in stamps else None) or {}
            merged = {place: _after_a_step(earlier.get(place), one) for place, one in event.stamp.items()}
            stamps[id] = _Stamped(event.at, merged)
        elif isinstance(event, Note) and event.data and "stamp" in event.data:
            stamps[id] = _Stamped(event.at, dict(event.data["stamp"]))
        elif isinstance(event, Decision) and event.verdict in (Verdict.SUCCEEDED, Verdict.FAILED):
            stamps[id] = _Stamped(event.at, None)
        elif isinstance(event, Result) and event.step == 1:
            stamps.pop(id, None)
    return stamps


def _after_a_step(earlier: str | None, now: str) -> str:
    """Unless the step changed the file, the earlier stamp stands: a change between two steps is somebody else's."""
    if earlier is None or now == GONE or earlier == GONE:
        return now
    if now[0] not in _MARKS:
        return earlier
    return earlier[0] + now[1:] if earlier[0] in _MARKS else now
