"""Weigh a finished command's two streams against the built-in recognisers."""

from __future__ import annotations

from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.limits import events, text
from fourstate.limits.json_output import SplitOutput, split
from fourstate.limits.lines import is_answer, is_preamble, last_lines
from fourstate.limits.reports import OutputSource, decode, flatten

_ECHOED_LINES = 5
_ERROR_FIELDS = {"error", "response", "stats", "session_id", "request_id"}


def read_output(stdout: bytes, stderr: bytes, source: OutputSource, *, may_prove: bool) -> LimitHit | None:
    """`may_prove`: stdout is the whole of an agent's own, so its events can prove that nothing was done."""
    printed = split(decode(stdout))
    if hit := _read_stream(printed, source, is_log=False):
        only_events = not printed.before and not printed.after
        if may_prove and only_events and events.did_nothing(printed.events):
            return replace(hit, acted=False)
        return hit
    completed = not source.failed and not printed.after and events.finished(printed.events)
    if completed or not stderr:
        return None
    hit = _read_stream(split(decode(stderr)), source, is_log=True)
    answer = last_lines(printed.text)
    if hit and not source.failed and is_answer(answer):
        # It logged a passing limit and then did its work, or (as Codex does) logged its own answer.
        echoed = hit.message.rstrip("…") in flatten(" ".join(answer[-_ECHOED_LINES:]))
        return None if hit.kind == "rate" or echoed else hit
    return hit


def ends_in_own_events(output: SplitOutput, *, failed: bool, is_log: bool = False) -> bool:
    """Whether the output ends in events that the program means, and does not just quote."""
    # After a failure, one closing line of text is usual.
    closing_text = output.after[1:] if failed else output.after
    if not output.events or is_answer(closing_text):
        return False
    return failed or is_log or not _is_example(output)


def own_lines(output: SplitOutput) -> list[str]:
    """The last lines of text. What events quote is not the program's own word."""
    # A single object after some text may be part of an error's report.
    is_json = len(output.events) > 1 or (output.events and not output.before)
    return last_lines("\n".join(output.after) if is_json else output.text)


def _read_stream(output: SplitOutput, source: OutputSource, *, is_log: bool) -> LimitHit | None:
    if ends_in_own_events(output, failed=source.failed, is_log=is_log):  # noqa: SIM102
        if hit := events.closing_limit(output.events, source):
            return hit
    if source.failed:
        return text.after_failure(own_lines(output), source)
    return text.after_success(own_lines(output), source, is_log=is_log)


def _is_example(output: SplitOutput) -> bool:
    """Whether the events are quoted in an answer, or are a task's own data that happens to have an error in it."""
    last = output.events[-1]
    several = len(output.events) > 1
    if "type" not in last and (several or not last.keys() <= _ERROR_FIELDS):
        return True
    if several:
        return bool(output.before) and output.before[-1].rstrip().endswith(":")
    # A tail may open in the middle of an event.
    return not is_preamble([line for line in output.before if not line.endswith("}")])
