"""Two model stores and their database in format 2, from release 0.2.0.

`films` has both FMs, with context and attributes. `shop` has orders and kinds of event. Each had
changes posted before its last retrain and after it. `test_formats` has the rest of the tests.
"""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from fmrec import Recommender
from fmrec.store import schema, upgrades
from tests.processes import fmrec
from tests.store.test_formats import FORMATS

STORED = Path(__file__).with_name("format_2")
UNUSED_ARRAYS = []
NOW = 1_630_000_000  # an hour after the last change, since impressions expire and items age
# Trained; changed before the retrain; changed since; deleted; new; a visitor; and whom it joined.
USERS = ["0", "1", "2", "3", "ada", "phone", "4"]
# Trained; never seen; hidden before the retrain; changed since; added before it; and added since.
ITEMS = ["0", "unseen", "1", "2", "early", "late"]
FILTERS = {
    "films": ["genres = 'drama' AND year < 1995", "premiere > '1990-06-01'", "age_days() < 30"],
    "shop": ["in_stock AND price < 9", "colours = 'red' OR brand = 'Zeta'", "seen('cart')"],
}
EVERYTHING = 100


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def scores(entries):
    """By id, since rounding may swap two items that almost tie."""
    return {entry["item_id"]: entry["score"] for entry in entries}


def listed(recommender, user=None, n=EVERYTHING, **options):
    return scores(recommender.recommend(user, n, experiment=False, **options))


def answers_of_any(recommender, filters):
    return {
        "metrics": recommender.model.report["metrics"],
        "events": {user: recommender.ratings(user)[:4] for user in USERS},
        "items": [recommender.item(item) for item in ITEMS],
        "lists": {user: listed(recommender, user) for user in USERS},
        "best score": max(listed(recommender, "0", n=1).values()),
        "filtered": {text: sorted(listed(recommender, "2", filter=text)) for text in filters},
        "similar": scores(recommender.similar("unseen", EVERYTHING)),
        "trending": scores(recommender.trending(EVERYTHING, days=90)),
        "search": sorted(item["item_id"] for item in recommender.search("blue", EVERYTHING)),
    }


def answers_of_films(films):
    pairs = [(user, item) for user in [*USERS, "once"] for item in ("0", "late")]
    users, items = zip(*pairs, strict=True)
    times = [films.ratings("0")[0]["timestamp"]] * len(pairs)
    predicted = films.predict_pairs(users, items, times, [{"mood": "calm"}] * len(pairs), std=True)
    return {
        "predictions": predicted.values.tolist(),
        "deviations": predicted.deviations.tolist(),
        "in a context": listed(films, "0", context={"mood": "calm"}),
        "by attributes": listed(films, attributes={"club": "drama", "age": 30}),
    }


def answers_of_the_shop(shop):
    counts = ("definition", "share", "users", "converted", "value")
    arms = shop.experiment("running")["arms"]
    return {
        "basket": listed(shop, history=["20"]),
        "together": scores(shop.similar("20", EVERYTHING, by="together")),
        "sinking": shop.state.sinking("5", shop.catalogue).places.tolist(),
        "running": {name: [arm[count] for count in counts] for name, arm in arms.items()},
        "arms": [shop.state.running.experiment.arm_of(user) for user in USERS],
        "stopped": shop.experiment("stopped"),
    }


def answers(load):
    with patch("time.time", return_value=NOW):
        films = load("films")
        shop = load("shop")
        return {
            "films": answers_of_any(films, FILTERS["films"]) | answers_of_films(films),
            "shop": answers_of_any(shop, FILTERS["shop"]) | answers_of_the_shop(shop),
        }


def test_every_format_has_its_folder():
    assert len(FORMATS) == max(upgrades.FORMAT, schema.FORMAT)


def test_an_event_that_is_sent_again_is_known_by_its_receipt(stored):
    shop = Recommender.load(stored / "shop", database=stored / "fmrec.db")
    before = shop.ratings("ada")
    shop.post_ratings([{"user_id": "ada", "item_id": 20, "event": "purchase", "event_id": "e-1"}])
    assert shop.ratings("ada") == before


@pytest.mark.parametrize("store", ["films", "shop"])
def test_it_retrains_from_its_snapshot(stored, store):
    served = Recommender.load(stored / store, database=stored / "fmrec.db")
    histories = [served.ratings(user) for user in USERS]
    items = [served.item(item) | {"events": 0} for item in ITEMS]
    done = fmrec("retrain", "--force", "--models", store, "--database", "fmrec.db", cwd=stored)
    assert done.stdout.startswith("published")
    retrained = Recommender.load(stored / store, database=None)
    assert [retrained.ratings(user) for user in USERS] == histories
    assert [retrained.item(item) | {"events": 0} for item in ITEMS] == items
