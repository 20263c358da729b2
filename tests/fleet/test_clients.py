"""Slow and rude clients of `gcbpf serve` hold up neither tracing nor other scrapes."""
import contextlib
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.build import c_program
from support.processes import PATIENCE, wait_for
from support.prometheus import Server

GET = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"


@pytest.fixture
def server(run):
    """Afterwards it must still count exactly, and end cleanly with its clients connected."""
    target = run.target(c_program("script.c"))
    server = Server(run, "-p", target.pid)
    with contextlib.ExitStack() as sockets:
        server.connect = lambda: sockets.enter_context(
            socket.create_connection(("127.0.0.1", server.address.split(":")[1]), PATIENCE))
        server.descriptors = lambda: len(os.listdir(f"/proc/{server.tracer.pid}/fd"))
        yield server
        target.ask("repeat 7 pause young 10 done")
        assert server.scrape().sum("pause_seconds_count") == 7
        server.connect().sendall(GET)
        server.tracer.stop()


def test_idle_connections_are_capped_and_released(server):
    server.scrape()
    baseline = server.descriptors()
    idle = [server.connect() for _ in range(300)]
    for client in idle[-20:]:
        client.sendall(GET[:-5])
    assert server.scrape().sum("processes") == 1
    assert server.descriptors() <= baseline + 256
    assert idle[0].recv(1) == b""
    for client in idle:
        client.close()
    wait_for(lambda: server.descriptors() <= baseline, "the connections to be released")


def test_clients_that_hang_up_or_never_read(server):
    for number in range(60):
        client = server.connect()
        client.sendall(GET * 3)
        if number % 3 == 0:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if number % 3 < 2:
            client.close()
    assert server.scrape().sum("processes") == 1


@pytest.mark.parametrize("start", [
    b"", b"\x16\x03\x01\0\r\n", GET, GET[:-2] + b"X: ",
    GET[:-2] + b"Transfer-Encoding: chunked\r\n\r\n", GET[:-2] + b"Content-Length: 99999\r\n\r\n",
], ids=["line", "binary", "after", "header", "chunked", "body"])
def test_an_endless_request_is_cut_off(server, start):
    client = server.connect()
    with pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(64):
            client.sendall(b"1" * (1 << 20))


def test_many_scrapes_at_once(server):
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda _: server.scrape().sum("processes"), range(64))) == {1}


@pytest.mark.wide
def test_a_request_that_trickles_in_has_a_deadline(server):
    client = server.connect()
    client.sendall(GET[:-2] + b"X: ")
    client.settimeout(1)
    with contextlib.suppress(ConnectionError):
        for _ in range(45):
            client.sendall(b"x")
            with contextlib.suppress(TimeoutError):
                if not client.recv(1):
                    break
        else:
            pytest.fail("it is still connected")
