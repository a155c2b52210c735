"""A message that is larger than the broker allows costs only itself."""

import asyncio
import contextlib

import pytest

from nextview.mqtt import BrokerSettings, Link, available, topics
from nextview.mqtt.broker import free_port
from nextview.mqtt.messages import Done, Listed, Listing, RunDecision
from support.brokers import Client, Mosquitto


@pytest.mark.parametrize("kind", ["3.1.1", "5", "embedded"])
async def test_what_is_too_large_is_cut_down_and_the_rest_is_delivered(kind, tmp_path):
    name = "x" * (4000 if kind == "embedded" else 60)
    entries = tuple(Listed(f"{number:x}", name, None, 18, False) for number in range(1300))
    decision = RunDecision("bench", 0, "identified", name, 0.99, run="a", id=1, time="")
    async with contextlib.AsyncExitStack() as stack:
        if kind == "embedded":
            await stack.enter_async_context(available(broker := BrokerSettings(embedded_port=(port := free_port()))))
        else:
            port = stack.enter_context(Mosquitto(tmp_path, "allow_anonymous true\nmax_packet_size 128000")).port
            broker = BrokerSettings(f"mqtt://127.0.0.1:{port}", version=kind)
        client, connections = Client(port), []
        stack.push(await asyncio.to_thread(client.__enter__))
        link = await stack.enter_async_context(Link(broker, speaks_for="bench", on_connection=connections.append))
        link.publish(topics.LIBRARY, "bench", Listing(entries))
        link.publish(topics.FRAME, "bench", b"\xff" * 6_000_000)
        link.publish(topics.STATUS, "bench", "online")
        link.publish(topics.DONE, "bench", Done(1, "a", "identify", "", (decision,) * 1300))
        link.publish(topics.DONE, "bench", Done(2, "b", "identify", "", (decision,)))
        assert (await asyncio.to_thread(client.wait, "done", id=2))["decisions"]
        assert "larger than the broker allows" in client.wait("done", id=1)["error"]
        assert "of 1300 entries" in client.wait("library")["advice"][0]["text"]
        assert client.all("status")[-1] == "online" and connections == [True, False, True, False, True]
