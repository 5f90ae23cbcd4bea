"""Output without the codes that only tell a terminal how to draw it."""

from __future__ import annotations

import re

_ESCAPE = r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))"


def without_colours(text: str) -> str:
    return re.sub(_ESCAPE, "", text) if "\x1b" in text else text
