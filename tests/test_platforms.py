"""An unsupported machine, as `platform` would describe it, is refused in one line."""

import platform
import subprocess
import sys

import pytest

from fmrec import FmrecError, platforms
from tests.processes import ROOT, environment


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    def to_be(system, machine, libc=("", ""), cpu="flags : sse4_2 avx2"):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(platform, "libc_ver", lambda: libc)
        monkeypatch.setattr(platforms, "_CPU_INFO", tmp_path / "cpuinfo")
        (tmp_path / "cpuinfo").write_text(cpu)

    return to_be


@pytest.mark.parametrize(
    ("machine", "problem"),
    [
        (("Linux", "x86_64", ("glibc", "2.28")), None),
        (("Linux", "aarch64", ("glibc", "2.41")), None),
        (("Darwin", "arm64"), None),
        (("Darwin", "x86_64"), "Intel Macs"),
        (("Windows", "AMD64"), "WSL 2"),
        (("Linux", "x86_64"), "Alpine"),
        (("Linux", "x86_64", ("glibc", "2.17")), "glibc 2.28"),
        (("Linux", "armv7l", ("glibc", "2.36")), "Linux armv7l"),
    ],
)
def test_which_systems_are_supported(pretend, machine, problem):
    pretend(*machine)
    if problem is None:
        assert platforms.system_problem() is None
    else:
        assert problem in platforms.system_problem()


def test_a_processor_without_avx2_needs_the_other_build_of_polars(pretend, monkeypatch):
    pretend("Linux", "x86_64", ("glibc", "2.36"), cpu="flags : sse4_2 avx")
    monkeypatch.setattr(platforms, "find_spec", lambda name: None)
    with pytest.raises(FmrecError, match=r"polars\[rtcompat\]"):
        platforms.check()
    monkeypatch.setattr(platforms, "find_spec", lambda name: name == "_polars_runtime_compat")
    platforms.check()


@pytest.fixture
def on_windows(tmp_path):
    """Runs a command whose Python says that it is on Windows. Gives its error lines."""
    (tmp_path / "sitecustomize.py").write_text(
        "import platform, sys\n"
        "platform.system = lambda: 'Windows'\n"
        "sys.modules.update(fcntl=None, resource=None)\n"
    )

    def run(*command):
        env = environment({"PYTHONPATH": str(tmp_path), "MAKEFLAGS": ""})
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode != 0
        return done.stderr.splitlines()

    return run


@pytest.mark.parametrize(
    "arguments", [["-m", "fmrec", "--version"], ["-m", "trainer", "-h"], ["-c", "import app.main"]]
)
def test_a_command_is_refused_in_one_line(on_windows, arguments):
    (line,) = on_windows(sys.executable, *arguments)
    assert line == "Error: fmrec does not run on native Windows: use WSL 2 or Docker"


@pytest.mark.parametrize("code", ["from fmrec import Recommender", "from trainer import train"])
def test_the_python_interface_is_refused(on_windows, code):
    assert "FmrecError: fmrec does not run on" in on_windows(sys.executable, "-c", code)[-1]


def test_make_is_refused_before_it_installs_anything(on_windows, tmp_path):
    venv = tmp_path / "venv"
    lines = on_windows("make", f"PYTHON={sys.executable}", f"VENV={venv}", f"{venv}/.run")
    assert lines[0].startswith("fmrec does not run on native Windows")
    assert not venv.exists()
