"""Keys and passwords in text, known by their shape, by the name that they follow, or by a variable that holds them."""

from __future__ import annotations

import re
from collections.abc import Mapping

HIDDEN = "[hidden]"
_SHORTEST_KEY = 8
_SHORTEST_MATCH = len("pwd=x")

_PASSWORD = r"pass(?:word|wd|phrase)|_pwd"
_KEY = r"secret|token|credentials?|(?:api|access|auth|private|secret|subscription)[_-]?key|(?-i:_KEY)|[?&](?:key|sig)"
_WHICH = r"(?:_(?:BASE|PROD|DEV|\d))?"  # as in API_KEY_2. Other endings, as in TOKEN_URL, name something else
_SECRET_NAME = rf"(?i)(?:{_PASSWORD}|{_KEY}|(?-i:_PASS|SSHPASS|_PW|_PAT)){_WHICH}\Z"
_KEY_TO_DATA = rf"(?:^|_)(?:SORT|GROUP|JOIN|FOREIGN|PARTITION|LOOKUP|CACHE|OBJECT|ISSUE|TEXT|LABEL)_KEY{_WHICH}\Z"
_VENDORS = (
    "sk", "rk", "gsk", "xai", "pplx", "hf", "r8", "npm", "pypi", "glpat", "gho", "ghp", "ghs", "ghu", "ghr",
    "github_pat", "xoxa", "xoxb", "xoxe", "xoxp", "xoxr", "xoxs", "xapp", "whsec", "GOCSPX", "dop_v1",
)  # fmt: skip
_DOTTED_VENDORS = ("AIza", "ya29.", "SG.", "hvs.")
_VENDOR = f"(?:{'|'.join(_VENDORS)})[-_]"
_DOTTED_VENDOR = "|".join(map(re.escape, _DOTTED_VENDORS))

