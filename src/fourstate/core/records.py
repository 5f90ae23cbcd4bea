"""The records of a log, one JSON object a line.

Only records about an attempted task have `id` and `state`, so an id's last line is its state.
"""

from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from fourstate.core.limits import LimitKind
from fourstate.core.spend import Spend
from fourstate.core.states import Next, State, StopReason, Verdict

FORMAT = 2
ABSENT = Raw()
UNMEASURABLE = "It cannot be measured"  # said of a budget


class Payload(Struct, omit_defaults=True, frozen=True, gc=False):
    """Bytes that are not short text: in `data`, or in a `file` under the batch's folder on `host`."""

    size: int
    data: bytes = b""
    file: str = ""
    host: str = ""
    folder: str = ""


Output = str | Payload


class Work(Struct, omit_defaults=True, frozen=True):
    """What is done to each task: a command in one of three forms, or a function."""

    words: tuple[str, ...] = ()
    script: str | None = None
    lines_are_commands: bool = False
    stdin: str | None = None
    then: tuple[str, ...] = ()
    function: str | None = None
    code: str | None = None  # a function's body, for people. In format 1 it alone tells two functions apart
    fingerprint: dict[str, str] | None = None  # a digest of the function, and of each thing that it reads, by name
    version: str | None = None
    syntax: int = 1  # how a command is read: 1 as in 0.1.0, with sh; 2 with bash and the placeholders added since
    agent: str | None = None  # the client. `words` are then added to its command, and `stdin` is its prompt

    @property
    def steps(self) -> int:
        return 1 + len(self.then)


class Continuation(Struct, omit_defaults=True, frozen=True):
    """An agent's task goes on from `step`, in its own conversation and its own tree."""

    reason: str
    say: str = ""  # with nothing to say, the agent is told that it was cut off
    step: int = 1
    afresh: bool = False  # its agent was never started, so there is nothing to go on from


class Line(Struct, tag_field="type", omit_defaults=True, gc=False):
    """The base of all records."""


class Header(Line, tag="batch"):
    format: int
    uid: str
    at: float
    written_by: str


class Upgraded(Line, tag="format"):
    """From here on the log is in this `format`. A release that reads only earlier ones must leave it alone."""

    format: int
    written_by: str


class Fact(Line, tag="fact"):
    """Something that changes no state, about a `task` or else the batch. A reader skips the kinds it does not know."""

    kind: str
    at: float
    data: dict[str, Any]
    task: str = ""
    attempt: int = 0


class Commit(Line, tag="commit"):
    """The line with which a store ends each commit. It means nothing to the fold."""


class Rows(Line, tag="rows"):
    """Part of a list. It counts for nothing until a `Listed` with the same token follows."""

    token: str
    ids: list[str]
    inputs: Raw = ABSENT  # an array beside `ids`; absent when each input is its id


class ListForm(Struct, frozen=True, omit_defaults=True):
    """How a list's text was cut into cells, so that what is added can be cut alike."""

    delimiter: str = ""  # of CSV
    spaced: bool = False  # a space follows each delimiter, and is no part of the cell
    colsep: str = ""
    is_folder: bool = False


class Listed(Line, tag="list"):
    token: str
    at: float
    rule: str
    digest: str
    extends: bool = False  # the rows go after the list so far, rather than replacing it
    columns: list[str] | None = None
    source: str | None = None
    read_with: dict[str, Any] = {}  # the options that said how to read `source`
    form: ListForm | None = None
    added: bool = False  # the rows join the batch apart from its list, and stay when that is replaced
    first: bool = False  # they go in front of the tasks that have yet to start
    private: bool = False  # they are for the run that brought them and for `resume`, not for other runs
    # The list as stretches (start, length) of these rows followed by the batch's tasks. None is these rows alone.
    layout: list[tuple[int, int]] | None = None


class Withdrawn(Line, tag="remove"):
    """A person takes tasks that have not started off the list."""

    at: float
    by: str
    tasks: list[str]


class Order(Line, tag="order"):
    """For each task that it names, the ids that must succeed first. Other tasks keep the order that they had."""

    after: dict[str, list[str]]
    column: str | None = None


class Settings(Line, tag="set"):
    """A person changes options, for the live runners and for `resume`. None turns one off."""

    at: float
    by: str
    options: dict[str, Any]


class Paused(Line, tag="paused"):
    """A person pauses the batch. Nothing starts until an `Unpaused`."""

    at: float
    by: str


class Unpaused(Line, tag="unpaused"):
    at: float
    by: str


class Renamed(Line, tag="rename"):
    """History carried over to a new identity rule: old id to new id."""

    ids: dict[str, str]
    freed: list[str] = []  # old ids that new tasks may take


class Plan(Line, tag="plan"):
    work: Work
    folder: str
    options: dict[str, Any]
    store: str = ""  # the folder that held the batch, by which a copy of it is known
    reads: tuple[dict[str, str], ...] = ()  # for each step, digests of the scripts and variables that it reads
    file_fields: tuple[str, ...] = ()  # the parts of an input that name files; "" is the whole of it

    def reads_of(self, step: int) -> dict[str, str]:
        return self.reads[step - 1] if step <= len(self.reads) else {}


class Joined(Line, tag="runner"):
    runner: str
    at: float
    host: str
    user: str
    pid: int
    boot: str
    born: float  # the host's uptime, which tells this process from a later one with its pid
    jobs: int
    flushes: bool = False  # its successes are safe from a power cut only as far as a flush has reached


