"""The real command on several hosts, each with its own name and disk, and one of them behind a bad network."""

import json
import signal

import pytest
from harness import until
from logs import head_of
from servers import PASSWORD

from fourstate.core.records import Unpause, encode
from fourstate.log import payloads

TASK = ("--", "sh", "task.sh", "{}")
# For what the engine decides, one kind of server is enough in a quick run.
on_either = pytest.mark.parametrize(
    "server", ["postgres", pytest.param("redis", marks=pytest.mark.soak)], indirect=True
)


@pytest.fixture
def on(shell, url, proxy):
    """`on("far")` is the shell on the host behind the proxy."""

    def on(host):
        shell.env = {
            "FOURSTATE_HOST": host,
            "XDG_STATE_HOME": str(shell.folder / f"state-{host}"),
            "FOURSTATE_STORE": proxy.url(url) if host == "far" else url,
            "FOURSTATE_LEASE": "1",
        }
        return shell

    return on


def cut_off(on, proxy, ids):
    """A runner that is still in its tasks, and out of touch."""
    far = on("far")
    far.write_list([*ids, "later"])
    for id in ids:
        far.write(f"hold-{id}")
    runner = far.start("run", "list.txt", "--join", "-j", len(ids), *TASK)
    until(lambda: len(far.lines()) == len(ids))
    proxy.down = True
    return runner


def kept(shell, result):
    return any(result.encode() in path.read_bytes() for path in shell.folder.glob("state-far/**/live/????????"))


@on_either
def test_late_results_are_accepted_or_shown_as_conflicts(on, proxy):
    runner = cut_off(on, proxy, ["left", "denied", "cleared"])
    near = on("near")
    until(lambda: "running" not in near.counts())
    done = near("run", "list.txt", "--join", "--inspect", "exit 1", *TASK, code=3)
    assert "may still be running on far" in done.stderr + near("show", "left").stdout
    assert {row["cause"] for row in near.rows("--state", "interrupted").values()} == {"lost contact"}
    near("resolve", "denied", "--as", "failed")
    near("resolve", "cleared", "--as", "rerun")

    for id in ("left", "denied", "cleared"):
        near.remove(f"hold-{id}")
        until(lambda id=id: kept(near, f'"id":"{id}","state":"succeeded"'))
    proxy.down = False
    assert runner.wait() == 3
    assert {id: (row["state"], row["next"]) for id, row in near.rows().items()} == {
        "left": ("succeeded", None),
        "denied": ("failed", "person"),
        "cleared": ("interrupted", "person"),
        "later": ("succeeded", None),
    }
    assert "conflict" in near("show", "denied").stdout.lower()
    assert sorted(near.lines()) == ["cleared", "denied", "later", "left"]


@on_either
def test_a_runner_never_starts_a_task_beside_its_own_live_attempt(on, proxy):
    runner, near = cut_off(on, proxy, ["slow", "quick"]), on("near")
    until(lambda: "running" not in near.counts())
    near("resolve", "slow", "--as", "rerun")
    near.remove("hold-quick")
    proxy.down = False
    until(lambda: "later" in near.lines())
    near.remove("hold-slow")
    assert (runner.wait(), sorted(near.lines())) == (3, ["later", "quick", "slow"])


@pytest.mark.parametrize("ending", ["killed", "terminated"])
@on_either
def test_results_kept_through_an_outage_outlive_their_runner(on, proxy, ending):
    runner, far = cut_off(on, proxy, ["a"]), on("far")
    far.remove("hold-a")
    until(lambda: kept(far, '"id":"a","state":"succeeded"'))
    if ending == "killed":
        runner.kill_everything()
    else:
        runner.popen.send_signal(signal.SIGTERM)
        assert runner.wait() == 74 and "kept on this host" in runner.stderr
    assert far.lines() == ["a"] and PASSWORD not in runner.stderr
    proxy.down = False
    far("run", "list.txt", *TASK)
    assert (far.lines(), on("near").counts()) == (["a", "later"], {"succeeded": 2})


