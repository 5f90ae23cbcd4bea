"""Every feature, on each store, at several sizes, to find costs that do not stay flat.

SIZES=100,100000,1000000 and STORES=file,postgresql,redis choose how much to run.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from servers import Postgres, Redis

from benchmarks.timing import THIS, Install, Timed, counts, scratch, timed

SIZES = [int(size) for size in os.environ.get("SIZES", "100,100000").split(",")]
STORES = os.environ.get("STORES", "file,postgresql,redis").split(",")
_SERVERS = {"postgresql": Postgres, "redis": Redis}
_MOST_SPAWNED, _MOST_BYTES = 3000, 300_000_000
_LIBRARY = """
import asyncio, fourstate
batch, n = fourstate.Batch({name!r}, store={store!r}), {size}
async def echo(item): return item
async def large(item): return "x" * 100_000
async def fail(item):
    if int(item) % 10: raise ValueError(item)
async def cut(item): raise TimeoutError
def stepped(item): return fourstate.current().step("only", str, item)
def amap(fn, items, **options): return asyncio.run(batch.amap(fn, items, jobs=64, **options))
{code}
"""


def features(folder: Path, store: str, size: int, install: Install = THIS) -> Iterator[tuple[str, int, Timed]]:
    """Each feature's name, how many tasks it dealt with, and its cost."""

    def command(name: str, batch: str, *arguments: object, code: int = 0) -> Timed:
        return timed(folder, install.command, name, "--store", store, "-b", batch, *arguments, code=code)

    def library(name: str, code: str, tasks: int = size) -> Timed:
        return timed(folder, install.python, "-c", _LIBRARY.format(name=name, store=store, size=tasks, code=code))

    def write(name: str, header: str, lines: Iterator[str]) -> None:
        with open(folder / name, "w") as file:
            file.write(header)
            file.writelines(lines)

    yield "amap", size, library("plain", "assert len(amap(echo, range(n)).succeeded) == n")
    yield "amap again, values()", size, library("plain", "assert amap(echo, range(n)).values() == list(range(n))")
    yield "status", size, command("status", "plain")
    yield "show", size, command("show", "plain", size // 2)
    for name, *arguments in (
        ["list"],
        ["list", "--json"],
        ["output"],
        ["export", "-o", "t.csv"],
        ["report", "-o", "r.html"],
    ):
        yield " ".join([name, *arguments]), size, command(name, "plain", *arguments)
    yield "long ids", size, library("long", "assert len(amap(echo, [f'{i:0200}' for i in range(n)]).succeeded) == n")
    yield (
        "mostly failing",
        size,
        library("failing", "assert len(amap(fail, range(n), keep_going=True).failed) == n * .9"),
    )
    yield "status, mostly failed", size, command("status", "failing")
    yield "all interrupted", size, library("cut", "assert len(amap(cut, range(n), keep_going=True).interrupted) == n")
    yield "resolve --all", size, command("resolve", "cut", "--all", "--as", "succeeded")
    assert counts(folder, "--store", store, "-b", "cut", install=install) == {"succeeded": size}
    few = min(size, _MOST_SPAWNED)
    yield (
        "function steps",
        few,
        library("steps", "assert len(batch.map(stepped, range(n), jobs=8).succeeded) == n", few),
    )
    yield "100 KB values", few, library("large", "assert len(amap(large, range(n)).succeeded) == n", few)
    yield "status, 100 KB values", few, command("status", "large")

    run = ("-q", "-j", 8, "--max-tasks")
    write("rows.csv", "id,text\n", (f"{number},row {number}\n" for number in range(size)))
    yield "CSV recorded", size, command("run", "rows", "rows.csv", *run, 10, "--", "true", "{text}", code=75)
    yield "CSV unchanged", size, command("run", "rows", "rows.csv", *run, 10, "--", "true", "{text}", code=75)
    write("rows.csv", "id,text\n", (f"{number},row {number}\n" for number in reversed(range(size + 1))))
    yield "CSV edited", size, command("run", "rows", "rows.csv", *run, 10, "--", "true", "{text}", code=75)
    write("few.txt", "", (f"{number}\n" for number in range(few)))
    yield "--then", few, command("run", "then", "few.txt", *run, few, "--then", "true", "--", "echo")
    some = min(size, _MOST_BYTES // 10_000)
    write(
        "prompts.jsonl",
        "",
        (json.dumps({"id": n, "prompt": f"{n} " * 2000}) + "\n" for n in range(10_000, 10_000 + some)),
    )
    yield "10 KB prompts", some, command("run", "prompts", "prompts.jsonl", *run, 10, "--", "true", "{prompt}", code=75)
    library("unused", _WRITE_XLSX)
    yield "xlsx recorded", size, command("run", "sheet", "rows.xlsx", *run, 10, "--", "true", "{text}", code=75)


_WRITE_XLSX = """
import openpyxl
book = openpyxl.Workbook(write_only=True)
sheet = book.create_sheet()
sheet.append(["id", "text"])
for number in range(n): sheet.append([str(number), f"row {number}"])
book.save("rows.xlsx")
"""


@contextmanager
def new_store(kind: str) -> Iterator[tuple[Path, str]]:
    """A folder to work in, and the address of an empty store."""
    with scratch() as folder:
        if kind in _SERVERS:
            with _SERVERS[kind]() as server:
                store = server.new_store()
                os.sync()  # or the first run's flush would write the new server's files
                yield folder, store
        else:
            yield folder, str(folder / "store")


def every_feature() -> None:
    for kind in STORES:
        for size in SIZES:
            with new_store(kind) as (folder, store):
                for name, tasks, cost in features(folder, store, size):
                    each = f"{cost.seconds / tasks * 1e6:9.1f} µs a task"
                    print(
                        f"{kind:<11}{tasks:>10,}  {name:<24}{cost.seconds:7.2f} s{each}{cost.megabytes:7.0f} MB",
                        flush=True,
                    )
