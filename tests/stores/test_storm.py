"""Eight runners share a batch while runners, the server and connections fail.

The judges are the file in which tasks note that they acted, and what the runners printed as done.
"""

import random
from collections import Counter
from contextlib import ExitStack, suppress

import psutil
import pytest
from harness import kill, until
from servers import Proxy

from fourstate.stores.base import Position

RUNNERS, JOBS, LAST = 8, 4, 200
# The last tasks wait at a gate, so that every fault falls while there is work in hand.
SCRIPT = 'echo {} >> acted; [ {} -lt "$GATE" ] || while [ -e gate ]; do sleep 0.2; done; echo {}'


class Storm:
    def __init__(self, shell, url, server, seed):
        self.shell, self.url, self.server = shell, url, server
        self.random = random.Random(seed)
        self.runners, self.everyone, self.asleep = {}, [], None
        self.kills = 0

    def on(self, host):
        if self.server:
            self.shell.env |= {"FOURSTATE_HOST": host, "XDG_STATE_HOME": str(self.shell.folder / host)}

    def fill_up(self):
        for host in (f"host-{n}" for n in range(RUNNERS)):
            if host not in self.runners or self.runners[host].popen.poll() is not None:
                self.on(host)
                options = ("--join", "-j", JOBS, "--store", self.url, "-c", SCRIPT)
                self.runners[host] = self.shell.start("run", "list.txt", *options)
                self.everyone.append(self.runners[host])

    def at_work(self):
        return [one for one in self.runners.values() if one.popen.poll() is None and one.stdout]

    def victim(self):
        awake = until(lambda: [one for one in self.at_work() if one is not self.asleep])
        return self.random.choice(awake)

    def kill_runner(self):
        self.kills += 1
        victim = self.victim()
        kill(victim.runner)
        victim.wait()

    def kill_tree(self):
        self.kills += 1
        self.victim().kill_everything()

    def suspend(self):
        self.wake()
        self.asleep = self.victim()
        self.asleep.runner.suspend()
        if not self.server:  # it may hold the file's lock, and then the others rightly wait
            until(lambda: self.asleep.runner.status() == psutil.STATUS_STOPPED)
            self.shell("status", "--store", self.url)
            self.wake()

    def wake(self):
        if self.asleep:
            with suppress(psutil.NoSuchProcess):
                self.asleep.runner.resume()
        self.asleep = None

    def kill_server(self, runner_too):
        if self.server:
            self.server.kill()
            until(lambda: any("Nothing new starts" in one.stderr for one in self.at_work()))
            if runner_too:
                self.kill_tree()
            self.server.start()

    def run_until(self, acted):
        until(lambda: self.fill_up() or len(self.shell.lines()) >= acted, 150)


def cut_some_commits(seed):
    chance = random.Random(seed)
    return lambda data: chance.choice(["before", "after"]) if b'"type":"' in data and chance.random() < 0.02 else None


@pytest.mark.parametrize(
    "kind, size, rounds",
    [(kind, 5000, 1) for kind in ("file", "postgres", "redis")]
    + [
        pytest.param(kind, 50_000, 12, marks=[pytest.mark.soak, pytest.mark.timeout(1200)])
        for kind in ("file", "postgres", "pgbouncer", "redis")
    ],
)
def test_no_task_acts_twice_or_unseen_and_no_result_is_lost(request, shell, opened, kind, size, rounds):
    with ExitStack() as stack:
        server = proxy = None
        url = direct = str(shell.folder / "store")
        if kind != "file":
            server = request.getfixturevalue(kind)
            direct, proxy = server.empty_store(), stack.enter_context(Proxy(server))
            url, proxy.rule = proxy.url(direct), cut_some_commits(size)
        shell.write_list(range(size))
        shell.write("gate")
        shell.env = {"FOURSTATE_LEASE": "2", "GATE": str(size - LAST)}
        storm = Storm(shell, url, server, size)
        storm.run_until(1)
        faults = [
            storm.suspend, storm.kill_runner, lambda: storm.kill_server(False), storm.kill_tree,
            lambda: storm.kill_server(True), storm.kill_runner,
        ] * rounds  # fmt: skip
        for n, fault in enumerate(faults, 1):
            storm.run_until(n * (size - LAST) // (len(faults) + 1))
            fault()
        storm.run_until(size - LAST - storm.kills * JOBS - JOBS)
        if server:
            log = opened(direct).open("list")
            until(lambda: any(b"lost contact" in block for block, _ in log.read(Position())))
        storm.wake()
        shell.remove("gate")
        for runner in storm.runners.values():
            runner.wait()
        until(lambda: "running" not in shell.counts("--store", direct))
        shell("run", "list.txt", "--store", direct, "-c", SCRIPT, code=3)
        states = shell.states("--store", direct)

    acted = Counter(shell.lines())
    told = {id for runner in storm.everyone for id in runner.stdout.split("\n")[:-1]}
    succeeded = {id for id, state in states.items() if state == "succeeded"}
    assert max(acted.values()) == 1
    assert told <= succeeded <= set(acted)
    assert set(states.values()) == {"succeeded", "interrupted"}
    assert size - len(succeeded) <= storm.kills * JOBS and len(told) > size * 0.9
    assert not proxy or set(proxy.cuts) == {"before", "after"}
    assert not [runner.stderr for runner in storm.everyone if "Traceback" in runner.stderr]
