"""How a list differs from the one in the log."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.spelling import option
from fourstate.core.tasklist.identity import BY_COLUMN, BY_HASH, BY_TEXT, TaskList, are_equal, cell, narrowed, shape_of
from fourstate.core.tasklist.inputs import StoredInputs
from fourstate.core.tasklist.moves import moved_inputs, respelled_paths, same_rows
from fourstate.core.tasklist.revision import Difference, unplaced_in
from fourstate.core.tasklist.rows import column_key
from fourstate.errors import UsageError


def compare(ledger: Ledger, stored: StoredInputs, task_list: TaskList, *, only_adds: bool, folder: str) -> Difference:
    """`stored` has the recorded inputs. It may be empty if the list `only_adds`, and has none of the batch's ids."""
    assert ledger.listed
    inputs = task_list.by_id
    has_new_rule = task_list.rule != ledger.listed.rule
    difference = Difference()
    # Under the same rule, a task whose input is as it was needs no further look. That is most of an edited list.
    unsettled = list(ledger.tasks if has_new_rule else filterfalse(stored.is_as_given, ledger.tasks))
    new_ids = _carry(ledger, stored, task_list) if has_new_rule else {id: id for id in unsettled}
    if not has_new_rule and task_list.rule == BY_TEXT:
        new_ids |= respelled_paths(ledger, inputs.places, folder)
    elif not has_new_rule and task_list.has_keys_apart and not only_adds:
        moves = moved_inputs(ledger, stored, task_list)
        difference.moved = sum(ledger.attempted(old) and new in inputs for old, new in moves.items())
        taken = set(moves.values())
        new_ids = {old: new for old, new in new_ids.items() if new not in taken} | moves
    unplaced = [id for id in unsettled if id not in new_ids] if has_new_rule else unplaced_in(ledger)
    unplaced = [id for id in unplaced if ledger.attempted(id) and new_ids.get(id, id) == id and id not in inputs]
    is_hashed = task_list.rule == BY_HASH
    rehashed = [id for id in unsettled if new_ids.get(id) not in inputs] if is_hashed and not only_adds else []
    twins = _twins(ledger, stored, task_list, new_ids, unplaced, rehashed)
    new_ids |= twins
    difference.unplaced = [id for id in unplaced if id not in twins]
    for old, new in new_ids.items():
        before = stored[old] if old in stored else old  # noqa: SIM401 (it has no `get`)
        if new in inputs and not are_equal(before, inputs[new]):
            difference.unrecorded.add(new)
            is_under_new_rule = has_new_rule or old in twins
            now = _without_new_id(inputs[new], before, task_list.rule) if is_under_new_rule else inputs[new]
            if not task_list.is_same_input(before, now):
                difference.edited[new] = (before, inputs[new])
    known = set(new_ids.values())
    difference.renamed = {old: new for old, new in new_ids.items() if old != new}
    unclaimed = (id for id in inputs if id not in known)
    if not has_new_rule:
        unclaimed = (id for id in unclaimed if not (id in ledger.tasks and stored.is_as_given(id)))
    difference.appeared = list(unclaimed)
    difference.unrecorded.update(difference.appeared)
    if not difference.appeared:
        return difference
    difference.first_appeared = inputs[difference.appeared[0]]
    not_its_rows = ledger.removed | ledger.amendments.added
    absent = [id for id in unsettled if id not in not_its_rows and new_ids.get(id) not in inputs]
    # Under a hash, or a rule that cannot place a row, an edited row looks like one gone and one come.
    # But a list that only adds, and shares no row with the batch, is no edited copy. Nor are a frame's other rows.
    if not task_list.is_another_part and (not only_adds or len(difference.appeared) < len(inputs)):
        difference.vanished = {id: stored[id] for id in absent if is_hashed or (has_new_rule and id not in new_ids)}
    if not difference.vanished:
        _find_renumbered(difference, {id: new_ids.get(id, id) for id in absent})
    return difference


