"""Tell from any client's exception whether a call met a limit, or may have been carried out unseen."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from fourstate.core.limits import LimitHit, LimitKind
from fourstate.limits import wordings
from fourstate.limits.replies import (
    Reply,
    broke_a_stream,
    class_names,
    is_from_mail_server,
    reply_in,
    status_in,
    text_of,
)
from fourstate.limits.reports import is_dropped, is_googles_daily_quota, is_signed, message_of, read_report

# The request got at least as far as a proxy, which gave up on the server behind it.
TIMEOUT_STATUSES = (408, 504, 524, 598)
_BROKEN_GATEWAY_STATUSES = (499, 502, 520)
# A complaint about the request may quote the request.
_COMPLAINT_STATUSES = (400, 404, 413, 422)

_CUT_OFF = {
    # the standard library
    *("TimeoutError", "IncompleteRead", "SSLEOFError", "SMTPServerDisconnected"),
    # httpx and httpcore
    *("TimeoutException", "NetworkError", "RemoteProtocolError"),
    # requests, urllib3 and botocore
    *("Timeout", "ProtocolError", "ChunkedEncodingError", "ConnectionClosedError", "IncompleteReadError"),
    # aiohttp
    *("ClientConnectionError", "ClientPayloadError"),
}
_SYSTEM_MODULES = ("builtins", "socket", "ssl")
_NEVER_CONNECTED = {
    *("ConnectionRefusedError", "gaierror", "SSLCertVerificationError", "SMTPConnectError"),
    *("ConnectError", "ConnectTimeout", "PoolTimeout"),
    *("ConnectTimeoutError", "EndpointConnectionError"),
    *("ClientConnectorError", "ConnectionTimeoutError"),
}


def from_exception(error: BaseException, now: float) -> LimitHit | None:
    """The limit behind a client's error, or behind one that was raised from it."""
    if not isinstance(error, Exception):
        return None
    for chain in chains(error):
        for link in chain:
            reply = reply_in(link)
            if hit := _limit_in(link, reply, now):
                return hit
            if reply.status:
                break  # the outermost reply decides: a call made after the limit may have failed for another reason
    return None


def may_have_been_sent(error: BaseException) -> bool:
    """Whether this is a timeout, a lost connection or a broken stream, so a request may have been carried out."""
    return any(map(_was_cut_off, chains(error)))


def timed_out(error: BaseException) -> bool:
    for chain in chains(error):
        for link in chain:
            if any("Timeout" in name for name in class_names(link)) or status_in(link) in TIMEOUT_STATUSES:
                return True
    return False


def never_connected(error: BaseException) -> bool:
    """Whether the last try of a call ended before there was a connection to send it on."""
    for link in next(chains(error)):
        names = class_names(link)
        if names & _NEVER_CONNECTED:
            return True
        if names & _CUT_OFF:
            return False
    return False


def chains(error: BaseException) -> Iterator[list[BaseException]]:
    """The error and those that it wraps, outermost first: one chain for each member of a group."""
    if not _wrapped_by(error):
        yield [error]
        return
    unfinished = [[error]]
    seen = {id(error)}
    while unfinished:
        chain = unfinished.pop()
        unseen = [inner for inner in _wrapped_by(chain[-1]) if id(inner) not in seen]
        seen.update(map(id, unseen))
        unfinished += [[*chain, inner] for inner in reversed(unseen)]
        if not unseen:
            yield chain


def _wrapped_by(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return list(error.exceptions)
    context = error.__context__  # `from None` tidies a traceback, and does not undo a request
    reason = vars(error).get("reason")  # where urllib keeps it
    return [inner for inner in (error.__cause__, context, reason) if isinstance(inner, BaseException)][:1]


def _was_cut_off(chain: list[BaseException]) -> bool:
    suspected = False
    for at, link in enumerate(chain):
        names = class_names(link)
        status = status_in(link)
        if "APIConnectionError" in names and hasattr(link, "body"):
            # openai and anthropic retry inside one call, so even a refusal may follow a request that got through.
            return True
        if names & _NEVER_CONNECTED:
            return _was_cut_off(_earlier_failure(chain[at:]))
        if names & _CUT_OFF or isinstance(link, ConnectionError) or broke_a_stream(link):
            return True
        if status in TIMEOUT_STATUSES or status in _BROKEN_GATEWAY_STATUSES:
            return True
        # These wrap a refused connection and a dropped one alike. LiteLLM calls both a server's error.
        if names & {"ConnectionError", "APIConnectionError"} or (status == 500 and is_dropped(text_of(link))):
            suspected = True
    return suspected


def _earlier_failure(chain: list[BaseException]) -> list[BaseException]:
    """A client's errors lead down to one from the system. Any beyond that were being handled when it was called."""
    for at, link in enumerate(chain, 1):
        if isinstance(link, OSError) and type(link).__module__ in _SYSTEM_MODULES and link.__cause__ is None:
            return chain[at:]
    return []


@lru_cache
def _kind_named_by(class_name: str, code: str) -> LimitKind | None:
    return wordings.kind_of(f"{class_name} ({code})")


def _limit_in(error: BaseException, reply: Reply, now: float) -> LimitHit | None:
    # None of Python's own classes is named for a limit, and the wordings are slow to load.
    may_be_named = reply.code or type(error).__module__ != "builtins"
    named_kind = _kind_named_by(type(error).__name__, reply.code) if may_be_named else None
    from_server = reply.status or is_from_mail_server(error) or broke_a_stream(error)
    if not (from_server or named_kind):
        return None
    name = f"{type(error).__module__.partition('.')[0]}.{type(error).__name__}"
    said = text_of(error)
    report = f"{name}: ({reply.code}) {said} {reply.body}"
    status = 429 if _is_refused_by_headers(reply) else reply.status
    # An API may use everyday words about its own business, such as a customer's credit limit.
    if not (
        named_kind or status in wordings.statuses() or is_from_mail_server(error) or is_signed(report, failed=False)
    ):
        return None
    hit = read_report(report, now, headline=said, status=status)
    if hit is None or (hit.kind == "rate" and status in _COMPLAINT_STATUSES and not named_kind):
        return None
    if reply.body:
        hit = replace(hit, message=message_of(f"{said} {reply.body}", said) or hit.message)
    if hit.kind == "auth" or is_googles_daily_quota(report):
        return hit
    return replace(hit, resets_at=stated_reset(error, reply, now) or hit.resets_at)


def _is_refused_by_headers(reply: Reply) -> bool:
    """GitHub, for one, reports its rate limits as 403."""
    return reply.status == 403 and ("retry-after" in reply.headers or reply.headers.get("x-ratelimit-remaining") == "0")


def stated_reset(error: BaseException, reply: Reply, now: float) -> float | None:
    from fourstate.limits.resets import read_reset

    headers = reply.headers
    stated = [
        f"{headers.get('retry-after-ms')}ms",
        headers.get("retry-after"),
        str(vars(error).get("retry_after")),
        headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset"),
    ]
    moments = (read_reset(value, now) for value in stated if value)
    return next(filter(None, moments), None)
