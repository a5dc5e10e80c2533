import shutil

import pytest

from fmrec.app.config import Config
from tests.processes import server


@pytest.fixture(scope="module")
def live(trained, tmp_path_factory):
    """A server to write to. It has two workers, and each request's new connection may reach either.

    `live.folder` is its working folder.
    """
    folder = tmp_path_factory.mktemp("live")
    shutil.copytree(trained / "models", folder / "models")
    with server("serve", "--workers", 2, cwd=folder) as api:
        api.headers["connection"] = "close"
        api.folder = folder
        yield api


@pytest.fixture
def config(trained, tmp_path):
    """For the application in process: the trained model, and an empty database."""
    models = shutil.copytree(trained / "models", tmp_path / "models")
    return Config(models=str(models), database=str(tmp_path / "fmrec.db"))