# In each pattern, the last group that matches is the secret. Runs are bounded, so that time stays linear.
_IN_A_URL = r""":\\?/\\?/[^\s/:"]{0,200}:([^\s/"]{1,200})@"""
_BY_SHAPE = rf"""
    (?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%20))(
        {_VENDOR}
        (?=[\w-]{{0,300}}?[A-Za-z0-9]{{12}})(?=[\w-]{{0,300}}?[A-Z0-9])[\w-]{{16,}}
      | sk-(?:ant|proj|live|test)-[\w-]{{8,}}
      | (?:AKIA|ASIA)[A-Z0-9]{{16}}\b
      | (?:{_DOTTED_VENDOR})(?:[\w-]{{22}}\.)?[\w-]{{30,}}
      | eyJ[\w-]{{8,2000}}\.eyJ[\w-]{{8,}}\.[\w-]*
    )
  | -----BEGIN[A-Z ]{{0,20}}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----((?:(?!-----END)[\s\S]){{1,10000}})
  | {_IN_A_URL}
  | ://([A-Za-z0-9]{{20,200}})@
  | ://hooks\.slack\.com/services/\w{{1,20}}/\w{{1,20}}/(\w{{20,}})
"""
_IS_GIVEN = r"""\\?["']?\]?[ ]{0,2}(?:=>|[=:])[ ]{0,2}"""  # between a name and its value
_OPENING = r"""\\?["']"""
_LIKE_A_KEY = r"(?=[\w.~+/=%-]{0,200}?\d)(?=[\w.~+/=%-]{0,200}?[a-z])([\w.~+/=%-]{8,})"
_UP_TO_AN_OPTION = r"""(?:[^\n|;&]{0,300}?)[ ]["']?"""  # in a line of shell, or in a list of its words
_THEN_ITS_VALUE = r"""(?:["'],)?[ =]?["']?"""
_TYPED_WORD = r"""([^\s"'$`{,\]][^\s"'`]{0,200})"""
_GETTING = r"""(?:getenv|get|setdefault|env)\(["']\w{0,60}?"""  # up to the end of a variable's name
_THEN_ITS_DEFAULT = r"""["'](?:,[ ]?(?:default=)?|\)[ ]or[ ])["']"""
_BY_NAME = rf"""
    (?:bearer|basic)[ ](?!\w{{1,40}}=\w){_LIKE_A_KEY}
  | (?:{_KEY}|api[ ]key|accountkey|-signature){_WHICH}{_IS_GIVEN}(?:{_OPENING})?{_LIKE_A_KEY}
  | authorization{_IS_GIVEN}(?:{_OPENING})?(?:[a-z]{{3,10}}[ ])?{_LIKE_A_KEY}
  | cookie:[ ]\w{{1,40}}={_LIKE_A_KEY}
  | --[a-z-]{{0,20}}(?:key|token|secret|password)(?:[ ]|["'],[ ]?["']){_LIKE_A_KEY}
  | (?:{_PASSWORD}){_WHICH}{_IS_GIVEN}{_OPENING}([^\s"'\\&,;)$][^"'\\\n]{{0,200}})(?={_OPENING})
  | (?:{_PASSWORD}|(?-i:_PASS|\b[Pp]wd)){_WHICH}(?:{_IS_GIVEN}{_OPENING}|=)([^\s"'\\&,;)$]{{1,200}})
  | (?:{_PASSWORD})(?::?[ ]|>){_LIKE_A_KEY}
  | {_GETTING}(?:{_PASSWORD}|(?-i:_PASS)){_WHICH}{_THEN_ITS_DEFAULT}([^"'\\\n]{{1,200}})
  | {_GETTING}(?:{_KEY}){_WHICH}{_THEN_ITS_DEFAULT}{_LIKE_A_KEY}
  | \bcurl\b{_UP_TO_AN_OPTION}(?-i:-u|--user|-U|--proxy-user){_THEN_ITS_VALUE}[^\s:"']{{0,100}}:{_TYPED_WORD}
  | \b(?:mysql|mariadb)[a-z-]{{0,10}}{_UP_TO_AN_OPTION}(?-i:-p)["']?{_TYPED_WORD}
  | \bsshpass["',]{{0,2}}[ ]["']?-p{_THEN_ITS_VALUE}{_TYPED_WORD}
"""
_SECRET = f"(?x){_BY_SHAPE}|(?i:{_BY_NAME})"  # slow to compile, so that waits until it is needed
_SETTING = r"""(?m)^[ \t]*(?:export +)?["']?([\w.-]{1,100})["']?[ \t]*[=:][ \t]*\S+$"""
# One of these is in every match. Looking for them first is much quicker than the pattern.
_SIGNS_OF_A_SHAPE = (*_DOTTED_VENDORS, "eyJ", "AKIA", "ASIA", "-----BEGIN", ":/", ":\\/")
_SIGNS_OF_A_VENDOR = {mark: tuple(vendor + mark for vendor in _VENDORS) for mark in "-_"}
_SIGNS_OF_A_NAME = (
    "key", "token", "secret", "credential", "?sig", "&sig", "-sig", "pass", "pwd", "bearer ", "basic ", "authoriz",
    "cookie", "curl", "mysql", "mariadb",
)  # fmt: skip


def is_secret_name(name: str) -> bool:
    """Whether a variable or a field of this name holds a key or a password, as OPENAI_API_KEY does."""
    return re.search(_SECRET_NAME, name) is not None and not re.search(_KEY_TO_DATA, name)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """The longest come first, since one may hold another."""
    values = {value for name, value in environment.items() if is_secret_name(name)}
    addresses = (value for value in environment.values() if "://" in value and "@" in value)
    values.update(password for address in addresses for password in re.findall(_IN_A_URL, address))
    return sorted((value for value in values if len(value) >= _SHORTEST_KEY), key=len, reverse=True)


def hide_secrets(text: str, known: list[str] | None = None) -> str:
    """`text` without what looks like a secret, and without the `known` ones."""
    for secret in known or ():
        text = text.replace(secret, HIDDEN)
    return re.sub(_SECRET, _hidden, text) if _may_hold_a_secret(text) else text


def _may_hold_a_secret(text: str) -> bool:
    if len(text) < _SHORTEST_MATCH:
        return False
    return (
        _has_any(text.casefold(), _SIGNS_OF_A_NAME)
        or _has_any(text, _SIGNS_OF_A_SHAPE)
        or any(mark in text and _has_any(text, signs) for mark, signs in _SIGNS_OF_A_VENDOR.items())
    )


def _has_any(text: str, signs: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, signs))


def without_secret_settings(text: str) -> str:
    """A file of settings, less the value of each whose name says that it is a secret, however short that is."""
    return re.sub(_SETTING, lambda line: line[1] if is_secret_name(line[1]) else line[0], text)


def _hidden(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + HIDDEN + found.string[end : found.end()]