class Left(Line, tag="left"):
    """A runner starts nothing more, and is gone unless it is `finishing` the tasks that it holds."""

    runner: str
    at: float
    reason: StopReason = StopReason.FINISHED
    detail: str = ""
    tasks: tuple[str, ...] = ()
    finishing: bool = False

    @property
    def was_unmeasurable(self) -> bool:
        """Whether it stopped at a budget that could not be measured, so that no larger one would help."""
        return self.reason == StopReason.BUDGET and self.detail.startswith(UNMEASURABLE)


class StopAsked(Line, tag="stop"):
    """A person asks `runners` to finish and exit, or asks for the running `tasks` to be ended."""

    at: float
    by: str
    runners: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()


class Pause(Line, tag="pause"):
    at: float
    until: float
    kind: LimitKind
    message: str
    task: str
    stated: bool = False  # `until` is the provider's reset time, not our back-off
    streak: int = 0  # tries in a row that met the limit again
    step: int = 1


class Unpause(Line, tag="unpause"):
    at: float
    by: str


class Submitted(Line, tag="submitted"):
    """Tasks go to a provider's batch endpoint. Their starts name `runner`. A later record replaces this one."""

    runner: str
    at: float
    by: str  # the runner that submits them
    provider: str
    url: str
    endpoint: str
    model: str
    tasks: int
    tokens: int = 0  # of input, by our guess
    most_usd: float = 0.0
    prices: dict[str, dict[str, float]] | None = None  # the user's own
    landmark: str = ""  # by which the job can be found if its id is never recorded
    job: str = ""
    cancel: bool = False  # somebody has asked for that
    over: bool = False


ListState = Literal["whole", "doubtful", "lost"]
"""How much a repair could tell of the list."""


class Repaired(Line, tag="repair"):
    """The log was rebuilt from the damaged `original`. Unless `listing` is whole, rows new to it may have run."""

    at: float
    by: str
    original: str
    listing: ListState = "whole"


class Hold(Line, tag="hold"):
    """Holds or frees a task that has no attempt in this log."""

    task: str
    at: float
    next: Next
    by: str
    cause: str | None = None
    detail: str = ""


class Start(Line, tag="start"):
    id: str
    state: State
    attempt: int
    at: float
    runner: str
    slot: int = 0
    step: int = 1
    probe: bool = False  # the one task that tries whether a limit has passed


class Result(Line, tag="result"):
    id: str
    state: State
    attempt: int
    at: float
    step: int = 1
    exit: int | None = None
    out: Output = ""
    err: Output = ""
    value: Raw = ABSENT
    value_file: Payload | None = None
    cause: str | None = None
    detail: str = ""
    next: Next | None = None
    not_before: float = 0.0
    spent: Spend | None = None
    continuation: Continuation | None = None
    facts: dict[str, dict[str, Any]] | None = None  # the data of facts that came with it, by kind
    refused: bool = False  # a limit turned its call away, as opposed to breaking it off
    stamp: dict[str, str] | None = None  # of the files that its input names, as the task left them


class Step(Line, tag="step"):
    """A named step inside a function: once as it begins, and again when it is `done`."""

    id: str
    state: State
    attempt: int
    at: float
    name: str
    done: bool = False
    value: Raw = ABSENT
    value_file: Payload | None = None
    digest: str = ""  # of its function and arguments
    carried: bool = False  # it was done before its task changed, so it stands only if its digest is still the same
    stamp: dict[str, str] | None = None  # of the files that it only read. A carried step needs them to be the same too


class Decision(Line, tag="decision"):
    """A person, an inspection or a rule settles or clears a task. It carries the state that results."""

    id: str
    state: State
    attempt: int
    at: float
    verdict: Verdict
    by: str
    next: Next | None = None
    cause: str | None = None
    step: int = 1
    note: str = ""
    evidence: Output = ""
    value: Raw = ABSENT
    value_file: Payload | None = None
    afresh: bool = False  # the steps finished so far no longer count
    automatic: bool = False  # not a person's, so the counts of failures and cutoffs go on
    later: tuple[int, ...] | None = None  # the steps to run after `step`, unless they are all that follow it
    continuation: Continuation | None = None


class Note(Line, tag="note"):
    """A fact about a task that leaves its state alone. A result that came after a decision is in `late`."""

    id: str
    state: State
    attempt: int
    at: float
    kind: Literal["workspace", "late", "conflict", "renamed", "kept", "restored", "steps"]
    data: dict[str, Any] | None = None
    late: Result | None = None


TaskRecord = Start | Result | Step | Decision | Note
BatchRecord = Header | Commit | Rows | Listed | Renamed | Plan | Joined | Left | StopAsked | Pause | Unpause | Repaired
Amendment = Withdrawn | Order | Settings | Paused | Unpaused
Record = TaskRecord | Hold | Amendment | BatchRecord | Upgraded | Fact | Submitted

encode = msgspec.json.Encoder().encode_lines


def decode(lines: bytes) -> list[Record]:
    is_a_new_log = lines.startswith(b'{"type":"batch"') and lines.count(b"\n") == 2 and b'\n{"type":"commit"' in lines
    return _decoder(is_a_new_log).decode_lines(lines)


@cache
def _decoder(is_for_a_new_log: bool) -> "msgspec.json.Decoder[Record]":
    """One for every record takes over 1 ms to build, and a run that begins a log reads only its header."""
    return msgspec.json.Decoder(Header | Commit if is_for_a_new_log else Record)
