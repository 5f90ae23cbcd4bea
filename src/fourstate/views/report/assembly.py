"""Puts the page together, a few tasks at a time."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.runs import attempts_except, read_runs
from fourstate.api.reading.status import Status, read_status
from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED
from fourstate.core.summary import runs_a_function
from fourstate.version import __version__
from fourstate.views import next_steps
from fourstate.views.report import sections
from fourstate.views.report.concerns import concerns
from fourstate.views.report.rows import PageRows
from fourstate.views.report.text import for_page, line_for_page
from fourstate.views.report.timeline import Timeline
from fourstate.views.status import logs_read, remarks
from fourstate.views.words import Hints, tasks, when

_SIGNS = {SUCCEEDED: "✓", FAILED: "✕", INTERRUPTED: "!", NO_TRACE: "○", RUNNING: "▸"}
_SCRIPTS = ("batch.js", "table.js", "scale.js", "timeline.js", "start.js")


def page(reader: Reader, hints: Hints) -> Iterator[str]:
    status = read_status(reader)
    found = concerns(reader, status, hints)
    timeline = Timeline(read_runs(reader))
    rows = PageRows(reader, status, hints, timeline)
    if rows.full_ids is not None:
        timeline.add_in_bulk(attempts_except(reader, rows.full_ids))
    script = "\n".join(map(_asset, _SCRIPTS))
    return _template().generate(
        name=line_for_page(reader.name),
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
        version=__version__,
        headline=_headline(status, sum(concern.tasks for concern in found)),
        counts=status.counts,
        total=status.total,
        signs=_SIGNS,
        remarks=[for_page(text) for text in (status.damage, *remarks(status)) if text],
        logs=[for_page(text) for text in logs_read(status)],
        concerns=found,
        onward=_onward(status, hints),
        advice=None if status.damage else next_steps.resume_advice(status),
        result=sections.VALUE if runs_a_function(reader.ledger) else sections.OUTPUT,
        has_costs=reader.ledger.spent.is_reported,
        rows=rows,
        timeline=timeline,
        export=hints.command("export", "--format", "jsonl"),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined, optimized=False
    )
    environment.filters.update(data=_data, when=when, number="{:,}".format, tasks=tasks)
    return environment.from_string(_asset("page.html"))


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _data(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it, or open a comment in it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


def _onward(status: Status, hints: Hints) -> dict[str, str]:
    if status.damage:
        return {"To mend the log": hints.command("repair")}
    resume = next_steps.resume_command(status, hints)
    return {"To run the rest": resume} if resume else {}


def _headline(status: Status, needing_a_person: int) -> str:
    succeeded = status.counts[SUCCEEDED]
    if needing_a_person:
        return "1 task needs you" if needing_a_person == 1 else f"{needing_a_person:,} tasks need you"
    if status.damage:
        return "The log is damaged"
    if not status.total:
        return "No tasks yet"
    if succeeded == status.total:
        return f"All {succeeded:,} tasks succeeded" if succeeded > 1 else "The task succeeded"
    headline = f"{succeeded:,} of {tasks(status.total)} succeeded"
    return f"{headline} so far" if status.has_more_to_run or status.counts[RUNNING] else headline
