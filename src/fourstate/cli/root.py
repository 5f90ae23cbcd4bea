"""The top of the command: its help, its subcommands and its errors."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import Any, NoReturn

import click

from fourstate.cli.common import say
from fourstate.core.raw_bytes import from_os
from fourstate.core.spelling import as_flags
from fourstate.errors import FourstateError, Interrupted, StoreError
from fourstate.version import __version__
from fourstate.views.words import plain

# Each subcommand's module, loaded only when it is used. It holds a command called NAME_command.
_MODULES = {
    "run": "running",
    "resume": "resuming",
    "retry": "resuming",
    "status": "looking",
    "list": "looking",
    "show": "looking",
    "output": "output",
    "resolve": "resolving",
    "add": "steering",
    "remove": "steering",
    "set": "steering",
    "pause": "steering",
    "unpause": "steering",
    "stop": "managing",
    "review": "reviewing",
    "diff": "merging",
    "merge": "merging",
    "discard": "merging",
    "export": "exporting",
    "report": "exporting",
    "audit": "auditing",
    "repair": "repairing",
    "batches": "managing",
    "forget": "managing",
    "completion": "completion",
}
_TAKE_A_PATH = ("--store", "-o", "--output", "--workspace", "--flush", "--also")


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = ((name, self.get_command(ctx, name)) for name in _MODULES)
        with formatter.section("Commands"):  # whole sentences, where click would cut them short
            formatter.write_dl([(name, command.get_short_help_str(200)) for name, command in commands if command])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"fourstate.cli.{_MODULES[cmd_name]}"), f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for before, word in pairwise(["", *ctx.args]):
            if from_os(word) != word and (before in _TAKE_A_PATH or word.partition("=")[0] in _TAKE_A_PATH):
                raise click.UsageError(f"{plain(from_os(word))} is not valid UTF-8, as a path here must be. Rename it.")
        ctx.args = list(map(from_os, ctx.args))  # a task's id or value may be any file's name
        ctx.exit(exit_code_of(lambda: super(_Root, self).invoke(ctx)))


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="fourstate", message="%(prog)s %(version)s")
def root() -> None:
    """Run a list of tasks and, after any cutoff, know the truth about each: succeeded, failed,
    interrupted (it may have acted), or no trace (it never began).

    \b
    Examples:
      fourstate run urls.txt -j 4 -- curl -fsSO {}
      ls *.pdf | fourstate run -- ocr {} {.}.txt
      fourstate status
      fourstate resolve task-4 --as rerun
      fourstate resume

    \b
    Exit codes of a run: 0 all succeeded, 1 some failed, 2 bad usage, 3 some are
    held for inspection, 74 trouble with the store, 75 not finished yet.
    """


def exit_code_of(action: Callable[[], int | None]) -> int:
    """Do `action`, and turn its errors into a message and an exit code."""
    try:
        code = action() or 0
        sys.stdout.flush()
    except FourstateError as error:
        say(str(error))
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return 128 + signal.SIGINT
    except Interrupted as stop:
        return 128 + stop.number
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (OSError, RuntimeError) as error:
        return explain(error)
    return code


def explain(error: OSError | RuntimeError) -> int:
    """Say what the system refused, and return the exit code."""
    from fourstate.system.capacity import is_out_of_processes

    if is_out_of_processes(error):
        say("Cannot start another process or thread. Lower -j, or raise the limit with `ulimit -u`, then resume.")
    elif isinstance(error, OSError):
        what = ": ".join(map(str, filter(None, (error.filename, error.strerror))))
        say(f"Cannot go on: {what}. The log is unharmed.")
    else:
        raise error
    return StoreError.exit_code


def run_command(signals: object) -> NoReturn:
    """A command that runs tasks needs the `Signals` of a supervised process."""
    as_flags.set(True)
    for fd in (0, 1, 2):  # if one were closed, the log could take its number and be printed into
        try:
            os.fstat(fd)
        except OSError:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    sys.stdout = open(1, "w", encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stderr = sys.stderr or open(2, "w")  # noqa: SIM115
    try:
        code = root(prog_name="fourstate", obj=signals)
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else 1
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # freeing a large batch piece by piece is slow
