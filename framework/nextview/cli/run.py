import asyncio
from pathlib import Path

from nextview.config import RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.daemon.signals import until_signal
from nextview.daemon.station import Station


def run(config: Path, /) -> None:
    """Run the daemon on a rig, until Ctrl-C or SIGTERM. It takes requests over MQTT.

    Args:
        config: The rig's TOML file; `nextview init` writes one.
    """
    until_signal(_serve(RigFile.load(config)))


async def _serve(file: RigFile) -> None:
    station = Station(file)
    async with station.serving():
        if Keyboard.attended():
            keyboard = Keyboard()
            while await keyboard.line():
                station.confirm()
        await asyncio.Event().wait()
