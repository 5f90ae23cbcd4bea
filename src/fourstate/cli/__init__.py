"""The command. It parses, calls the layers below, and renders."""

from __future__ import annotations

import gc
import os
import sys

_RUN_TASKS = ("run", "resume", "retry")


def main() -> None:
    if os.name == "nt":
        print("fourstate needs Linux or macOS. On Windows, run it under WSL (`wsl --install`).", file=sys.stderr)
        raise SystemExit(2)
    if sys.getfilesystemencoding() != "utf-8":  # a value must reach its task as the same bytes in any locale
        from fourstate.system.forking import begin_again_in_utf8

        begin_again_in_utf8()
    gc.set_threshold(100_000)  # a large batch is millions of objects, and hardly a cycle
    subcommand = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    if subcommand in _RUN_TASKS:
        os._exit(_in_child())
    _carry_out()


def _in_child() -> int:
    """The fork comes before all but a few imports: it costs 5 ms more once click is loaded."""
    from fourstate.system.signals import supervise

    try:
        code = supervise(_carry_out)
    except OSError as error:
        from fourstate.cli.root import explain

        return explain(error)
    if code >= 0:
        return code
    from fourstate.cli.common import say

    say(f"The runner was killed (signal {-code}). Its tasks may still be running: see `fourstate status`.")
    return 128 - code


def _carry_out(signals: object = None) -> int:
    """It never returns."""
    from fourstate.cli.root import run_command

    run_command(signals)