def _twins(
    ledger: Ledger,
    stored: StoredInputs,
    task_list: TaskList,
    new_ids: dict[str, str],
    unplaced: list[str],
    rehashed: list[str],
) -> dict[str, str]:
    """The rows that only seem new: those of `unplaced` tasks, and of `rehashed` ones whose columns have changed."""
    if not (unplaced or rehashed):
        return {}
    assert ledger.listed
    keeps_rule = task_list.rule == ledger.listed.rule
    known = set(new_ids.values())
    news = [id for id in task_list.ids if id not in known and not (keeps_rule and id in ledger.tasks)]
    if not news:
        return {}
    shape = shape_of(task_list.by_id[news[0]])
    staying = (id for id in rehashed if ledger.attempted(id) or id in ledger.amendments.added)
    reshaped = [id for id in staying if shape_of(stored[id]) != shape]
    return same_rows(list(dict.fromkeys(unplaced + reshaped)), news, stored, task_list)


def _find_renumbered(difference: Difference, absent: dict[str, str]) -> None:
    numbers = {_number(new): old for old, new in absent.items()}
    twins = {id: numbers[number] for id in difference.appeared if (number := _number(id)) and number in numbers}
    if twins:
        difference.vanished = {old: old for old in twins.values()}
        difference.appeared = list(twins)
        difference.renumbered = next((old, new) for new, old in twins.items())


def _number(id: str) -> str | None:
    """An id as a spreadsheet would read it, which makes 00010 and 10.0 both 10."""
    found = re.fullmatch(r"\+?(\d+)(?:[.,]0+)?", id)
    return found and (found[1].lstrip("0") or "0")


def _without_new_id(row: Any, before: Any, rule: str) -> Any:
    """A column that was added to hold the ids is no change to the work."""
    column = rule.removeprefix(BY_COLUMN)
    if column == rule or not isinstance(row, Mapping) or cell(before, column):
        return row
    return {name: text for name, text in row.items() if column_key(name) != column}


def _carry(ledger: Ledger, stored: StoredInputs, task_list: TaskList) -> dict[str, str]:
    """Each recorded task's id under the new list's rule, where its stored input tells."""
    assert ledger.listed
    old_columns = {column_key(name) for name in ledger.listed.columns or ()}
    by_input: dict[bytes, list[str]] = {}
    for id, input in zip(reversed(task_list.ids), reversed(task_list.inputs), strict=True):
        as_before = narrowed(input, old_columns) if old_columns else input  # the id's own column may be new
        by_input.setdefault(task_list.fingerprint(as_before), []).append(id)
    new_ids: dict[str, str] = {}
    unmatched = []
    for old in sorted(ledger.tasks, key=lambda id: (id in ledger.removed, not ledger.attempted(id))):
        if twins := by_input.get(task_list.fingerprint(stored[old])):
            new_ids[old] = twins.pop()
        else:
            unmatched.append(old)
    owners = {new: old for old, new in new_ids.items()}
    listed = set(task_list.ids)
    for old in unmatched:
        new = task_list.id_of(stored[old]) if task_list.id_of else _id_kept_apart(stored[old], task_list.rule)
        if new is None and old in listed:
            new = old
        if new is None:
            continue
        if new in owners and ledger.attempted(old) and not ledger.attempted(owners[new]):
            del new_ids[owners.pop(new)]
        if owners.setdefault(new, old) == old:
            new_ids[old] = new
        elif ledger.attempted(old) and old not in ledger.removed:
            raise UsageError(
                f"Under the new rule for ids, two tasks that were attempted ({owners[new]!r} and {old!r}) "
                f"would both be {new!r}. Take ids from something unique, or start afresh with {option('new', True)}."
            )
    if clash := next((id for id in owners if id not in new_ids and ledger.attempted(id)), None):
        raise UsageError(
            f"Under the new rule for ids, {clash!r} would name another task than the one that was attempted "
            f"under that id. Keep the old rule, or start afresh with {option('new', True)}."
        )
    return new_ids


def _id_kept_apart(input: Any, rule: str) -> str | None:
    """The ids' column is no longer part of the inputs, but an older input may have it."""
    return cell(input, rule.removeprefix(BY_COLUMN)) if rule.startswith(BY_COLUMN) else None
