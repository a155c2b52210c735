"""Before a rig speaks under its name: does another daemon answer to it, and will requests reach this one?

A rig's connection has a fixed client id, so the broker never lets two daemons hear one request. Connecting would push
the other off, though. So this asks first, on a connection with an id of its own and no will.
"""

import asyncio
import uuid
from typing import Any

import aiomqtt

from nextview.mqtt import topics
from nextview.mqtt.messages import Ping

_PING_S = 0.2
_FEW_PINGS = 2
_MANY_PINGS = 15  # enough for a daemon that is busy, or is on its way back to the broker


class NameInUse(aiomqtt.MqttError):
    pass


class Deaf(aiomqtt.MqttError):
    """The broker does not let this client hear what it needs."""


async def subscribe(client: aiomqtt.Client, filters: list[tuple[str, Any]]) -> None:
    codes: Any = await client.subscribe(filters)
    for (name, _), code in zip(filters, codes, strict=False):
        if code.is_failure:
            raise Deaf(f"refused the subscription to {name}")


async def check_name(client: aiomqtt.Client, rig: str, *, held: bool, waited: bool) -> None:
    """Raise `NameInUse` or `Deaf`. One that has not `held` the name gives a holder time, if there may be one.

    There may if the status says so, or if this one has `waited` for the broker, as the holder then has too.
    """
    ping, response, status = topics.PING.path(rig), topics.RESPONSE.path(rig, "ping"), topics.STATUS.path(rig)
    token, heard = f"claim-{uuid.uuid4().hex}", set[str]()

    async def listen() -> None:
        async for message in client.messages:
            if token.encode() in message.payload or message.payload == b"online":
                heard.add(message.topic.value)

    async with asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(listen())
        await subscribe(client, [(each, 0) for each in (ping, response, status)])
        for count in range(1, _MANY_PINGS + 1):
            await client.publish(ping, topics.PING.encode(Ping(id=token)), topics.PING.qos)
            await asyncio.sleep(_PING_S)
            patient = not held and (waited or status in heard)
            if response in heard or (ping in heard and count >= _FEW_PINGS and not patient):
                break
        listening.cancel()
    if response in heard:
        raise NameInUse
    if ping not in heard:  # Mosquitto's acl_file grants every subscription, and then holds the messages back
        raise Deaf(f"does not pass on {ping}")
