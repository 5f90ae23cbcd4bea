"""The user's openai or anthropic client, sync or async, with its retries turned off."""

from __future__ import annotations

from collections.abc import Callable
from inspect import isawaitable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fourstate.errors import UsageError
from fourstate.executors.request.endpoints import Endpoint, Provider

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_RESOURCES = {
    Endpoint.CHAT: lambda sdk: sdk.chat.completions,
    Endpoint.RESPONSES: lambda sdk: sdk.responses,
    Endpoint.EMBEDDINGS: lambda sdk: sdk.embeddings,
    Endpoint.MESSAGES: lambda sdk: sdk.messages,
}


class SdkClient:
    event_loop: AbstractEventLoop  # that of an async client, set by whoever awaits the run

    def __init__(self, given: Any, timeout: float | None = None) -> None:
        """The copy shares the given client's connections, and the given one is left as it was."""
        provider = provider_of(given)
        if provider is None:
            raise UsageError(
                f"The client cannot be {type(given).__name__}: give one of the openai or anthropic package, such as "
                "openai.OpenAI(). For any other, write a function and use map()."
            )
        self.provider = provider
        self.is_async = any(kind.__name__ == "AsyncAPIClient" for kind in type(given).__mro__)
        limits: dict[str, Any] = {} if timeout is None else {"timeout": timeout}
        self.sdk = given.with_options(max_retries=0, **limits)
        address = urlsplit(str(given.base_url))
        self.url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rstrip("/")
        """Without any password or query, so a log may hold it."""

    def creator(self, endpoint: Endpoint) -> Callable[..., Any]:
        """The endpoint's `create`, in the form that gives the headers and the body as they came."""
        return _RESOURCES[endpoint](self.sdk).with_raw_response.create  # type: ignore[no-any-return]

    def result_of(self, call: Any) -> Any:
        """What a call of the client gives. An async one's is awaited on its event loop, so call from another thread."""
        if not isawaitable(call):
            return call
        import asyncio

        async def awaited() -> Any:
            return await call

        return asyncio.run_coroutine_threadsafe(awaited(), self.event_loop).result()


def provider_of(client: object) -> Provider | None:
    """None unless it is a client of one of the two packages."""
    for kind in type(client).__mro__:
        package = kind.__module__.partition(".")[0]
        if kind.__name__ == "BaseClient" and package in tuple(Provider):
            return Provider(package)
    return None


def from_environment(provider: Provider, url: str) -> SdkClient | None:
    """The package's default client, if it is for this very address. A key is never sent to any other."""
    from importlib import import_module

    try:
        client = SdkClient(import_module(provider).Client())
    except Exception:  # the package is not installed, or has no key
        return None
    return client if client.url == url else None
