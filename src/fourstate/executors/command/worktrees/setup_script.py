"""Runs the --setup script in a new tree. It blocks, so it is for a side thread."""

from __future__ import annotations

from tempfile import TemporaryFile

from fourstate.core.spelling import option
from fourstate.executors.command.command_lines import Launch
from fourstate.executors.command.exits import describe_exit, last_line
from fourstate.executors.command.phases import CommandAttempt
from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.spawning import run_to_end

PATIENCE = 3600


def run_setup(launch: Launch, attempt: CommandAttempt) -> None:
    """Raises if it fails, so that the task stays one that never began."""
    env = attempt.env | {TOKEN_VARIABLE.encode(): attempt.token.encode()}
    argv = [*launch.skipped_shell, *launch.argv]  # beside a setup, a shell's start costs nothing
    with TemporaryFile() as output:  # not a pipe, which a server that it starts would keep open
        code = run_to_end(argv, folder=attempt.folder, env=env, output=output, seconds=PATIENCE)
        if code is None:
            raise OSError(f"{option('setup')} took more than an hour")
        if code:
            output.seek(0)
            raise OSError(f"{option('setup')} failed with {describe_exit(code)}: {last_line(output.read())}")
