import asyncio
import contextlib
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from nextview.dashboard.server import Dashboard
from nextview.dashboard.settings import WebSettings
from nextview.mqtt import BrokerSettings
from support.brokers import PATIENCE_S, Command, eventually
from support.puppets import Puppet
from support.stations import cans, client, daemon, library, mosquitto  # noqa: F401


@pytest.fixture(scope="module")  # while Playwright is open, its event loop rules out async tests in this thread
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script throws, or if the page asks for anything from elsewhere."""
    contexts, problems = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(locale="en-GB", **options))
        page, here = contexts[-1].new_page(), (re.match(r"http://[^/]+/", url)[0], "data:")
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda request: request.url.startswith(here) or problems.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def address():
    """Gives the dashboard's address, once a command has printed it."""

    def printed(command):
        eventually(lambda: "Dashboard: " in command.err or command.process.poll() is not None, "the address")
        assert "Dashboard: " in command.err, command.err
        return re.search(r"Dashboard: (\S+)", command.err)[1]

    return printed


@pytest.fixture
def monitor(mosquitto, address, tmp_path):  # noqa: F811
    """Starts `nextview monitor --web`. The command that it returns has the page's `url`."""
    with contextlib.ExitStack() as stack:

        def start(port=0, env=None):
            words = ("--web",) if port is None else ("--web", "--web-port", port)
            command = stack.enter_context(Command(tmp_path, "monitor", mosquitto.url, *words, env=env))
            command.url = address(command)
            return command

        yield start


@pytest.fixture
def serve(mosquitto):  # noqa: F811
    """Starts a server in a thread, which is quicker than a command, and gives its address."""
    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        dashboard = await stack.enter_async_context(Dashboard(WebSettings(port=0), BrokerSettings(mosquitto.url)))
        await dashboard.start()
        return dashboard.url

    yield lambda: asyncio.run_coroutine_threadsafe(start(), loop).result()
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def rig(mosquitto):  # noqa: F811
    with Puppet(mosquitto.port) as puppet:
        yield puppet.appear()
