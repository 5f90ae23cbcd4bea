"""Weigh a finished command's two streams and its exit code against the built-in recognisers."""

from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.work.limits import events, text
from fourstate.work.limits.reports import decode


def read_output(failed: bool, stdout: bytes, stderr: bytes, now: float, whole: bool) -> LimitHit | None:
    printed = decode(stdout)
    stream = events.split(printed)
    if hit := _read_stream(printed, stream, failed, now, whole):
        only_events = whole and not stream.before and not stream.after
        return replace(hit, acted=False) if only_events and events.did_nothing(stream.events) else hit
    if not stderr or (events.finished(stream.events) and not stream.after):
        return None
    logged = decode(stderr)
    hit = _read_stream(logged, events.split(logged), failed, now, True)
    if hit and not failed and hit.kind == "rate" and text.is_answer(text.last_lines(printed)):
        return None  # it logged a passing limit, and then did its work
    return hit


def _read_stream(
    output: str, stream: events.Stream, failed: bool, now: float, whole: bool
) -> LimitHit | None:
    if stream.events:
        # At exit 0, one event after prose is an example in an answer.
        quoted = len(stream.events) == 1 and not failed and whole and text.is_answer(stream.before)
        final = not text.is_answer(stream.after[1:] if failed else stream.after)
        if final and not quoted and (hit := events.read_events(stream.events, now)):
            return hit
    lines = text.last_lines(output)
    if len(stream.events) > 1 or (stream.events and not stream.before):
        lines = text.last_lines("\n".join(stream.after))  # what events quote is not the tool's own word
    return text.after_failure(lines, now) if failed else text.after_success(lines, now)
