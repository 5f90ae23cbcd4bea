"""The programs that a function starts, when a time limit or Ctrl-C cuts in."""

import os
import posix
import signal
import subprocess
import sys

import psutil
import pytest
from harness import until

CALLS = """
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
SCRIPT = "(echo started >> acted; while [ -e hold-a ]; do sleep 0.02; done; echo ended >> acted); :"

def call(item):
    subprocess.run("exit 1", shell=True)
    subprocess.run(SCRIPT, shell=True, **OPTIONS)

async def acall(item):
    await (await asyncio.create_subprocess_shell(SCRIPT)).wait()

async def aread(item):
    return await (await asyncio.create_subprocess_shell(SCRIPT, stdout=subprocess.PIPE)).stdout.read()

def ask(item):
    helper.stdin.write(b"go\\n")
    return helper.stdout.read()

def giving_up(item):
    try:
        call(item)
    except subprocess.TimeoutExpired as error:
        raise RuntimeError("slow") from error

def own_loop(**options):
    for task in batch.tasks(["a"], **options):
        with task:
            call(task.item)

def spawn(item, how="posix_spawnp", **options):
    os.waitpid(getattr(os, how)("/bin/sh", ["sh", "-c", SCRIPT], os.environ, **options), 0)

def in_a_child(method, item):
    import multiprocessing
    child = multiprocessing.get_context(method).Process(target=os.system, args=[SCRIPT if item == "a" else ":"])
    child.start()
    child.join()

OPTIONS = {}
"""
TIMEOUTS = {
    "inline": 'batch.map(call, ["a"], timeout=1)',
    "its own, in a thread": 'OPTIONS["timeout"] = 1; batch.map(call, ["a"], jobs=2)',
    "coroutine": 'asyncio.run(batch.amap(acall, ["a"], timeout=1))',
    "pool": 'batch.map(call, ["a"], timeout=1, executor=ProcessPoolExecutor(1))',
    "its own, wrapped": 'OPTIONS["timeout"] = 1; batch.map(giving_up, ["a"], retries=1)',
    "os.system": 'batch.map(lambda item: os.system(SCRIPT), ["a"], timeout=1)',
    "system, by name": 'from os import system; batch.map(lambda item: system(SCRIPT), ["a"], timeout=1)',
    "os.system itself": 'batch.map(os.system, [SCRIPT], key=lambda _: "a", timeout=1)',
    "itself, pool": 'batch.map(os.system, [SCRIPT], key=lambda _: "a", timeout=1, executor=ProcessPoolExecutor(1))',
    "posix_spawn": 'batch.map(spawn, ["a"], timeout=1)',
    "posix_spawn, in a session": 'batch.map(lambda item: spawn(item, setsid=True), ["a"], timeout=1)',
    "own loop": "own_loop(timeout=1)",
}
HELPER = 'helper = subprocess.Popen("read go; " + SCRIPT, shell=True, stdin=-1, stdout=-1, bufsize=0)'
WARM_POOL = "pool = ProcessPoolExecutor(1); pool.submit(int).result()"
UNDER_MOCKS = """
from unittest import mock
with mock.patch("subprocess.Popen"), mock.patch("os.system", return_value=7):
    assert fourstate.Batch("mocked").map(lambda item: os.system(SCRIPT), ["a"]).values() == [7]
"""
PRESSED = {
    "inline": 'batch.map(call, ["a"])',
    "thread": 'batch.map(call, ["a"], jobs=2)',
    "coroutine": 'asyncio.run(batch.amap(acall, ["a"]))',
    "os.system": 'batch.map(lambda item: os.system(SCRIPT), ["a"])',
    "not waited for": 'batch.map(lambda item: os.popen(SCRIPT).read(), ["a"])',
    "not waited for, in a thread": 'batch.map(lambda item: os.popen(SCRIPT).read(), ["a"], jobs=2)',
    "not waited for, in a coroutine": 'asyncio.run(batch.amap(aread, ["a"]))',
    "a helper from before the run": f'{HELPER}; batch.map(ask, ["a"])',
    "a helper, asked in a thread": f'{HELPER}; batch.map(ask, ["a"], jobs=2)',
    "it catches that, and exits with 0": 'SCRIPT = f"trap \'exit 0\' INT; {SCRIPT}"; batch.map(call, ["a"])',
    "reaped by hand": 'batch.map(lambda item: os.waitpid(subprocess.Popen(SCRIPT, shell=True).pid, 0), ["a"])',
    "forked": 'batch.map(lambda item: os.spawnvp(os.P_WAIT, "sh", ["sh", "-c", SCRIPT]), ["a"])',
    "system, by another name": 'from os import system as sh; batch.map(lambda item: sh(SCRIPT), ["a"])',
    "os.system itself": 'batch.map(os.system, [SCRIPT], key=lambda _: "a", jobs=2)',
    "posix_spawn": 'batch.map(lambda item: spawn(item, "posix_spawn"), ["a"])',
    "posix_spawnp, in its own thread": 'batch.map(lambda x: ThreadPoolExecutor(1).submit(spawn, x).result(), ["a"])',
    "system, own thread": 'batch.map(lambda x: ThreadPoolExecutor(1).submit(os.system, SCRIPT).result(), ["a"])',
    "os.system, in a warm pool": f'{WARM_POOL}; batch.map(lambda item: pool.submit(os.system, SCRIPT).result(), ["a"])',
    "the run is in a thread": 'asyncio.run(asyncio.to_thread(batch.map, call, ["a"]))',
    "after a run under mocks": f'{UNDER_MOCKS}\nbatch.map(lambda item: os.system(SCRIPT), ["a"])',
    "in a thread of its own": 'batch.map(lambda item: ThreadPoolExecutor(1).submit(call, item).result(), ["a"])',
}


