"""Errors from the packages of the `sdks` extra. Each is pointed at loopback, with a made-up key and no retries."""

import asyncio
import json
import os
import socket
import time

import pytest
from scripted_server import ScriptedServer

from fourstate.executors.python.calls import CallReader

pytestmark = pytest.mark.soak
HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture(autouse=True)
def nothing_but_loopback(monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def server():
    server = ScriptedServer()
    yield server
    server.close()


def with_requests(url):
    import requests

    requests.post(url).raise_for_status()


def with_httpx(url):
    import httpx

    httpx.post(url).raise_for_status()


def with_aiohttp(url):
    import aiohttp

    async def call():
        async with aiohttp.ClientSession(raise_for_status=True) as session, session.post(url) as response:
            await response.read()

    asyncio.run(call())


def with_google_genai(url, stream=False):
    from google import genai

    with genai.Client(api_key="made-up", vertexai=False, http_options={"base_url": url}) as client:
        create = client.models.generate_content_stream if stream else client.models.generate_content
        list(create(model="m", contents="hello"))


def with_mistralai(url):
    from mistralai.client import Mistral

    Mistral(api_key="made-up", server_url=url).chat.complete(model="m", messages=HELLO)


def with_stripe(url):
    import stripe

    stripe.enable_telemetry = False
    client = stripe.StripeClient("made-up", base_addresses={"api": url}, max_network_retries=0)
    client.v1.customers.create()


def with_boto3(url):
    import boto3
    from botocore.config import Config

    client = boto3.client(
        "bedrock-runtime",
        endpoint_url=url,
        region_name="us-east-1",
        aws_access_key_id="made-up",
        aws_secret_access_key="made-up",
        config=Config(retries={"total_max_attempts": 1}),
    )
    client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "hello"}]}])


def with_litellm(url, stream=False, model="openai/m"):
    import litellm

    litellm.telemetry = False
    reply = litellm.completion(model, HELLO, api_base=url, api_key="made-up", max_retries=0, stream=stream)
    list(reply)


def with_litellm_for_anthropic(url):
    with_litellm(url, model="anthropic/m")


CLIENTS = [
    with_requests,
    with_httpx,
    with_aiohttp,
    with_google_genai,
    with_mistralai,
    with_stripe,
    with_boto3,
    with_litellm,
    with_litellm_for_anthropic,
]


def outcome_of(call, url, **options):
    try:
        call(url, **options)
    except Exception as error:
        return CallReader(limit_acted=False).raised(error)
    pytest.fail("the call succeeded")


def refusal(status, headers=(), **error):
    return status, dict(headers), json.dumps({"error": {"code": status, "message": "No", **error}})


@pytest.mark.parametrize("call", CLIENTS)
def test_a_429_is_a_rate_limit_that_ends_when_the_server_says(server, call):
    server.reply = refusal(429, {"Retry-After": "40"})
    hit = outcome_of(call, server.url).limit
    assert (hit.kind, hit.acted) == ("rate", False)
    assert hit.resets_at == pytest.approx(time.time() + 40, abs=3)


@pytest.mark.parametrize("call", CLIENTS)
def test_what_may_have_acted_is_interrupted(server, call):
    cut_short = (200, {"content-length": 999}, "{")
    for server.reply in (refusal(408), refusal(504), refusal(524), None, cut_short):
        outcome = outcome_of(call, server.url)
        assert (outcome.state, outcome.limit) == ("interrupted", None), server.reply


@pytest.mark.parametrize("call", CLIENTS)
def test_an_ordinary_error_is_failed(server, call):
    for server.reply in (refusal(400), refusal(404), refusal(500)):
        assert outcome_of(call, server.url).state == "failed", server.reply


@pytest.mark.parametrize("call", CLIENTS[:-2])
def test_a_connection_that_was_never_made_is_failed(call):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert outcome_of(call, f"http://127.0.0.1:{deaf.getsockname()[1]}").state == "failed"


@pytest.mark.parametrize("call", [with_google_genai, with_litellm])
def test_a_stream_that_broke_is_held(server, call):
    first = {"id": "1", "candidates": [], "choices": [{"index": 0, "delta": {"content": "Half"}}]}
    begun = f"data: {json.dumps(first)}\n\n"
    error = f"data: {refusal(500)[2]}\n\n"
    for length, body in ((999, begun), (len(begun + error), begun + error)):
        server.reply = (200, {"content-type": "text/event-stream", "content-length": length}, body)
        outcome = outcome_of(call, server.url, stream=True)
        assert outcome.state == "interrupted" and (outcome.limit is None or outcome.limit.acted), body


def test_each_vendors_own_codes(server):
    server.reply = (400, {"x-amzn-errortype": "ThrottlingException"}, '{"message": "Slow"}')
    assert outcome_of(with_boto3, server.url).limit.kind == "rate"
    server.reply = refusal(400, type="budget_exceeded", message="Budget has been exceeded! Current cost: 2")
    assert outcome_of(with_litellm, server.url).limit.kind == "cap"
    server.reply = refusal(402, type="card_error", code="expired_card")
    assert outcome_of(with_stripe, server.url).state == "failed"
    server.reply = refusal(429, details=[{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "1s"}])
    assert outcome_of(with_google_genai, server.url).limit.kind == "cap"


@pytest.mark.parametrize("first", [with_requests, with_httpx])
@pytest.mark.parametrize("fallback", [with_requests, with_httpx, with_aiohttp])
def test_a_fallback_that_never_connects_leaves_the_first_call_as_it_was(server, first, fallback):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{deaf.getsockname()[1]}"

        def call(url):
            try:
                first(url)
            except Exception:
                fallback(nowhere)

        server.reply = None
        assert outcome_of(call, server.url).state == "interrupted"
        assert outcome_of(call, nowhere).state == "failed"


@pytest.mark.parametrize(
    ("status", "state", "is_a_limit"), [(429, "interrupted", True), (504, "interrupted", False), (500, "failed", False)]
)
def test_a_status_counts_after_urllib3_has_used_up_its_retries(server, status, state, is_a_limit):
    import requests
    from urllib3 import Retry

    def call(url):
        retries = Retry(total=1, status_forcelist=[status], allowed_methods=None)
        with requests.Session() as session:
            session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
            session.post(url)

    server.reply = refusal(status)
    outcome = outcome_of(call, server.url)
    assert (outcome.state, outcome.limit is not None) == (state, is_a_limit)
