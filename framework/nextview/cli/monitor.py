import asyncio
import contextlib
import sys
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.live import Live

from nextview.base.settings import structure
from nextview.cli import display
from nextview.cli.output import print_json
from nextview.daemon.signals import until_signal
from nextview.dashboard.settings import WebSettings
from nextview.mqtt import BrokerSettings, Fleet, KnownRig, Link, Message, topics

_REDRAW_S = 0.1
_MAX_UNPRINTED = 10_000


def monitor(
    url: str = "mqtt://127.0.0.1:1883",
    /,
    *,
    json: bool = False,
    ca_file: Path | None = None,
    web: bool = False,
    web_host: str | None = None,
    web_port: int | None = None,
) -> None:
    """Watch the beliefs, decisions and health of every rig on a broker, until Ctrl-C.

    Args:
        url: The broker: mqtt://HOST:PORT, or mqtts:// for TLS. Any login comes from $NEXTVIEW_MQTT_USERNAME and
            $NEXTVIEW_MQTT_PASSWORD.
        json: Print each message as a line of JSON: {"rig", "topic", "payload"}.
        ca_file: For TLS, the authority to trust.
        web: Also serve the dashboard, for every rig.
        web_host: The dashboard's address. Left out, loopback. Any other needs a token: $NEXTVIEW_WEB_TOKEN, or else
            one that is made and printed.
        web_port: The dashboard's port. Left out, 8642, or a free one if that is taken.
    """
    given = {name: value for name, value in (("host", web_host), ("port", web_port)) if value is not None}
    site = structure(WebSettings, {"enabled": web or bool(given), **given}, "web")
    until_signal(_watch(BrokerSettings(url, ca_file=ca_file), json, site))


async def _watch(broker: BrokerSettings, json: bool, site: WebSettings) -> None:
    fleet, unprinted = Fleet(), asyncio.Queue[tuple[Message, Any, str]](_MAX_UNPRINTED)
    drawing = sys.stdout.isatty() and not json

    statuses: dict[str, str] = {}  # as last printed

    def show(message: Message, value: Any, prefix: str = "") -> None:
        if not drawing and not unprinted.full():
            unprinted.put_nowait((message, value, prefix))

    def show_status(rig: KnownRig) -> None:
        """What is true of the rig, which a retained `status` need not be."""
        if statuses.get(rig.name) != (status := "online" if rig.online else "offline"):
            statuses[rig.name] = status
            show(Message(topics.STATUS.path(rig.name), b""), status)

    def receive(message: Message) -> None:
        known = fleet.rigs[message.rig].runs if message.rig in fleet.rigs else []
        if (value := fleet.apply(message)) is None:
            return
        if message.topic is topics.DONE and any(done.run == value.run for done in known):
            show(message, value, f"(from {value.time}) ")  # so that a repeated id does not pass for a new run
        elif message.topic not in (topics.STATUS, topics.HEARTBEAT):
            show(message, value)
        elif (rig := fleet.rigs[message.rig]).online or value == "offline":
            show_status(rig)

    async def expire() -> None:
        while True:
            await asyncio.sleep(topics.HEARTBEAT_S)
            for rig in fleet.expire():
                show_status(rig)

    link = Link(broker, Fleet.filters(), receive, on_connection=lambda up: None if up else fleet.lose_broker())
    async with link, contextlib.AsyncExitStack() as stack:
        await link.first_attempt()
        stack.callback(asyncio.create_task(expire()).cancel)
        hints = [str(broker), "Ctrl-C quits"]
        if site.enabled:
            from nextview.dashboard.server import Dashboard

            dashboard = await stack.enter_async_context(Dashboard(site, broker))
            await dashboard.start()
            print(dashboard.announcement, file=sys.stderr, flush=True)
            hints.insert(1, dashboard.announcement)
        if drawing:
            await _draw(fleet, link, "   ".join(hints))
        while True:
            message, value, prefix = await unprinted.get()
            if json:
                print_json({"rig": message.rig, "topic": message.path, "payload": value})
            else:
                for line in _lines(message, value):
                    text = prefix + line.removeprefix(f"{message.rig}: ")
                    print(display.plain(f"{message.rig}: {text}"), flush=True)


async def _draw(fleet: Fleet, link: Link, heading: str) -> None:
    with Live(auto_refresh=False, screen=True) as live:
        while True:
            lost = display.plain(f"Lost the broker at {link.broker}; reconnecting.", "red")
            rigs = display.fleet_view(fleet, live.console.height - 1) if link.connected else lost
            live.update(Group(display.plain(heading, "dim"), rigs), refresh=True)
            await asyncio.sleep(_REDRAW_S)


def _lines(message: Message, value: Any) -> list[str]:
    match message.topic:
        case topics.STATUS:
            return [value]
        case topics.DEVICE:
            return [f"{message.key} {value.error or 'ok'}"]
        case topics.STATE if value.prompt:
            return [value.prompt.text]
        case topics.STATE if value.hint:
            return [value.hint]
        case topics.BELIEF:
            return [display.belief_line(value)]
        case topics.DONE:
            return display.results(value)
    return []
