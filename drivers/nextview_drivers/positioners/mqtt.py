"""Any table or arm whose own controller takes goals over MQTT."""

import asyncio
import contextlib
import math
import time
import uuid
from typing import Any

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Layout, NextviewError, Refused, Viewpoint, geometry, setting
from nextview.mqtt import ANGLE, HALT, MOVE, PRESENCE, REPLY, Goal, Halt, Link, Message, Reply, Topic
from nextview.rig import Leg, Motion
from nextview_drivers.positioners.turntable import TableSettings, Turntable

_RETAINED_S = 0.1  # for the device's retained status to arrive
_REPORT_S = 1.0  # the longest wait for a report of the angle
_SHORT_DEG = 5.0  # of its goal, by which a sweep may end
_RESTART_S = 0.05  # a reply and a new goal


@attrs.frozen
class ArmSettings:
    centre_m: tuple[float, float, float] = setting((0.0, 0.0, 0.0), doc="The point that the viewpoints face.")
    radius_m: float = setting(0.8, doc="Their distance from it.", low=0.05, high=10)
    count: int = setting(42, doc="About how many there are.", low=18, high=500)
    min_height_m: float = setting(0.1, doc="No goal puts the camera lower than this.")
    speed_m_s: float = setting(0.25, doc="The speed that move costs assume.", low=0.001)


@attrs.frozen
class RemoteSettings(TableSettings):
    timeout_s: float = setting(10.0, doc="How long beyond its expected time a move may take.", low=0.01)
    acceleration_deg_s2: float | None = setting(None, doc="The table's. Left out, it is at speed at once.", low=0.01)
    reports_angle: bool = setting(False, doc="The table says its angle as it turns, so it need not stop for a view.")
    arm: ArmSettings | None = setting(None, doc="With this table, the device is an arm that carries the camera.")


class _Device:
    """The conversation with the device."""

    _also: tuple[Topic[Any], ...] = ()  # further topics to hear

    def __init__(self, settings: RemoteSettings, context: DriverContext) -> None:
        if context.broker is None:
            raise NextviewError("the mqtt positioner needs a broker")
        self._broker, self._rig, self.patience_s = context.broker, context.rig, settings.timeout_s
        self._link: Link | None = None
        self._offline = False
        self._waiting: dict[str, asyncio.Future[Reply]] = {}

    async def open(self) -> None:
        self._offline = False
        filters = [REPLY.path(self._rig), PRESENCE.path(self._rig), *(each.path(self._rig) for each in self._also)]
        link = Link(self._broker, filters, self._receive, on_connection=self._connection, quiet=True)
        self._link = await link.__aenter__()
        await self._link.first_attempt()
        await asyncio.sleep(_RETAINED_S)

    async def check(self) -> None:
        if not (self._link and self._link.connected):
            raise DeviceError(f"the positioner is out of reach, as the broker at {self._broker} is")
        if self._offline:
            raise DeviceError(f"the positioner says offline on {PRESENCE.path(self._rig)}; check its power")

    async def ask(self, expected_s: float, **goal: Any) -> Reply:
        return await self.answer(await self.send(**goal), expected_s)

    async def send(self, **goal: Any) -> str:
        """Gives the move's id."""
        await self.check()
        assert self._link
        name = uuid.uuid4().hex[:12]
        self._waiting[name] = asyncio.get_running_loop().create_future()
        self._link.publish(MOVE, self._rig, Goal(name, **goal))
        return name

    async def answer(self, name: str, expected_s: float) -> Reply:
        limit_s = expected_s + self.patience_s
        try:
            async with asyncio.timeout(limit_s):
                reply = await self._waiting[name]
        except TimeoutError:
            raise DeviceError(f"nothing answered {MOVE.path(self._rig)} within {limit_s:.1f} s") from None
        finally:
            del self._waiting[name]
        if reply.result == "refused":
            raise Refused(reply.reason)
        if reply.result == "fault":
            raise DeviceError(f"the positioner reports a fault: {reply.reason!r:.200}")
        return reply

    async def halt(self) -> None:
        if self._link:
            self._link.publish(HALT, self._rig, Halt())
        self._fail("the positioner was halted")

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.__aexit__()

    def _receive(self, message: Message) -> None:
        if message.topic is PRESENCE:
            self._offline = message.payload == b"offline"
            if self._offline:
                self._fail("the positioner went offline in the middle of a move")
        elif not message.retained:
            try:
                reply = REPLY.decode(message.payload)
            except NextviewError as error:
                self._fail(str(error))
                return
            with contextlib.suppress(KeyError, asyncio.InvalidStateError):  # a late or repeated reply
                self._waiting[reply.id].set_result(reply)

    def _connection(self, connected: bool) -> None:
        if not connected:
            self._fail("the broker was lost in the middle of a move")

    def _fail(self, why: str) -> None:
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_exception(DeviceError(why))


