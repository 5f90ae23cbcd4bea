"""Run ask.py over 2,000 billed calls, through rate limits, a kill -9 and a hard quota."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from provider import Provider, answer_to

import fourstate

CALLS, QUOTA, KILL_AT, JOBS = 2000, 1200, 600, 50


def main(folder: Path, provider: Provider) -> None:
    prompts = {f"q{n:04}": f"What is {n} squared?" for n in range(CALLS)}
    (folder / "prompts.csv").write_text("id,prompt\n" + "".join(f"{id},{text}\n" for id, text in prompts.items()))
    batch = fourstate.Batch("answers", folder / "store")
    settings = {
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": "none",
        "no_proxy": "127.0.0.1",
        "FOURSTATE_STORE": str(folder / "store"),
    }

    def start(*arguments: str) -> subprocess.Popen[bytes]:
        print(f"\n$ python ask.py {' '.join(arguments)}", flush=True)
        script = Path(__file__).resolve().with_name("ask.py")
        return subprocess.Popen([sys.executable, script, *arguments], cwd=folder, env=os.environ | settings)

    script = start()
    while len(provider.answers) < KILL_AT and script.poll() is None:
        time.sleep(0.002)
    script.kill()
    script.wait()
    report = batch.status()
    print(f"Killed with -9, after {len(provider.answers):,} calls were billed.\n{report}")
    assert 0 < len(report.held) <= JOBS
    assert len(report.no_trace) >= CALLS - QUOTA
    assert not any(provider.bills[prompts[id]] for id in report.no_trace)

    assert start().wait() == 75
    report = batch.status()
    assert (report.stopped, len(report.succeeded), report.held, report.failed) == ("limit", QUOTA, [], [])

    print("\nThe account is topped up.")
    provider.quota = 10 * CALLS
    assert start("--now").wait() == 0
    assert json.loads((folder / "answers.json").read_text()) == [answer_to(text) for text in prompts.values()]
    twice = sum(count > 1 for count in provider.bills.values())
    print(
        f"{CALLS:,} answers, in order. {provider.bills.total():,} calls were billed, {twice} of them twice; "
        f"{provider.rate_limited} rate limits were waited out."
    )
    assert not twice


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Provider(QUOTA, rate_limit_every=250) as pretend:
        main(Path(scratch), pretend)
