import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from fmrec import Recommender
from tests import planted
from tests.processes import server
from trainer import train

# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def missing(reason):
    """Skip on a developer's machine; fail in CI, which must run everything."""
    (pytest.fail if os.environ.get("FMREC_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def movielens():
    folder = Path(os.environ.get("FMREC_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "ml-100k").is_dir():
        missing("set FMREC_DATA_DIR to a folder that holds the MovieLens editions")
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with the planted tables as CSV and a model trained on them. Read it only."""
    folder = tmp_path_factory.mktemp("trained")
    for table in (planted.ratings, planted.items, planted.users):
        table().write_csv(folder / f"{table.__name__}.csv")
    tables = {role: folder / f"{role}.csv" for role in ("items", "users")}
    train(folder / "ratings.csv", folder / "models", factors=6, iterations=60, **tables)
    return folder


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` to change."""
    return shutil.copytree(trained, tmp_path / "project")


@pytest.fixture(scope="session")
def recommender(trained):
    return Recommender.load(trained / "models")


@pytest.fixture(scope="session")
def api(trained, tmp_path_factory):
    with server("serve", "--models", trained / "models", cwd=tmp_path_factory.mktemp("api")) as client:
        yield client


@pytest.fixture(scope="session")
def postgres_server():
    programs = next(Path("/usr/lib/postgresql").glob("*/bin"), None) or missing("PostgreSQL is not installed")
    # It refuses to run as root.
    run = {"user": "postgres" if os.geteuid() == 0 else None, "cwd": "/", "stdout": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        spare.close()
        shutil.chown(folder, run["user"] or os.geteuid())
        subprocess.run([programs / "initdb", folder, "-NA", "trust", "-U", "test", "-E", "UTF8"], check=True, **run)
        control = [programs / "pg_ctl", "-D", folder, "-o", f"-h 127.0.0.1 -p {port} -k {folder}"]
        subprocess.run([*control, "start"], check=True, **run)
        yield f"postgresql://test@127.0.0.1:{port}"
        subprocess.run([*control, "stop", "-m", "immediate"], check=True, **run)


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
