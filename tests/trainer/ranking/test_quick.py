"""The fixed weights of `--quick` suit the kind of data."""

import numpy as np
import polars as pl

from fmrec.data.times import DAY
from tests.planted import START
from trainer import train


def listed(model, user, n):
    return [int(entry["item_id"]) for entry in model.recommend(user, n)]


def test_pairs_that_are_only_chance_do_not_displace_popular_items():
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(30, 530)
    items = [rng.choice(len(odds), 2, replace=False, p=odds / odds.sum()) for _ in range(2000)]
    rows = pl.DataFrame({"user_id": np.arange(2000).repeat(2), "item_id": np.ravel(items)})
    model = train(rows, None, quick=True)
    top_tenth = np.argsort(-np.bincount(rows["item_id"]))[:50]
    assert np.isin([listed(model, user, 10) for user in range(100)], top_tenth).mean() > 0.95


def test_pairs_beyond_chance_lead_however_short_the_histories():
    first = np.random.default_rng(0).geometric(0.02, 2000) * 2
    items = np.column_stack([first, first + 1])
    rows = pl.DataFrame({"user_id": np.arange(2000).repeat(2), "item_id": items.ravel()})
    model = train(rows, None, quick=True)
    for item in range(2, 100, 2):
        assert model.recommend(history=[item], n=1)[0]["item_id"] == str(item + 1)


def test_a_staple_leads_a_bestseller_that_was_bought_once_lately():
    rows = []
    for user in range(1, 101):
        rows += [(user, 100 + user, START + week * 7 * DAY) for week in range(6)]
        rows += [(user, 1, START + 60 * DAY + user)]
    frame = pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row")
    assert listed(train(frame, None, quick=True), 7, 2) == [107, 1]
