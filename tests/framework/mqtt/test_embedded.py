"""The embedded broker, against Mosquitto itself and its clients, and with clients that misbehave."""

import asyncio
import contextlib
import gc
import random
import socket
import subprocess
import threading
import tracemalloc

import pytest

from nextview.mqtt import BrokerSettings, available, embedded
from nextview.mqtt.broker import free_port
from nextview.mqtt.packets import MAX_PACKET_BYTES, Kind, Publication, encode
from support.brokers import PATIENCE_S, Client, Mosquitto, eventually


@pytest.fixture
def port():
    port, ready, ending, errors = free_port(), threading.Event(), threading.Event(), []

    async def serve():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        async with available(BrokerSettings(embedded_port=port)):
            ready.set()
            await asyncio.to_thread(ending.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    assert ready.wait(PATIENCE_S)
    yield port
    ending.set()
    thread.join()
    assert not errors


@pytest.fixture(params=["embedded", "mosquitto"])
def either(request, tmp_path):
    """A test that passes with both shows that the embedded broker does as Mosquitto does."""
    if request.param == "embedded":
        yield request.getfixturevalue("port")
    else:
        with Mosquitto(tmp_path) as broker:
            yield broker.port


def field(text):
    return len(text.encode()).to_bytes(2) + text.encode()


@contextlib.contextmanager
def connected(port, name, *filters, lasting=False, will=None, keepalive_s=0):
    """A bare connection, which reads and acknowledges nothing by itself."""
    flags = 2 * (not lasting) | 0x2C * bool(will)
    body = field("MQTT") + bytes([4, flags, 0, keepalive_s]) + field(name)
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as line:
        line.sendall(encode(Kind.CONNECT, body + (field("nextview/bench/will") + field(will) if will else b"")))
        resumed = line.recv(4, socket.MSG_WAITALL)[2]
        for each in filters:
            line.sendall(encode(Kind.SUBSCRIBE, b"\0\1" + field(each) + b"\1", 2))
            assert line.recv(5, socket.MSG_WAITALL) == b"\x90\3\0\1\1"
        yield line, resumed


def hung_up(line):
    with contextlib.suppress(ConnectionError):
        while line.recv(2**20):
            pass
    return True


def mosquitto_client(program, port, *words):
    command = [f"mosquitto_{program}", "-h", "127.0.0.1", "-p", str(port), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE_S).stdout


def test_each_qos_arrives_once_and_a_retained_message_is_marked_only_for_a_late_client(either):
    with Client(either) as client:
        for qos, version in enumerate(("mqttv31", "mqttv311", "mqttv311")):
            mosquitto_client(
                "pub", either, "-V", version, "-q", str(qos), "-t", f"nextview/bench/{qos}", "-m", "é", "-r"
            )
        client.send("1", b"", retain=True)
        client.send("large", "x" * 3_000_000)
        client.wait("large")
        assert client.heard[:-1] == [("0", "é", False), ("1", "é", False), ("2", "é", False), ("1", "", False)]
        client.paho.unsubscribe("nextview/bench/#")
        client.paho.subscribe("+/+/last")
        client.send("unheard", "1")
        client.send("last", "1")
        client.wait("last")
        assert not client.all("unheard")
    with Client(either) as late:
        late.send("last", "1")
        late.wait("last")
        assert sorted(late.heard[:-1]) == [("0", "é", True), ("2", "é", True)]


def test_a_qos_2_message_that_is_sent_twice_is_passed_on_once(either):
    with Client(either) as client, connected(either, "twice") as (line, _):
        message, last = Publication("nextview/bench/a", b"1", 2, False), Publication("nextview/bench/b", b"1", 1, False)
        line.sendall(
            message.encode(9) + message.encode(9, again=True) + encode(Kind.PUBREL, b"\0\x09", 2) + last.encode(1)
        )
        client.wait("b")
        assert client.all("a") == [1]


def test_a_will_is_sent_when_a_client_is_lost_or_silent_but_not_when_it_leaves(either):
    with Client(either) as client:
        with connected(either, "leaves", will="left") as (line, _):
            line.sendall(encode(Kind.DISCONNECT))
            assert hung_up(line)
        with connected(either, "lost", will="lost"):
            pass
        client.wait("will")
        with connected(either, "silent", will="silent", keepalive_s=1):
            client.until("will", lambda will: will == "silent")
        assert client.all("will") == ["lost", "silent"]


def test_a_second_connection_under_one_id_ends_the_first_with_the_first_ones_will(port):
    with Client(port) as client, connected(port, "rig", will="first") as (first, _):
        with connected(port, "rig", will="second"):
            assert hung_up(first) and client.wait("will") == "first"
        client.until("will", lambda will: will == "second")


def test_a_lasting_session_gets_what_it_missed_or_never_acknowledged(either):
    with Client(either) as client:
        with connected(either, "plc", "nextview/+/done", lasting=True) as (line, _):
            client.send("done", "1")
            assert line.recv(100)
        client.send("done", "2")
        client.until("done", lambda number: number == 2)
    assert mosquitto_client("sub", either, "-c", "-i", "plc", "-q", "1", "-t", "other", "-C", "2") == "1\n2\n"


def test_a_client_that_never_reads_is_dropped_and_holds_nobody_up(port, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_BACKLOG_BYTES", 1_000_000)
    with Client(port) as client, connected(port, "stalled", "#", lasting=True, will="dropped"):
        for number in range(12):
            client.send(f"{number}", "x" * 100_000)
            client.wait(f"{number}")
        assert client.wait("will") == "dropped"
        with connected(port, "stalled", lasting=True) as (_, resumed):
            assert not resumed


def test_malformed_and_oversize_packets_end_only_their_own_connection(port):
    rng = random.Random(0)
    with Client(port) as client:
        with connected(port, "large") as (line, _):
            line.sendall(encode(Kind.PUBLISH, bytes(MAX_PACKET_BYTES + 1))[:100])
            assert hung_up(line)
        with connected(port, "wild") as (line, _):
            line.sendall(encode(Kind.SUBSCRIBE, b"\0\1" + field("a/#/b") + b"\1" + field("a+") + b"\1", 2))
            assert line.recv(6, socket.MSG_WAITALL) == b"\x90\4\0\1\x80\x80"
            line.sendall(Publication("nextview/bench/#", b"1", 0, True).encode())
            assert hung_up(line)
        for _ in range(300):
            with connected(port, "noise") as (line, _):
                body = bytes(rng.choices(b"\0\0\1\2a/#\xff", k=rng.randrange(12)))
                line.sendall(encode(rng.randrange(16), body, rng.randrange(16)))
                line.shutdown(socket.SHUT_WR)
                assert hung_up(line)
        client.send("last", "1")
        assert client.wait("last") == 1 and len(client.heard) == 1


def test_it_keeps_nothing_of_past_messages_and_connections(port):
    def traffic(numbers):
        for number in numbers:
            with connected(port, f"client-{number}", f"own/{number}", lasting=number % 2) as (line, _):
                line.sendall(Publication("nextview/bench/frame", bytes(20_000), 1, True).encode(1))
                assert line.recv(4, socket.MSG_WAITALL) == b"\x40\2\0\1"
        eventually(lambda: len(client.heard) == len(numbers))
        client.heard.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with Client(port) as client:
        tracemalloc.start()
        try:
            before = traffic(range(2 * embedded.MAX_ABSENT_SESSIONS + 50))
            assert traffic(range(1000, 2000)) < before + 150_000
        finally:
            tracemalloc.stop()