class _Table(_Device, Turntable):
    def __init__(self, settings: RemoteSettings, context: DriverContext) -> None:
        _Device.__init__(self, settings, context)
        Turntable.__init__(self, settings, context)
        self.acceleration_deg_s2 = settings.acceleration_deg_s2 or math.inf

    async def open(self) -> None:
        self.goal_deg = None
        await super().open()

    async def turn(self, goal_deg: float) -> None:
        reply = await self.ask(2 * self.travel_s(goal_deg - self.at_deg), angle_deg=round(goal_deg / self.scale, 4))
        self.arrived(goal_deg, reply)

    def arrived(self, goal_deg: float, reply: Reply) -> None:
        if reply.angle_deg is not None and not math.isfinite(reply.angle_deg):
            raise DeviceError(f"the positioner reached the angle {reply.angle_deg}")
        # A device may answer modulo 360.
        missed_deg = 0 if reply.angle_deg is None else math.remainder(reply.angle_deg - goal_deg / self.scale, 360)
        self.at_deg = goal_deg + missed_deg * self.scale


@attrs.define
class _Sweep:
    name: str
    leg: Leg
    reports: list[tuple[float, float]] = attrs.Factory(list)  # the device's time, and the angle
    offset_s: float = math.inf  # from its clock to ours: the least by which any report has come late
    heard: asyncio.Event = attrs.Factory(asyncio.Event)

    def course(self) -> tuple[list[float], list[float]]:
        """Our times, and the angles."""
        later = [(time_s + self.offset_s, angle) for time_s, angle in self.reports]
        times_s, angles_deg = zip((self.leg.start_s, self.leg.from_deg), *later, strict=True)
        return list(times_s), list(angles_deg)


