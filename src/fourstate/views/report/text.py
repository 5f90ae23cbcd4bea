"""Users' text on its way into the page. The page gets passed around, so keys and passwords stay out of it."""

import os
import re

from fourstate.core.secrets import hide_secrets, secrets_in
from fourstate.views.words import one_line, plain

# Where an output's start was cut off, its first word may be the end of a key, which has no shape to be known by.
_AFTER_A_CUT = r"(\[the last [\d,]+ of [\d,]+ bytes\]\n(?: *│ )?)[\w.+/=-]{1,200}"
_LONGEST_KEY = 300
_KNOWN = secrets_in(os.environ)


def for_page(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if "[the last " in text:
        text = re.sub(_AFTER_A_CUT, r"\1…", text)
    return plain(hide_secrets(text, _KNOWN)).rstrip()


def line_for_page(text: str, width: int | None = None) -> str:
    if width is not None:
        text = text[: width + _LONGEST_KEY]
    return one_line(hide_secrets(text, _KNOWN), width)
