"""Ask a model about each prompt in prompts.csv. However it is cut off, running it again pays for nothing twice."""

import asyncio
import json
import sys
from pathlib import Path

import openai

import fourstate

# The client's own retries would repeat a call that timed out, and that call may have been billed.
client = openai.AsyncOpenAI(max_retries=0)


async def ask(row: dict[str, str]) -> str | None:
    reply = await client.chat.completions.create(
        model="any",
        messages=[{"role": "user", "content": row["prompt"]}],
        extra_headers={"X-Task-Key": fourstate.current().key},
    )
    return reply.choices[0].message.content


async def look_up(row: dict[str, str]) -> fourstate.Answer:
    """Ask the provider whether a call that was cut off reached it."""
    found = await client.get(f"/answers/{fourstate.current().key}", cast_to=dict[str, str | None])
    return fourstate.RERUN if found["answer"] is None else fourstate.Done(found["answer"])


async def main() -> int:
    rows = fourstate.read("prompts.csv")
    async with client:
        report = await fourstate.Batch("answers").amap(
            ask, rows, key="id", jobs=50, limit_acted=False, inspect=look_up, now="--now" in sys.argv
        )
    if report.complete:
        Path("answers.json").write_text(json.dumps(report.values()))
    return report.exit_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
