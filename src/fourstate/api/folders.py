"""The folder that a batch runs in, where its commands and scripts expect to be."""

from __future__ import annotations

import os
from collections.abc import Callable

from fourstate.errors import UsageError


def enter(folder: str, say: Callable[[str], None]) -> None:
    """It moves the whole process, so it is for the command alone."""
    try:
        if os.path.samefile(folder, "."):
            return
        os.chdir(folder)
    except OSError as error:
        raise UsageError(
            f"This batch runs in {folder}, which cannot be entered: {error.strerror}. Nothing ran. "
            "If it has moved, type the `run` command again in its new place."
        ) from None
    os.environ["PWD"] = folder
    say(f"Working in {folder}, where this batch runs.")
