"""The server, without a browser: who gets in, what reaches the rig, and what a slow page costs."""

import asyncio
import contextlib
import os
import socket

import aiohttp
import pytest

from nextview import NextviewError
from nextview.dashboard.server import Dashboard
from nextview.dashboard.settings import USUAL_PORT, WebSettings
from nextview.dashboard.viewer import STALE_S
from nextview.mqtt import BrokerSettings, topics
from support.brokers import PATIENCE_S, Command

TOKEN = "a token for tests"
PATHS = ("/", "/static/main.js", "/decisions.csv", "/frame?rig=bench", "/thumbnail?rig=bench&entry=e9", "/socket")


@contextlib.asynccontextmanager
async def served(mosquitto):
    async with Dashboard(WebSettings(port=0), BrokerSettings(mosquitto.url)) as dashboard:
        await dashboard.start()
        async with aiohttp.ClientSession(dashboard.url) as session:
            yield session


async def statuses(session, headers):
    return [(await session.get(path, headers=headers)).status for path in PATHS]


async def update(page, until):
    """Ask for updates of "bench" until one meets the condition."""
    async with asyncio.timeout(PATIENCE_S):
        while True:
            await page.send_json({"rig": "bench"})
            news = await page.receive_json()
            news = news["head"] | {part: value for (_, part), value in news["parts"]}
            if until(news):
                return news


async def online(page):
    return await update(page, lambda news: (news.get("summary") or {}).get("online"))


async def refusal(page, **ask):
    await page.send_json({"rig": "bench", "verb": "identify", "terms": {"id": "mine"}, **ask})
    return (await update(page, lambda news: news["responses"]))["responses"][0]["error"]


async def test_only_loopback_hosts_and_its_own_origin_get_in(mosquitto):
    async with served(mosquitto) as session:
        for host in ("localhost:9000", "127.0.0.1", "[::1]:80"):  # any port, for tunnels
            assert await statuses(session, {"Host": host, "Origin": f"http://{host}"}) == [200, 200, 200, 404, 404, 400]
        for host in ("rebound.invalid", "localhost.rebound.invalid", "127.0.0.1.invalid", "localhost:x", "[", ""):
            assert set(await statuses(session, {"Host": host})) <= {400, 403}, host
        for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
            assert set(await statuses(session, {"Origin": origin})) == {403}
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                await session.ws_connect("/socket", origin=origin)
        assert "frame-ancestors 'none'" in (await session.get("/")).headers["Content-Security-Policy"]
        assert (await session.get("/static/..%2Fserver.py")).status in (403, 404)


async def test_with_a_token_every_path_needs_it_under_any_host(mosquitto, monkeypatch):
    monkeypatch.setenv("NEXTVIEW_WEB_TOKEN", TOKEN)
    async with served(mosquitto) as session:
        for headers in ({}, {"Authorization": "Bearer é"}, {"Authorization": f"Bearer {TOKEN[:-1]}"}):
            assert set(await statuses(session, headers)) == {401}
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "bench.invalid"}
        assert await statuses(session, right) == [200, 200, 200, 404, 404, 400]
        assert set(await statuses(session, right | {"Origin": "http://other.invalid"})) == {403}
        cookie = (await session.get("/", params={"token": TOKEN}, allow_redirects=False)).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and TOKEN not in cookie
        assert (await session.get("/", headers={"Cookie": cookie.partition(";")[0]})).status == 200


