"""Additions reach a runner through a server, unless they are commands that anybody could have put there."""

import shutil
from contextlib import closing

from harness import until

import fourstate
from fourstate.log import batches, outline
from fourstate.stores import open_store


def test_values_are_taken_up_and_commands_are_left(shell, url):
    place = ("--store", url, "-b")
    values = shell.start("run", *place, "values", "--stay", "--", "sh", "task.sh")
    commands = shell.start("run", *place, "commands", "--stay", "--commands")
    until(lambda: "stays" in values.stderr and "stays" in commands.stderr)
    shell("add", *place, "commands", "sh task.sh command")
    shell("add", *place, "values", "value")
    until(lambda: shell.lines() and "--trust-store" in commands.stderr)
    for name in ("values", "commands"):
        shell("stop", *place, name)
    assert (values.wait(), commands.wait(), shell.lines()) == (0, 75, ["value"])


def test_add_asks_a_server_only_for_what_is_new(url, monkeypatch):
    monkeypatch.setattr(outline, "WORTH_SAVING", 0)
    batch = fourstate.Batch("outline", store=url)
    batch.map(str, ["a", "b"])
    assert batch.add(["c"]) == ["c"]
    with closing(open_store(url)) as store, batches.existing(store, "outline") as journal:
        journal.catch_up()
    offsets = []
    fetch = type(journal.log)._fetch
    monkeypatch.setattr(type(journal.log), "_fetch", lambda log, at: offsets.append(at.offset) or fetch(log, at))
    assert batch.add(["d"]) == ["d"]
    assert min(offsets) > journal.position.offset / 2
    shutil.rmtree(f"{journal.log.folder}/index")
    assert batch.add(["a", "d", "e"]) == ["e"]
