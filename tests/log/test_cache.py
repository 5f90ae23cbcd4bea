"""The cache of a long log changes no answer, and hides no damage."""

import pytest
from msgspec.structs import asdict

from fourstate.errors import DamagedLog
from fourstate.log import batches
from fourstate.stores import open_store


@pytest.fixture
def read(shell, monkeypatch):
    """Reads a crashed batch's ledger, as if its log were long."""
    monkeypatch.setattr("fourstate.log.journal.WORTH_CACHING", 0)
    shell.crash_six()

    def ledger():
        with batches.existing(open_store(shell.folder / ".fourstate"), "list") as journal:
            journal.catch_up()
            return asdict(journal.ledger) | {"reopened": [], "order": list(journal.ledger.tasks)}

    return ledger


def test_a_cached_ledger_is_the_one_that_the_log_gives(shell, read):
    saved = shell.log().with_name("cache")
    for change in (["status"], ["resolve", "task-4", "--as", "rerun"], ["resume", "--max-tasks", "2"], ["resume"]):
        read()
        assert saved.exists()
        shell(*change, code=None)
        through_the_cache = read()
        saved.unlink()
        assert through_the_cache == read()
    assert shell.lines()[4:] == ["task-4", "task-5", "task-6"]


def test_the_cache_spares_the_fold(read, monkeypatch):
    whole = read()
    monkeypatch.setattr("fourstate.core.ledger.Ledger.fold", None)
    assert read() == whole


def test_damage_under_the_cache_is_found(shell, read):
    read()
    shell.log().write_bytes(shell.log().read_bytes().replace(b'"exit":1', b'"exit":2'))
    with pytest.raises(DamagedLog):
        read()


def test_a_cache_that_is_altered_or_from_another_log_is_ignored(shell, read):
    whole, saved = read(), shell.log().with_name("cache")
    first = saved.read_bytes()
    saved.write_bytes(first.replace(b"task-5", b"task-9"))
    assert read() == whole
    shell("run", "list.txt", "--new", "--", "true")
    saved.write_bytes(first)
    assert {task.state for task in read()["tasks"].values()} == {"succeeded"}


@pytest.mark.parametrize(
    "change",
    [
        ["status"],
        ["resume", "--max-tasks", "3"],
        ["resolve", "150", "--as", "failed"],
        ["run", "longer.txt", "-b", "list", "--max-tasks", "0", "--", "test", "7", "!="],
        ["run", "shorter.txt", "-b", "list", "--max-tasks", "0", "--", "test", "7", "!="],
    ],
    ids=" ".join,
)
def test_status_says_the_same_from_a_brief_ledger(shell, monkeypatch, change):
    ids = ['a "quoted" \\ one', *range(200)]
    for name, lines in {"list.txt": ids, "longer.txt": [*ids, "more"], "shorter.txt": ids[:120]}.items():
        shell.write_list(lines, name)
    shell("run", "list.txt", "-j", "4", "--max-tasks", "180", "--", "test", "7", "!=", code=75)
    monkeypatch.setattr("fourstate.log.journal.WORTH_CACHING", 0)
    with batches.existing(open_store(shell.folder / ".fourstate"), "list") as journal:
        journal.catch_up()
    shell(*change, code=None)
    views = [["status"], ["status", "--json"]]
    through_the_cache = [shell(*view).stdout for view in views]
    shell.log().with_name("cache").unlink()
    assert through_the_cache == [shell(*view).stdout for view in views]