class _ReportingTable(_Table):
    _also = (ANGLE,)
    _sweep: _Sweep | None = None

    @property
    def motion(self) -> Motion:
        return self.sweeping(_RESTART_S)

    async def sweep(self, goal_deg: float, speed_deg_s: float) -> None:
        leg = self.setting_out(goal_deg, speed_deg_s)
        goal = {"angle_deg": goal_deg / self.scale, "speed_deg_s": leg.speed_deg_s / abs(self.scale)}
        self._sweep = sweep = _Sweep(await self.send(**{key: round(value, 4) for key, value in goal.items()}), leg)
        self._waiting[sweep.name].add_done_callback(lambda _: sweep.heard.set())

    async def angle_at(self, time_s: float) -> float:
        """Between the reports before and after."""
        while (sweep := self._sweep) and not await self._ended(sweep):
            times_s, angles_deg = sweep.course()
            if times_s[-1] >= time_s:
                return float(np.interp(time_s, times_s, angles_deg))
            sweep.heard.clear()
            try:
                await asyncio.wait_for(sweep.heard.wait(), _REPORT_S)
            except TimeoutError:
                raise DeviceError(
                    f"nothing came on {ANGLE.path(self._rig)} for {_REPORT_S:g} s; check it, or leave out reports_angle"
                ) from None
        if sweep and sweep.reports and time_s < sweep.course()[0][-1]:
            return float(np.interp(time_s, *sweep.course()))
        return self.at_deg

    async def end_sweep(self) -> None:
        """A new goal, where it can come to rest."""
        if (sweep := self._sweep) and not await self._ended(sweep):
            leg, (times_s, angles_deg) = sweep.leg, sweep.course()
            late_s = times_s[-1] - leg.time_at(angles_deg[-1])
            self._forget()
            await self.turn(leg.braked(time.monotonic() - late_s).to_deg)

    async def halt(self) -> None:
        self._forget()
        await super().halt()

    async def _ended(self, sweep: _Sweep) -> bool:
        """Raises if it has ended badly."""
        if not self._waiting[sweep.name].done():
            return False
        self._sweep = None
        try:
            self.arrived(sweep.leg.to_deg, await self.answer(sweep.name, 0))
        except Refused as error:
            raise DeviceError(f"the table refused to turn on ({error!s:.200}); set limits_deg to its own") from None
        if abs(self.at_deg - sweep.leg.to_deg) > _SHORT_DEG:
            raise DeviceError("the table stopped in the middle of a turn")
        return True

    def _forget(self) -> None:
        sweep, self._sweep = self._sweep, None
        if sweep:
            waiting = self._waiting.pop(sweep.name)
            if not waiting.cancel():
                waiting.exception()  # so that it counts as heard

    def _receive(self, message: Message) -> None:
        if message.topic is not ANGLE:
            return super()._receive(message)
        try:
            report = ANGLE.decode(message.payload)
        except NextviewError as error:
            return self._fail(str(error))
        sweep = self._sweep
        if sweep and report.id == sweep.name and report.time_s > max(sweep.reports, default=(-math.inf,))[0]:
            self.at_deg += math.remainder(report.angle_deg - self.at_deg / self.scale, 360) * self.scale
            sweep.reports.append((report.time_s, self.at_deg))
            sweep.offset_s = min(sweep.offset_s, time.monotonic() - report.time_s)
            sweep.heard.set()
        return None


class _Arm(_Device):
    def __init__(self, settings: RemoteSettings, arm: ArmSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        poses = geometry.viewsphere(arm.centre_m, arm.radius_m, arm.count, arm.min_height_m)
        if not len(poses):
            raise NextviewError("positioner.arm: every viewpoint is under min_height_m")
        self._settle_s = 0.5 if settings.settle_s is None else settings.settle_s
        self._layout, self._arm = Layout.sphere(poses, arm.speed_m_s, self._settle_s, free=True), arm
        mount = context.calibration.flange_from_camera
        self._flange_from_camera = np.eye(4) if mount is None else mount

    def layout(self) -> Layout:
        return self._layout

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        camera = viewpoint.world_from_camera
        if camera is None:
            raise NextviewError("an arm cannot reach a table angle; this scene needs a turntable")
        if camera[2, 3] < self._arm.min_height_m:
            raise Refused("the camera would be under min_height_m")
        flange = camera @ np.linalg.inv(self._flange_from_camera)
        reply = await self.ask(
            2 * float(self._layout.cost_s.max()), world_from_camera=camera.tolist(), world_from_flange=flange.tolist()
        )
        if reply.world_from_flange is not None:
            if [len(row) for row in reply.world_from_flange] != [4] * 4:
                raise DeviceError("the arm's world_from_flange must be 4 rows of 4 numbers")
            reached = np.array(reply.world_from_flange)
            rigid = np.allclose(reached[:3, :3].T @ reached[:3, :3], np.eye(3), atol=0.01)
            if not (rigid and np.linalg.norm(reached[:3, 3] - flange[:3, 3]) < self._arm.radius_m):
                raise DeviceError("the arm's world_from_flange is far from its goal; it must be rows, in metres")
            flange = reached
        self._layout = attrs.evolve(self._layout, start=viewpoint.index)
        await asyncio.sleep(self._settle_s)
        return attrs.evolve(viewpoint, world_from_camera=flange @ self._flange_from_camera)


def Remote(settings: RemoteSettings, context: DriverContext) -> _Table | _Arm:
    if settings.arm:
        return _Arm(settings, settings.arm, context)
    return (_ReportingTable if settings.reports_angle else _Table)(settings, context)
