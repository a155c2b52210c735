import asyncio
import contextlib
import itertools
import logging
import math
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import structlog

from nextview.base import logs
from nextview.base.errors import NextviewError
from nextview.cli import narration
from nextview.cli.output import print_json
from nextview.cli.run import online
from nextview.config import Config, RigFile, Table
from nextview.daemon.signals import until_signal
from nextview.daemon.station import Station
from nextview.dashboard.settings import WebSettings
from nextview.mqtt import BrokerSettings, Fleet, Link, Message, available, topics
from nextview.mqtt.broker import free_port
from nextview.mqtt.messages import Done, Identify, Inspect, RunBelief
from nextview.pipeline import teaching
from nextview.plugin.registry import Registry
from nextview.rig import Simulated

_RIG = "demo"
# Look-alikes differ on one side only, so a run has to turn whenever that side faces away.
_TURNTABLE = {"objects": "look-alikes", "count": 8, "speed_deg_s": 120}
_PAUSE_S = 3.0  # between episodes of an endless demo, for people to read
_TEACH_PAUSE_S = 8.0  # after an `unknown` or a fault, for them to teach it from the dashboard
_GIVE_WAY_S = 30.0
_UNASKED = "thumbnails", "ping"  # requests that programs make by themselves


def demo(
    *,
    episodes: int | None = None,
    table: bool = False,
    inspect: bool = False,
    seed: int = 0,
    json: bool = False,
    web_port: int | None = None,
    mqtt_port: int | None = None,
) -> None:
    """Run the daemon on a simulated rig with its broker and dashboard, and ask it about one scene after another.

    Args:
        episodes: End after this many answers. Left out, it runs until Ctrl-C.
        table: Search a table of objects with a moving depth camera, in place of the turntable.
        inspect: Inspect good and faulty parts on the turntable.
        seed: Chooses the objects and the scenes.
        json: Print only the decisions, each as a line of JSON.
        web_port: The dashboard's port. Left out, 8642, or a free one if that is taken.
        mqtt_port: The broker's port. Left out, 1883, or a free one if that is taken.
    """
    if episodes is not None and episodes < 1:
        raise NextviewError(f"--episodes must be at least 1, not {episodes}")
    if table and inspect:
        raise NextviewError("--inspect needs the turntable; leave out --table")
    for option, port, least in (("--web-port", web_port, 0), ("--mqtt-port", mqtt_port, 1)):
        if port is not None and not least <= port <= 65535:
            raise NextviewError(f"{option} must be from {least} to 65535, not {port}")
    if not any(logs.options.values()):  # the daemon's log would only repeat what the demo prints
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    driver = Registry.installed().in_role("simulator").name
    camera = {"driver": driver, "seed": seed, **({"scene": "table"} if table else _TURNTABLE)}
    if inspect:
        from nextview.evaluation.datasets import FAULTY_PARTS  # which is slow to import

        camera |= {**FAULTY_PARTS, "count": 6, "width": 480, "height": 360}
    with tempfile.TemporaryDirectory(prefix="nextview-demo-") as folder:
        until_signal(_set_up(Path(folder), camera, episodes, json, web_port, mqtt_port))


