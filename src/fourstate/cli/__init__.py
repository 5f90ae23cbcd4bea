"""The command. It parses, calls the layers below, and renders."""

import sys


def main() -> None:
    if sys.platform == "win32":
        print("fourstate needs Linux or macOS. On Windows, run it under WSL (`wsl --install`).", file=sys.stderr)
        raise SystemExit(2)
    from fourstate.cli.root import run_command

    run_command()
