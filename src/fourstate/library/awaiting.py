"""How a coroutine waits for a run, whose calls are on its own event loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from fourstate.api.functions import FunctionRun
from fourstate.library.interrupts import CtrlC
from fourstate.library.left_open import POLL, OpenLoop, ask_loops_to_end
from fourstate.library.report import Finished, Report
from fourstate.library.waiting import Background
from fourstate.library.watching import Watcher

_TURNS_TO_CANCEL = 20  # a notebook's handler takes several turns of the event loop to cancel the cell


async def await_end(run: FunctionRun, watcher: Watcher) -> Report[Any]:
    await anext(awaited_results(run, watcher), None)
    return watcher.report


async def awaited_results(run: FunctionRun, watcher: Watcher) -> AsyncGenerator[Finished[Any, Any], None]:
    """Carry out the run, yielding whatever the watcher collects."""
    if run.has_no_items:
        watcher.report = Report.of_nothing(run.location)
        return
    for left_open in ask_loops_to_end(run.location, run.options):
        while not left_open.is_over():
            await asyncio.sleep(POLL)
    event_loop = asyncio.get_running_loop()
    news = asyncio.Event()

    def notify() -> None:
        with suppress(RuntimeError):  # the event loop is closed
            event_loop.call_soon_threadsafe(news.set)

    async def next_news() -> None:
        await news.wait()
        news.clear()

    run.use_event_loop(event_loop)
    background = Background(run, watcher, notify)
    ctrl_c = CtrlC(run)
    open_loop = OpenLoop(run.location, lambda: background.stop_for(GeneratorExit()), lambda: background.is_over)
    try:
        with open_loop:
            while True:
                if not background.has_news:
                    with ctrl_c:
                        while not background.has_news:
                            await next_news()
                if (result := background.take()) is None:
                    break
                open_loop.pause()
                yield result
                open_loop.go_on()
    except BaseException as error:
        background.stop_for(error)
        if run.is_forked or not event_loop.is_running():  # it is being collected, and can wait for nothing
            raise
        if not isinstance(error, GeneratorExit):
            run.cancel_calls()
        while not background.is_over:
            try:
                await next_news()
            except asyncio.CancelledError:
                run.cancel_calls()
        background.join()
        raise
    background.join()
    if ctrl_c.presses:
        ctrl_c.pass_on()
        for _ in range(_TURNS_TO_CANCEL):
            await asyncio.sleep(0)
