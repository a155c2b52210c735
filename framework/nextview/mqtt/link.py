"""An MQTT client that reconnects, and whose `publish` never waits."""

import asyncio
import contextlib
import itertools
import logging
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Self, TypeVar

import aiomqtt
import attrs
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.subscribeoptions import SubscribeOptions

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.mqtt.broker import BrokerSettings
from nextview.mqtt.claim import Deaf, NameInUse, check_name, subscribe
from nextview.mqtt.size_limit import SizeLimit, abridged
from nextview.mqtt.topics import HEARTBEAT, HEARTBEAT_S, STATUS, Message, Topic

T = TypeVar("T")

MAX_WAITING = 30_000  # QoS 1 messages kept for an absent broker; beyond it the oldest go
_CONGESTED = 500  # with this many waiting, what is not QoS 1 gives way
_KEEPALIVE_S = 10
_RETRY_S = (0.1, 0.2, 0.5, 1.0)
_FLUSH_S = 2.0
_AS_PUBLISHED = SubscribeOptions(1, retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)

_log = get_logger()
_paho_log = logging.getLogger(__name__)
_paho_log.addHandler(logging.NullHandler())  # or its word on a lost broker lands, unformatted, among our JSON lines


@attrs.frozen(eq=False)
class _Outgoing:
    topic: Topic[Any]
    path: str
    value: Any
    payload: bytes
    on_sent: Callable[[], object] | None


