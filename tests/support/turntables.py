"""Serial turntables on their stand-ins."""

import asyncio
import contextlib

import pytest

from nextview import DriverContext, Registry, Viewpoint
from support.controllers import Grbl, Horus

BOARDS = {"grbl": Grbl, "ciclop": Horus}
_REGISTRY = Registry.installed()


def build(driver, context=None, **settings):
    plugin = _REGISTRY.plugin("positioner", driver)
    return plugin.build(plugin.configure(settings), context or DriverContext("bench"))


@pytest.fixture
async def connect(tmp_path):
    """Gives a stand-in controller, and the driver open on it. A second call is another program, on the same board."""
    pytest.importorskip("serialx")
    controller = table = None

    async def connect(driver="grbl", board=None, context=None, **settings):
        nonlocal controller, table
        if table:
            await table.close()
            await asyncio.sleep(0.1)  # for the stand-in to see its port close
        else:
            controller = stack.enter_context(BOARDS[driver](tmp_path, **board or {}))
        usual = {"port": str(controller.port), "speed_deg_s": 3000, "settle_s": 0}
        table = build(driver, context or DriverContext("bench", state=tmp_path), **usual | settings)
        await table.open()
        return controller, table

    with contextlib.ExitStack() as stack:
        yield connect
        if table:
            await table.close()


async def go(table, angle_deg):
    return (await table.move(Viewpoint(0, angle_deg))).angle_deg


async def moving(controller, table, angle_deg=170, past=2):
    move = asyncio.create_task(go(table, angle_deg))
    while controller.shaft < past:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return move
