"""The embedded broker: MQTT 3.1.1 with no passwords, for a few clients on one machine.

It is written here because it must run for months in bounded memory. Of the brokers that pip installs, rumqttd keeps a
record of every connection that it has had, and amqtt has no limit on its queues.
"""

import asyncio
import contextlib
import re
import uuid
from collections.abc import AsyncIterator

import attrs
from paho.mqtt.matcher import MQTTMatcher

from nextview.mqtt.packets import Kind, Packet, Publication, encode

MAX_BACKLOG_BYTES = 16_000_000  # for one client; QoS 0 is dropped from half of this, and beyond it the session ends
MAX_RETAINED_BYTES = 64_000_000
MAX_ABSENT_SESSIONS = 100
_MAX_FILTERS = 1000
_OVERHEAD_BYTES = 300  # of Python's, for each message; it also keeps a backlog within the 65,535 packet numbers
_CONNECT_S = 10
_CLOSE_S = 0.1  # for clients to read the last messages
_PROTOCOLS = ("MQTT", 4), ("MQIsdp", 3)
_FILTER = re.compile(r"(?:(?:\+|[^/+#]*)/)*(?:\+|#|[^/+#]*)")
_WRONG_PROTOCOL, _REFUSED_FILTER = 1, 0x80


def _weight(message: Publication) -> int:
    return len(message.topic) + len(message.payload) + _OVERHEAD_BYTES


@attrs.define(eq=False)
class _Session:
    name: str
    lasting: bool
    writer: asyncio.StreamWriter | None = None
    will: Publication | None = None
    filters: set[str] = attrs.Factory(set)
    matcher: MQTTMatcher = attrs.Factory(MQTTMatcher)  # gives each matching filter's QoS
    unreleased: set[int] = attrs.Factory(set)  # the numbers of its QoS 2 messages that have been passed on
    unacknowledged: dict[int, Publication] = attrs.Factory(dict)
    _owed_bytes: int = 0
    _number: int = 0

    def write(self, packet: bytes) -> None:
        if self.writer and not self.writer.is_closing():
            self.writer.write(packet)

    def offer(self, message: Publication) -> bool:
        """Send a message, or keep it for later. False if the client is too far behind for one that must not be lost."""
        unsent_bytes = self.writer.transport.get_write_buffer_size() if self.writer else 0
        if not message.qos:
            if self.writer and unsent_bytes < MAX_BACKLOG_BYTES // 2:
                self.write(message.encode())
            return True
        if max(unsent_bytes, self._owed_bytes) + _weight(message) > MAX_BACKLOG_BYTES:
            return False
        while (number := self._number % 0xFFFF + 1) in self.unacknowledged:
            self._number = number
        self._number, self.unacknowledged[number] = number, message
        self._owed_bytes += _weight(message)
        self.write(message.encode(number))
        return True

    def acknowledge(self, number: int) -> None:
        if message := self.unacknowledged.pop(number, None):
            self._owed_bytes -= _weight(message)


