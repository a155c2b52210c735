"""Which broker to use."""

import contextlib
import os
import socket
import ssl
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import SplitResult, unquote, urlsplit

import attrs

from nextview.base.errors import NextviewError
from nextview.base.settings import setting
from nextview.mqtt.embedded import Broker

LOOPBACK = "127.0.0.1"
_PORTS = {"mqtt": 1883, "mqtts": 8883}


@attrs.frozen(repr=False)  # the URL may hold a password
class BrokerSettings:
    url: str | None = setting(None, doc="mqtt://HOST:PORT, or mqtts:// for TLS. Left out, the embedded broker starts.")
    embedded_port: int = setting(1883, doc="The embedded broker's port, on loopback.", low=1, high=65535)
    version: Literal["3.1.1", "5"] = setting(
        "3.1.1", doc="The rig's MQTT version. With 5 it can refuse a retained request; the embedded broker lacks it."
    )
    username: str | None = setting(None, doc="Left out, the URL's, or else $NEXTVIEW_MQTT_USERNAME.")
    password_env: str = setting("NEXTVIEW_MQTT_PASSWORD", doc="The environment variable that holds the password.")
    ca_file: Path | None = setting(None, doc="For TLS, the authority to trust. Left out, the system's.")
    cert_file: Path | None = setting(None, doc="For TLS, a client certificate.")
    key_file: Path | None = setting(None, doc="That certificate's key, if it is a separate file.")

    def __attrs_post_init__(self) -> None:
        try:
            valid = self._parts.scheme in _PORTS and self._parts.hostname and self._parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise NextviewError("url must read mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        if self.version == "5" and self.url is None:
            raise NextviewError('version = "5" needs a url, since the embedded broker speaks only 3.1.1')
        if (self.ca_file or self.cert_file) and self._parts.scheme != "mqtts":
            raise NextviewError("url must start with mqtts:// when certificates are given")

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(f"mqtt://{LOOPBACK}:{self.embedded_port}" if self.url is None else self.url.strip())

    def __repr__(self) -> str:
        """The URL, without credentials."""
        return f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}"

    def client_options(self) -> dict[str, Any]:
        """For `aiomqtt.Client`."""
        parts = self._parts
        return {
            "hostname": parts.hostname,
            "port": parts.port or _PORTS[parts.scheme],
            "username": self.username or unquote(parts.username or "") or os.environ.get("NEXTVIEW_MQTT_USERNAME"),
            "password": os.environ.get(self.password_env) or unquote(parts.password or "") or None,
            "tls_context": self._tls() if parts.scheme == "mqtts" else None,
            "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],  # or some messages stall for 45 ms
        }

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(str(file) for file in (self.ca_file, self.cert_file, self.key_file) if file)
            raise NextviewError(f"cannot load the TLS files {files}: {error}") from None
        return context


def free_port(preferred: int = 0) -> int:
    """`preferred` if nothing on loopback has it, and otherwise any free port."""
    try:
        with socket.create_server((LOOPBACK, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


@contextlib.asynccontextmanager
async def available(broker: BrokerSettings) -> AsyncIterator[None]:
    """Have the embedded broker for the length of the block, unless `broker` names another."""
    async with contextlib.AsyncExitStack() as stack:
        if broker.url is None:
            try:
                await stack.enter_async_context(Broker().listening(LOOPBACK, broker.embedded_port))
            except OSError:
                raise NextviewError(
                    f"port {broker.embedded_port} is taken, so the embedded broker cannot start; to use the broker "
                    f'that is there, set url = "{broker}" under [mqtt] and give `rig` a name of its own, '
                    "or else choose another embedded_port"
                ) from None
        yield
