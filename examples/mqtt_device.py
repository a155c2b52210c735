"""The device's side of the `mqtt` positioner, for a table or an arm. Put your own motion in `go`.

python examples/mqtt_device.py RIG [HOST [PORT]]
"""

import asyncio
import json
import sys

import aiomqtt

REACH_M = 1.5


async def go(goal: dict) -> dict:
    """Move, and return once still. A halt cancels this, so stop the motor in a `finally`."""
    flange = goal["world_from_flange"]
    if flange and sum(row[3] ** 2 for row in flange[:3]) > REACH_M**2:
        return {"result": "refused", "reason": "out of reach"}
    await asyncio.sleep(0.1)
    return {"result": "reached", "angle_deg": goal["angle_deg"], "world_from_flange": flange}


async def serve(rig: str, host: str = "127.0.0.1", port: str = "1883") -> None:
    topic = f"nextview/{rig}/positioner"
    will = aiomqtt.Will(f"{topic}/status", "offline", qos=1, retain=True)
    async with aiomqtt.Client(host, int(port), will=will) as client:

        async def answer(goal: dict) -> None:
            await client.publish(f"{topic}/reply", json.dumps({"id": goal["id"], **await go(goal)}), qos=1)

        await client.subscribe([(f"{topic}/move", 0), (f"{topic}/halt", 1), (f"nextview/{rig}/status", 1)])
        await client.publish(f"{topic}/status", "online", qos=1, retain=True)
        moving = None
        async for message in client.messages:
            if message.retain or message.payload == b"online":
                continue
            if moving:  # a halt, a new goal and the rig's going offline all end the present move
                moving.cancel()
            if message.topic.matches(f"{topic}/move"):
                moving = asyncio.create_task(answer(json.loads(message.payload)))


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
