import asyncio
import threading

import fourstate


def test_values_are_kept_for_a_later_run_on_another_host(address, monkeypatch, tmp_path):
    async def shout(word):
        calls.append(word)
        return f"{word}\0é" * 5000

    calls, words = [], ["a", "b", "c"]
    asyncio.run(fourstate.Batch("words", store=address).amap(shout, words[:2], jobs=2))
    monkeypatch.setenv("FOURSTATE_HOST", "other")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
    report = asyncio.run(fourstate.Batch("words", store=address).amap(shout, words, jobs=2))
    assert (report.values(), calls) == ([f"{word}\0é" * 5000 for word in words], words)


def test_steps_wait_out_an_outage(url, proxy):
    def act(how):
        acted.append(how)
        proxy.cut_once(b'"done":true', how, then_down=True)
        threading.Timer(0.5, setattr, (proxy, "down", False)).start()
        return how.upper()

    acted, ways = [], ["before", "after"]
    batch = fourstate.Batch("steps", store=proxy.url(url))
    report = batch.map(lambda how: fourstate.current().step("act", act, how), ways)
    assert (report.values(), acted) == (["BEFORE", "AFTER"], ways)
