"""A model and a database of format 1, from release 0.1.0. `test_formats` has the rest."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fmrec import Recommender
from fmrec.data.query import Query
from fmrec.serving import lists
from fmrec.serving.selection import Selection
from fmrec.store import artifact
from tests.processes import fmrec

STORED = Path(__file__).with_name("format_1")
VERSION = STORED / "models" / "20270102-084146003-b3455c"
# An index of `genres`, which is now made from them, as any attribute's is.
UNUSED_ARRAYS = ["model.items.genre_items.npy", "model.items.genre_starts.npy"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def by_trained_popularity(recommender):
    """A stranger's list as format 1 gave it. Today's counts the posted events too."""
    no_items = np.zeros(0, int)
    return lists.recommend(recommender.catalogue, Query(), Selection(50), no_items, "score")


def answers(load):
    """Of trained, changed, new and deleted users; and of trained, added and hidden items."""
    recommender = load("models")
    users = ["1", "2", "ada", "3"]
    items = ["5", "new", "6", "5"]
    times = [1_600_000_100] * 4
    contexts = [{"mood": "calm"}] * 4
    predicted = recommender.predict_pairs(users, items, times, contexts, std=True)
    found = [recommender.recommend(user, 50) for user in users]
    assert found[-1].source == "popular"
    found[-1] = by_trained_popularity(recommender)
    scores = [entry["score"] for listed in found for entry in listed]
    return {
        "numbers": [*predicted.values, *predicted.deviations, *scores],
        "lists": [[listed.source, *(entry["item_id"] for entry in listed)] for listed in found],
        "ratings": [recommender.ratings(user) for user in users],
        "items": [recommender.item(item) for item in ("1", "4", "new")],
    }


def test_its_genres_have_the_items_that_it_stored():
    recommender = Recommender(artifact.load(VERSION))
    items = recommender.model.items
    starts = np.load(VERSION / "model.items.genre_starts.npy")
    members = np.split(np.load(VERSION / "model.items.genre_items.npy"), starts[1:-1])
    for genre, own in zip(items.genre_names.tolist(), members, strict=True):
        listed = {entry["item_id"] for entry in recommender.recommend(n=1000, genre=genre)}
        assert listed == {items.ids[item] for item in own.tolist()}


def test_its_attributes_are_typed_and_filtered(stored):
    recommender = Recommender.load(stored / "models", database=stored / "fmrec.db")
    everything = recommender.recommend(n=1000, fields="year")
    years = {entry["item_id"]: entry["attributes"]["year"] for entry in everything}
    expected = [id_ for id_, year in years.items() if year and year < 1995]
    listed = recommender.recommend(n=1000, filter="year < 1995 AND age_days() >= 0")
    assert 0 < len(expected) < len(everything)
    assert [entry["item_id"] for entry in listed] == expected


def test_its_report_is_as_it_was_stored():
    manifest = json.loads((VERSION / "manifest.json").read_text())
    assert artifact.load(VERSION).report == manifest["model"]["report"]


def test_it_retrains_from_its_snapshot(stored):
    assert fmrec("retrain", "--database", "fmrec.db", cwd=stored).stdout.startswith("published")
    retrained = Recommender.load(stored / "models", database=None)
    assert len(retrained.ratings("ada")) == 2
    assert retrained.ratings("3") == []
    assert retrained.item("new")["title"] == "New (2020)"
