"""The command. It parses, calls the layers below, and renders."""

import gc
import os
import sys


def main() -> None:
    if os.name == "nt":
        print("fourstate needs Linux or macOS. On Windows, run it under WSL (`wsl --install`).", file=sys.stderr)
        raise SystemExit(2)
    if sys.getfilesystemencoding() != "utf-8":  # a value must reach its task as the same bytes in any locale
        from fourstate.system.forking import begin_again_in_utf8

        begin_again_in_utf8()
    gc.set_threshold(100_000)  # a large batch is millions of objects, and hardly a cycle
    from fourstate.cli.root import run_command
    from fourstate.core.spelling import as_flags

    as_flags.set(True)
    run_command()