def start(shell, source, calls=CALLS):
    shell.write("hold-a")
    shell.write("job.py", f'import asyncio, os, fourstate\nbatch = fourstate.Batch("job")\n{calls}\n{source}')
    return shell.start("job.py", program=sys.executable)


@pytest.mark.parametrize("source", TIMEOUTS.values(), ids=TIMEOUTS)
def test_nothing_of_a_call_that_timed_out_lives_on(shell, batch, source):
    start(shell, source).wait()
    assert batch.status().errors["a"].startswith("timeout")
    assert not shell.processes()


@pytest.mark.parametrize("source", PRESSED.values(), ids=PRESSED)
def test_a_call_whose_program_died_of_ctrl_c_is_interrupted(shell, batch, source):
    started = start(shell, source)
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert batch.status().held == ["a"]


STORED = {
    "partial": "run = partial(os.system)",
    "a partial's argument": "run = partial(lambda how, script: how(script), os.system)",
    "default": "def run(script, how=os.system): return how(script)",
    "keyword's default": "def run(script, *, how=os.system): return how(script)",
    "dict": "ways = {'sh': os.system}; run = lambda script: ways['sh'](script)",
    "list": "ways = [os.system]; run = lambda script: ways[0](script)",
    "closure": "run = (lambda how: lambda script: how(script))(os.system)",
    "class": "class Shell: how = os.system\nShell().how(':'); run = lambda script: Shell().how(script)",
    "staticmethod": "class Shell: how = staticmethod(os.system)\nrun = lambda script: Shell.how(script)",
    "attribute": "class Shell: pass\nsh = Shell(); sh.how = os.system; run = lambda script: sh.how(script)",
}


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
def test_os_system_is_seen_wherever_it_was_stored_and_is_the_same_work_again(shell, batch, stored):
    source = f"""
from functools import partial
{stored}
for _ in range(2):
    batch.map(lambda item: run(SCRIPT if item == "a" else "echo first >> acted"), ["first", "a"], idempotent=True)
"""
    started = start(shell, source)
    until(lambda: shell.lines() == ["first", "started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert (batch.status().succeeded, batch.status().interrupted) == (["first"], ["a"])
    shell.remove("hold-a")
    assert shell.start("job.py", program=sys.executable).wait() == 0
    assert shell.lines() == ["first", "started", "started", "ended"]


def test_the_heap_is_not_searched_if_nothing_has_stored_os_system(shell):
    source = 'import sys; batch.map(str, ["a"]); assert "fourstate.system.rebinding" not in sys.modules'
    assert start(shell, source).wait() == 0


def test_a_helper_that_an_earlier_task_started_is_seen_to_die_of_ctrl_c(shell, batch):
    source = f"""
def work(item):
    global helper
    if item == "a":
        return ask(item)
    {HELPER}
batch.map(work, ["first", "a"])
"""
    started = start(shell, source)
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert (batch.status().succeeded, batch.status().held) == (["first"], ["a"])


@pytest.mark.parametrize("items", [["a"], ["first", "a"]])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_call_whose_child_of_multiprocessing_died_of_ctrl_c_is_interrupted(shell, batch, method, items):
    source = f'if __name__ == "__main__": batch.map(lambda item: in_a_child({method!r}, item), {items})'
    calls = CALLS.replace("ProcessPoolExecutor, ", "")  # so that it is the call that imports multiprocessing
    started = start(shell, source, calls)
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert (batch.status().held, batch.status().succeeded) == (["a"], items[:-1])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_timeout_spares_the_workers_that_a_shared_pool_started_at_its_first_use(shell, batch, method):
    source = f"""
import multiprocessing, signal
def work(item):
    worker = pool.submit(os.getpid).result()
    return signal.pause() if item == "a" else worker
if __name__ == "__main__":
    pool = ProcessPoolExecutor(1, multiprocessing.get_context({method!r}))
    batch.map(work, ["a", "b"], timeout=3)
"""
    assert start(shell, source).wait() == 0
    assert (batch.status().interrupted, batch.status().succeeded) == (["a"], ["b"])


def test_a_pool_that_a_call_left_open_at_its_timeout_can_still_be_closed(shell, batch):
    source = """
import multiprocessing, signal
def work(item):
    global pool
    pool = multiprocessing.Pool(2)
    pool.map(int, "12")
    signal.pause()
if __name__ == "__main__":
    batch.map(work, ["a"], timeout=2)
    pool.terminate()
"""
    assert start(shell, source).wait() == 0
    assert batch.status().interrupted == ["a"]


def test_a_wrapped_system_is_the_same_work_and_can_be_sent_to_a_pool(shell):
    source = """
from os import system
def by_name(item):
    return system(item)
for _ in range(2):
    assert batch.map(by_name, ["echo a >> acted"]).values() == [0]
    assert fourstate.Batch("itself").map(os.system, ["echo b >> acted"]).values() == [0]
assert ProcessPoolExecutor(1).submit(system, "exit 3").result() == 3 << 8
"""
    assert [start(shell, source).wait() for _ in range(2)] == [0, 0]
    assert shell.lines() == ["a", "b"]


SLOW_TO_NOTE = {
    "the start is slow": """
spawn = subprocess.Popen._execute_child
def slowly(popen, command, *rest):
    spawn(popen, command, *rest)
    if "trap" in str(command):
        os.waitid(os.P_PID, popen.pid, os.WEXITED | os.WNOWAIT)
subprocess.Popen._execute_child = slowly
""",
    "the handler is slow": """
import time
from fourstate.library import interrupts
handle = interrupts._handle
interrupts._handle = lambda *arguments: (time.sleep(0.3), handle(*arguments))
""",
}
CATCHING = ["inline", "thread", "in a thread of its own", "not waited for, in a thread"]


@pytest.mark.parametrize("delay", SLOW_TO_NOTE.values(), ids=SLOW_TO_NOTE)
@pytest.mark.parametrize("how", CATCHING)
def test_a_program_that_exits_with_0_at_ctrl_c_is_no_success_however_quick_it_is(shell, batch, how, delay):
    started = start(shell, f"SCRIPT = f\"trap 'exit 0' INT; {{SCRIPT}}\"\n{delay}\n{PRESSED[how]}")
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert batch.status().held == ["a"]


@pytest.mark.parametrize("how", ["reaped by hand", "system, by another name", "posix_spawn", "forked"])
def test_a_program_that_died_before_the_handler_ran_is_no_success(shell, batch, how):
    started = start(shell, SLOW_TO_NOTE["the handler is slow"] + PRESSED[how])
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    assert started.wait() == -signal.SIGINT
    assert batch.status().held == ["a"]


OWN_HANDLER = """
import signal
def own(*_):
    open("handled", "w").close()
def work(item):
    if item == "a":
        call(item)
async def main():
    asyncio.get_running_loop().add_signal_handler(NUMBER, own)
    await batch.amap(lambda item: work(item), ["a", "b"], jobs=1)
signal.signal(NUMBER, own)
"""
WITH_OWN_HANDLER = {
    "inline": 'batch.map(work, ["a", "b"]); assert signal.getsignal(NUMBER) is own',
    "thread": 'batch.map(work, ["b", "a"], jobs=1, executor=ThreadPoolExecutor(1))',
    "pool": 'batch.map(work, ["a", "b"], jobs=1, executor=ProcessPoolExecutor(1))',
    "an event loop's": "asyncio.run(main())",
}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("source", WITH_OWN_HANDLER.values(), ids=WITH_OWN_HANDLER)
def test_a_scripts_own_handler_stays_in_charge_and_hides_no_cut_off_program(shell, batch, source, number):
    catching = "SCRIPT = \"trap 'exit 0' INT HUP; \" + SCRIPT"
    started = start(
        shell, f"NUMBER = {number:d}\n{catching}\n{OWN_HANDLER}\n{source}\nassert os.path.exists('handled')"
    )
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, number)
    assert started.wait() == 0
    assert (batch.status().held, batch.status().succeeded) == (["a"], ["b"])


def test_a_blocked_signal_is_not_taken_for_one_that_came(shell, batch):
    source = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
batch.map(lambda item: subprocess.call("true"), ["a"], jobs=2)
"""
    assert start(shell, source).wait() == 0
    assert batch.status().succeeded == ["a"]


def test_an_event_loop_still_gets_its_signals_during_and_after_a_run(shell):
    source = """
import signal
async def main():
    got = asyncio.Queue()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, got.put_nowait, 1)
    async def signalled(item):
        signal.raise_signal(signal.SIGUSR1)
        return await asyncio.wait_for(got.get(), 20)
    assert (await batch.amap(signalled, ["a"])).values() == [await signalled("after")]
