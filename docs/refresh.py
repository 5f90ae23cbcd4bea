"""Rewrites the parts of the manual that are drawn from the code. Run it after changing a flag or a move."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from fourstate.cli.root import root
from fourstate.core.options import FLAGS
from fourstate.core.records import Decision, Result, Start
from fourstate.core.states import NO_TRACE, RUNNING
from fourstate.core.transitions import MOVES


def diagram() -> Iterator[str]:
    yield from ("```mermaid", "stateDiagram-v2", f'    state "{NO_TRACE}" as no_trace', "    [*] --> no_trace")
    for kind in (Start, Result):
        for source, targets in MOVES[kind].items():
            usual = source in (NO_TRACE, RUNNING)
            label = (
                ("start" if usual else "start, once cleared") if kind is Start else "result" if usual else "late result"
            )
            yield from (f"    {source.replace(' ', '_')} --> {to}: {label}" for to in sorted(targets - {source}))
    yield "```"
    sources, targets = MOVES[Decision], sorted(set().union(*MOVES[Decision].values()))
    yield f"\nA decision can also lead from any of {_names(sources)} to any of {_names(targets)}."


def _names(states: Iterable[str]) -> str:
    return ", ".join(f"`{state}`" for state in states)


def run_options() -> Iterator[str]:
    context = click.Context(root)
    options = [one for one in root.get_command(context, "run").params if isinstance(one, click.Option)]
    for group in dict.fromkeys(getattr(one, "group", "Common") for one in options):
        yield from (f"\n### {group}\n", "| Option | Meaning |", "|---|---|")
        for one in options:
            if getattr(one, "group", "Common") == group:
                name, meaning = one.get_help_record(context)
                mark = " ¹" * (one.name in FLAGS and FLAGS[one.name].once)
                name, meaning = name.replace("|", "\\|"), meaning.replace("<", "&lt;")
                yield f"| `{name}`{mark} | {meaning} |"


def refreshed(page: str) -> str:
    def redraw(found: re.Match[str]) -> str:
        return "\n".join([found[1], *globals()[found[2]](), "", found[3]])

    return re.sub(r"(<!-- drawn by refresh.py: (\w+) -->).*?(<!-- end -->)", redraw, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(refreshed(path.read_text()))
