"""The packets of MQTT 3.1.1, as far as a broker reads and writes them."""

import asyncio
import enum

import attrs

MAX_PACKET_BYTES = 4_000_000
_LENGTH_SHIFTS = 0, 7, 14, 21  # a length has up to four bytes of seven bits


class Kind(enum.IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13
    DISCONNECT = 14


@attrs.define
class Packet:
    """Each method takes the next field, and raises `ValueError` if it is malformed."""

    kind: Kind
    flags: int
    _body: bytes
    _at: int = 0

    @classmethod
    async def read(cls, reader: asyncio.StreamReader) -> "Packet":
        [first], length = await reader.readexactly(1), 0
        kind = Kind(first >> 4)
        for shift in _LENGTH_SHIFTS:
            [byte] = await reader.readexactly(1)
            length |= (byte & 0x7F) << shift
            if length > MAX_PACKET_BYTES:
                break
            if byte < 0x80:
                return cls(kind, first & 0x0F, await reader.readexactly(length))
        raise ValueError("the packet is too long")

    @property
    def left(self) -> int:
        return len(self._body) - self._at

    def take(self, count: int) -> bytes:
        if count > self.left:
            raise ValueError("the packet is cut short")
        self._at += count
        return self._body[self._at - count : self._at]

    def number(self, size: int = 2) -> int:
        return int.from_bytes(self.take(size))

    def binary(self) -> bytes:
        return self.take(self.number())

    def text(self) -> str:
        return self.binary().decode()

    def topic(self) -> str:
        if not (topic := self.text()) or set(topic) & set("+#\0"):
            raise ValueError("a topic must not be empty, or hold a wildcard")
        return topic


def encode(kind: Kind, body: bytes = b"", flags: int = 0) -> bytes:
    head, length = [kind << 4 | flags], len(body)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + body


@attrs.frozen
class Publication:
    topic: str
    payload: bytes
    qos: int
    retain: bool

    def encode(self, number: int = 0, again: bool = False) -> bytes:
        topic = self.topic.encode()
        body = len(topic).to_bytes(2) + topic + (number.to_bytes(2) if self.qos else b"") + self.payload
        return encode(Kind.PUBLISH, body, again << 3 | self.qos << 1 | self.retain)
