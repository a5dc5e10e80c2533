"""The model that `fmrec up` serves first, and the retrain that replaces it."""

import pytest

from fmrec.cli import training
from fmrec.trainer import pipeline
from fmrec.trainer.retrain import promotion
from fmrec.trainer.retrain.early import EarlyRetrains
from tests.processes import server, until

SMALL = {"factors": 6, "iterations": 30}
NO_FLAGS = {"items": None, "users": None, "dataset": None}


@pytest.fixture
def provisional(site):
    return pipeline.train_and_publish(
        "ratings.csv", "models", "data/fmrec.db", SMALL, provisional=True
    )


def test_a_retrain_of_the_same_data_gives_the_full_model(site, provisional, monkeypatch):
    assert provisional.model.metadata.settings.rating.iterations == 3
    monkeypatch.setattr(promotion, "objections", lambda *_: ["it is worse"])
    assert site.retrain().outcome == "published"
    full = site.as_trained().model.metadata
    assert not full.provisional
    assert full.warm is None
    assert full.metrics.ndcg > full.metrics.baselines.most_popular.ndcg
    assert full.settings.rating.iterations == 30
    assert site.retrain().outcome == "unchanged"


def test_each_new_scheduler_retrains_it_once(site, provisional):
    for _ in range(2):
        early = EarlyRetrains(site.store, site.event_log)
        assert [early.is_due(), early.is_due()] == [True, False]
    site.train()
    assert not EarlyRetrains(site.store, site.event_log).is_due()


def test_with_no_scheduler_it_does_not_count_as_a_model(site, provisional):
    assert training.is_needed(site.store, None, NO_FLAGS)
    assert not training.is_needed(site.store, None, NO_FLAGS, will_retrain=True)


def test_up_serves_it_and_trains_the_full_model_even_after_a_restart(site):
    arguments = ["up", "ratings.csv", "--iterations", 30]
    with server(*arguments, cwd=site.folder, probe="/health/ready") as api:
        assert api.get("/model").json()["provisional"]
        assert api.get("/recommend/1").json()["source"] == "personal"
        prediction = api.post("/predict", json={"user_id": 1, "item_id": 1}).json()
        assert 1 <= prediction["rating"] <= 5
    assert site.as_trained().model.metadata.provisional

    with server(*arguments, cwd=site.folder, probe="/health/ready") as api:
        until(lambda: not api.get("/model").json()["provisional"], seconds=240)
        assert api.get("/model").json()["metrics"]["rmse"] > 0
    assert len(site.store.all_metadata()) == 2
