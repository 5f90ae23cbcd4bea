"""Each front behind one interface. A task's behaviour is set by files, so that it is the same for all of them."""

import time
from pathlib import Path
from typing import NamedTuple

import pytest

import fourstate

BANNER = "You've hit your session limit · resets 11:59pm (UTC)"
TASK = f"""echo "$1" >> acted
[ ! -e "cap-$1" ] || {{ echo "{BANNER}"; exit 1; }}
[ ! -e "cut-$1" ] || kill -TERM $$
[ ! -e "hang-$1" ] || exec sleep 600
[ ! -e "fail-$1" ] || {{ cat "fail-$1" >&2; exit 1; }}
"""
INSPECTION = """[ ! -e "slow-$1" ] || exec sleep 600
[ -e "done-$1" ] || exit 10
"""


class Seen(NamedTuple):
    code: int
    said: str


def task(item):
    with open("acted", "a") as acted:
        print(item, file=acted)
    if Path(f"cap-{item}").exists():
        raise fourstate.Limit(BANNER, resets_at=time.time() + 3600)
    if Path(f"cut-{item}").exists():
        raise TimeoutError
    if Path(f"hang-{item}").exists():
        time.sleep(600)
    if Path(f"fail-{item}").exists():
        raise RuntimeError(Path(f"fail-{item}").read_text())


def inspection(item):
    if Path(f"slow-{item}").exists():
        time.sleep(600)
    return fourstate.Done() if Path(f"done-{item}").exists() else fourstate.RERUN


class Front:
    runs_a_command = True

    def __init__(self, shell, capfd):
        self.shell, self.capfd = shell, capfd
        self.batch = fourstate.Batch("job", shell.folder / ".fourstate")
        shell.write("task.sh", TASK)
        shell.write("inspect.sh", INSPECTION)

    def dry_run(self):
        done = self.shell("resume", "--dry-run", code=None)
        return Seen(done.returncode, done.stderr)

    def states(self):
        return self.shell.states()

    def acted(self):
        return self.shell.lines()


class Command(Front):
    def spelled(self, name, value=None):
        return " ".join(filter(None, ["--" + name.replace("_", "-"), value]))

    def run(self, items, **options):
        self.shell.write_list(items, "job.txt")
        return self._call("run", "job.txt", *self._flags(options), "--", "sh", "task.sh")

    def retry(self, items, ids):
        return self._call("retry", *(ids or ()))

    def resolve(self, id, verdict):
        return self._call("resolve", id, "--as", verdict)

    def do(self, verb, ids, options):
        more = {"forget": ["--yes"], "export": ["-o", "table.csv"]}.get(verb, [])
        done = self.shell(verb, *ids, *self._flags(options), *more, code=None)
        return Seen(done.returncode, done.stdout + done.stderr)

    def _flags(self, options):
        for name, value in options.items():
            yield self.spelled(name)
            if name == "inspect":
                yield "sh inspect.sh {}"
            elif value is False:
                yield "off"
            elif value is not True:
                yield value

    def _call(self, *arguments):
        done = self.shell(*arguments, code=None)
        return Seen(done.returncode, done.stderr)


class Function(Front):
    runs_a_command = False

    def spelled(self, name, value=None):
        return f'{name}="{value}"' if value else f"{name}="

    def run(self, items, **options):
        if "inspect" in options:
            options["inspect"] = inspection
        return self._call(self.batch.map, task, items, **options)

    def retry(self, items, ids):
        return self._call(self.batch.retry, task, items, ids=ids)

    def resolve(self, id, verdict):
        return self._call(self.batch.resolve, id, verdict)

    def do(self, verb, ids, options):
        arguments = {"show": ids, "export": ["table.csv"]}.get(verb, [ids] if ids else [])
        try:
            answer = getattr(self.batch, verb)(*arguments, **options)
        except fourstate.FourstateError as error:
            return Seen(error.exit_code, str(error))
        return Seen(0, f"{answer}{self.capfd.readouterr().err}")

    def _call(self, method, *arguments, **options):
        try:
            report = method(*arguments, **options)
        except fourstate.FourstateError as error:
            return Seen(error.exit_code, str(error))
        return Seen(report.exit_code if report else 0, self.capfd.readouterr().err)


class CommandFromPython(Function):
    runs_a_command = True

    def run(self, items, **options):
        if "inspect" in options:
            options["inspect"] = "sh inspect.sh {}"
        return self._call(self.batch.run, ["sh", "task.sh"], items, **options)

    def retry(self, items, ids):
        return Command(self.shell, self.capfd).retry(items, ids)


@pytest.fixture(params=[Command, Function, CommandFromPython], ids=lambda kind: kind.__name__)
def front(request, shell, capfd, monkeypatch):
    monkeypatch.chdir(shell.folder)
    return request.param(shell, capfd)