asyncio.run(main())
fourstate.Batch("next").map(str, ["a"])
assert signal.set_wakeup_fd(-1) == -1
"""
    assert start(shell, source).wait() == 0


def test_a_step_whose_program_died_of_ctrl_c_is_taken_again(shell, batch):
    source = 'batch.map(lambda item: fourstate.current().step("one", call, item), ["a"], idempotent=True)'
    started = start(shell, source)
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    started.wait()
    shell.remove("hold-a")
    assert shell.start("job.py", program=sys.executable).wait() == 0
    assert shell.lines() == ["started", "started", "ended"]


def test_what_is_left_of_a_program_that_a_call_gave_up_on_is_ended_before_its_retry(shell, batch):
    source = """
def again(item):
    try:
        subprocess.run(SCRIPT, shell=True, timeout=0.3)
    except subprocess.TimeoutExpired:
        raise fourstate.Retry("slow", after=0) from None
batch.map(again, ["a"])
"""
    assert start(shell, source).wait() == 0
    assert batch.status().failed == ["a"] and not shell.processes()


def test_os_system_gives_what_it_always_does(batch):
    scripts = ["true", "exit 3", "kill -TERM $$", "kill -PIPE $$", ":" + " " * 3_000_000]
    report = batch.map(lambda number: os.system(scripts[int(number)]), range(len(scripts)))
    assert report.values() == list(map(posix.system, scripts))

    class Shell:
        run = os.system

    assert Shell().run("exit 2") == 2 << 8


def test_a_program_gets_the_environment_that_it_would_get_outside_a_task(shell):
    source = """