@pytest.mark.parametrize("how", ["before", "after"])
@on_either
def test_a_start_in_doubt_acts_once_even_if_its_runner_dies_later(on, opened, url, proxy, how):
    far = on("far")
    far.write_list(["a", "b"])
    far.write("hold-b")
    proxy.cut_once(b'"id":"b","state":"running"', how, then_down=True)
    runner = far.start("run", "list.txt", *TASK)
    until(lambda: kept(far, "not started"))
    if how == "before":  # another host writes first, so the start never arrives
        log = opened(url).open("list")
        assert log.append(head_of(log), encode([Unpause(0.0, "near")]))
    assert far.lines() == ["a"]
    proxy.down = False
    until(lambda: "b" in far.lines())
    runner.kill_everything()
    far.remove("hold-b")
    on("far")("run", "list.txt", *TASK, code=3)
    assert (far.lines(), far.states()) == (["a", "b"], {"a": "succeeded", "b": "interrupted"})


@on_either
def test_a_limit_met_on_one_host_pauses_the_others(on):
    near = on("near")
    near.write_list(["capped", "b", "c"])
    script = (
        'echo {} >> acted; [ {} != capped ] || { echo "You\'ve hit your usage limit. Try again in 3 hours."; exit 1; }'
    )
    near("run", "list.txt", "-c", script, code=75)
    assert "limit" in on("far")("run", "list.txt", "--join", "-c", script, code=75).stderr
    assert near.lines() == ["capped"]


def test_output_is_read_from_any_host_up_to_the_limit(on):
    far = on("far")
    far.write_list([3, 100_000, payloads.SHARED_BYTES + 1])
    far("run", "list.txt", "-q", "-c", "head -c {} /dev/zero")
    near = on("near")
    assert near("output", 3, 100_000, text=False).stdout == bytes(100_003)
    shown = near("show", payloads.SHARED_BYTES + 1).stdout
    (file,) = (path for path in near.folder.glob("state-far/**/output/*") if path.stat().st_size > 100_000)
    assert "host far" in shown and str(file) in shown


def test_stored_commands_need_trust_and_nothing_shows_the_password(on, url):
    near = on("near")
    near.write_list(["a", "b"])
    near.write("fail-a")
    script = f"sh task.sh {{}} && : {'x' * 300} the-end"
    said = [near("run", "list.txt", "--store", url, "--also", url, "--max-tasks", 1, "-c", script, code=75)]
    for command in ("resume", "retry"):
        said.append(near(command, code=2))
        assert "the-end" in said[-1].stderr and "--trust-store" in said[-1].stderr
    assert near.lines() == ["a"]
    said.append(near("resume", "--trust-store", "--also", url, code=1))
    for command in ("status", "show a", "show a --json", "batches", "report -o page.html", "show nothing"):
        said.append(near(*command.split(), "--store", url, code=None))
    assert near.lines() == ["a", "b"]
    files = [path.read_text() for path in (near.folder / "page.html", *near.folder.glob("state-*/**/origins/*"))]
    assert PASSWORD not in json.dumps([files, [(done.stdout, done.stderr) for done in said]])


def test_a_log_that_vanishes_under_a_runner_is_an_error(on, opened, url):
    near = on("near")
    runner = near.start_six()
    opened(url).delete("list")
    near.remove("hold-task-4")
    assert runner.wait() == 74 and "vanished" in runner.stderr
    assert (near.lines()[-1], opened(url).batches()) == ("task-4", {})


@on_either
def test_a_runner_minds_its_tasks_while_the_network_is_silent(on, proxy):
    far = on("far")
    far.env["FOURSTATE_STORE_TIMEOUT"] = "2"
    runner = far.start_six()
    proxy.silent = True
    far.remove("hold-task-4")
    until(lambda: kept(far, '"id":"task-4","state":"succeeded"'))
    until(lambda: "has not answered" in runner.stderr)  # another thread prints it
    assert far.lines()[-1] == "task-4"
    proxy.silent = False
    assert (runner.wait(), len(far.lines()), on("near").counts()) == (1, 6, {"succeeded": 5, "failed": 1})