async def _set_up(
    folder: Path, camera: Table, episodes: int | None, json: bool, web_port: int | None, mqtt_port: int | None
) -> None:
    """The broker starts first, or another demo could take its port while this one teaches."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            broker = BrokerSettings(embedded_port=mqtt_port) if mqtt_port else BrokerSettings()
            await stack.enter_async_context(available(broker))
        except NextviewError:  # the port is taken
            if mqtt_port:
                raise NextviewError(f"port {mqtt_port} cannot be used; choose another --mqtt-port") from None
            await stack.enter_async_context(available(broker := BrokerSettings(embedded_port=free_port())))
        config = Config(folder, camera, _RIG, mqtt=BrokerSettings(str(broker)), web=WebSettings(port=web_port))
        await _play(RigFile(config, folder / "demo.toml"), episodes, json)


class _Asker:
    """Requests runs as any client would, and gives way to a person who is using the rig."""

    def __init__(self, broker: BrokerSettings, inspect: bool) -> None:
        self._inspect = inspect
        self._fleet, self._inbox = Fleet(), asyncio.Queue[tuple[Message, Any]]()
        self.link = Link(broker, [*Fleet.filters(_RIG), topics.PING.path(_RIG)], self._receive)
        self._request_id, self._used_s = "", -math.inf
        self._interest: tuple[str, ...] = ()  # as ticked on a page
        self.just_taught = False  # so the next run shows that object again

    def _receive(self, message: Message) -> None:
        if (value := self._fleet.apply(message)) is None:
            return
        if message.topic is topics.PING:
            self._interest = self._interest if value.interest is None else value.interest
            self._used_s = time.monotonic() if value.hold else self._used_s
            return
        if message.topic is topics.DONE and value.job in ("identify", "inspect", "teach"):
            self.just_taught = value.job == "teach" and not value.error
        self._inbox.put_nowait((message, value))
        asked = message.topic is topics.DONE or (message.topic is topics.RESPONSE and message.key not in _UNASKED)
        if asked and value.id != self._request_id:
            self._used_s = time.monotonic()

    async def ask(self, quiet: bool) -> Done:
        while True:
            self._request_id, run, view = uuid.uuid4().hex[:8], None, list[RunBelief]()
            info = self._fleet.rigs[_RIG].info if self._interest else None
            interest = tuple(name for name in self._interest if info and name in info.objects)
            if self._inspect:
                self.link.publish(topics.INSPECT, _RIG, Inspect(id=self._request_id))
            else:
                self.link.publish(topics.IDENTIFY, _RIG, Identify(id=self._request_id, interest=interest or None))
            while True:
                message, value = await self._inbox.get()
                if message.topic is topics.RESPONSE and value.id == self._request_id:
                    if value.error:
                        break
                    run = value.run
                elif message.topic is topics.BELIEF and value.run == run and not quiet:
                    view.append(value)
                elif message.topic is topics.STATE and view:  # which follows each view's beliefs
                    narration.view(view)
                    view.clear()
                elif isinstance(value, Done) and value.id == self._request_id:
                    return value
            await asyncio.sleep(1)

    async def pause(self, done: Done) -> None:
        stranger = [decision.outcome for decision in done.decisions] == ["unknown"]
        failed = any(decision.findings for decision in done.decisions)
        await asyncio.sleep(_TEACH_PAUSE_S if stranger or failed else _PAUSE_S)
        if time.monotonic() < self._used_s + _GIVE_WAY_S:
            _tell(f"\nThe rig is yours. The demo goes on once it has been left alone for {_GIVE_WAY_S:g} s.")
        while (left_s := self._used_s + _GIVE_WAY_S - time.monotonic()) > 0:  # noqa: ASYNC110 (a moving deadline)
            await asyncio.sleep(left_s)


async def _play(file: RigFile, episodes: int | None, json: bool) -> None:
    station, asker = Station(file), _Asker(file.config.mqtt, inspect="faulty" in file.config.camera)
    scene = station.rig.camera
    assert isinstance(scene, Simulated)
    _tell("Teaching the simulated objects...")
    await asyncio.to_thread(lambda: teaching.teach(file.config.library, *scene.lessons()))
    _tell("Starting the rig...")
    async with online(station, file.config) as dashboard, asker.link:
        assert dashboard
        await asker.link.first_attempt()
        _tell(f"\n{dashboard.announcement}\nIn another terminal: nextview monitor {asker.link.broker}")
        # The address would soon scroll out of sight.
        reminder = f"watch at {dashboard.url}   Ctrl-C quits" if sys.stdout.isatty() and not episodes else ""
        for episode in range(1, episodes + 1) if episodes else itertools.count(1):
            if not json:
                narration.scene(episode, reminder)
            just_taught, done = asker.just_taught, await asker.ask(quiet=json)
            if done.error and episodes:
                raise NextviewError(done.error)
            if json:
                for decision in done.decisions:
                    print_json(decision)
            else:
                narration.ending(done, [{"object": "what was just taught"}] if just_taught else scene.truth())
            if not episodes:
                await asker.pause(done)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
