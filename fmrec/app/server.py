"""Runs the application under uvicorn."""

import socket
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from fmrec.app.config import Config
from fmrec.app.main import create_app
from fmrec.errors import FmrecError


def listen(host: str, port: int) -> socket.socket:
    """Bind the port now, so that a clash is reported before any long work. Nothing is accepted yet."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # asyncio turns Nagle's delay off only if the protocol is named.
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError as error:
        raise FmrecError(f"cannot listen on {host} port {port} ({error.strerror}): change --host or --port") from error
    return bound


def run(config: Config, bound: socket.socket, workers: int) -> None:
    settings = uvicorn.Config(
        partial(create_app, config), factory=True, workers=workers, access_log=False, log_level="warning",
        ws="none", server_header=False, timeout_graceful_shutdown=30,
    )  # fmt: skip
    if workers > 1:
        Multiprocess(settings, sockets=[bound]).run()
    else:
        uvicorn.Server(settings).run([bound])
