"""Slow and broken clients, against uvicorn on loopback with the limits shortened."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
import uvicorn

from fmrec.app import protocol
from fmrec.app.protocol import MAX_HEAD_BYTES, Wait
from tests import processes
from tests.processes import UVICORN, until

GET = b"GET / HTTP/1.1\r\n\r\n"
LIMIT_SECONDS = 0.3


async def application(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(2 * LIMIT_SECONDS)
    while scope["path"] != "/unread" and (await receive()).get("more_body"):
        pass
    body = bytes(30_000_000 if scope["path"] == "/large" else 0)
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


@pytest.fixture
def server(monkeypatch):
    """With `connect()`, which gives a socket, and `connections`, the ones that it holds."""
    seconds = dict.fromkeys(protocol.SECONDS, LIMIT_SECONDS) | {Wait.NEXT_REQUEST: 1}
    monkeypatch.setattr(protocol, "SECONDS", seconds)
    monkeypatch.setattr(protocol, "_CHECK_SECONDS", 0.02)
    config = uvicorn.Config(
        application,
        http=protocol.Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        timeout_keep_alive=0,
    )
    running = uvicorn.Server(config)
    with ExitStack() as stack:
        bound = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = bound.getsockname()
        running.connect = lambda: stack.enter_context(socket.create_connection(address, 10))
        running.connections = running.server_state.connections
        thread = threading.Thread(target=running.run, args=([bound],))
        thread.start()
        until(lambda: running.started)
        yield running
        running.should_exit = running.force_exit = True
        thread.join()


def all_replies(client):
    """What comes until the server ends the connection."""
    received = b""
    with suppress(ConnectionResetError):
        while part := client.recv(65536):
            received += part
    return received


def post(path, length):
    return b"POST %s HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % (path, length)


def head_of(size):
    return b"GET / HTTP/1.1\r\nx: ".ljust(size - 4, b"y") + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"", []),
        (b"GET / HT", [b"408"]),
        (GET, [b"200"]),
        (GET + b"GET / HTTP/1.1\r\nx: y", [b"200", b"408"]),
        (post(b"/", 10) + b"half", [b"408"]),
        (b"GET /slow HTTP/1.1\r\n\r\n", [b"200"]),
    ],
)
def test_a_client_that_falls_silent_is_dropped_but_never_on_our_turn(server, sent, statuses):
    client = server.connect()
    client.sendall(sent)
    replies = all_replies(client).split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == statuses


@pytest.mark.parametrize(
    "start", [b"GET / HTTP/1.1\r\nx: ", post(b"/", 9999), post(b"/unread", 9999)]
)
def test_a_trickle_does_not_keep_a_connection(server, start):
    client = server.connect()
    client.sendall(start)
    with pytest.raises(ConnectionError):
        for _ in range(500):
            client.sendall(b"y")
            time.sleep(0.02)


def test_a_steady_upload_and_a_pause_between_requests_may_outlast_the_limit(server):
    client = server.connect()
    client.sendall(post(b"/", 12 * 65536))
    for _ in range(12):
        client.sendall(bytes(65536))
        time.sleep(LIMIT_SECONDS / 6)
    assert client.recv(999).startswith(b"HTTP/1.1 200")
    time.sleep(1.5 * LIMIT_SECONDS)
    client.sendall(GET)
    assert client.recv(999).startswith(b"HTTP/1.1 200")


def test_a_client_that_never_reads_is_dropped(server):
    server.connect().sendall(b"GET /large HTTP/1.1\r\nconnection: close\r\n\r\n")
    until(lambda: server.server_state.total_requests == 1)
    assert until(lambda: not server.connections, seconds=10)


def test_each_head_may_reach_the_limit_and_none_may_pass_it(server):
    protocol.SECONDS[Wait.HEAD] = 60
    client = server.connect()
    for _ in range(3):
        client.sendall(head_of(MAX_HEAD_BYTES))
        assert client.recv(999).startswith(b"HTTP/1.1 200")
    client.sendall(head_of(MAX_HEAD_BYTES + 1))
    assert client.recv(999).startswith(b"HTTP/1.1 431")


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (b"GET /", b"y"),
        (b"GET / HTTP/1.1\r\n", b"x: y\r\n"),
        (b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\n", b"x: y\r\n"),
        (b"GET /large HTTP/1.1\r\n\r\n", GET),
    ],
    ids=["url", "headers", "trailers", "requests"],
)
def test_endless_input_is_cut_off_by_its_size(server, start, repeated):
    protocol.SECONDS.update(dict.fromkeys(protocol.SECONDS, 60))
    client = server.connect()
    with pytest.raises(ConnectionError):
        client.sendall(start + repeated * (30_000_000 // len(repeated)))


def test_pipelined_requests_are_all_answered(server):
    client = server.connect()
    client.sendall(head_of(1000) * 400)
    assert all_replies(client).count(b"HTTP/1.1 200") == 400


def test_silent_clients_past_the_file_limit_do_not_starve_a_probe(project):
    limited = ["sh", "-c", 'ulimit -n 400 && exec "$@"', "sh", *processes.FMREC]
    with processes.server("serve", program=limited, cwd=project) as api, ExitStack() as stack:
        for _ in range(50):
            for _ in range(10):
                stack.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
            assert api.get("/health/ready", headers={"connection": "close"}, timeout=5).is_success


def test_plain_uvicorn_can_be_given_the_limits(project):
    flags = ["--http", "fmrec.app.protocol:Protocol"]
    with processes.server(*flags, program=UVICORN, cwd=project) as api:
        reply = api.get("/health/live", headers={"x": "y" * MAX_HEAD_BYTES})
        assert reply.status_code == 431
        assert "131,072 bytes" in reply.json()["detail"]
