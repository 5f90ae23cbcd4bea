"""A dict may hold settings beside what the function keeps in it. The settings count, and the rest does not."""

import pytest

import fourstate
from fourstate.executors.python.fingerprint import Fingerprint

SETTINGS = '{"model": "small", "llm": {"model": "small", "other": 1}, "other": 1}'


def define(body, settings=SETTINGS):
    """The function, as a new process would have it."""
    names = {"__name__": "__main__"}
    exec(f"from collections import defaultdict\nS = {settings}\ndef ask(item):\n    {body}", names)
    return names["ask"]


READINGS = [
    'return S.setdefault("model", "none")',
    'S.setdefault("model", "none"); return S["model"]',
    'return S.setdefault("llm", {})["model"]',
    'S.setdefault("llm", {}); return S["llm"]["model"]',
    'return S["llm"].setdefault("model", "none")',
    'S.setdefault("seen", set()).add(item); return S["model"]',
    'S[item] = 1; return S["model"]',
    'S[item] = 1; return S.get("llm").get("model")',
    'return S.get("model", [])',
    'return S.get("absent", S["model"])',
    'return S.get("llm", {}).get("model")',
    'return (S\n.get("model",\nstr(1) if item else None))',
]


@pytest.mark.parametrize("body", READINGS)
def test_the_setting_that_is_read_counts_and_no_other_does(batch, body):
    ask = define(body)
    batch.map(ask, ["a"])
    batch.map(ask, ["a", "b"])  # as in a notebook, where the dict is as the calls left it
    assert batch.map(define(body, SETTINGS.replace("1", "2")), list("abc")).values() == ["small"] * 3
    with pytest.raises(fourstate.Changed, match="model"):
        batch.map(define(body, SETTINGS.replace("small", "large")), list("abcd"))


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        ('return S.get("mo" + item, 0)', '{"model": "small"}'),
        ('return S.get(("mo", item), 0)', '{("mo", "del"): "small"}'),
        ('return S.get(f"mo{item}", 0)', '{"model": "small"}'),
        ('return S.get("mo{}"\n.format(item), 0)', '{"model": "small"}'),
        ('S.setdefault("model", "none"); return "{model}".format(**S)', SETTINGS),
        ('return S.setdefault("llm", {})["models"][0]', '{"llm": {"models": ["small"]}}'),
        ('llm = S["llm"]; S[item] = 1; return llm["model"]', SETTINGS),
        ('S[item] = 1; return (S.get("llm") or {}).get("model")', SETTINGS),
        ('S[item] = 1; return S["models"][0]', '{"models": ["small"]}'),
        ("return S[item]", 'defaultdict(lambda: "small")'),
    ],
)
def test_a_setting_counts_when_it_is_reached_in_a_roundabout_way(batch, body, settings):
    assert batch.map(define(body, settings), ["del"]).values() == ["small"]
    with pytest.raises(fourstate.Changed):
        batch.map(define(body, settings.replace("small", "large")), ["del", "b"])


@pytest.mark.parametrize(
    "body",
    [
        'S.setdefault("first", item)',
        'S[item] = S.get("a", 0) + 1',
        'S[item] = {"text": item}; return len(S.get("a", ""))',
        'S.setdefault(min(item, "a"), {})[item] = [1]; return len(S["a"])',
    ],
)
def test_what_the_calls_put_there_is_no_setting(batch, body):
    ask = define(body, "{}")
    for names in "a", "ab", "abc":
        assert batch.map(ask, list(names)).complete
    assert batch.map(define(body, "{}"), list("abcd")).complete


@pytest.mark.parametrize(
    "body",
    [
        'S.setdefault("done", []).append(item)',
        'S.setdefault("done", []); S["done"].append(item)',
        'S.setdefault("calls", 0); S["calls"] += 1; return S["calls"]',
        'S[item] = 1; S["calls"] = S.get("calls", 0) + 1',
        'S.setdefault("counts", {}); S["counts"]["ok"] = S["counts"].get("ok", 0) + 1',
        'S.setdefault("counts", {})["ok"] = item',
        "S.setdefault(item, 1)",
    ],
)
def test_what_was_saved_before_a_kill_is_no_change(body):
    """A run that is killed cannot record what it saw the calls change, so the code alone must tell."""
    ask = define(body, "{}")
    before = Fingerprint(ask).entries()
    ask("a")
    assert Fingerprint(ask).entries() == before
