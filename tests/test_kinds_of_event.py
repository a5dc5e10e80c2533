"""Kinds, orders, quantities and values, from a source or a request to a list."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fmrec import Recommender
from fmrec.app.config import Config
from fmrec.app.main import create_app
from fmrec.data.changes import Change
from fmrec.reading.events import Labelled
from fmrec.reading.options import ReadOptions
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.data import dataset, snapshots, stored
from fmrec.trainer.ranking.training_set import TrainingSet
from tests.app.in_process import client_of
from tests.planted import START
from tests.projects import SOURCE, Project
from tests.shops import guest_id

CLICKS = SOURCE.drop("mood", "rating")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, CLICKS)
    with closing(project.log):
        yield project


def live(project):
    return Recommender.load(project.models, database=project.log.file)


def posted(item, second=0, user="ada", **fields):
    return Change("event", user, item, timestamp=START + second, **fields)


def with_posted(data, changes, folder):
    with closing(EventLog(folder / "db")) as log:
        log.append("shop", [(change, None) for change in changes])
        return stored.with_added(data, log.change_set("shop"))


@pytest.mark.anyio
async def test_the_service_gives_back_what_it_was_told(project):
    config = Config(models=str(project.models), database=str(project.log.file))
    async with client_of(create_app(config)) as client:
        pair = {"user_id": "ada", "item_id": "1", "timestamp": START, "event_id": "e"}
        line = {"order_id": "007", "quantity": 2, "value": 1234567.89}
        events = [pair | {"event": " Purchase", **line}, pair | {"event": "refund"}]
        assert (await client.post("/ratings", json={"ratings": events * 2})).is_success
        shown = {"item_id": "1", "title": "", "rating": None, "timestamp": START}
        assert (await client.get("/users/ada/ratings")).json()["ratings"] == [
            shown | {"event": "refund"},
            shown | {"event": "purchase", **line},
        ]
        for bad in ({"user_id": guest_id("1")}, {"event": ["view"]}, {"quantity": "2"}):
            assert (await client.post("/ratings", json=pair | bad)).status_code == 422
        asked = {"history": [{"item_id": "1", "event": "impression"}]}
        assert (await client.post("/recommend", json=asked)).json()["source"] == "popular"


def test_data_without_the_columns_stores_nothing_for_them(project):
    users = live(project).model.users
    assert users.histories[0][4:] == (None, None, None, None)
    assert users.orders is None


def test_a_refund_counts_against_its_item_however_it_arrives(project):
    def scores(recommender, user=None, **options):
        entries = recommender.recommend(user, **options)
        return {entry["item_id"]: entry["score"] for entry in entries}

    project.post(
        posted("1", user="refunded", event="refund"),
        posted("1", user="negative", quantity=-1),
        posted("1", user="bought", event="purchase"),
        posted("1", user="plain"),
    )
    recommender = live(project)
    assert scores(recommender, "refunded") == scores(recommender, "negative")
    assert scores(recommender, "bought") == scores(recommender, "plain")
    assert scores(recommender, "refunded") != scores(recommender, "bought")
    disliked = scores(recommender, history=[{"item_id": "1", "event": "Dislike"}])
    assert disliked != scores(recommender, history=["1"])

    for _ in ("as rows", "as blocks"):
        worker = live(project)
        counts = worker.state.trending.counts(1, worker.catalogue)
        assert counts.tolist() == [6, 6 + 2, 6, 6]
        project.log.compact(project.dataset)


def test_an_impression_is_stored_and_enters_no_history(project):
    project.post(posted("1", event="impression")._replace(timestamp=int(time.time())))
    for step in (lambda: None, lambda: project.log.compact(project.dataset), project.retrain):
        step()
        assert live(project).ratings("ada") == []
        assert "ada" not in live(project).user_ids()
        assert [page.item_ids for page in project.log.impressions(project.dataset, 0, 9)] == ["1"]


def test_a_sources_impressions_are_set_aside():
    shown = CLICKS.with_columns(event=pl.lit("impression"))
    clicked = CLICKS.head(6).with_columns(event=pl.lit("click"))
    data = dataset.load(pl.concat([shown, clicked]), ReadOptions())
    assert len(data.events) == 6
    assert data.events.kind_names == ("", "click")
    assert [(each.reason, each.rows) for each in data.account.set_aside] == [("an impression", 24)]


def test_any_number_of_kinds_outlives_a_retrain(project):
    kinds = [f"kind {number}" for number in range(300)]
    project.post(*[posted("1", second, event=kind) for second, kind in enumerate(kinds)])
    project.retrain()
    assert project.served("ada", "event") == kinds[::-1]


def test_a_deleted_users_orders_leave_the_model(project):
    project.post(posted("1", order_id="secret"), posted("1", user="bo", order_id="kept"))
    project.post(Change("forget", "ada"))
    project.retrain()
    assert live(project).model.users.orders.tolist() == ["kept"]


def test_posted_lines_of_one_order_share_a_moment_in_training(tmp_path):
    changes = [
        posted("0", 1, order_id="A"),
        posted("1", 2, order_id="A"),
        posted("1", 3, order_id="A", event="refund"),
        posted("2", 4, order_id="B"),
        posted("2", 5),
        posted("3", 6),
    ]
    data = with_posted(dataset.empty(), changes, tmp_path)
    assert TrainingSet.of(data).tied.tolist() == [0, 1, 0, 0, 0, 0]


def test_each_column_is_in_the_snapshot_and_the_fingerprint(tmp_path):
    data = dataset.load(CLICKS, ReadOptions())
    rows = len(data.events)
    columns = {
        "kinds": Labelled.of(["view", None] * (rows // 2)),
        "orders": Labelled.of(["007", None] * (rows // 2)),
        "quantities": np.full(rows, 2.0),
        "values": np.full(rows, 2.55),
    }
    store = ModelStore(tmp_path)
    fingerprints = {data.fingerprint}
    for name, column in columns.items():
        data = data.with_events(replace(data.events, **{name: column}))
        snapshots.save(store, "shop", data)
        assert snapshots.load(store, "shop").fingerprint == data.fingerprint
        fingerprints.add(data.fingerprint)
    assert len(fingerprints) == 5


def test_a_guest_is_not_listed_and_is_no_example(tmp_path):
    guests = CLICKS.with_columns(user_id=guest_id("") + pl.col("user_id"))
    project = Project(tmp_path, guests)
    with closing(project.log):
        assert live(project).user_ids() == []
        assert live(project).example()["user_id"] == "1"
