"""The kinds of request, and what can be read from a request or a response of each."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, TypeAlias

from fourstate.core.secrets import hide_secrets
from fourstate.errors import UsageError

Request: TypeAlias = Mapping[str, Any]
"""The keywords of a client's `create` call."""
Response: TypeAlias = dict[str, Any]

CLIENT_KEYWORDS = ("extra_headers", "extra_query", "timeout")
"""Those that are for the client itself, and no part of the request's body."""

_OUTPUT_CAPS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_PROMPT_FIELDS = ("messages", "input", "system", "instructions", "tools", "response_format", "text", "output_config")
_ONLY_FOR_EMBEDDINGS = ("dimensions", "encoding_format")
_MEDIA_FIELDS = ("data", "file_data", "file_id", "image_url", "url")
_BYTES_A_TOKEN = 4
_TOKENS_FOR_MEDIA = 1500
_CUT_SHORT = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


class Provider(StrEnum):
    """Whose API a client speaks."""

    OPENAI = "openai"
    ANTHROPIC = "anthropic"


class Endpoint(StrEnum):
    CHAT = "/v1/chat/completions"
    RESPONSES = "/v1/responses"
    EMBEDDINGS = "/v1/embeddings"
    MESSAGES = "/v1/messages"

    @property
    def provider(self) -> Provider:
        return Provider.ANTHROPIC if self == Endpoint.MESSAGES else Provider.OPENAI


def endpoint_named(name: object) -> Endpoint:
    """It may be given as its path, or as the client's attribute."""
    words = str(name).replace(".", "/").replace("_", "/").replace(" ", "/").strip("/").removeprefix("v1/")
    for endpoint in Endpoint:
        if words in (endpoint.name.lower(), endpoint.removeprefix("/v1/")):
            return endpoint
    raise UsageError(f'endpoint cannot be {name!r}: choose "chat", "responses", "embeddings" or "messages".')


def endpoint_of(request: Request, provider: Provider) -> Endpoint:
    if provider == Provider.ANTHROPIC:
        return Endpoint.MESSAGES
    if "messages" in request:
        return Endpoint.CHAT
    if "embed" in request["model"].lower() or any(field in request for field in _ONLY_FOR_EMBEDDINGS):
        return Endpoint.EMBEDDINGS
    # Only embeddings take a list of plain strings.
    given = request.get("input")
    is_list_of_texts = isinstance(given, list | tuple) and bool(given) and isinstance(given[0], str)
    return Endpoint.EMBEDDINGS if is_list_of_texts else Endpoint.RESPONSES


def check_request(id: str, request: object) -> None:
    """Refuse what no endpoint could take, what has no single response, and what a log must not hold."""
    if not isinstance(request, Mapping) or not isinstance(request.get("model"), str):
        raise UsageError(
            f"The request {id!r} names no model, so nothing was sent. "
            'A request is the keywords of a `create` call, as in {"model": "…", "messages": […]}.'
        )
    if not any(field in request for field in ("messages", "input", "prompt")):
        raise UsageError(f'The request {id!r} has neither "messages" nor "input", so nothing was sent.')
    for name, value in (request.get("extra_headers") or {}).items():
        if hide_secrets(header := f"{name}: {value}") != header:
            raise UsageError(
                f"The request {id!r} has a key in its header {name!r}, and requests are kept in the log, so nothing "
                "was sent. Give that header to the client, as default_headers=."
            )
    for field in ("response_format", "text_format", "output_format"):
        if isinstance(request.get(field), type):
            raise UsageError(
                f"The request {id!r} has a class as its {field}, which the client's `parse` takes and `create` does "
                "not, so nothing was sent. Give its JSON schema instead, or call `parse` in a function and use map()."
            )
    for field in ("stream", "background"):
        if request.get(field) is True:
            raise UsageError(f"The request {id!r} has {field}=True, but send() keeps whole responses. Leave it out.")


def keywords_for(request: Request, endpoint: Endpoint) -> Request:
    if endpoint == Endpoint.EMBEDDINGS:
        return {"encoding_format": "float", **request}  # the client would ask for base64
    return request


def output_cap(request: Request) -> int | None:
    """The most tokens that the answer can have, if the request says."""
    for field in _OUTPUT_CAPS:
        if isinstance(cap := request.get(field), int):
            answers = request.get("n")
            return cap * answers if isinstance(answers, int) else cap
    return None


def guess_input_tokens(request: Request) -> float:
    return sum(_guess_tokens(request[field]) for field in _PROMPT_FIELDS if field in request)


def _guess_tokens(part: object) -> float:
    if isinstance(part, str):
        size = len(part) if part.isascii() else len(part.encode(errors="replace"))
        return size / _BYTES_A_TOKEN
    if isinstance(part, Mapping):
        return sum(
            _TOKENS_FOR_MEDIA if _is_media(name, inner) else 1 + _guess_tokens(inner) for name, inner in part.items()
        )
    if isinstance(part, list | tuple):
        return sum(map(_guess_tokens, part))
    return _guess_tokens(vars(part)) if hasattr(part, "model_dump") else 1


def _is_media(name: object, value: object) -> bool:
    return name in _MEDIA_FIELDS and isinstance(value, str)


def was_cut_short(response: Response) -> bool:
    """Whether a limit on tokens ended the answer."""
    reasons = [response.get("stop_reason"), (response.get("incomplete_details") or {}).get("reason")]
    reasons += [choice.get("finish_reason") for choice in response.get("choices") or () if isinstance(choice, dict)]
    return any(reason in _CUT_SHORT for reason in reasons)
