"""Every option of a run, declared once. The command's flags and the library's keywords come from here."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Struct

from fourstate.core.quantities import at_least, dollars, exit_codes, interval, moment, seconds
from fourstate.core.spelling import either
from fourstate.errors import UsageError

COMMON = "Common"
AGENTS = "Agents and worktrees"
LIMITS = "Usage caps and pace"
FAILURES = "Failures and steps"
DOUBT = "Interrupted tasks"
LIST = "The list"
OUTPUT = "Output"
SHARING = "Other runners and stores"


AGENT_NAMES = ("claude", "codex", "gemini", "opencode")
"""The clients that `agent` can start."""

KEEP = "keep"
RERUN = "rerun"
"""What `changed` can ask for."""


class Flag(Struct, frozen=True):
    group: str
    help: str
    metavar: str | None = None  # None for a switch; "N" for a whole number; "a|b" for a choice
    check: Callable[[Any], object] | None = None
    short: str | None = None
    many: bool = False
    once: bool = False  # not remembered for `resume`


class Options(TypedDict, total=False):
    """The options that the command and the library share."""

    jobs: Annotated[
        int | str, Flag(COMMON, "Tasks at a time (default 1; 50% of cores; 0 for all).", "N", at_least(1), "-j")
    ]
    timeout: Annotated[
        float | str | timedelta,
        Flag(COMMON, "Interrupt a task, or a step, that runs longer (30m, 1h).", "TIME", seconds),
    ]
    max_tasks: Annotated[int, Flag(COMMON, "Start at most N tasks this time.", "N", at_least(0), once=True)]
    new: Annotated[bool, Flag(COMMON, "Start afresh; the old batch is kept under another name.", once=True)]
    wait: Annotated[bool, Flag(LIMITS, "On a usage cap, sleep until it resets and carry on.")]
    now: Annotated[bool, Flag(LIMITS, "Lift a pause, and start at once.", once=True)]
    no_limits: Annotated[bool, Flag(LIMITS, "Take nothing for a limit, except what --limit-on or --limit-exit names.")]
    rate: Annotated[str, Flag(LIMITS, "Space the starts evenly, as in 50/min.", "N/TIME", interval)]
    budget: Annotated[
        float | str, Flag(LIMITS, "Start no task that would take the batch's spend past this.", "USD", dollars)
    ]
    until: Annotated[
        str | datetime | timedelta,
        Flag(LIMITS, "Start nothing after this time, as in 07:00.", "CLOCK", moment, once=True),
    ]
    halt_after: Annotated[
        int, Flag(FAILURES, "Halt when N tasks in a row end badly alike (default 10).", "N", at_least(1))
    ]
    keep_going: Annotated[bool, Flag(FAILURES, "Never halt, however many tasks end badly alike.")]
    retries: Annotated[int, Flag(FAILURES, "Give a failed task N more attempts.", "N", at_least(0))]
    retry_failed: Annotated[bool, Flag(FAILURES, "Also run the tasks that failed before.", once=True)]
    idempotent: Annotated[bool, Flag(DOUBT, "Tasks are safe to repeat: rerun interrupted ones unasked.")]
    inspect_timeout: Annotated[
        float | str | timedelta,
        Flag(DOUBT, "How long an inspection, --unclaimed and --notify may take (default 5m).", "TIME", seconds),
    ]
    flush: Annotated[str, Flag(DOUBT, "Sync DIR's filesystem before each result, not once a second.", "DIR")]
    no_flush: Annotated[bool, Flag(DOUBT, "Never sync the tasks' files. A power cut may then lose those of a success.")]
    changed: Annotated[
        Literal["keep", "rerun"],
        Flag(LIST, "What to do with finished tasks whose input or command changed.", f"{KEEP}|{RERUN}", once=True),
    ]
    duplicates: Annotated[
        Literal["once", "each"], Flag(LIST, "Run identical rows once, or each time.", "once|each", once=True)
    ]
    stay: Annotated[bool, Flag(SHARING, "When no task is left, wait for `fourstate add` to bring more.", once=True)]
    join: Annotated[bool, Flag(SHARING, "Share the work with the batch's other runners.", once=True)]
    also: Annotated[
        Sequence[str],
        Flag(SHARING, "Hold a task that this other store or log has started.", "STORE_OR_LOG", many=True),
    ]


class CommandOptions(Options, total=False):
    """Those that take scripts and exit codes, or that concern a process's output."""

    after: Annotated[str, Flag(LIST, "The column with the ids that must succeed first.", "COLUMN", once=True)]
    inspect: Annotated[
        str, Flag(DOUBT, "Ask SCRIPT about each interrupted task: exit 0 is done, 10 is not done.", "SCRIPT")
    ]
    worktree: Annotated[bool, Flag(AGENTS, "Give each task its own git worktree and branch.")]
    no_worktree: Annotated[bool, Flag(AGENTS, "Let the agent work in this folder, with no worktree.")]
    setup: Annotated[str, Flag(AGENTS, "Run SCRIPT in each new worktree, as for dependencies or .env.", "SCRIPT")]
    continue_: Annotated[bool, Flag(AGENTS, "Let held agents go on in their own conversations.", once=True)]
    fix: Annotated[
        int, Flag(AGENTS, "Hand a failed check's output back to the agent, up to N times.", "N", at_least(0))
    ]
    workspace: Annotated[str, Flag(DOUBT, "Note this git work tree's state before each attempt.", "DIR")]
    grace: Annotated[str, Flag(DOUBT, "The time between TERM and KILL (default 5s).", "TIME", seconds)]
    limit_on: Annotated[
        Sequence[str],
        Flag(LIMITS, "Output that means a limit; (?P<reset>...) marks its end.", "REGEX", many=True),
    ]
    limit_exit: Annotated[
        Sequence[str], Flag(LIMITS, "An exit code that means a limit.", "CODE", exit_codes, many=True)
    ]
    retry_on: Annotated[
        Sequence[str],
        Flag(FAILURES, "Retry only these exit codes (twice, or --retries).", "CODES", exit_codes, many=True),
    ]
    from_step: Annotated[
        int, Flag(FAILURES, "Begin reruns at step N; the command is step 1.", "N", at_least(1), once=True)
    ]
    notify: Annotated[
        str, Flag(FAILURES, "Tell SCRIPT (JSON on stdin) of failures, holds, pauses and the end.", "SCRIPT")
    ]
    values_as_code: Annotated[bool, Flag(LIST, "Let any value land in a program's text: it is meant as code.")]
    quiet: Annotated[bool, Flag(OUTPUT, "Do not print the tasks' output. It is still stored.", short="-q")]
    keep_order: Annotated[bool, Flag(OUTPUT, "Print in list order, earlier successes included.", short="-k")]
    stream: Annotated[bool, Flag(OUTPUT, "Print output as it comes.")]
    tag: Annotated[bool, Flag(OUTPUT, "Begin each printed line with its task and a tab.")]
    tty: Annotated[bool, Flag(OUTPUT, "Give each task the terminal, one at a time. Output is not stored.")]
    unclaimed: Annotated[
        str, Flag(SHARING, "Ask SCRIPT before a task's first start: exit 0 means nobody took it.", "SCRIPT")
    ]


