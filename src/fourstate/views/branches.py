"""A task's branch, and what became of a merge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fourstate.views.words import one_line, some

if TYPE_CHECKING:
    from fourstate.api.merging import Merged
    from fourstate.api.reading.branches import TaskBranch

_MOST_FILES = 30


def as_json(found: TaskBranch) -> dict[str, Any]:
    return found._asdict() | {"files": [{"path": path, "change": how} for path, how in found.files]}


def as_lines(found: TaskBranch) -> list[str]:
    lines = [f"{how:<9}{path}" for path, how in found.files[:_MOST_FILES]]
    if len(found.files) > _MOST_FILES:
        lines.append(f"and {len(found.files) - _MOST_FILES:,} more")
    if found.problem:
        lines.append(f"Its changes cannot be read: {found.problem}")
    elif not found.files:
        lines.append(f"It {no_changes(found.by_products)}.")
    if found.tree:
        lines.append(f"Its tree is {found.tree}")
    lines += [f"Also kept: {ref}" for ref in found.kept]
    choice = f" ({found.choice})" if found.choice else ""
    return [one_line(f"Branch {found.branch}{choice}"), *(f"  {one_line(line)}" for line in lines)]


def no_changes(by_products: Sequence[str]) -> str:
    if not by_products:
        return "changed nothing"
    return f"changed only files that stay off its branch: {some(by_products, len(by_products), 200)}"


def of_merge(merged: Merged) -> str:
    if merged.problem:
        what = f"skipped: {merged.problem}"
    elif not merged.had_changes:
        what = f"it {no_changes(merged.by_products)}"
    elif merged.was_merged:
        what = f"already in {merged.into}"
    else:
        what = f"merged into {merged.into}"
    return f"{one_line(merged.id, 60)}: {one_line(what)}"


def of_discard(id: str, ref: str) -> str:
    return f"{one_line(id, 60)}: discarded. Its work is kept as {ref}"
