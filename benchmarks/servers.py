"""Real server processes on the loopback address."""

import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


@contextmanager
def serving(
    program: Sequence[object], folder: Path, probe: str = "/health/ready", env: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Yield the server's address once `probe` answers."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with (
        subprocess.Popen(
            [*map(str, program), "--port", str(port)], cwd=folder, env=env, stdout=quiet, stderr=quiet
        ) as process,
        httpx.Client() as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get(address + probe).is_success:
                        break
                time.sleep(0.05)
            else:
                raise RuntimeError(f"{program} exited")
            yield address
        finally:
            process.terminate()