FLAGS: dict[str, Flag] = {name: hint.__metadata__[0] for name, hint in CommandOptions.__annotations__.items()}

SETTABLE = ("jobs", "rate", "budget", "timeout")
"""Those that `set` can change."""

OPPOSED = [
    ("keep_going", "halt_after"),
    ("flush", "no_flush"),
    ("worktree", "no_worktree"),
    ("quiet", "stream"),
    ("quiet", "keep_order"),
    ("stream", "keep_order"),
    ("tty", "quiet"),
    ("tty", "tag"),
    ("tty", "keep_order"),
]
"""Pairs of options that do not go together."""


def check(options: Mapping[str, Any]) -> None:
    """Refuse a value that its option cannot take."""
    for name, value in options.items():
        flag = FLAGS[name]
        try:
            if flag.metavar and "|" in flag.metavar and value not in flag.metavar.split("|"):
                raise ValueError(f"choose {flag.metavar.replace('|', ' or ')}")
            if flag.check:
                flag.check(value)
        except ValueError as why:
            typed = ",".join(value) if flag.many else value
            spelled = either(command="--" + name.replace("_", "-"), library=name)
            raise UsageError(f"{spelled} cannot be {typed!r}: {why}.") from None


def remembered(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the log keeps for `resume`, as they will read back from it."""
    return {
        name: _as_logged(FLAGS[name], value)
        for name, value in options.items()
        if not FLAGS[name].once and value is not False
    }


def _as_logged(flag: Flag, value: Any) -> Any:
    if flag.many:
        return list(value)
    return seconds(value) if isinstance(value, timedelta) else value