os.environ["GONE"] = "1"
os.unsetenv("GONE")
def listed(item):
    os.putenv("PUT" + item, b"a=\\xff")
    found = subprocess.check_output(["env", "-0"]).split(b"\\0")
    return sorted(one.hex() for one in found if not one.startswith(b"FOURSTATE_START="))
assert batch.map(listed, map(str, range(40))).values()[-1] == listed("0")
"""
    assert start(shell, source).wait() == 0


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_programs_that_nobody_waits_for_do_not_pile_up(batch):
    def call(item):
        before = psutil.Process().num_fds()
        for _ in range(200):
            subprocess.Popen(["true"], stdout=subprocess.PIPE).stdout.read()
        return psutil.Process().num_fds() - before

    assert batch.map(call, ["a"]).value("a") < 50


SPARING = [
    'OPTIONS["start_new_session"] = True',
    'OPTIONS["preexec_fn"] = os.setsid',
    "call = lambda item: spawn(item, setsid=True)",
    "SCRIPT = \"trap '' INT; \" + SCRIPT",
    "SCRIPT = \"trap '' INT; \" + SCRIPT; call = lambda item: os.system(SCRIPT)",
    "SCRIPT = f\"sleep 0.1; exec timeout 60 sh -c '{SCRIPT}'\"",
]


@pytest.mark.parametrize("sparing", SPARING)
def test_a_call_whose_program_was_spared_succeeds(shell, batch, sparing):
    started = start(shell, f'{sparing}; batch.map(call, ["a"])')
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    until(lambda: "Ctrl-C again" in started.stderr)
    shell.remove("hold-a")
    assert started.wait() == -signal.SIGINT
    assert (batch.status().succeeded, shell.lines()) == (["a"], ["started", "ended"])


@pytest.mark.parametrize("helper", ['["sleep", "600"], start_new_session=True', '["cat"], stdin=-1'])
def test_a_helper_that_was_spared_or_had_ended_puts_no_call_in_doubt(shell, batch, helper):
    source = f"""
helper = subprocess.Popen({helper})
OPTIONS["start_new_session"] = True
def work(item):
    if item == "a":
        call(item)
    elif helper.stdin:
        helper.communicate()
batch.map(work, ["first", "a"])
"""
    started = start(shell, source)
    until(lambda: shell.lines() == ["started"])
    os.killpg(started.popen.pid, signal.SIGINT)
    until(lambda: "Ctrl-C again" in started.stderr)
    shell.remove("hold-a")
    assert started.wait() == -signal.SIGINT
    assert batch.status().succeeded == ["first", "a"]


@pytest.mark.parametrize("run", ["batch.map(", "ThreadPoolExecutor(1).submit(batch.map, "])
def test_a_call_may_interrupt_its_own_program(shell, batch, run):
    source = f"""
def record(item):
    recorder = subprocess.Popen(["sleep", "600"])
    recorder.send_signal(2)
    return recorder.wait()
{run}record, ["a"])
"""
    assert start(shell, source).wait() == 0
    assert batch.status().values() == [-signal.SIGINT]
