import asyncio
import os
import sys

import pytest

from nextview.daemon.keyboard import Keyboard


async def test_on_a_terminal_neither_a_second_enter_nor_one_typed_ahead_answers(monkeypatch):
    keys, terminal = pytest.importorskip("pty").openpty()
    with os.fdopen(keys, "wb", 0) as person, os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        keyboard = Keyboard()
        person.write(b"\n")
        asking = asyncio.create_task(keyboard.ask("Turn the table to 30."))
        for wait_s in (0.8, 2):
            await asyncio.sleep(wait_s)
            assert not asking.done()
            person.write(b"\n")
        await asking


async def test_a_script_may_pipe_its_answers(monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, b"\n\n")
    os.close(writing)
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        keyboard = Keyboard()
        assert [await keyboard.line() for _ in range(3)] == [True, True, False]
