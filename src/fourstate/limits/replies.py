"""What a server said, read from a client's exception by its shape, so that no client has to be imported."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from types import FunctionType
from typing import Any

from msgspec import Struct

from fourstate.limits.reports import REPORT_CHARS

# Where clients keep each thing: attributes, or keys of a mapping, from the exception down.
_STATUS_PATHS = (
    "status_code",
    "http_status",
    "status",
    "code",
    "response.status_code",
    "response.status",
    "raw_response.status_code",
    "resp.status",
    "response.ResponseMetadata.HTTPStatusCode",
)
_HEADER_PATHS = (
    "headers",
    "response.headers",
    "raw_response.headers",
    "litellm_response_headers",
    "resp",
    "response.ResponseMetadata.HTTPHeaders",
)
_CODE_PATHS = ("code", "error_code", "response.Error.Code")
_BODY_PATHS = ("body", "json_body", "details", "response.text", "content")
_FIRST_STEPS = frozenset(path.split(".")[0] for path in (*_STATUS_PATHS, *_HEADER_PATHS, *_CODE_PATHS, *_BODY_PATHS))


class Reply(Struct, frozen=True):
    status: int | None  # of HTTP
    code: str  # the API's own name for the error
    body: str
    headers: dict[str, str]  # by their names in lower case


def reply_in(error: BaseException) -> Reply:
    if not _may_hold_reply(error):
        return Reply(status=_status_in_words(error), code="", body="", headers={})
    status = status_in(error)
    codes = (_follow(error, path) for path in _CODE_PATHS)
    return Reply(
        status=status,
        code=next((code for code in codes if isinstance(code, str)), ""),
        body=_body_of(error) if status is None or status >= 400 else "",
        headers=_headers_of(error),
    )


def status_in(error: BaseException) -> int | None:
    # A mail server's codes look like HTTP's, and mean other things.
    return None if is_from_mail_server(error) else _status_of(error)


def class_names(error: BaseException) -> frozenset[str]:
    error_class: type = type(error)
    return _names_in(error_class)


@lru_cache
def _names_in(error_class: type) -> frozenset[str]:
    return frozenset(kind.__name__ for kind in error_class.__mro__)


def _may_hold_reply(error: BaseException) -> bool:
    """False for most errors that are no client's, which spares them the search."""
    error_class: type = type(error)
    return not _FIRST_STEPS.isdisjoint(vars(error)) or _may_give_reply(error_class)


@lru_cache
def _may_give_reply(error_class: type) -> bool:
    """Whether it has one of the attributes, or a way of its own to look things up."""
    for kind in error_class.__mro__:
        if not vars(kind).keys().isdisjoint((*_FIRST_STEPS, "__getattr__", "__getitem__")):
            return True
        if isinstance(vars(kind).get("__getattribute__"), FunctionType):
            return True
    return False


def is_from_mail_server(error: BaseException) -> bool:
    return "SMTPException" in class_names(error)


def broke_a_stream(error: BaseException) -> bool:
    """Whether the error came inside a reply that had begun well."""
    names = class_names(error)
    if names & {"MidStreamFallbackError", "EventStreamError", "ResponseStreamingError"}:
        return True
    if "API" not in " ".join(names) or names & {"APIConnectionError", "APIResponseValidationError"}:
        return False
    status = _follow(error, "response.status_code")
    # openai's has the request, and no response.
    lacks_response = _follow(error, "request") is not None and _status_of(error) is None
    return status == 200 or lacks_response


def text_of(error: BaseException) -> str:
    try:
        return str(error)[:REPORT_CHARS]
    except Exception:
        return ""


def _status_of(error: BaseException) -> int | None:
    for path in _STATUS_PATHS if _may_hold_reply(error) else ():
        status = _follow(error, path)
        if isinstance(status, int) and 100 <= status <= 599:
            return int(status)
    return _status_in_words(error)


def _status_in_words(error: BaseException) -> int | None:
    """When urllib3 has used up its retries, it keeps no reply, and only says what the last status was."""
    if type(error).__name__ != "ResponseError":
        return None
    found = re.fullmatch(r"too many (\d{3}) error responses", str(error))
    return int(found[1]) if found else None


def _body_of(error: BaseException) -> str:
    for path in _BODY_PATHS:
        body = _follow(error, path)
        if body is not None and isinstance(body, str | bytes | Mapping | list) and len(body):
            return str(body)[:REPORT_CHARS]
    return ""


def _headers_of(error: BaseException) -> dict[str, str]:
    headers: dict[str, str] = {}
    for path in _HEADER_PATHS:
        if (found := _follow(error, path)) is not None:
            with suppress(AttributeError, TypeError, ValueError):
                headers |= {str(name).lower(): str(value) for name, value in found.items()}
    return headers


def _follow(error: BaseException, path: str) -> Any:
    found: Any = error
    try:
        for step in path.split("."):
            found = found[step] if isinstance(found, Mapping) else getattr(found, step, None)
            if found is None:
                break
    except Exception:  # a property may raise anything, as httpx's do for a body that was not read
        return None
    return found
