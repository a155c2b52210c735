"""Serves the page, and passes between it and the broker."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
from collections.abc import Iterable
from typing import Self

import attrs
from aiohttp import web
from aiohttp.http import HttpProcessingError

from nextview.base.errors import NextviewError
from nextview.dashboard import access
from nextview.dashboard.board import Board
from nextview.dashboard.export import as_csv
from nextview.dashboard.settings import USUAL_PORT, WebSettings
from nextview.dashboard.uploads import Teacher, Uploads
from nextview.dashboard.viewer import Viewer
from nextview.mqtt import BrokerSettings, Fleet, KnownRig, Link, Message, topics
from nextview.mqtt.messages import Done, History, Thumbnails

MAX_VIEWERS = 100
_THUMBNAIL_S = 10.0
_CLOSE_S = 0.3
_HEARTBEAT_S = 30.0  # finds a page that vanished without closing


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno in (errno.EADDRINUSE, errno.EACCES):
            return _listen(host, 0)
        cause = (error.strerror or "").partition(" (while")[0]
        where = f"{host} port {port or USUAL_PORT}"
        raise NextviewError(f"the dashboard cannot listen on {where}: {cause}; choose another host or port") from None


class Dashboard:
    """Entering it takes the port, and `start` begins to serve, once the broker is up. It shows one rig, or all."""

    def __init__(
        self, settings: WebSettings, broker: BrokerSettings, rig: str = "+", teacher: Teacher | None = None
    ) -> None:
        self._settings, self._token = settings, settings.token()
        self.board, self._uploads = Board(), Uploads(teacher)
        filters = Fleet.filters(rig, images=True)
        self.link = Link(broker, filters, self._receive, on_connection=self._connection_changed, quiet=True)
        self._viewers: dict[Viewer, web.Request] = {}
        self._thumbnails: dict[tuple[str, str], asyncio.Event] = {}
        self._stack = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._listener = self._stack.enter_context(_listen(self._settings.host, self._settings.port))
        self.port: int = self._listener.getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def start(self) -> None:
        app = web.Application(middlewares=[access.guard(self._token, self.port)])
        app.on_response_prepare.append(access.add_headers)
        app.on_shutdown.append(self._hang_up)
        app.router.add_get("/", self._page)
        app.router.add_get("/socket", self._socket)
        app.router.add_get("/frame", self._frame)
        app.router.add_get("/thumbnail", self._thumbnail)
        app.router.add_get("/decisions.csv", self._csv)
        app.router.add_get("/teach", self._uploads.offered)
        app.router.add_post("/teach", self._uploads.teach)
        app.router.add_static("/static", access.STATIC)
        # aiohttp logs a traceback for each request that is not HTTP, such as a browser's try at https.
        logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=_CLOSE_S)
        await self._stack.enter_async_context(self.link)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, self._listener).start()

    @property
    def url(self) -> str:
        """The address to open. It holds the token if that was made here, since nobody else knows it."""
        host = self._settings.host
        host = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        made_here = self._token and self._token != os.environ.get(self._settings.token_env, "").strip()
        return f"http://{host}:{self.port}/" + (f"?token={self._token}" if made_here else "")

    @property
    def announcement(self) -> str:
        moved = self._settings.port is None and self.port != USUAL_PORT
        return f"Dashboard: {self.url}" + (f" (port {USUAL_PORT} is taken)" if moved else "")

    def recall(self, rig: str, runs: Iterable[Done]) -> None:
        """Take in earlier runs, of which the broker retains only the last few."""
        self.board.apply(Message(topics.HISTORY.path(rig), topics.HISTORY.encode(History(tuple(runs))), retained=True))

    def _receive(self, message: Message) -> None:
        rig = self.board.fleet.rigs.get(message.rig)
        no_news = message.topic is topics.HEARTBEAT and rig and rig.online
        value = self.board.apply(message)
        if no_news:
            return
        if message.topic is topics.THUMBNAIL:
            if arrived := self._thumbnails.get((message.rig, message.key)):
                arrived.set()
            return
        for viewer in self._viewers:
            viewer.notice(value)

    def _connection_changed(self, connected: bool) -> None:
        if not connected:
            self.board.lose_broker()
        for viewer in self._viewers:
            viewer.notice()

    async def _hang_up(self, _: web.Application) -> None:
        """With no closing handshake, for which a stalled page would keep the daemon waiting."""
        for request in self._viewers.values():
            if request.transport:
                request.transport.abort()

    async def _page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(access.STATIC / "index.html")

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        if len(self._viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already.\n")
        response = web.WebSocketResponse(
            timeout=_CLOSE_S, heartbeat=_HEARTBEAT_S, compress=False, max_msg_size=topics.MAX_REQUEST_BYTES
        )
        viewer = Viewer(response, self.board, self.link)
        self._viewers[viewer] = request
        try:
            await response.prepare(request)
            await viewer.serve()
        finally:
            del self._viewers[viewer]
        return response

    def _rig(self, request: web.Request) -> KnownRig:
        if (rig := self.board.fleet.rigs.get(request.query.get("rig", ""))) is None:
            raise web.HTTPNotFound(text="There is no such rig.\n")
        return rig

    async def _frame(self, request: web.Request) -> web.Response:
        return _jpeg(self._rig(request).images.get("frame"))

    async def _thumbnail(self, request: web.Request) -> web.Response:
        """Fetched from the rig when a page first scrolls to it, so a large library costs nothing until then."""
        rig, entry = self._rig(request), request.query.get("entry", "")
        listed = rig.library and any(each.id == entry for each in rig.library.entries)
        if listed and rig.online and entry not in rig.images:
            arrived = self._thumbnails.setdefault((rig.name, entry), asyncio.Event())
            self.link.publish(attrs.evolve(topics.THUMBNAILS, qos=0), rig.name, Thumbnails(entries=(entry,)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), _THUMBNAIL_S)
            self._thumbnails.pop((rig.name, entry), None)
        return _jpeg(rig.images.get(entry))

    async def _csv(self, request: web.Request) -> web.Response:
        rigs = [self._rig(request)] if "rig" in request.query else self.board.fleet.rigs.values()
        decisions = [decision for rig in rigs for done in rig.runs for decision in done.decisions]
        return web.Response(
            body=await asyncio.to_thread(as_csv, sorted(decisions, key=lambda decision: decision.time)),
            content_type="text/csv",
            charset="utf-8",
            headers={"Content-Disposition": 'attachment; filename="decisions.csv"'},
        )


def _jpeg(image: bytes | None) -> web.Response:
    if not image:
        raise web.HTTPNotFound(text="There is no such picture.\n")
    return web.Response(body=image, content_type="image/jpeg")


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
