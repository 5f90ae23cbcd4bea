"""`send` at full price, with the real clients and their default settings."""

import asyncio
import socket
from collections import Counter
from functools import partial

import anthropic
import openai
import pytest
from limiters import Bucket, SlidingWindow
from llm_provider import MODEL, PRICES, HangUp, input_tokens, prompt_of, refusal, request_for

import fourstate

only_openai = pytest.mark.parametrize("package", [openai], ids=["openai"])


def requests_for(*prompts):
    return {prompt: request_for(prompt) for prompt in prompts}


def numbered(count):
    return requests_for(*(f"q{number}" for number in range(count)))


def test_each_request_is_billed_once_and_an_edit_shows(provider, client, batch, capsys):
    requests = requests_for("a", "b", "long one")
    low, high = batch.estimate(requests, prices=PRICES)
    assert batch.estimate(requests) == (None, None) and not provider.billed
    report = batch.send(client, requests, prices=PRICES)
    assert "'A'" in str(report.values()[0]) and report.cut_short == ["long one"]
    assert "1 answer was cut short" in capsys.readouterr().err
    assert low < report.spent.usd == pytest.approx(provider.usd) and provider.usd < high
    assert batch.send(client, requests).complete and provider.billed == Counter(requests.keys())
    assert client.max_retries == 2
    requests["a"]["max_tokens"] = 11
    with pytest.raises(fourstate.Changed):
        batch.send(client, requests)


def test_what_each_kind_of_reply_means(provider, package, address, batch):
    refusals = [refusal(status, "overloaded_error") for status in (429, 503, 529)]
    replies = {"bad": refusal(400, "invalid_request_error"), "slow": refusal(504, "timeout")}

    def before(path, body):
        return refusals.pop() if prompt_of(body) == "busy" and refusals else replies.get(prompt_of(body))

    def after(path, body):
        if prompt_of(body) == "dropped":
            raise HangUp

    async def send():
        async with package.AsyncClient(**address) as client:
            return await batch.asend(client, requests_for("fine", "busy", "bad", "slow", "dropped"), prices=PRICES)

    provider.before = before
    provider.after = after
    report = asyncio.run(send())
    assert (report.succeeded, report.failed, report.held) == (["fine", "busy"], ["bad"], ["slow", "dropped"])
    assert provider.billed == Counter(["fine", "busy", "dropped"])


def test_a_quota_pauses_and_holds_nothing(provider, client, batch):
    provider.before = lambda path, body: refusal(429, "insufficient_quota") if len(provider.billed) >= 5 else None
    report = batch.send(client, numbered(20))
    assert (report.stopped, len(report.succeeded), report.held, report.spent.usd) == ("limit", 5, [], None)
    provider.before = lambda path, body: None
    assert batch.send(client, numbered(20), now=True).complete and set(provider.billed.values()) == {1}


@only_openai
def test_endpoints_by_shape_and_typed_values(provider, client, batch):
    paths = []
    provider.before = lambda path, body: paths.append(path)
    requests = [request_for("a"), {"model": MODEL, "input": "b"}, {"model": "text-embedding-3-small", "input": "c"}]
    report = batch.send(client, requests, jobs=1)
    assert paths == ["/v1/chat/completions", "/v1/responses", "/v1/embeddings"]
    assert (report.spent.priced, report.spent.unpriced) == (1, 2)
    typed = batch.status(type=openai.types.chat.ChatCompletion)
    assert typed.value(report.succeeded[0]).choices[0].message.content == "A"
    lacks_fields = batch.status(type=openai.types.responses.Response).value(report.succeeded[1])
    assert lacks_fields.usage.output_tokens == 10


@only_openai
@pytest.mark.parametrize("listed", [lambda request: {"q": request}, lambda request: [request]], ids=["keyed", "hashed"])
def test_only_the_order_of_a_schemas_properties_is_an_edit(provider, client, batch, listed):
    def billed_after(names, *, backwards=False, **options):
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        schema = dict(sorted(schema.items(), reverse=backwards))
        request = request_for("q", response_format={"type": "json_schema", "json_schema": {"schema": schema}})
        assert batch.send(client, listed(dict(sorted(request.items(), reverse=backwards))), **options).complete
        return provider.billed["q"]

    assert billed_after("ab") == billed_after("ab", backwards=True) == 1
    with pytest.raises(fourstate.Changed, match="order_of_properties"):
        billed_after("ba")
    assert billed_after("ba", changed="rerun") == billed_after("ba", backwards=True) == 2
    assert billed_after("ab", changed="rerun") == billed_after("ab") == 3


