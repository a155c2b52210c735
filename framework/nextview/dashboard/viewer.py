"""One open page, on a WebSocket.

The page asks for each update, and gets the parts that have changed since its last. So nothing queues for a slow page:
it skips to the present. Its requests take the same socket, where a `stop` never waits behind a picture.
"""

import asyncio
import contextlib
import json
import time
from collections import deque
from typing import Any

import attrs
from aiohttp import WSMsgType, web

from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.settings import setting, structure, unknown_name
from nextview.dashboard.board import Board, Parts
from nextview.mqtt import Link, topics
from nextview.mqtt.messages import Command, Response

STALE_S = 10.0  # a page whose picture is older than this may only stop the rig
_PULSE_S = 2.0  # an update is sent this often at least, so that a page can tell silence from a dead connection
_GATHER_S = 0.04  # lets a view's belief, frame and match go as one update, and caps what a page can cost
_MAX_OPEN_REQUESTS = 100


@attrs.frozen
class _Ask:
    rig: str | None = setting(None, doc="The rig that is shown, or asked.")
    verb: str | None = setting(None, doc="A request's verb. Left out, the page wants its next update.")
    terms: dict[str, Any] = setting(attrs.Factory(dict), doc="The request's payload.")
    seen: float = setting(0.0, doc="The `clock` of the page's last update.")


class Viewer:
    def __init__(self, socket: web.WebSocketResponse, board: Board, link: Link) -> None:
        self._socket, self._board, self._link = socket, board, link
        self._watched: str | None = None
        self._sent: Parts = {}
        self._asked = deque[object](maxlen=_MAX_OPEN_REQUESTS)
        self._responses = deque[Response](maxlen=_MAX_OPEN_REQUESTS)
        self._wanted, self._news = asyncio.Event(), asyncio.Event()
        self._news.set()

    def notice(self, value: object = None) -> None:
        """Something has changed. `value` is the payload of the message that changed it."""
        if isinstance(value, Response) and value.id in self._asked:
            self._responses.append(value)
        self._news.set()

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(self._send())
            async for message in self._socket:
                try:
                    self._take(structure(_Ask, parse_json(message.data) if message.type is WSMsgType.TEXT else None))
                except (ValueError, NextviewError):
                    break
                await asyncio.sleep(0)  # reading what is already buffered would never yield to the rig
            sending.cancel()

    def _take(self, ask: _Ask) -> None:
        if ask.verb is None:
            if ask.rig != self._watched:
                self._watched = ask.rig
                self._news.set()
            self._wanted.set()
            return
        request_id = ask.terms.get("id")
        self._asked.append(request_id)
        try:
            self._relay(ask.rig or "", ask.verb, ask)
        except NextviewError as error:
            self.notice(Response(request_id, error=str(error)))

    def _relay(self, name: str, verb: str, ask: _Ask) -> None:
        if verb not in topics.REQUESTS:
            raise unknown_name("request", verb[:40], topics.REQUESTS)
        topic, rig = topics.REQUESTS[verb], self._board.fleet.rigs.get(name)
        if not self._link.connected:
            raise NextviewError("the broker is out of reach, so nothing was sent")
        if rig and topic is topics.STOP:  # whatever its terms, and even to a rig that seems to be gone
            self._link.publish(topic, name, Command(id=ask.terms.get("id")))
            return
        terms = structure(topic.payload, ask.terms)
        if rig is None or not rig.online:
            raise NextviewError("the rig is offline, so nothing was sent")
        if time.monotonic() - ask.seen > STALE_S:
            raise NextviewError("this page had fallen behind the rig, so nothing was sent; look again")
        # At QoS 1 the link would deliver it after an outage, and move the motor then.
        self._link.publish(attrs.evolve(topic, qos=0), name, terms)

    async def _send(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                await self._wanted.wait()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PULSE_S):
                        await self._news.wait()
                await asyncio.sleep(_GATHER_S)
                self._wanted.clear()
                self._news.clear()
                await self._socket.send_str(self._update())

    def _update(self) -> str:
        before, self._sent = self._sent, self._board.parts(self._watched)
        changes = [(key, text) for key, text in self._sent.items() if before.get(key) != text]
        changes += [(key, "null") for key in before.keys() - self._sent.keys()]
        head = {
            "clock": time.monotonic(),
            "broker": str(self._link.broker),
            "connected": self._link.connected,
            "responses": [attrs.asdict(response) for response in self._responses],
        }
        self._responses.clear()
        parts = ",".join(f"[{json.dumps(key)},{text}]" for key, text in changes)
        return f'{{"head":{json.dumps(head)},"parts":[{parts}]}}'
