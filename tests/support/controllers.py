"""Stand-ins for Grbl 1.1 and for Ciclop's Horus firmware, on a pseudo-terminal."""

import contextlib
import os
import re
import select
import threading
import time

import pytest

pty, tty = pytest.importorskip("pty"), pytest.importorskip("tty")


class Grbl:
    """`port` is a link that comes and goes with `plug` and `unplug`. Use it with `with`."""

    BANNER = "Grbl 1.1h ['$' for help]"
    STEP = 0.1125

    def __init__(self, folder, *, hal=False, work_offset=None, homing=False, top_speed=3600):
        self.port = folder / "ttyTABLE"
        self.hal, self.work_offset, self.homing, self.top_speed = hal, work_offset, homing, top_speed
        self.lines, self.signals, self.goals = [], [], []  # what it was sent; signals are (byte, time)
        self.silent = self.alarmed = self.holding = False
        self._zero = 0.0  # the shaft's position when the controller's is 0
        self._from = self._to = self._started_s = self._ends_s = self._planned = 0.0
        self._waiting, self._error, self._reports, self._thread = False, None, 0, None

    @property
    def shaft(self):
        """Where the motor really is, in the controller's units."""
        now_s = time.monotonic()
        if now_s >= self._ends_s:
            return self._to
        return self._from + (self._to - self._from) * (now_s - self._started_s) / (self._ends_s - self._started_s)

    @property
    def moving(self):
        return time.monotonic() < self._ends_s

    @property
    def still_for_s(self):
        return time.monotonic() - self._ends_s

    def plug(self):
        self._master, slave = pty.openpty()
        tty.setraw(slave)
        self.port.symlink_to(os.ttyname(slave))
        os.close(slave)
        self._plugged, self._thread = True, threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if self.port.is_symlink():
            self._plugged = False
            self._thread.join()
            self._stop()
            self.port.unlink()
            os.close(self._master)

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def alarm(self):
        """A limit switch."""
        self._stop()
        self.alarmed, self._waiting = True, False
        self._say("ALARM:1")

    def reboot(self):
        self._stop()
        self._zero, self._planned, self._reports = self._to, 0.0, 0
        self.alarmed, self.holding, self._waiting = self.homing, False, False
        self._say("error:7", "$0=10", "", "GrblHAL 1.1f ['$' or '$HELP' for help]" if self.hal else self.BANNER)

    def _say(self, *lines):
        with contextlib.suppress(OSError):
            os.write(self._master, "".join(f"{line}\r\n" for line in lines if not self.silent).encode())

    def _stop(self):
        self._to, self._ends_s = self.shaft, min(self._ends_s, time.monotonic())

    def _go(self, target, speed):
        self.goals.append(target)
        self._planned, self._from, self._started_s = target, self.shaft, time.monotonic()
        to = self._zero + round(target / self.STEP) * self.STEP
        self._to, self._ends_s = to, self._started_s + abs(to - self._from) / min(speed, self.top_speed) + 1e-6

    def _serve(self):
        line, connected, poller = b"", False, select.poll()
        poller.register(self._master, select.POLLIN)
        while self._plugged:
            events = sum(event for _, event in poller.poll(3))
            if events & select.POLLHUP and not events & select.POLLIN:
                connected = False
                time.sleep(0.01)
                continue
            if not connected:  # opening the port resets the board, which hears nothing while it boots
                connected, line = True, b""
                time.sleep(0.1)
                self.reboot()
            for byte in (bytes([each]) for each in (os.read(self._master, 999) if events & select.POLLIN else b"")):
                if byte in b"?!~\x18\x85":
                    self.signals.append((byte, time.monotonic()))
                    self._signal(byte)
                elif byte in b"\r\n":
                    self.lines.append(line.decode())
                    line, reply = b"", self._line(line.decode())
                    self._say(*[reply] * bool(reply))
                else:
                    line += byte
            if self._waiting and not (self.moving or self.holding):
                self._waiting = False
                self._say("ok")

    def _signal(self, byte):
        if byte == b"!" and not self.alarmed:
            self.holding = True
            self._stop()
        elif byte == b"\x18":
            if self.moving:
                self.alarmed = True
                self._say("ALARM:3")
            self._stop()
            self.holding, self._waiting, self._planned, self._reports = False, False, self._to - self._zero, 0
            self._say("", self.BANNER)
        elif byte == b"?":
            state = "Alarm" if self.alarmed else "Hold:0" if self.holding else "Run" if self.moving else "Idle"
            at, offset = self.shaft - self._zero, self.work_offset
            position = f"MPos:{at:.3f}" if offset is None else f"WPos:{at - offset:.3f}"
            rarely = f"|WCO:{offset or 0:.3f},0.000,0.000" * (self._reports % 10 == 2)
            self._reports += 1
            self._say(f"<{state}|{position},0.000,0.000|FS:0,0{rarely}>")

    def _line(self, line):
        if self._error and line:
            return self._error
        reply = self._execute(line)
        self._error = reply if self.hal and reply and reply != "ok" else None
        return reply

    def _execute(self, line):
        if line == "$$":
            self._say("$13=0", f"$110={60 * self.top_speed:.3f}", "$120=100000.000")
        elif line == "$X":
            self.alarmed = False
        elif line == "$H":
            if not self.homing:
                return "error:5"
            self.alarmed, self._to, self._zero, self._planned = False, 0.0, 199.0, -199.0
        elif line and self.alarmed:
            return "error:9"
        elif line == "G4 P0":
            self._waiting = True
            return None
        elif move := re.fullmatch(r"G21 G91 G1 X(\S+) F(\S+)", line):
            self._go(self._planned + float(move[1]), float(move[2]) / 60)
        elif line:
            return "error:20"
        return "ok"


class Horus(Grbl):
    BANNER = "Horus 0.2 ['$' for help]"
    powered = False

    def _execute(self, line):
        if line == "$X":
            self.alarmed = False
        elif self.alarmed:
            return "error: Alarm lock"
        elif line in ("M17", "M18"):
            self.powered = line == "M17"
        elif line == "G50":
            self._zero = self._to
        elif (move := re.fullmatch(r"G1 X(\S+) F(\S+)", line)) and self.powered:
            self._go(float(move[1]), float(move[2]))
            self._waiting = True
            return None
        else:
            return "error: Unsupported command"
        return "ok"
