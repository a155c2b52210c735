"""Lets the Enter key answer a prompt."""

import contextlib
import math
import os
import sys
import time

from nextview.base.errors import NextviewError
from nextview.rig import DeviceThread

_QUIET_S = 1.5  # nobody reads a prompt and turns a table in less
_TYPED_AHEAD_S = 0.2  # an Enter that is there sooner was pressed before the prompt


def _read_line() -> bool:
    # Unbuffered, since a thread that waits inside `sys.stdin` aborts the interpreter at exit.
    while (byte := os.read(sys.stdin.fileno(), 1)) not in (b"\n", b""):
        pass
    return bool(byte)


class Keyboard:
    def __init__(self) -> None:
        self._thread = DeviceThread("keyboard")
        self._pressed_s = -math.inf

    @staticmethod
    def attended() -> bool:
        """Whether a terminal can be read. A background job that tried would be suspended."""
        with contextlib.suppress(OSError):  # as after `setsid`, when the terminal is no longer this process's
            return os.isatty(0) and (sys.platform == "win32" or os.tcgetpgrp(0) == os.getpgrp())
        return False

    async def line(self) -> bool:
        """Wait for Enter. False at the end of the input. On a terminal, one press cannot answer for the next."""
        asked_s = time.monotonic()
        while await self._thread.call(_read_line):
            earliest_s = max(self._pressed_s + _QUIET_S, asked_s + _TYPED_AHEAD_S)
            self._pressed_s = time.monotonic()
            if self._pressed_s > earliest_s or not sys.stdin.isatty():
                return True
        return False

    async def ask(self, text: str) -> None:
        print(f"{text} Then press Enter.", file=sys.stderr, flush=True)
        if not await self.line():
            raise NextviewError("the input ended while waiting for Enter; run this in a terminal")
