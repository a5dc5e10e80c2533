"""A compose file, as Docker Compose reads it."""

import shutil
import subprocess

import yaml

from tests.conftest import missing
from tests.processes import ROOT, environment


def services(file="docker-compose.yml", **variables):
    """The services by name, with `variables` filled in."""
    command = [*_compose(), "-f", file, "config"]
    env = environment(variables)
    shown = subprocess.check_output(command, cwd=ROOT, env=env, stderr=subprocess.PIPE)
    return yaml.safe_load(shown)["services"]


def _compose():
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version"], capture_output=True)
            if version.returncode == 0:
                return program
    return missing("Docker Compose is not installed")