class Link:
    """Open it with `async with`, which does not wait for the broker.

    On each connection it subscribes, publishes its retained messages again, and then delivers the QoS 1 messages that
    it was given meanwhile. The session is clean, so no request that was made in its absence reaches it late.
    `on_message` must not block. The link that `speaks_for` a rig connects only if no other daemon answers to that name,
    sends the heartbeat, and leaves the status `offline`, however it ends. A `quiet` one leaves it to another to log the
    broker's comings and goings.
    """

    def __init__(
        self,
        broker: BrokerSettings,
        filters: Sequence[str] = (),
        on_message: Callable[[Message], object] = lambda _: None,
        *,
        on_connection: Callable[[bool], object] = lambda _: None,
        speaks_for: str | None = None,
        quiet: bool = False,
    ) -> None:
        self.broker, self.connected, self._quiet = broker, False, quiet
        self._filters, self._on_message, self._on_connection, self._rig = filters, on_message, on_connection, speaks_for
        self._options = broker.client_options()
        # With this, it gets no stored message, and a new one keeps its sender's retain flag.
        self.marks_retained = speaks_for is not None and broker.version == "5"
        if self.marks_retained:
            self._options["protocol"] = aiomqtt.ProtocolVersion.V5
        self._held = self._beating = False  # whether it has ever had the rig's name, and whether it last said `online`
        self._beats = itertools.count(1)
        self._limit, self._too_large = SizeLimit(), set[str]()
        self._outbox = deque[_Outgoing](maxlen=MAX_WAITING)
        self._retained: dict[str, _Outgoing] = {}
        self._unsent: dict[str, _Outgoing] = {}  # retained messages that found no room in the outbox
        self._work, self._drained, self._tried = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._failure: aiomqtt.MqttError | None = None

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._keep_connected())
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._rig and self._retained:
            self.publish(STATUS, self._rig, "offline")  # a clean disconnection sends no will
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_S if self.connected else 0):
                await self._drained.wait()
        if self._outbox and not self._rig:  # a rig has its results in its journal
            _log.warning("messages were never delivered", count=len(self._outbox), broker=str(self.broker))
        while not self._task.done():  # aiomqtt can swallow a cancellation
            self._task.cancel()
            await asyncio.wait([self._task], timeout=0.5)

    async def first_attempt(self, *, absent_ok: bool = False) -> None:
        """Wait for the first try at connecting, and raise if it failed. With `absent_ok`, only if it was refused."""
        await self._tried.wait()
        if refusal := self._refusal():
            raise NextviewError(refusal)
        if self._failure and not absent_ok:
            raise NextviewError(f"cannot reach the broker at {self.broker}: {self._failure}; is it running?")
        if self._failure:
            _log.warning("cannot reach the broker; trying on", broker=str(self.broker), cause=str(self._failure))

    @contextlib.asynccontextmanager
    async def holding_name(self) -> AsyncIterator[None]:
        """Ends the block with an error, if the link finds on its return that another daemon has the rig's name."""

        def interrupt(_: object) -> None:
            if inside:
                scope.reschedule(0)

        inside = True
        try:
            async with asyncio.timeout(None) as scope:
                self._task.add_done_callback(interrupt)
                yield
        except TimeoutError:
            if not scope.expired():
                raise
            self._task.result()
            raise NextviewError(self._refusal()) from None
        finally:
            inside = False

    def _refusal(self) -> str | None:
        """The last failure, if it was more than the broker's absence."""
        match self._failure:
            case MqttConnectError():
                return (
                    f"the broker at {self.broker} refused the connection: {self._failure}; "
                    f"check the username, and the password in ${self.broker.password_env}"
                )
            case Deaf():
                needs = f"read and write nextview/{self._rig}/#" if self._rig else "read it"
                return f"the broker at {self.broker} {self._failure}; check the username, and let that user {needs}"
            case NameInUse():
                return (
                    f"the name {self._rig!r} is in use: another daemon answers to it on the broker at {self.broker}; "
                    "stop it, or give this one another name with `rig`"
                )
        return None

    @property
    def congested(self) -> bool:
        return len(self._outbox) >= _CONGESTED

    def publish(
        self, topic: Topic[T], rig: str, value: T, key: str = "", on_sent: Callable[[], object] | None = None
    ) -> None:
        """Queue a message. While the broker is away or slow, one that is neither QoS 1 nor retained is dropped."""
        message = _Outgoing(topic, topic.path(rig, key), value, topic.encode(value), on_sent)
        if topic.retained:
            self._retained[message.path] = message
            self._unsent.pop(message.path, None)
        if (self.connected and not self.congested) or (topic.qos and not topic.retained):
            self._outbox.append(message)
        elif topic.retained:
            self._unsent[message.path] = message
        self._drained.clear()
        self._work.set()

    async def _keep_connected(self) -> None:
        # With a fixed name, the broker ends a dead connection as the new one arrives, not with a late will after it.
        name = f"nextview-{self._rig or uuid.uuid4().hex[:12]}"
        will = aiomqtt.Will(STATUS.path(self._rig), "offline", STATUS.qos, STATUS.retained) if self._rig else None
        failures, deliver = 0, self._deliver

        class Direct(asyncio.Queue[aiomqtt.Message]):
            """No queue to overflow: a flood is held back in the socket, and a `stop` within it is not lost."""

            def put_nowait(self, item: aiomqtt.Message) -> None:
                deliver(item)

        def new_client(**options: Any) -> aiomqtt.Client:
            return aiomqtt.Client(keepalive=_KEEPALIVE_S, logger=_paho_log, **self._options, **options)

        while True:
            try:
                if self._rig:
                    async with new_client(identifier=f"nextview-{uuid.uuid4().hex[:12]}") as client:
                        await check_name(client, self._rig, held=self._held, waited=self._tried.is_set())
                    self._held = True
                client = new_client(identifier=name, will=will, queue_type=Direct)
                async with client, asyncio.TaskGroup() as tasks:
                    tasks.create_task(anext(client.messages))  # raises when the connection ends
                    if self._filters:
                        how = _AS_PUBLISHED if self.marks_retained else 1
                        await subscribe(client, [(each, how) for each in self._filters])
                    if self._rig:
                        tasks.create_task(self._beat(client, HEARTBEAT.path(self._rig)))
                    self._changed(None)
                    failures = 0
                    await self._send(client)
            except* aiomqtt.MqttError as errors:
                failure = errors.exceptions[0]
                assert isinstance(failure, aiomqtt.MqttError)
                self._limit.disconnected()
                self._changed(failure)
            if isinstance(self._failure, NameInUse):
                return
            await asyncio.sleep(_RETRY_S[min(failures, len(_RETRY_S) - 1)])
            failures += 1

    def _changed(self, failure: aiomqtt.MqttError | None) -> None:
        was, refusal = self.connected, self._refusal()
        self.connected, self._failure, self._beating = failure is None, failure, False
        kept = [message for message in self._outbox if message.topic.qos and not message.topic.retained]
        # QoS 1 goes last, so that whoever sees `online` finds the rest in place.
        restored = sorted(self._retained.values(), key=lambda message: message.topic.qos) if self.connected else []
        self._outbox = deque(restored + kept[len(restored) - MAX_WAITING :], MAX_WAITING)
        self._unsent.clear()
        if self._tried.is_set() and not self._quiet:
            if self._refusal() not in (None, refusal) and not isinstance(failure, NameInUse):
                _log.error(self._refusal())
            elif was and failure:
                _log.warning("lost the broker; reconnecting", broker=str(self.broker), cause=str(failure))
            elif not failure:
                _log.info("connected to the broker", broker=str(self.broker))
        if was != self.connected:
            self._on_connection(self.connected)
        self._tried.set()

    def _deliver(self, message: aiomqtt.Message) -> None:
        try:
            self._on_message(Message(message.topic.value, message.payload, bool(message.retain)))
        except Exception:
            _log.exception("a message could not be handled", topic=message.topic.value)

    async def _beat(self, client: aiomqtt.Client, path: str) -> None:
        """Past the outbox, so that a rig with a backlog does not look dead."""
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            if self._beating:
                await client.publish(path, str(next(self._beats)))
                _honour_cancellation()

    async def _send(self, client: aiomqtt.Client) -> None:
        while True:
            if not self._outbox:
                self._outbox.extend(self._unsent.values())
                self._unsent.clear()
            if not self._outbox:
                self._work.clear()
                self._drained.set()
                await self._work.wait()
                continue
            message = self._outbox[0]
            if message.topic is STATUS:
                self._beating = message.value == "online"
            if (payload := self._fitted(message)) is not None:
                qos = 1 if self._limit.begin(len(payload)) else message.topic.qos
                await client.publish(message.path, payload, qos, message.topic.retained)
                self._limit.sent()
            if self._outbox[0] is message:  # unless a full outbox has pushed it out
                self._outbox.popleft()
            if message.on_sent:
                message.on_sent()
            _honour_cancellation()

    def _fitted(self, message: _Outgoing) -> bytes | None:
        """The payload, or as much of it as the broker takes. An empty one deletes an outdated retained copy."""
        topic, value, payload = message.topic, message.value, message.payload
        while not self._limit.allows(len(payload), essential=topic.qos > 0):
            if topic.name not in self._too_large:
                self._too_large.add(topic.name)
                _log.error(
                    "the broker refuses a message this large; raise its limit", topic=message.path, bytes=len(payload)
                )
            if (value := abridged(value)) is None:
                return b"" if topic.retained else None
            payload = topic.encode(value)
        return payload


def _honour_cancellation() -> None:
    """aiomqtt can swallow one that meets an acknowledgement."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
