"""The network camera, against GStreamer's RTSP server and VLC's MJPEG server."""

import asyncio
import contextlib
import time
from urllib.parse import quote

import pytest
from aiohttp import web

from nextview import DeviceError, DriverContext, Registry, Viewpoint, encode_image
from nextview.mqtt.broker import free_port
from nextview.testing.devices import CameraSuite
from support.streams import COLOUR, PASSWORD, USER, Server, made_s, stamped


def build(url, **settings):
    plugin = Registry.installed().plugin("camera", "network")
    return plugin.build(plugin.configure({"url": url, **settings}), DriverContext("bench"))


@contextlib.asynccontextmanager
async def opened(camera):
    try:
        await camera.open()
        yield camera
    finally:
        await camera.close()


async def assert_fresh(camera):
    frame = await camera.capture(Viewpoint(0, 0.0), after_s := time.monotonic())
    assert after_s < made_s(frame.colour) < time.monotonic()
    assert frame.colour[-8, 100].tolist() == pytest.approx(COLOUR, abs=15)


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("NEXTVIEW_CAMERA_PASSWORD", PASSWORD)


@pytest.fixture(scope="module", params=["rtsp", "http"])
def server(request):
    with Server(request.param) as server:
        yield server


class TestNetwork(CameraSuite):
    @pytest.fixture
    def camera(self, server):
        return build(server.url, latency_s=0)


async def test_frames_are_fresh_after_a_pause_and_after_the_server_restarts(server):
    async with opened(build(server.url)) as camera:
        await asyncio.sleep(1.5)
        await assert_fresh(camera)
        server.__exit__()
        await asyncio.gather(assert_fresh(camera), asyncio.to_thread(server.__enter__))


async def test_frames_that_were_held_up_for_longer_than_the_latency_are_dropped():
    with Server("rtsp") as server:
        async with opened(build(server.url)) as camera:
            server.held_until_s = time.monotonic() + 2.5
            await asyncio.sleep(1)
            await assert_fresh(camera)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{scheme}://{user}:wrong-s3cret@127.0.0.1:{port}/stream", r"\$NEXTVIEW_CAMERA_PASSWORD"),
        ("{scheme}://{user}:{password}@127.0.0.1:{port}/other?pwd=s3cret", "the path"),
        ("{scheme}://{user}:{password}@127.0.0.1:{closed}/stream", "cannot be reached .Connection refused"),
        ("{scheme}://{user}:s3cret/word@127.0.0.1:{port}/stream", "must look like"),
    ],
)
async def test_a_failure_names_its_cause_and_never_the_password(server, monkeypatch, capfd, url, cause):
    monkeypatch.delenv("NEXTVIEW_CAMERA_PASSWORD")
    parts = {"scheme": server.scheme, "user": USER, "password": quote(PASSWORD, safe=""), "port": server.port}
    with pytest.raises(DeviceError, match=cause) as raised:
        async with opened(build(url.format(**parts, closed=free_port()))):
            pass
    assert "s3cret" not in str(raised.getrepr(style="native")).replace(url, "") + "".join(capfd.readouterr())


@pytest.mark.parametrize("path", ["stream", "capture", "page"])
async def test_the_old_frames_that_an_esp32_keeps_are_dropped_and_its_page_is_no_stream(path):
    kept = [time.monotonic()] * 2

    def jpeg():
        kept.append(time.monotonic())
        return encode_image(stamped(kept.pop(0)), "jpeg")

    async def serve(request):
        if path != "stream":
            return web.Response(body=jpeg(), content_type="image/jpeg" if path == "capture" else "text/html")
        response = web.StreamResponse(headers={"Content-Type": "multipart/x-mixed-replace;boundary=1234567890"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(b"\r\n--1234567890\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg())
                await asyncio.sleep(0.03)
        return response

    await (runner := web.ServerRunner(web.Server(serve))).setup()
    await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
    with pytest.raises(DeviceError, match="not of its page") if path == "page" else contextlib.nullcontext():
        try:
            async with opened(build(f"http://127.0.0.1:{port}/{path}", latency_s=0.1)) as camera:
                await assert_fresh(camera)
        finally:
            await runner.cleanup()
