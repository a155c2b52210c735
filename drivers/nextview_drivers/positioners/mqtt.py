"""Any table or arm whose own controller takes goals over MQTT."""

import asyncio
import contextlib
import math
import uuid
from typing import Any

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Layout, NextviewError, Refused, Viewpoint, geometry, setting
from nextview.mqtt import HALT, MOVE, PRESENCE, REPLY, Goal, Halt, Link, Message, Reply
from nextview_drivers.positioners.turntable import TableSettings, Turntable

_RETAINED_S = 0.1  # for the device's retained status to arrive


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
    arm: ArmSettings | None = setting(None, doc="With this table, the device is an arm that carries the camera.")


class _Device:
    """The conversation with the device."""

    def __init__(self, settings: RemoteSettings, context: DriverContext) -> None:
        if context.broker is None:
            raise NextviewError("the mqtt positioner needs a broker")
        self._broker, self._rig, self.patience_s = context.broker, context.rig, settings.timeout_s
        self._link: Link | None = None
        self._offline = False
        self._waiting: dict[str, asyncio.Future[Reply]] = {}

    async def open(self) -> None:
        self._offline = False
        filters = [REPLY.path(self._rig), PRESENCE.path(self._rig)]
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
        await self.check()
        assert self._link
        name, limit_s = uuid.uuid4().hex[:12], expected_s + self.patience_s
        self._waiting[name] = asyncio.get_running_loop().create_future()
        self._link.publish(MOVE, self._rig, Goal(name, **goal))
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

    async def open(self) -> None:
        self.goal_deg = None
        await super().open()

    async def turn(self, goal_deg: float) -> None:
        reply = await self.ask(2 * self.travel_s(goal_deg - self.at_deg), angle_deg=round(goal_deg / self.scale, 4))
        if reply.angle_deg is not None and not math.isfinite(reply.angle_deg):
            raise DeviceError(f"the positioner reached the angle {reply.angle_deg}")
        # A device may answer modulo 360.
        missed_deg = 0 if reply.angle_deg is None else math.remainder(reply.angle_deg - goal_deg / self.scale, 360)
        self.at_deg = goal_deg + missed_deg * self.scale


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
    return _Table(settings, context) if settings.arm is None else _Arm(settings, settings.arm, context)
