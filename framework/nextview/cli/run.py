import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from nextview.base.logs import get_logger
from nextview.config import Config, RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.daemon.signals import until_signal
from nextview.daemon.station import Station
from nextview.mqtt.fleet import KEPT_RUNS

if TYPE_CHECKING:
    from nextview.dashboard.server import Dashboard


def run(config: Path, /) -> None:
    """Run the daemon on a rig, until Ctrl-C or SIGTERM. It takes requests over MQTT, and serves the dashboard.

    Args:
        config: The rig's TOML file; `nextview init` writes one.
    """
    until_signal(_serve(RigFile.load(config)))


@contextlib.asynccontextmanager
async def online(station: Station, config: Config) -> AsyncIterator["Dashboard | None"]:
    """The rig at work, with its dashboard if it has one. The motor is halted first."""
    if not config.web.enabled:
        async with station.serving():
            yield None
        return
    station.warm_up()
    from nextview.dashboard.server import Dashboard

    async with Dashboard(config.web, config.mqtt, config.rig, station.teach_files) as dashboard, station.serving():
        dashboard.recall(config.rig, station.journal.history(KEPT_RUNS))
        await dashboard.start()
        yield dashboard


async def _serve(file: RigFile) -> None:
    station = Station(file)
    async with online(station, file.config) as dashboard:
        if dashboard:
            get_logger().info(dashboard.announcement)
        if Keyboard.attended():
            keyboard = Keyboard()
            while await keyboard.line():
                station.confirm()
        await asyncio.Event().wait()
