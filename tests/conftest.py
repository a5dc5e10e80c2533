import os
import secrets
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import boto3
import psycopg
import pytest
from hypothesis import settings

from fmrec import Recommender
from tests import planted, servers, shops
from tests.processes import server
from trainer import train

# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def missing(reason):
    """Skip on a developer's machine; fail in CI, which must run everything."""
    (pytest.fail if os.environ.get("FMREC_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def movielens():
    folder = Path(os.environ.get("FMREC_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "ml-100k").is_dir():
        missing("set FMREC_DATA_DIR to a folder that holds the MovieLens editions")
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with the planted tables as CSV and a model trained on them. Read it only.

    The model belongs to no database yet, and a write would tie it to one: write to a copy.
    """
    folder = tmp_path_factory.mktemp("trained")
    for table in (planted.ratings, planted.items, planted.users):
        table().write_csv(folder / f"{table.__name__}.csv")
    tables = {role: folder / f"{role}.csv" for role in ("items", "users")}
    train(folder / "ratings.csv", folder / "models", None, factors=6, iterations=60, **tables)
    return folder


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` to change."""
    return shutil.copytree(trained, tmp_path / "project")


@pytest.fixture(scope="session")
def recommender(trained):
    return Recommender.load(trained / "models", database=None)


@pytest.fixture(scope="session")
def grocer():
    """A model of orders, with repeats."""
    return train(shops.orders(), None)


@pytest.fixture(scope="session")
def web_shop():
    """A model of views, carts, purchases and dislikes."""
    return train(shops.funnel(), None)


@pytest.fixture(scope="session")
def api(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    shutil.copytree(trained / "models", folder / "models")
    with server("serve", cwd=folder) as client:
        yield client


def running(kind):
    with tempfile.TemporaryDirectory() as folder:
        started = kind(folder)
        started.start()
        yield started
        started.stop()


@pytest.fixture(scope="session")
def postgres_server():
    if not servers.POSTGRES:
        missing("PostgreSQL is not installed")
    yield from running(servers.Postgres)


@pytest.fixture(scope="session")
def s3_server():
    if not servers.WEED:
        missing("SeaweedFS's `weed` is not on the PATH")
    yield from running(servers.S3)


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(f"{postgres_server.url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server.url}/{name}"


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path):
    """The URL of an empty prefix, which the environment now leads to."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (s3_server.settings | {"XDG_CACHE_HOME": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    with closing(boto3.Session().client("s3")) as client:
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket="fmrec")
    return f"s3://fmrec/{secrets.token_hex(4)}"
