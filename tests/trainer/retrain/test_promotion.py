from dataclasses import replace

import polars as pl
import pytest

from fmrec.data.changes import Change
from fmrec.model.metadata import Habits
from fmrec.trainer.retrain import promotion
from tests import planted

# For each way to spoil the data: how, and the reason that must be given.
SPOILED = {
    "noise": (lambda rows: rows.with_columns(pl.col("rating").shuffle(0)), "rmse is"),
    "upside down": (
        lambda rows: rows.with_columns(rating=6 - pl.col("rating")),
        "on ratings that both models saw",
    ),
    "wrong items": (lambda rows: rows.with_columns(pl.col("item_id").shuffle(0)), "NDCG is"),
    "cut short": (lambda rows: rows[:1000], "ratings.csv has 1,000 rows, and had 5,760"),
    "no ratings": (lambda rows: rows.drop("rating"), "lost its ratings"),
}


def assert_refused(site, reason, **options):
    live = site.store.live().version
    outcome = site.retrain(fresh=True, **options)
    assert outcome.outcome == "refused"
    assert reason in outcome.reason
    assert site.store.versions() == [live]
    assert site.store.retrains.status().last_retrain["reason"] == outcome.reason


@pytest.mark.parametrize(("spoil", "reason"), SPOILED.values(), ids=list(SPOILED))
def test_a_model_of_bad_data_is_refused_with_the_reason(site, spoil, reason):
    site.train(only=None, validate=True)
    site.export(spoil(planted.ratings()))
    assert_refused(site, reason)


def test_the_first_model_with_habits_is_not_held_to_the_lead_of_another_test(grocer):
    model = grocer.model
    ahead = replace(model.metadata, metrics=replace(model.metadata.metrics, ndcg=9.0))
    no_habits = replace(ahead, settings=replace(ahead.settings, habits=Habits()))
    assert list(promotion.objections(model, None, replace(model, metadata=ahead)))
    assert not list(promotion.objections(model, None, replace(model, metadata=no_habits)))


def test_a_model_with_bad_settings_is_refused(site):
    site.train(only=None, validate=True)
    assert_refused(site, "rmse is", factors=0)


def test_a_bad_warm_start_is_refused_too(site):
    site.train()
    site.export(planted.ratings().with_columns(pl.col("rating").shuffle(0)))
    assert "on ratings that both models saw" in site.retrain().reason


def test_ten_ordinary_retrains_with_new_ids_pass_and_are_pruned(site):
    site.train(only=None, validate=True)
    for night in range(10):
        start = 1_700_000_000 + 86_400 * night
        rows = planted.ratings(seed=night + 1).filter(pl.col("user_id").cast(int) < 6)
        by_new_users = [
            Change("event", f"{user}-{night}", item, rating, start + second)
            for second, (user, item, rating, _) in enumerate(rows.rows())
        ]
        on_a_new_item = Change("event", str(night), f"new-{night}", 4.0, start)
        site.post(*by_new_users, on_a_new_item)
        outcome = site.retrain(keep=1, fresh=True)
        assert outcome.outcome == "published", outcome
    pointer = site.store.live()
    assert site.store.versions() == [pointer.previous, pointer.version]
    assert site.as_trained().model.metadata.data.rows == 5760 + 10 * 145
