"""How a message names an option, a task or a batch's work.

An option is named as the flag that was typed, or as the keyword that was passed. Write
`f"Say {option('changed', 'keep')}"` in any message that both fronts can show. Only our own words go through
`option`, so a user's text is never rewritten.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from fourstate.core.records import Work

WIDTH = 70
"""The most characters of a user's text that a message shows."""

as_flags: ContextVar[bool] = ContextVar("fourstate.as_flags", default=False)
"""The command sets it as it starts."""

_FLAGS = {"batch": "-b", "jobs": "-j", "null": "-0", "script": "-c", "continue_": "--continue"}
_KEYWORDS = {"id": "key"}


def option(name: str, value: str | int | bool | None = None) -> str:
    """`--changed keep` or `changed="keep"`. A switch's value is True. With no value, it is the bare name."""
    if as_flags.get():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        return flag if value is None or value is True else f"`{flag} {value}`"
    keyword = _KEYWORDS.get(name, name)
    if value is None:
        return f"{keyword}="
    return f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}"


def either(*, command: str, library: str) -> str:
    """For advice that differs by more than an option's spelling."""
    return command if as_flags.get() else library


def how_to_follow_up() -> str:
    return either(command="fourstate retry ID --say TEXT", library='batch.resolve(id, "continue", say=...)')


def how_to_use_a_shell() -> str:
    return either(command="use -c", library="give the command as one string")


def how_to_run_lines() -> str:
    how = either(command="use --commands", library='run "eval {}" with values_as_code=True')
    return f"If each line is itself a command, {how}"


def abridged(input: Any) -> str:
    """The start of an id, an input or a command, on one line."""
    text = input if isinstance(input, str) else msgspec.json.encode(input).decode()
    return text[:WIDTH].replace("\n", "\\n") + ("…" if len(text) > WIDTH else "")


def describe(work: Work) -> str:
    """The work's first step, much as it was typed."""
    import shlex

    if work.function is not None:
        return work.function + (f" (version {work.version})" if work.version is not None else "")
    if work.agent is not None:
        prompt = () if work.stdin is None else ("--prompt", work.stdin)
        return shlex.join(("--agent", work.agent, *prompt, *(("--", *work.words) if work.words else ())))
    command = "--commands" if work.lines_are_commands else shlex.join(work.words)
    if work.script is not None:
        command = f"-c {shlex.quote(work.script)}"
    return command if work.stdin is None else f"--stdin {shlex.quote(work.stdin)} {command}"
