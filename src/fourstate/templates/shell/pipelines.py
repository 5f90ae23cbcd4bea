"""Makes a failure anywhere in a pipeline count, unless it only came of the next command having read enough.

bash's own `pipefail` cannot tell those apart: it fails `seq 999999 | head -1`, and turns
`cat log | grep -q sent || exit 10` from yes to no once the log is long. So `a | b` becomes

    { a | b; fourstate_status ${PIPESTATUS[0]} ${PIPESTATUS[0]} ${PIPESTATUS[1]} 0; }

Each pair is a command's exit code and its witness's. A failure is forgiven if the witness died of SIGPIPE.
Most commands are their own witness. But Python, node, curl and others catch the broken pipe and exit with an
ordinary error. Where that is likely, a `cat` after the command is the witness: it dies of SIGPIPE exactly
when the reader left before the output ended.
"""

from __future__ import annotations

import re

from fourstate.templates.programs import program_name
from fourstate.templates.shell.outline import Command, Edit, Outline, Pipeline

DEFINITION = (
    "fourstate_status() { local code=0; "
    'while (($#)); do (($1 == 0 || $2 == 141)) || code=$1; shift 2; done; return "$code"; }; '
)
_TAKES_CHARGE = r"\+\w*o\s+pipefail|PIPESTATUS"
_RELAY = " command -p cat |"
# These die of SIGPIPE by themselves. `tail -f` also watches for its reader to leave, which a relay would hide.
_OWN_WITNESS = {"cat", "echo", "printf", "seq", "yes", "tail", "sort", "cut", "tr", "ls", "find", "grep", "head"}
_STOPS_READING = (
    r"(head|read|cmp|file)( |$)|[ef]?grep .*(?<= )(-\w*[qml]|--(quiet|silent|max-count))|sed .*[qQ]\b|.?awk .*\bexit\b"
)


def checked_pipelines(outline: Outline) -> list[Pipeline]:
    """Those whose exit code is ours to work out. The shell does not wait for one that ends in `&`."""
    if "|" not in outline.text or re.search(_TAKES_CHARGE, outline.text):
        return []
    return [
        pipeline
        for pipeline in outline.pipelines
        if pipeline.joints and pipeline.terminator != "&" and all(map(_is_whole, pipeline.commands))
    ]


def _is_whole(command: Command) -> bool:
    return bool(command.words) or command.is_redirected or not command.is_simple


def pipeline_edits(outline: Outline, *, is_question: bool) -> list[Edit]:
    """A question's answer matters more than its speed, so there any reader is taken to stop early."""
    edits = []
    for pipeline in checked_pipelines(outline):
        codes = []
        position = 0
        for index, joint in enumerate(pipeline.joints):
            may_be_cut_off = is_question or any(map(_stops_reading, pipeline.commands[index + 1 :]))
            witness = position
            if may_be_cut_off and _name(pipeline.commands[index]) not in _OWN_WITNESS:
                edits.append(Edit(joint, joint, _RELAY))
                witness += 1
            codes += [_code_at(position), _code_at(witness)]
            position = witness + 1
        codes += [_code_at(position), "0"]
        edits.append(Edit(pipeline.start, pipeline.start, "{ "))
        edits.append(Edit(pipeline.end, pipeline.end, f"; fourstate_status {' '.join(codes)}; }}"))
    return edits


def _code_at(position: int) -> str:
    return f"${{PIPESTATUS[{position}]}}"


def _name(command: Command) -> str:
    return program_name(command.words[0].text) if command.words else ""


def _stops_reading(command: Command) -> bool:
    line = " ".join([_name(command), *(word.text for word in command.words[1:])])
    return bool(re.match(_STOPS_READING, line, re.DOTALL))
