"""Runs a command's coroutine so that SIGTERM and Ctrl-C let it clean up."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def until_signal(main: Coroutine[Any, Any, T]) -> tuple[T] | None:
    """Run `main`, and cancel it on a signal. Returns its result in a tuple, or None if it was cancelled."""
    # aiomqtt needs the selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)

        def cancel_once() -> None:
            if not signalled:  # a second cancellation would interrupt the halt; every clean-up has a time limit
                signalled.append(True)
                task.cancel()

        signalled: list[bool] = []
        before = {
            number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel_once))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            return (loop.run_until_complete(task),)
        except asyncio.CancelledError:
            return None
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
