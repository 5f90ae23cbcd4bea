"""Drives the real command in a scratch folder, as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

FOURSTATE = str(Path(sys.executable).with_name("fourstate"))
SIX = [f"task-{n}" for n in range(1, 7)]

# Notes that it acted, waits while its `hold-` file is there, and fails if its `fail-` file is.
TASK = """echo "$1" >> acted
while [ -e "hold-$1" ]; do sleep 0.02; done
[ ! -e "fail-$1" ]
"""


def until(condition, seconds=60):
    """Wait for `condition` to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(0.01)
    return value


def is_gone(process):
    try:
        if not process.is_running():
            return True
        # A process shows as a zombie once its first thread has ended. Its locks are held until the last has.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def kill(*processes):
    """Kill -9, all at one moment as far as any of them can tell, and wait until they are gone."""
    _send(signal.SIGSTOP, processes)
    # Children first: when its parent dies, the kernel wakes a stopped runner, which could then record a result.
    _send(signal.SIGKILL, sorted(processes, key=_ancestors, reverse=True))
    until(lambda: all(map(is_gone, processes)))


def _send(number, processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _ancestors(process):
    try:
        return len(process.parents())
    except psutil.NoSuchProcess:
        return 0


class Started:
    """A command in the background. Its output goes to files, so that no orphan can keep a pipe open."""

    def __init__(self, argv, folder, log, **options):
        self._log = log
        with open(f"{log}.out", "wb") as out, open(f"{log}.err", "wb") as err:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "start_new_session": True}
            self.popen = subprocess.Popen(argv, cwd=folder, **{**defaults, **options})
        self.process = psutil.Process(self.popen.pid)

    @property
    def runner(self):
        return until(self.process.children)[0]

    @property
    def stdout(self):
        return Path(f"{self._log}.out").read_text()

    @property
    def stderr(self):
        return Path(f"{self._log}.err").read_text()

    def kill_everything(self):
        tree = {self.process}
        while True:  # until nothing new was forked while the rest was being frozen
            for process in tree:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            found = set(self.process.children(recursive=True))
            if found <= tree:
                break
            tree |= found
        kill(*tree)
        self.popen.wait()

    def wait(self):
        return self.popen.wait(120)


class Shell:
    def __init__(self, folder):
        self.folder = Path(folder)
        self._mark = os.urandom(8).hex()
        self._started = []
        self.env = {}
        self.write("task.sh", TASK)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._started:
            kill(*self.processes())
        for started in self._started:
            started.popen.kill()
            started.popen.wait()

    def processes(self):
        """The live processes that descend from this shell's commands, orphans included."""
        everything = psutil.process_iter(["environ"])
        return [one for one in everything if (one.info["environ"] or {}).get("TEST_SHELL") == self._mark]

    def environment(self):
        path = f"{Path(FOURSTATE).parent}{os.pathsep}{os.environ['PATH']}"
        return {**os.environ, "PATH": path, "TEST_SHELL": self._mark, **self.env}

    def write(self, name, content=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_list(self, lines, name="list.txt"):
        return self.write(name, "".join(f"{line}\n" for line in lines))

    def remove(self, name):
        (self.folder / name).unlink()

    def lines(self, name="acted"):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def __call__(self, *arguments, code=0, input="", cwd=".", text=True):
        """Run fourstate to its end, and check its exit code unless `code` is None."""
        done = subprocess.run(
            [FOURSTATE, *map(str, arguments)], cwd=self.folder / cwd, env=self.environment(), timeout=150,
            input=input if text else input or b"", capture_output=True, text=text, start_new_session=True,
        )  # fmt: skip
        assert "Traceback" not in str(done.stderr), done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def start(self, *arguments, program=FOURSTATE, **options):
        log = self.folder / f".started-{len(self._started)}"
        started = Started([program, *map(str, arguments)], self.folder, log, env=self.environment(), **options)
        self._started.append(started)
        return started

    def rows(self, *arguments):
        rows = map(json.loads, self("list", "--json", *arguments).stdout.split("\n")[:-1])
        return {row["id"]: row for row in rows}

    def states(self, *arguments):
        return {id: row["state"] for id, row in self.rows(*arguments).items()}

    def counts(self, *arguments):
        """The counts that are not zero."""
        found = json.loads(self("status", "--json", *arguments).stdout)["counts"]
        return {state: count for state, count in found.items() if count}

    def log(self, batch="list"):
        return self.folder / ".fourstate" / batch / "log.jsonl"

    def records(self, batch="list"):
        return [json.loads(line) for line in self.log(batch).read_bytes().split(b"\n")[:-1]]

    def start_six(self, *options):
        """Six tasks, of which the second fails, running and held in the fourth."""
        self.write_list(SIX)
        self.write("fail-task-2")
        self.write("hold-task-4")
        started = self.start("run", "list.txt", *options, "--", "sh", "task.sh", "{}")
        until(lambda: "task-4" in self.lines())
        return started

    def crash_six(self, *options):
        self.start_six(*options).kill_everything()
        self.remove("hold-task-4")
