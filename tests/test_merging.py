"""Merging a visitor into a user, with a real server and real retrains."""

from contextlib import closing

import polars as pl
import pytest

from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.data import snapshots
from fmrec.trainer.retrain import job
from tests.app.calls import history, listed, rate, served_version
from tests.planted import START
from tests.processes import server, until
from tests.projects import SOURCE, Project
from tests.shops import guest_id
from tests.store.changes import read
from trainer import train

RATINGS = SOURCE.drop("mood")


def merge(visitor, user, timestamp=START + 9):
    return Change("merge", user, timestamp=timestamp, visitor_id=visitor)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_login_holds_in_every_worker_and_version_until_the_user_is_deleted(
    kind, request, tmp_path
):
    database = request.getfixturevalue("postgres") if kind == "postgres" else tmp_path / "db"
    RATINGS.write_csv(tmp_path / "source.csv")
    store = ModelStore(tmp_path / "models")
    train(tmp_path / "source.csv", tmp_path / "models", database, iterations=5, validate=False)
    arguments = ["serve", "--workers", 2, "--database", database]
    with server(*arguments, cwd=tmp_path) as api, closing(EventLog(database)) as log:
        api.headers["connection"] = "close"

        def retrain():
            store.unpin()
            assert job.run(store, log, None, {}, keep=9, force=True).outcome == "published"

        def holds(expected):
            for step in (lambda: None, retrain, store.rollback):
                step()
                until(lambda: served_version(api) == store.live().version)
                for _ in range(3):
                    assert {user: dict(history(api, user)) for user in expected} == expected

        rate(api, "ada", {0: 5}, timestamp=START + 5)
        rate(api, "ada", {1: 5}, timestamp=START - 5)
        rate(api, "1", {"new": 2}, event="review", order_id="A", quantity=2, value=9.99)
        as_posted = api.get("/users/1/ratings").json()["ratings"][0]
        for _ in range(2):
            assert api.post("/users/ada/merge", json={"from": 1}).status_code == 204
        assert api.get("/users/ada/ratings").json()["ratings"][0] == as_posted
        assert listed(api, "1")["items"] == listed(api, "nobody")["items"]
        merged = {"0": 5, "1": 3, "2": 4, "3": 5, "new": 2}
        holds({"ada": merged, "1": {}})

        rate(api, "1", {2: 1})  # the next person at that computer
        api.post("/users/bob/merge", json={"from": "1"}).raise_for_status()
        api.post("/users/bob/merge", json={"from": "never seen"}).raise_for_status()
        api.delete("/users/ada/ratings/3")
        del merged["3"]
        holds({"ada": merged, "bob": {"2": 1}, "1": {}})

        api.delete("/users/ada")
        holds({"ada": {}, "bob": {"2": 1}, "1": {}})
        live = Recommender.load(tmp_path / "models", database=database)
        assert "1" in live.deleted_user_ids()
        assert "1" not in snapshots.load(store, live.dataset).users.ids
        assert [each.item_id for each in read(log, live.dataset) if each.kind == "event"] == ["2"]

        for body in ({"from": "bob"}, {"from": guest_id("1")}, {"from": ""}, {}):
            refusal = api.post("/users/bob/merge", json=body)
            assert refusal.status_code == 422
            assert "from" in refusal.json()["detail"]
        assert api.post("/users/bob/merge", json={"from": "2", "to": "x"}).status_code == 422


@pytest.fixture
def shop(tmp_path):
    project = Project(tmp_path, RATINGS.drop("rating"))
    with closing(project.log):
        yield project


def export(shop, *rows):
    more = pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row")
    pl.concat([RATINGS.drop("rating"), more]).write_csv(shop.file)


def test_a_later_export_is_divided_by_the_times_of_the_merges(shop):
    shop.post(merge("kiosk", "ada", START + 10), merge("kiosk", "bob", START + 20))
    export(shop, ("kiosk", "0", START + 5), ("kiosk", "1", START + 15), ("kiosk", "2", START + 25))
    shop.retrain()
    users = ["ada", "bob", "kiosk"]
    assert [shop.served(user, "item_id") for user in users] == [["0"], ["1"], ["2"]]

    shop.post(Change("forget", "bob"))
    for _ in ("from the source", "from the snapshot"):
        shop.retrain()
        assert [shop.served(user, "item_id") for user in users] == [["0"], [], []]
        shop.file.unlink(missing_ok=True)


@pytest.mark.parametrize("exported_as", ["visitor", "ada"])
def test_a_visitors_posted_event_counts_once_under_whichever_id_it_is_exported(shop, exported_as):
    shop.post(Change("event", "visitor", "1", timestamp=START + 5), merge("visitor", "ada"))
    export(shop, (exported_as, "1", START + 5))
    shop.retrain()
    assert shop.served("ada", "item_id") == ["1"]


def test_undated_clicks_of_both_all_stay(tmp_path):
    shop = Project(tmp_path, RATINGS.drop("rating", "timestamp"))
    with closing(shop.log):
        shop.post(merge("0", "1"))
        for step in (lambda: None, shop.retrain):
            step()
            assert sorted(shop.served("1", "item_id")) == list("00112233")
