"""A worker that follows the log change by change, beside one that reads it compacted."""

import shutil
from contextlib import closing
from itertools import product

import numpy as np
import pytest

from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.fm.formula import GATHERED_ROWS
from fmrec.store.event_log import EventLog

NOW = 1_900_000_000
CHANGES = [
    Change("event", "ada", "1", 5, NOW),
    Change("event", "ada", "late", 4, NOW + 1),
    Change("event", "5", "2", 1, NOW),
    Change("event", "ada", "1", 2, NOW + 2),
    Change("event", "ada", "3", None, NOW - 9),
    Change("item", None, "late", details={"title": "Late", "genres": ["Drama"]}),
    Change("event", "bob", "2", 3, NOW),
    Change("event", "ada", "7", 3, NOW + 3),
    Change("unrate", "ada", "7", timestamp=NOW + 3),
    Change("forget", "bob"),
    Change("event", "visitor", "late", 5, NOW + 4, event="review", order_id="A"),
    Change("merge", "6", timestamp=NOW, visitor_id="visitor"),
    Change("merge", "6", timestamp=NOW, visitor_id="5"),
]
USERS = ["ada", "5", "bob", "6"]


def test_a_kept_query_is_the_one_that_a_new_worker_builds(trained, tmp_path):
    models = shutil.copytree(trained / "models", tmp_path / "models")
    following = Recommender.load(models, database=tmp_path / "db")
    with closing(EventLog(tmp_path / "db")) as log:
        for change in CHANGES:
            log.append(following.dataset, [(change, None)])
            log.compact(following.dataset)
            new = Recommender.load(models, database=log.file)
            for user in USERS:
                assert following.ratings(user) == new.ratings(user)
                assert following.recommend(user) == new.recommend(user)
            predicted = new.predict_pairs(USERS, ["9"] * 4).values
            assert predicted == pytest.approx([following.predict(user, "9") for user in USERS])

    assert [rating["item_id"] for rating in following.ratings("ada")] == ["1", "late", "3"]
    assert following.ratings("ada")[1]["title"] == "Late"
    as_trained = np.append(new.model.items.popularity, 0)
    for worker in (new, following):
        moved = worker.state.trending.popularity(worker.catalogue) - as_trained
        assert moved[worker.catalogue.number("late")] > 0
        assert moved[worker.catalogue.number("2")] < 0, "Bob's is taken off, and a dislike is left"
        assert moved[worker.catalogue.number("7")] == 0
    assert "ada" in new.user_ids()
    assert not {"bob", "5", "visitor"} & set(new.user_ids())


def test_a_long_batch_with_changed_users_and_added_items_predicts_as_single_pairs(
    recommender, tmp_path
):
    with closing(EventLog(tmp_path / "db")) as event_log:
        live = Recommender(recommender.model, event_log=event_log)
        live.put_items([{"item_id": "new", "genres": ["Drama"]}])
        live.post_ratings([{"user_id": id_, "item_id": 2, "rating": 1} for id_ in ("1", "ada")])
        pairs = list(product(["0", "1", "ada", "nobody"], ["3", "new", "unknown"]))
        expected = [live.predict(*pair) for pair in pairs]
        times = GATHERED_ROWS // 4  # for three blocks of rows
        found = live.predict_pairs(*zip(*pairs * times, strict=True))
    assert found.values.tolist() == pytest.approx(expected * times, abs=1e-5)