class Broker:
    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}  # the longest absent first
        self._retained: dict[str, Publication] = {}
        self._retained_bytes = 0
        self._connections: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[None]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.add(task := asyncio.create_task(self._serve(reader, writer)))
            task.add_done_callback(self._connections.discard)

        server = await asyncio.start_server(accept, host, port)
        try:
            yield
        finally:
            server.close()
            await asyncio.sleep(_CLOSE_S)
            for task in self._connections:
                task.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = None
        try:
            async with asyncio.timeout(_CONNECT_S):
                session, keepalive_s = self._connect(await Packet.read(reader), writer)
            while session.writer is writer:
                async with asyncio.timeout(1.5 * keepalive_s or None):
                    packet = await Packet.read(reader)
                if session.writer is not writer or writer.transport.get_write_buffer_size() > 2 * MAX_BACKLOG_BYTES:
                    break
                self._take(session, packet)
                await asyncio.sleep(0)  # reading what is already buffered would never yield to the rig
        except (OSError, EOFError, ValueError):  # lost, silent or malformed: MQTT has one answer for all
            pass
        finally:
            if session and session.writer is writer:
                self._disconnect(session)
            writer.transport.abort()

    def _connect(self, packet: Packet, writer: asyncio.StreamWriter) -> tuple[_Session, int]:
        if packet.kind is not Kind.CONNECT or (packet.text(), packet.number(1)) not in _PROTOCOLS:
            writer.write(encode(Kind.CONNACK, bytes([0, _WRONG_PROTOCOL])))
            raise ValueError("not MQTT 3.1.1")
        flags, keepalive_s, name = packet.number(1), packet.number(), packet.text() or uuid.uuid4().hex
        lasting, has_will = not flags & 0x02, flags & 0x04
        will = Publication(packet.topic(), packet.binary(), flags >> 3 & 3, bool(flags & 0x20)) if has_will else None
        if earlier := self._sessions.get(name):
            self._disconnect(earlier)
        kept = self._sessions.get(name) if lasting else None
        session = self._sessions[name] = kept or _Session(name, lasting)
        session.writer, session.will = writer, will
        session.write(encode(Kind.CONNACK, bytes([kept is not None, 0])))
        for number, message in session.unacknowledged.items():
            session.write(message.encode(number, again=True))
        return session, keepalive_s

    def _disconnect(self, session: _Session) -> None:
        writer, will, session.writer, session.will = session.writer, session.will, None, None
        if writer:
            writer.transport.abort()
        self._sessions.pop(session.name, None)
        if session.lasting:
            self._sessions[session.name] = session
            for name in [name for name, each in self._sessions.items() if not each.writer][:-MAX_ABSENT_SESSIONS]:
                del self._sessions[name]
        if will:
            self._publish(will)

    def _take(self, session: _Session, packet: Packet) -> None:
        match packet.kind:
            case Kind.PUBLISH:
                self._take_message(session, packet)
            case Kind.PUBACK:
                session.acknowledge(packet.number())
            case Kind.PUBREL:
                session.unreleased.discard(number := packet.number())
                session.write(encode(Kind.PUBCOMP, number.to_bytes(2)))
            case Kind.SUBSCRIBE:
                self._subscribe(session, packet)
            case Kind.UNSUBSCRIBE:
                number = packet.number()
                while packet.left:
                    if (pattern := packet.text()) in session.filters:
                        session.filters.remove(pattern)
                        del session.matcher[pattern]
                session.write(encode(Kind.UNSUBACK, number.to_bytes(2)))
            case Kind.PINGREQ:
                session.write(encode(Kind.PINGRESP))
            case Kind.DISCONNECT:
                session.will = None
                self._disconnect(session)
            case _:
                raise ValueError("a client does not send this")

    def _take_message(self, session: _Session, packet: Packet) -> None:
        qos, topic = packet.flags >> 1 & 3, packet.topic()
        if qos > 2:
            raise ValueError("there is no QoS 3")
        number = packet.number() if qos else 0
        if qos < 2 or number not in session.unreleased:
            self._publish(Publication(topic, packet.take(packet.left), qos, bool(packet.flags & 1)))
        if qos == 2:
            session.unreleased.add(number)
        if qos:
            session.write(encode(Kind.PUBACK if qos == 1 else Kind.PUBREC, number.to_bytes(2)))

    def _subscribe(self, session: _Session, packet: Packet) -> None:
        number, granted, new = packet.take(2), bytearray(), MQTTMatcher()
        while packet.left:
            pattern, qos = packet.text(), min(packet.number(1), 1)
            if pattern and _FILTER.fullmatch(pattern) and len(session.filters | {pattern}) <= _MAX_FILTERS:
                session.filters.add(pattern)
                session.matcher[pattern] = new[pattern] = qos
                granted.append(qos)
            else:
                granted.append(_REFUSED_FILTER)
        session.write(encode(Kind.SUBACK, number + granted))
        for message in list(self._retained.values()):
            self._forward(session, new, message)

    def _publish(self, message: Publication) -> None:
        if message.retain:
            if earlier := self._retained.pop(message.topic, None):
                self._retained_bytes -= _weight(earlier)
            if message.payload and self._retained_bytes + _weight(message) <= MAX_RETAINED_BYTES:
                self._retained[message.topic] = message
                self._retained_bytes += _weight(message)
        live = attrs.evolve(message, retain=False)
        for session in list(self._sessions.values()):
            self._forward(session, session.matcher, live)

    def _forward(self, session: _Session, matcher: MQTTMatcher, message: Publication) -> None:
        qos = max(matcher.iter_match(message.topic), default=None)
        if qos is not None and not session.offer(attrs.evolve(message, qos=min(qos, message.qos))):
            session.lasting = False  # so that the client can tell, on its return, that it has missed something
            self._disconnect(session)
