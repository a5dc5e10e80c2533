"""What holds for every released format: later releases open it whole, and answer as it did.

A folder `format_N` has model stores, their database `fmrec.db` and `answers.json`, as the release
that froze format N wrote them. Never regenerate one. The module `test_format_N` has `answers`,
which asks the questions, and `UNUSED_ARRAYS`, the files that are no longer read.
"""

import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest
import sqlalchemy as sa

from fmrec import Recommender
from fmrec.store import artifact, records
from fmrec.store.models import ModelStore

FORMATS = sorted(Path(__file__).parent.glob("format_*"))
TOLERANCE = 1e-3  # Processors round differently.


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    """A copy of a format's folder."""
    return shutil.copytree(request.param, tmp_path / request.param.name)


def own_module(stored):
    return import_module(f"tests.store.test_{stored.name}")


def assert_alike(found, expected, path="answers"):
    """As JSON, with fractions compared within the tolerance."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected:
            assert_alike(found[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for position, each in enumerate(expected):
            assert_alike(found[position], each, f"{path}.{position}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=TOLERANCE), path
    else:
        assert found == expected, path


def assert_answers_as_it_did(stored, database=None):
    def load(store):
        return Recommender.load(stored / store, database=database or stored / "fmrec.db")

    expected = json.loads((stored / "answers.json").read_text())
    assert_alike(own_module(stored).answers(load), expected)


def copy_as_it_is(file, url):
    """A SQLite file's tables and rows, in PostgreSQL."""
    source = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
    target = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    tables = sa.MetaData()
    tables.reflect(source)
    with source.connect() as origin, target.begin() as connection:
        for table in tables.sorted_tables:
            rows = origin.execute(table.select()).mappings().all()
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(connection)
            for row in rows:
                connection.execute(table.insert(), dict(row))
    target.dispose()


def test_it_answers_as_it_did(stored):
    assert_answers_as_it_did(stored)


def test_it_answers_the_same_from_postgresql(stored, postgres):
    copy_as_it_is(stored / "fmrec.db", postgres)
    assert_answers_as_it_did(stored, postgres)


def test_it_answers_the_same_once_saved_in_todays_format(stored):
    for pointer in stored.glob("*/live.json"):
        store = ModelStore(pointer.parent)
        store.publish(store.add(store.load(store.live().version)))
    assert_answers_as_it_did(stored)


def test_every_array_is_opened(stored, tmp_path_factory):
    """A field that was renamed with no upgrade would silently take its default."""
    versions = [manifest.parent for manifest in stored.glob(f"*/*/{artifact.MANIFEST}")]
    assert versions
    unused = []
    for version in versions:
        saved = tmp_path_factory.mktemp("saved")
        artifact.save(artifact.load(version), saved)
        opened = set(map(records.digest, saved.glob("*.npy")))
        unused += [file for file in version.glob("*.npy") if records.digest(file) not in opened]
    assert sorted(file.name for file in unused) == own_module(stored).UNUSED_ARRAYS
