"""Read API clients' exceptions by their class names, so that no client has to be imported."""

from collections.abc import Iterator

from fourstate.core.limits import LimitHit

_LLM_CLIENTS = frozenset({"openai", "anthropic"})
_CHAIN_LENGTH = 50

# httpx (and httpcore), requests, urllib3, aiohttp, http.client and the built-ins.
_CUT_OFF = frozenset(
    {"TimeoutError", "TimeoutException", "Timeout", "ConnectionError", "NetworkError", "RemoteProtocolError"}
    | {"ProtocolError", "ChunkedEncodingError", "IncompleteRead", "SSLEOFError"}
    | {"ClientConnectionError", "ClientPayloadError"}
)
_NEVER_CONNECTED = frozenset(
    {"ConnectionRefusedError", "gaierror", "SSLCertVerificationError", "ConnectError", "ConnectTimeout"}
    | {"PoolTimeout", "ConnectTimeoutError", "ClientConnectorError", "ConnectionTimeoutError"}
)


def from_exception(error: BaseException, now: float) -> LimitHit | None:
    """The limit behind an error of the openai or anthropic package, or behind one raised from it."""
    if not isinstance(error, Exception):
        return None
    for link in _chain(error):
        if (name := _client_class(link)) and (hit := _read(link, name, now)):
            return hit
        if name and not isinstance(error, ExceptionGroup):
            break  # a later call failed for another reason
    return None


def may_have_been_sent(error: BaseException) -> bool:
    """Whether this is a timeout or a lost connection, after which a request may have been carried out."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(may_have_been_sent, error.exceptions))
    cut_off = False
    for link in _chain(error):
        names = {cls.__name__ for cls in type(link).__mro__}
        if _client_class(link):
            # These clients retry inside, so even a refusal may follow a request that got through.
            return cut_off or "APIConnectionError" in names
        if names & _NEVER_CONNECTED:
            return False
        if isinstance(link, BaseExceptionGroup):
            return cut_off or may_have_been_sent(link)
        if cut_off and isinstance(link, ConnectionError | TimeoutError):
            break  # the root of this failure; anything behind it is an earlier one
        cut_off = cut_off or bool(names & _CUT_OFF)
        if cut_off and type(link).__module__ == "builtins":
            break
    return cut_off


def _chain(error: BaseException) -> Iterator[BaseException]:
    """The error and those that it wraps, outermost first."""
    links = [error]
    for link in links:
        yield link
        inner = [link.__cause__ or (None if link.__suppress_context__ else link.__context__)]
        if isinstance(link, BaseExceptionGroup):
            inner += link.exceptions
        if len(links) < _CHAIN_LENGTH:
            links += [wrapped for wrapped in inner if wrapped is not None]


def _client_class(error: BaseException) -> str | None:
    """The nearest class that the error has from an LLM client, as in "openai.RateLimitError"."""
    for cls in type(error).__mro__:
        if (package := cls.__module__.partition(".")[0]) in _LLM_CLIENTS:
            return f"{package}.{cls.__name__}"
    return None


def _read(error: BaseException, name: str, now: float) -> LimitHit | None:
    from fourstate.work.limits.reports import read_report
    from fourstate.work.limits.resets import read_reset

    status = getattr(error, "status_code", None)
    hit = read_report(
        f"{name}: {error} {getattr(error, 'body', None) or ''}", now, headline=str(error), status=status
    )
    if hit is None or (hit.kind == "rate" and status in (400, 404, 413, 422)):
        return None  # a complaint about the request may quote the request
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    for header, unit in (("retry-after-ms", "ms"), ("retry-after", "")):
        if (value := headers.get(header)) and (stated := read_reset(f"{value}{unit}", now)):
            return LimitHit(hit.kind, hit.message, stated)
    return hit