def test_any_address_but_loopback_has_a_token(monkeypatch):
    assert [WebSettings(host=host).token() for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    tokens = {WebSettings(host=host).token() for host in ("0.0.0.0", "::", "", "bench.invalid")}
    assert len(tokens) == 4 and min(map(len, tokens)) >= 20
    unopened = Dashboard(WebSettings(host="bench.invalid"), BrokerSettings())
    unopened.port = USUAL_PORT
    assert unopened.announcement.startswith(f"Dashboard: http://bench.invalid:{USUAL_PORT}/?token=")
    monkeypatch.setenv("NEXTVIEW_WEB_TOKEN", "1234")
    with pytest.raises(NextviewError, match="at least 12 characters"):
        WebSettings().token()


def test_a_taken_port_is_left_for_a_free_one_unless_it_was_asked_for(monitor, mosquitto, tmp_path):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # taken already
            stack.enter_context(socket.create_server(("127.0.0.1", USUAL_PORT)))
        first = monitor(None)
    assert f":{USUAL_PORT}/" not in first.url and f"(port {USUAL_PORT} is taken)" in first.err
    port = first.url.rpartition(":")[2].strip("/")
    with Command(tmp_path, "monitor", mosquitto.url, "--web-port", port) as second:
        assert second.wait() == 1
    [line] = second.err.splitlines()
    assert f"cannot listen on 127.0.0.1 port {port}" in line

    with socket.create_connection(("127.0.0.1", int(port))) as connection:  # what is not HTTP leaves the log clean
        connection.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
        assert b"400" in connection.recv(100)
    first.process.terminate()
    assert first.wait() == 0 and len(first.err.splitlines()) == 1


async def test_requests_that_are_bad_stale_or_out_of_reach_are_never_sent(mosquitto, rig):
    async with served(mosquitto) as session, session.ws_connect("/socket") as page:
        now = (await online(page))["clock"]
        assert "unknown request" in await refusal(page, verb="../positioner/move", seen=now)
        assert "offline" in await refusal(page, rig="#", seen=now)
        assert "max_views" in await refusal(page, terms={"max_views": 0}, seen=now)
        assert "fallen behind" in await refusal(page, seen=now - STALE_S)
        await page.send_json({"rig": "bench", "verb": "stop", "seen": now - STALE_S})
        await asyncio.to_thread(rig.wait, "request/stop")
        assert [name for name, *_ in rig.heard if name.startswith(("request", "positioner"))] == ["request/stop"]

        mosquitto.stop()
        now = (await update(page, lambda news: not news["connected"]))["clock"]
        assert "out of reach" in await refusal(page, seen=now)
        await page.send_str("[" * 5000)
        assert (await page.receive()).type is aiohttp.WSMsgType.CLOSE
        assert (await session.get("/")).status == 200


async def test_a_rig_is_online_only_while_it_is_heard_from_and_can_be_stopped_regardless(mosquitto, rig, monkeypatch):
    monkeypatch.setattr(topics, "SILENCE_S", 1.0)
    rig.beating = False  # the broker keeps its `online`
    async with served(mosquitto) as session, session.ws_connect("/socket") as page:
        assert not (await update(page, lambda news: news.get("summary")))["summary"]["online"]
        await page.send_json({"rig": "bench", "verb": "stop", "terms": {"now": True}})
        await asyncio.to_thread(rig.wait, "request/stop")
        rig.beating = True
        await online(page)
        rig.beating = False
        await update(page, lambda news: "summary" in news and not news["summary"]["online"])


async def test_a_slow_page_holds_nobody_up_and_skips_to_the_present(mosquitto, rig):
    async with served(mosquitto) as session:
        quick, slow, deaf = [await session.ws_connect("/socket") for _ in range(3)]
        for page in (quick, slow, deaf):
            await online(page)
        for number in range(20):  # more than the sockets can hold for a page that asks and never reads
            await deaf.send_json({"rig": "bench"})
            await asyncio.to_thread(rig.say, topics.LIVE, os.urandom(1_000_000))
            await update(quick, lambda news: "live" in news)
            await asyncio.to_thread(rig.finish, rig.decision(name=f"part {number}"))
        await update(quick, lambda news: len(news.get("runs", ())) == 20)
        first = await update(slow, lambda _: True)
        assert first["summary"]["last"]["decisions"][0]["object"] == "part 19"
