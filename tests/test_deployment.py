"""What can be checked of the image and the compose file with no Docker engine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from tests import planted
from tests.app.calls import rate
from tests.compose import services
from tests.conftest import missing
from tests.processes import QUICK, ROOT, environment, until
from tests.servers import free_ports

USER = 10001


def test_compose_publishes_on_loopback_and_mounts_the_input_read_only():
    compose = services()
    assert all("127.0.0.1" in str(port) for port in compose["api"]["ports"])
    assert "ports" not in compose["retrain"]
    for service in compose.values():
        (mount,) = (str(volume) for volume in service["volumes"] if "/input" in str(volume))
        assert mount.endswith(":ro") or "'read_only': True" in mount


def dockerfile_steps(root):
    """Each step's words, with absolute paths moved under `root` and arguments at their defaults."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"(?<=[ =])/(opt|var|src|input)\b", rf"{root}/\1", text)
    for name, default in re.findall(r"^ARG (\w+)=(.*)", text, re.MULTILINE):
        text = text.replace(f"${name}", default)
    return [shlex.split(line) for line in text.splitlines() if line and not line.startswith("#")]


def copy(source, destination):
    assert f"!{source}\n" in (ROOT / ".dockerignore").read_text()
    if (ROOT / source).is_dir():
        shutil.copytree(ROOT / source, destination, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(ROOT / source, destination)


def build(root):
    """Replay the Dockerfile under `root`. Gives the image's working folder and environment."""
    # The base image's Python, which another user must be able to run.
    (root / "python").symlink_to(shutil.which("python3", path="/usr/bin") or sys.executable)
    env = environment()
    env["PATH"] = f"{root}:{env['PATH']}"
    folder = root
    for step, *words in dockerfile_steps(root):
        if step == "WORKDIR":
            folder = Path(words[0])
            folder.mkdir()
        elif step == "COPY" and not words[0].startswith("--from"):
            *sources, destination = words
            for source in sources:
                copy(source, folder / destination)
        elif step == "RUN":
            subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True)
        elif step == "ENV":
            for assignment in words:
                name, _, value = assignment.partition("=")
                env[name] = value.replace("$PATH", env["PATH"])
        elif step == "USER":
            assert words == [f"{USER}:{USER}"]
    shutil.rmtree(root / "src")
    return folder, env


@pytest.fixture
def image():
    """The keywords that make `subprocess` run a command as the container would."""
    if os.geteuid() != 0:
        missing("running as another user needs root")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        folder, env = build(root)
        env["HOME"] = "/nonexistent"
        yield {"cwd": folder, "env": env, "user": USER, "group": USER, "extra_groups": []}


def test_each_service_runs_as_another_user_on_an_install_that_it_cannot_write_to(image):
    compose = services(
        FMREC_DATA="ratings.csv", FMREC_API_KEY="sesame", FMREC_SCHEDULE="*/3 * * * * *"
    )
    planted.ratings().write_csv(image["cwd"] / "ratings.csv")
    (port,) = free_ports(1)
    image["env"] |= compose["api"]["environment"] | {"FMREC_PORT": str(port)}
    _, *check = compose["api"]["healthcheck"]["test"]
    check = [word.replace("8000", str(port)) for word in check]
    running = []

    def start(service):
        running.append(subprocess.Popen(["fmrec", *compose[service]["command"]], **image))

    def is_healthy():
        assert running[0].poll() is None, "the service ended"
        return subprocess.run(check, capture_output=True, **image).returncode == 0

    try:
        start("api")
        until(is_healthy, seconds=300)
        start("retrain")
        key = {"x-api-key": "sesame"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=key) as api:
            assert api.get("/recommend/1").json()["source"] == "personal"
            assert api.get("/console/main.js").status_code == 200
            rate(api, "ada", {1: 5})
            until(lambda: api.get("/model").json()["data"]["rows"] == 5761, seconds=300)
    finally:
        for process in running:
            process.terminate()
        exit_codes = [process.wait() for process in running]
    assert exit_codes == [0, 0]

    # With no folder to cache kernels in, the bundled sample still trains.
    del image["env"]["NUMBA_CACHE_DIR"]
    del image["env"]["FMREC_DATA"]
    assert "Published" in subprocess.check_output(["fmrec", "train", *QUICK], text=True, **image)