@only_openai
def test_a_budget_is_for_the_whole_batch(provider, client, batch):
    requests = {number: request_for(f"q{number}", max_tokens=100) for number in range(100)}
    with pytest.raises(fourstate.UsageError, match="prices="):
        batch.send(client, requests, budget=0.004)
    for _ in range(2):
        report = batch.send(client, requests, budget=0.004, prices=PRICES)
        assert (report.stopped, report.exit_code) == ("budget", 75) and 0.9 * 0.004 < provider.usd <= 0.004


@only_openai
def test_what_cannot_be_sent_is_refused_first(provider, client, address, batch):
    for given, requests in ((object(), []), (openai.AsyncClient(**address), []), (client, ["a"])):
        with pytest.raises(fourstate.UsageError):
            batch.send(given, requests)
    with pytest.raises(fourstate.UsageError, match="stream"):
        batch.send(client, [request_for("a"), request_for("b", stream=True)])
    with pytest.raises(fourstate.UsageError, match="default_headers"):
        batch.send(client, [request_for("a", extra_headers={"Helicone-Auth": "Bearer sk-made-up-0123456789abcdef"})])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        report = batch.send(client.with_options(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"), numbered(3))
    assert "could not connect" in report.stopped_detail and not report.held and not provider.billed


@only_openai
def test_a_function_says_what_it_spent_and_hears_of_a_retrying_client(provider, client, batch, capsys):
    def ask(client, prompt):
        fourstate.current().spent(client.chat.completions.create(**request_for(prompt)))
        fourstate.current().spent(usd=1)

    report = batch.map(partial(ask, client), ["a", "b", "c"], prices=PRICES, budget=2.5)
    assert report.spent.usd == pytest.approx(2 + provider.usd) and report.stopped == "budget"
    assert "max_retries=0" in capsys.readouterr().err
    batch.map(partial(ask, client.with_options(max_retries=0)), ["a"], new=True)
    assert "max_retries=0" not in capsys.readouterr().err


def test_limit_on_names_an_exception(batch):
    report = batch.map(lambda item: {}[item], ["a", "b"], limit_on=KeyError)
    assert (report.stopped, report.interrupted, report.no_trace) == ("limit", ["a"], ["b"])


@pytest.mark.parametrize(
    ("package", "kind", "count"),
    [
        pytest.param(openai, Bucket, 150, id="short"),
        pytest.param(openai, Bucket, 600, id="openai-bucket", marks=pytest.mark.soak),
        pytest.param(openai, SlidingWindow, 600, id="openai-window", marks=pytest.mark.soak),
        pytest.param(anthropic, Bucket, 600, id="anthropic-bucket", marks=pytest.mark.soak),
    ],
)
@pytest.mark.parametrize(
    ("unit", "states_limit"), [("requests", True), ("tokens", True), ("requests", False), ("tokens", False)]
)
def test_the_providers_pace_is_found(provider, client, batch, kind, unit, states_limit, count):
    requests = [request_for(f"{number} " + "word " * (4, 20, 60, 200)[number * 7 % 11 % 4]) for number in range(count)]
    total = count if unit == "requests" else sum(input_tokens(request) + 10 for request in requests)
    rate = 30 * total / count
    provider.limiter = kind(rate, rate * (1 if kind is Bucket else 2))
    provider.unit = unit
    provider.states_limit = states_limit
    provider.latency = 0.05
    assert batch.send(client, requests, prices=PRICES).complete and set(provider.billed.values()) == {1}
    used = total / rate / (provider.times[-1] - provider.times[0])
    refused = provider.refused / (count + provider.refused)
    print(f"{unit}, headers {states_limit}: {used:.0%} of the limit, {refused:.1%} refused")
    # A short run shares its machine with other tests, and is mostly its beginning.
    least, most_refused = (0.95 if states_limit else 0.9, 0.05) if count > 150 else (0.6, 0.15)
    assert used >= least and refused < most_refused


def test_another_server_is_a_change_and_another_local_port_or_key_is_not(provider, client, batch):
    requests = requests_for("a")
    batch.send(client, requests)
    moved = client.with_options(base_url=str(client.base_url.copy_with(port=1)), api_key="rotated")
    assert batch.send(moved, requests).complete
    elsewhere = client.with_options(base_url=f"{provider.url}/another/v1")
    with pytest.raises(fourstate.Changed, match=r"(?s)The client has changed.*client\.base_url"):
        batch.send(elsewhere, requests)
    assert batch.send(elsewhere, requests, ignore=["base_url"]).complete
    assert provider.billed == Counter("a")


@only_openai
def test_a_class_as_the_response_format_is_refused_with_the_remedy(client, batch):
    with pytest.raises(fourstate.UsageError, match="Give its JSON schema"):
        batch.send(client, [request_for("a") | {"response_format": Counter}])
