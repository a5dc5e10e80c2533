import os
import shutil
from pathlib import Path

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
