import asyncio
import itertools
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from nextview import teaching
from nextview.cli import display
from nextview.cli.output import print_json
from nextview.cli.run import online
from nextview.config import Config, RigFile
from nextview.daemon.signals import until_signal
from nextview.daemon.station import Station
from nextview.errors import NextviewError
from nextview.mqtt import BrokerSettings, Fleet, Link, Message, topics
from nextview.mqtt.broker import free_port
from nextview.mqtt.messages import Done, Identify
from nextview.rig import Simulated

_RIG = "demo"
_TURNTABLE = {"count": 8, "speed_deg_s": 120}
_PAUSE_S = 3.0  # between episodes of an endless demo, for people to read


def demo(*, episodes: int | None = None, table: bool = False, seed: int = 0, json: bool = False) -> None:
    """Run the daemon on a simulated rig with the embedded broker, and ask it about one scene after another.

    Args:
        episodes: End after this many answers. Left out, it runs until Ctrl-C.
        table: Search a table of objects with a moving depth camera, in place of the turntable.
        seed: Chooses the objects and the scenes.
        json: Print only the decisions, each as a line of JSON.
    """
    if episodes is not None and episodes < 1:
        raise NextviewError(f"--episodes must be at least 1, not {episodes}")
    camera = {"driver": "sim", "seed": seed, **({"scene": "table"} if table else _TURNTABLE)}
    with tempfile.TemporaryDirectory(prefix="nextview-demo-") as folder:
        broker = BrokerSettings(embedded_port=free_port(BrokerSettings().embedded_port))
        file = RigFile(Config(Path(folder), camera, _RIG, mqtt=broker), Path(folder) / "demo.toml")
        until_signal(_play(file, episodes, json))


async def _play(file: RigFile, episodes: int | None, json: bool) -> None:
    station, fleet, inbox = Station(file), Fleet(), asyncio.Queue[tuple[Message, Any]]()
    scene = station.rig.camera
    assert isinstance(scene, Simulated)
    print("Teaching the simulated objects...", file=sys.stderr, flush=True)
    await asyncio.to_thread(lambda: teaching.teach(file.config.library, *scene.lessons()))

    def receive(message: Message) -> None:
        if (value := fleet.apply(message)) is not None:
            inbox.put_nowait((message, value))

    async with (
        online(station, file.config) as announcement,
        Link(file.config.mqtt, Fleet.filters(_RIG), receive) as link,
    ):
        await link.first_attempt()
        print(announcement, file=sys.stderr)
        print(f"Watch from another terminal with: nextview monitor {link.broker}", file=sys.stderr, flush=True)
        for episode in range(1, episodes + 1) if episodes else itertools.count(1):
            if not json:
                print(f"\nScene {episode}", flush=True)
            done = await _ask(link, inbox, quiet=json)
            if done.error and episodes:
                raise NextviewError(done.error)
            if json:
                for decision in done.decisions:
                    print_json(decision)
            else:
                print(*display.results(done), f"truth: {_told(scene.truth())}", sep="\n", flush=True)
            if not episodes:
                await asyncio.sleep(_PAUSE_S)


async def _ask(link: Link, inbox: asyncio.Queue[tuple[Message, Any]], quiet: bool) -> Done:
    """Request a run as any client would, waiting for its turn if somebody else is using the rig."""
    while True:
        request_id, run = uuid.uuid4().hex[:8], None
        link.publish(topics.IDENTIFY, _RIG, Identify(id=request_id))
        while True:
            message, value = await inbox.get()
            if message.topic is topics.RESPONSE and value.id == request_id:
                if value.error:
                    break
                run = value.run
            elif message.topic is topics.BELIEF and value.run == run and not quiet:
                print(" ", display.belief_line(value), flush=True)
            elif isinstance(value, Done) and value.id == request_id:
                return value
        await asyncio.sleep(1)


def _told(truth: list[dict[str, Any]]) -> str:
    names = [
        (each["object"] or "something never taught")
        + (f" at yaw {each['yaw_deg']:.1f} deg" if each["object"] and each.get("yaw_deg") is not None else "")
        for each in truth
    ]
    return ", ".join(names) or "nothing"
