"""Stand-ins for Grbl 1.1 and for Ciclop's Horus firmware, on a pseudo-terminal."""

import contextlib
import os
import re
import select
import threading
import time

import numpy as np
import pytest

pty, tty = pytest.importorskip("pty"), pytest.importorskip("tty")


class Grbl:
    """`port` is a link that comes and goes with `plug` and `unplug`. Use it with `with`.

    `homing` is $22; with `seeks_s`, a search for the switch goes on for that long, in vain. A `stock` build homes Z
    first, and so never finds X's switch. Where it `relocks`, $22 locks it after a soft reset too. A board that
    `restarts` does so whenever its port is opened, and any board when it is plugged in.
    """

    BANNER = "Grbl 1.1h ['$' for help]"
    MOTOR_STEPS = 3200  # for each turn: a direct drive at 1/16 step
    MOST_REPORTED = 2_147_483.6
    DEAF_TO_HOLD_S = 0.0  # after a move begins
    hal = homing = stock = relocks = False
    ramps = False  # whether it speeds up and slows down at its acceleration, or is at speed at once
    restarts, boot_s, seeks_s, work_offset = True, 0.1, 0, None
    steps_per_unit, top_speed, acceleration = MOTOR_STEPS / 360, 3600, 100_000

    def __init__(self, folder, **traits):
        assert all(hasattr(self, name) for name in traits)
        vars(self).update(traits)
        self.port = folder / "ttyTABLE"
        self.lines, self.signals, self.goals = [], [], []  # what it was sent; signals are (byte, time)
        self.silent = self.alarmed = self.holding = self._at_limit = self._seeking = False
        self._zero = 0.0  # the shaft's position when the controller's is 0
        self._from = self._to = self._started_s = self._ends_s = self._planned = 0.0
        self._jogging, self._speed = False, 1.0
        self._waiting, self._error, self._reports, self._thread = False, None, 0, None

    @property
    def shaft(self):
        """Where the motor really is, in the controller's units."""
        now_s = time.monotonic()
        if now_s >= self._ends_s:
            return self._to
        if self.ramps:
            times_s = np.linspace(0, self._ends_s - self._started_s, 500)
            way = np.cumsum(np.minimum(self.acceleration * np.minimum(times_s, times_s[::-1]), self._speed))
            return self._from + (self._to - self._from) * np.interp(now_s - self._started_s, times_s, way / way[-1])
        return self._from + (self._to - self._from) * (now_s - self._started_s) / (self._ends_s - self._started_s)

    @property
    def table_deg(self):
        return self.shaft * self.steps_per_unit * 360 / self.MOTOR_STEPS

    def wind_to(self, count):
        """As after very many turns one way."""
        self._zero, self._planned = self._to - count, count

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
        self._cold = True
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
        """A limit switch. Grbl then answers nothing until it is reset."""
        self._stop()
        self.alarmed, self._waiting, self._at_limit = True, False, True
        self._say("ALARM:1", "[MSG:Reset to continue]")

    def press_hold(self):
        self._signal(b"!")

    def reboot(self):
        self._stop()
        self._zero, self._planned, self._reports = self._to, 0.0, 0
        self.alarmed, self.holding, self._waiting, self._at_limit = self.homing, False, False, False
        self._say("error:7", "$0=10", "", "GrblHAL 1.1f ['$' or '$HELP' for help]" if self.hal else self.BANNER)

    def _say(self, *lines):
        with contextlib.suppress(OSError):
            os.write(self._master, "".join(f"{line}\r\n" for line in lines if not self.silent).encode())

    def _stop(self):
        self._to, self._ends_s = self.shaft, min(self._ends_s, time.monotonic())

    def _brake(self):
        now_s, at = time.monotonic(), self.shaft
        if self.moving and self.ramps and not self.holding:
            braking_s = min(self._speed / self.acceleration, now_s - self._started_s, self._ends_s - now_s)
            self._to = at + np.sign(self._to - self._from) * self.acceleration * braking_s**2 / 2
            self._ends_s = now_s + braking_s
        elif self.moving and not self.holding:
            top = (self._to - self._from) / (self._ends_s - self._started_s)
            braking_s = min(abs(top) / self.acceleration, now_s - self._started_s, self._ends_s - now_s)
            self._from, self._to, self._started_s, self._ends_s = at, at + top * braking_s / 2, now_s, now_s + braking_s
        self.holding = True

    def _go(self, target, speed):
        self.goals.append(target)
        self._planned, self._from, self._started_s = target, self.shaft, time.monotonic()
        to = self._zero + round(target * self.steps_per_unit) / self.steps_per_unit
        self._speed, turn = min(speed, self.top_speed), abs(to - self._from) + 1e-9
        peak = min(self._speed, (turn * self.acceleration) ** 0.5) if self.ramps else self._speed
        self._to, self._ends_s = to, self._started_s + turn / peak + self.ramps * peak / self.acceleration + 1e-6
        self._jogging = False

    def _serve(self):
        line, connected, poller = b"", False, select.poll()
        poller.register(self._master, select.POLLIN)
        while self._plugged:
            events = sum(event for _, event in poller.poll(3))
            if events & select.POLLHUP and not events & select.POLLIN:
                connected = False
                time.sleep(0.01)
                continue
            if not connected and (self.restarts or self._cold):
                self._stop()
                time.sleep(self.boot_s)
                while any(event & select.POLLIN for _, event in poller.poll(0)):  # it hears nothing while it boots
                    os.read(self._master, 999)
                self._cold, line, events = False, b"", 0
                self.reboot()
            connected = True
            for byte in (bytes([each]) for each in (os.read(self._master, 999) if events & select.POLLIN else b"")):
                if self._at_limit and byte != b"\x18":
                    continue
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
        if byte in b"!\x85" and self._jogging and self.moving:  # either cancels a jog, and leaves no hold
            self._brake()
            self.holding, self._planned = False, self._to - self._zero
        elif byte == b"!" and not (self.alarmed or self._seeking):
            if not (self.moving and time.monotonic() < self._started_s + self.DEAF_TO_HOLD_S):
                self._brake()
        elif byte == b"\x18":
            if self.moving:
                self.alarmed = True
                self._say("ALARM:3")
            self._stop()
            self.alarmed = self.alarmed or (self.homing and self.relocks)
            self._at_limit = self._seeking = False
            self.holding, self._waiting, self._planned, self._reports = False, False, self._to - self._zero, 0
            self._say("", self.BANNER)
        elif byte == b"?":
            held, running = f"Hold:{self.moving:d}", "Jog" if self._jogging else "Run"
            state = "Alarm" if self.alarmed else held if self.holding else running if self.moving else "Idle"
            at, offset = min(max(self.shaft - self._zero, -self.MOST_REPORTED), self.MOST_REPORTED), self.work_offset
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
            self._say("$1=25", "$13=0", "$20=0", f"$22={self.homing:d}", f"$100={self.steps_per_unit:.3f}")
            self._say(f"$110={60 * self.top_speed:.3f}", f"$120={self.acceleration:.3f}")
        elif line == "$X":  # which keeps the stale position
            self.alarmed = False
        elif line == "$H":
            if not self.homing:
                return "error:5"
            if self.seeks_s:  # it ignores a hold meanwhile
                self._go(self._planned - 100, 100 / self.seeks_s)
                self._seeking = True
                return None
            if self.stock:
                self.alarmed = True
                self._say("ALARM:9", "ok", "", self.BANNER)
                return None
            self.alarmed, self._to, self._zero, self._planned = False, 0.0, 199.0, -199.0
        elif line and (self.alarmed or (self._jogging and self.moving)):
            return "error:9"
        elif line == "G4 P0":
            self._waiting = True
            return None
        elif move := re.fullmatch(r"(?:G21 G91 G1|\$J=G21 G91) X(\S+) F(\S+)", line):
            self._go(self._planned + float(move[1]), float(move[2]) / 60)
            self._jogging = line.startswith("$J")
        elif line:
            return "error:20"
        return "ok"


class Horus(Grbl):
    BANNER = "Horus 0.2 ['$' for help]"
    DEAF_TO_HOLD_S = 0.02  # about 0.004 on a board; longer, so that a test is sure to fall within it
    powered, acceleration = False, 180

    def alarm(self):
        super().alarm()
        self._at_limit = False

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
