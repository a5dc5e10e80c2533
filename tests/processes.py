"""The real command and the real server, as processes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]
UVICORN = [sys.executable, "-m", "uvicorn", "app.main:app", "--app-dir", str(ROOT)]
FMREC = [str(Path(sys.executable).with_name("fmrec"))]
# The flags of the quickest training that gives a model.
QUICK = ["--only", "rating", "--no-validate", "--iterations", "5"]
# `fmrec` prints the first, and plain uvicorn the second.
_ADDRESS = re.compile(r"(?:Listening|Uvicorn running) on (http://127\.0\.0\.1:\d+)")


def environment(extra=None):
    """Ours, with no fmrec settings but those in `extra`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FMREC_")}
    return inherited | (extra or {})


def fmrec(*arguments, cwd, env=None, ok=True, program=FMREC):
    """Run a command. It must succeed or fail as `ok` says, and never with a traceback."""
    command = [*program, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment(env), capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def until(condition, seconds=60):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            result = condition()
            if result:
                return result
        time.sleep(0.03)
    raise AssertionError(f"not within {seconds} s")


@contextmanager
def server(*arguments, cwd, env=None, program=FMREC, probe="/health/live", **popen):
    """Yield a client, which also has the server's `process` and a `log()` of its output."""
    with tempfile.NamedTemporaryFile() as output:
        command = [*program, *map(str, arguments), "--port", "0"]
        process = subprocess.Popen(
            command, cwd=cwd, env=environment(env), stdout=output, stderr=output, **popen
        )

        def log():
            return Path(output.name).read_text()

        def announcement():
            assert process.poll() is None, log()
            return _ADDRESS.search(log())

        try:
            address = until(announcement, seconds=240).group(1)
            with httpx.Client(base_url=address, timeout=60) as client:
                until(lambda: client.get(probe).is_success)
                client.process = process
                client.log = log
                yield client
        finally:
            process.terminate()
            process.wait()
