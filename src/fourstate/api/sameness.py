"""Describing a run's function and items so that they compare truly with what earlier runs recorded.

Facts in the log carry what one run learns to the next: which names the function changes by itself, which of a frame's
columns and rows the tasks are given, and which items keep the shallower form in which 0.1.0 recorded them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.options import RERUN
from fourstate.core.records import Fact, Work
from fourstate.core.tasklist import fingerprints
from fourstate.core.tasklist.identity import TaskList, hashed_id
from fourstate.core.tasklist.identity import fingerprint as canonical
from fourstate.core.tasklist.reads import ABSENT
from fourstate.executors.python.fingerprint import Fingerprint
from fourstate.executors.python.items import Items, ListedItems
from fourstate.log.journal import Journal
from fourstate.system.host import clock

_MUTATED = "mutated"
_COLUMNS = "columns"
_PLACES = "places"
_RELEASED_INPUTS = "released inputs"


class Sameness:
    def __init__(self, fingerprint: Fingerprint, keywords: Mapping[str, Any], earlier: Journal | None) -> None:
        self._fingerprint = fingerprint
        self._keywords = keywords
        self._earlier = earlier
        self._ledger = earlier.ledger if earlier else Ledger()
        self._before = self._ledger.plan.work if self._ledger.plan else None
        self._is_from_release = self._before is not None and self._before.fingerprint is None
        self.facts: list[Fact] = []  # to be recorded with the plan
        self.work = self._work()

    def _work(self) -> Work:
        work = self._fingerprint.work(self._keywords.get("version"), self._before)
        entries = work.fingerprint or {}
        code = {name: digest for name, digest in entries.items() if fingerprints.is_code(digest)}
        self._code = fingerprints.bytecode_part(fingerprints.combined(code))
        known = self._ledger.fact(_MUTATED)
        # Other code need not change the same things.
        self._mutated: list[str] = known.data["names"] if known and known.data["code"] == self._code else []
        work = replace(work, fingerprint={name: one for name, one in entries.items() if name not in self._mutated})
        if not (self._before and self._before.code and self._is_from_release):
            return work
        from fourstate.executors.python.fingerprint import released

        descriptions = released.descriptions(self._fingerprint.function)
        return replace(work, code=self._before.code if self._before.code in descriptions else descriptions[0])

    def mutations(self) -> Fact | None:
        """What has changed since `work` was described. Ask only while nothing but the calls has run since."""
        if not self.work.fingerprint:
            return None
        before = self.work.fingerprint
        try:
            now = self._fingerprint.entries()
        except RuntimeError:  # a call in another thread changed a container in mid-walk
            return None
        differing = (name for name, digest in before.items() if now.get(name) != digest)
        # A file that has come into being during the calls is their own.
        settings = {name for name in self._fingerprint.sure_settings if before.get(name) != ABSENT}
        names = [name for name in differing if not fingerprints.is_code(before[name]) and name not in settings]
        return Fact(_MUTATED, clock(), {"code": self._code, "names": self._mutated + names}) if names else None

    def listed(
        self, items: Items, say: Callable[[str], None], to_record: Callable[[list[Any]], list[Any]]
    ) -> ListedItems:
        """`to_record` has the last word on the inputs, before any id is made from them."""
        if items.is_frame:
            self._settle_columns(items, say)
        has_released_inputs = self._is_from_release or self._ledger.fact(_RELEASED_INPUTS) is not None
        duplicates = self._keywords.get("duplicates")

        def adapt(given: list[Any], inputs: list[Any], ids: list[str] | None) -> list[Any]:
            return to_record(self._as_released(given, inputs, ids) if has_released_inputs else inputs)

        listed = items.listed(duplicates, adapt)
        task_list = listed.task_list
        task_list.columns_read = self._fingerprint.columns_read()
        if items.places and listed.row_ids:
            task_list.is_another_part = self._is_another_part(items.places, listed.row_ids)
        if duplicates == "once" and "key" in self._keywords:
            _tell_of_keyed_copies(task_list, say)
        return listed

    def _is_another_part(self, places: list[int], ids: list[str]) -> bool:
        """An edited row stays at its place in the frame, so a row at a place that no run has had is new."""
        from fourstate.core.spans import Spans

        fact = self._ledger.fact(_PLACES)
        if not fact and self._ledger.listed:  # nobody knows where the earlier rows were
            return False
        seen = Spans(fact.data["spans"] if fact else [])
        if (spans := seen.joined(places)) != seen.spans:
            self.facts.append(Fact(_PLACES, clock(), {"spans": spans}))
        tasks = self._ledger.tasks
        return bool(fact) and not any(place in seen for place, id in zip(places, ids, strict=True) if id not in tasks)

    def _settle_columns(self, items: Items, say: Callable[[str], None]) -> None:
        """Columns that a frame has gained, such as the results', are not given to the tasks, and so change nothing."""
        fact = self._ledger.fact(_COLUMNS)
        recorded = fact.data["names"] if fact else []
        gained = [label for label in items.columns if str(label) not in recorded]
        if fact and gained and "columns" not in self._keywords and set(recorded) <= set(map(str, items.columns)):
            if self._reruns_another_function():
                gained = [label for label in gained if not self._fingerprint.mentions(str(label))]
            items.keep_columns([label for label in items.columns if label not in gained])
            if left_out := [label for label in gained if label != self._keywords.get("key")]:
                say(
                    f"The tasks are given the same columns as before, and not {', '.join(map(repr, left_out))}. "
                    "To choose them, give columns=."
                )
        names = list(map(str, items.columns))
        if names != recorded:
            self.facts.append(Fact(_COLUMNS, clock(), {"names": names}))

    def _reruns_another_function(self) -> bool:
        is_rerun = self._keywords.get("changed") == RERUN
        return is_rerun and self._before is not None and not fingerprints.is_same_function(self._before, self.work)

    def _as_released(self, items: list[Any], inputs: list[Any], ids: list[str] | None) -> list[Any]:
        """An item keeps the input that 0.1.0 recorded for it, until its content differs from what it is now."""
        from fourstate.executors.python.fingerprint import released
        from fourstate.log import history

        fact = self._ledger.fact(_RELEASED_INPUTS)
        adopted = set(fact.data["digests"] if fact else ())
        unclaimed: set[bytes] = set()
        if self._earlier and self._is_from_release:
            unclaimed = {canonical(input, False) for input in history.inputs(self._earlier).values()}
        may_share = ids is not None or self._keywords.get("duplicates") == "each"
        adapted = list(inputs)
        for at, (item, input) in enumerate(zip(items, inputs, strict=True)):
            digest = hashed_id([ids and ids[at], input], False)
            if digest not in adopted and not unclaimed:
                continue
            with suppress(TypeError, ValueError, RecursionError, msgspec.MsgspecError):  # 0.1.0 would have refused it
                old = released.input_of(item)
                if old != input and (digest in adopted or canonical(old, False) in unclaimed):
                    adapted[at] = old
                    adopted.add(digest)
                if not may_share:
                    unclaimed.discard(canonical(old, False))
        if adopted and self._is_from_release:
            self.facts.append(Fact(_RELEASED_INPUTS, clock(), {"digests": sorted(adopted)}))
        return adapted


def _tell_of_keyed_copies(task_list: TaskList, say: Callable[[str], None]) -> None:
    """Two keys are two tasks: the same reminder may be due to two customers."""
    if copies := len(task_list.ids) - len(set(map(task_list.fingerprint, task_list.inputs))):
        say(
            f"{copies:,} of the rows repeat another's input under a key of their own, so each gets its own call. "
            'For duplicates="once" to join them, leave out key=.'
        )
