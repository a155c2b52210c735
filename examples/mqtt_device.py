"""The device's side of the `mqtt` positioner, for a table or an arm. Put your own motion in `go`.

python examples/mqtt_device.py RIG [HOST [PORT]]
"""

import asyncio
import json
import sys
import time

import aiomqtt

REACH_M = 1.5
REPORT_S = 0.02
table = {"angle_deg": 0.0}


async def go(goal: dict, report) -> dict:
    """Move, and return once still. A halt cancels this, so stop the motor in a `finally`."""
    flange = goal["world_from_flange"]
    if flange and sum(row[3] ** 2 for row in flange[:3]) > REACH_M**2:
        return {"result": "refused", "reason": "out of reach"}
    if speed := goal.get("speed_deg_s"):  # only with reports_angle = true in the rig's config
        start, turn, started = table["angle_deg"], goal["angle_deg"] - table["angle_deg"], time.monotonic()
        while (done := ((now := time.monotonic()) - started) * speed) < abs(turn):
            table["angle_deg"] = start + done * turn / abs(turn)
            await report({"id": goal["id"], "time_s": now, **table})
            await asyncio.sleep(REPORT_S)
    else:
        await asyncio.sleep(0.1)
    table["angle_deg"] = goal["angle_deg"]
    return {"result": "reached", "angle_deg": goal["angle_deg"], "world_from_flange": flange}


async def serve(rig: str, host: str = "127.0.0.1", port: str = "1883") -> None:
    topic = f"nextview/{rig}/positioner"
    will = aiomqtt.Will(f"{topic}/status", "offline", qos=1, retain=True)
    async with aiomqtt.Client(host, int(port), will=will) as client:

        async def report(angle: dict) -> None:
            await client.publish(f"{topic}/angle", json.dumps(angle))

        async def answer(goal: dict) -> None:
            await client.publish(f"{topic}/reply", json.dumps({"id": goal["id"], **await go(goal, report)}), qos=1)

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
