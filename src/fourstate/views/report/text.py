"""Users' text on its way into the page. The page gets passed around, so keys and passwords stay out of it."""

from __future__ import annotations

import os
import re

from fourstate.core.colours import without_colours
from fourstate.core.secrets import hide_secrets, secrets_in
from fourstate.views.words import one_line, plain

# Where an output's start was cut off, its first word may be the end of a key, which has no shape to be known by.
_AFTER_A_CUT = r"(\[the last [\d,]+ of [\d,]+ bytes\]\n(?: *│ )?)[\w.+/=-]{1,200}"
# Where the end was cut off, so was the @ by which a URL's password is known.
_URL_BEFORE_A_CUT = r"(://[^\s/:]{0,200}:)[^\s/@…]{1,200}(?=…)"
_SPELLED_OUT_COLOUR = r"\\(?:x|u00)1b\[[\d;]{0,40}m"  # in JSON, or in text that was made safe for a terminal
_LONGEST_KEY = 300
_KNOWN = secrets_in(os.environ)


def for_page(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if "[the last " in text:
        text = re.sub(_AFTER_A_CUT, r"\1…", text)
    return plain(without_secrets(text)).rstrip()


def line_for_page(text: str, width: int | None = None) -> str:
    if width is not None:
        text = text[: width + _LONGEST_KEY]
    return one_line(without_secrets(text), width)


def without_secrets(text: str) -> str:
    """A colour between a name and its value would keep that from being known."""
    if "1b[" in text:
        text = re.sub(_SPELLED_OUT_COLOUR, "", text)
    text = hide_secrets(without_colours(text), _KNOWN)
    return re.sub(_URL_BEFORE_A_CUT, r"\1", text) if "://" in text else text
