"""Items with no events are placed by their words or embeddings, from the table or when added."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fmrec import Recommender
from fmrec.model.top import Eligible, Ranked
from fmrec.store import DEFAULT_DATABASE
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.data import dataset
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import new_items, shortcuts
from fmrec.trainer.retrain import job
from tests import planted, shops
from tests.processes import server
from trainer import train

# Item i is of kind i % 4, which user i % 4 likes. The last eight items have no events.
KINDS = range(4)
IDS = [str(item) for item in range(planted.ITEMS + planted.UNRATED)]
UNSOLD = IDS[planted.ITEMS :]
QUICK = {"only": "ranking", "validate": False}
CENTRES = np.random.default_rng(0).normal(size=(4, 100))


def embedding(item):
    return (3 + CENTRES[item % 4] + np.random.default_rng(item).normal(0, 0.3, 100)).tolist()


def english(item):
    return f"The {['Garden Spade', 'Tea Mug', 'Wool Sock', 'Desk Lamp'][item % 4]} no. {item}"


def chinese(item):
    return f"新款{['花园铁铲', '陶瓷茶杯', '羊毛袜子', '书桌台灯'][item % 4]}{item}"


FIELDS = {
    "title": lambda item: {"title": english(item)},
    "title with no spaces": lambda item: {"title": chinese(item)},
    "description": lambda item: {"title": f"X{item}", "blurb": f"You will love {english(item)}"},
    "embedding": lambda item: {"vector": embedding(item)},
}


def table(fields):
    return pl.DataFrame([{"item_id": id_} | fields(int(id_)) for id_ in IDS])


def kinds(entries):
    return {int(entry["item_id"]) % 4 for entry in entries}


def add(recommender, changes):
    recommender.state.catalogue = recommender.catalogue.with_changes(changes)


@pytest.fixture(scope="module", params=FIELDS)
def case(request, tmp_path_factory):
    """A saved model, and what gives an item's fields."""
    fields = FIELDS[request.param]
    models = tmp_path_factory.mktemp("models")
    return train(planted.ratings(), models, None, items=table(fields), **QUICK).model, fields


def test_unsold_items_go_to_those_who_like_their_kind(case):
    recommender = Recommender(case[0])
    for kind in KINDS:
        assert kinds(recommender.recommend(kind, 2, candidates=UNSOLD)) == {kind}
        assert kinds(recommender.similar(UNSOLD[kind], 5)) == {kind}
        assert kinds(recommender.recommend(n=1, history=[UNSOLD[kind]], candidates=UNSOLD)) == {
            kind
        }


def test_an_added_item_scores_as_it_would_from_the_table(case):
    model, fields = case
    recommender = Recommender(model)
    recommender.recommend(0)
    for shift in range(13, -1, -1):  # Only the last of an item's many changes counts.
        add(recommender, {f"new {id_}": fields(int(id_) + shift) for id_ in UNSOLD})
    for user in KINDS:
        for id_ in UNSOLD:
            score = pytest.approx(recommender.predict(user, id_), abs=1e-4)
            assert recommender.predict(user, f"new {id_}") == score
            assert recommender.explain(user, f"new {id_}")["score"] == score
            assert recommender.explain(user, id_)["score"] == score


def test_a_stored_head_serves_until_an_added_item_may_enter_the_list(case, monkeypatch):
    model, fields = case
    monkeypatch.setattr(shortcuts, "_NEW_IN_A_HEAD", 6)
    headless = replace(model.ranking, heads=None)
    served, scanned = (
        Recommender(replace(model, ranking=ranking))
        for ranking in (shortcuts.added(model, headless), headless)
    )
    for recommender in (served, scanned):
        add(recommender, {f"new {id_}": fields(int(id_)) for id_ in UNSOLD})

    scorer = served.catalogue.scorers.ranking
    added = np.arange(len(IDS), len(served.catalogue))
    from_heads = 0
    for user in served.user_ids()[:40]:
        query = served.query(user)
        head = Ranked(*served.model.ranking.heads.row(query.user))
        assert (scorer._ceilings(query, head) >= scorer.score(query, added) - 1e-4).all()
        from_heads += scorer._from_head(query, 1, Eligible()) is not None
        for n in (1, 3, 6):
            scores = [entry["score"] for entry in served.recommend(user, n)]
            expected = [entry["score"] for entry in scanned.recommend(user, n)]
            assert scores == pytest.approx(expected, abs=1e-4)
    assert from_heads > 20


def test_an_unsold_item_borrows_what_a_customer_buys_again():
    events = shops.orders()
    sold = events["item_id"].unique().sort().to_list()
    twins = [f"twin {id_}" for id_ in sold]
    items = pl.DataFrame({"item_id": sold + twins, "title": [f"brand{id_}" for id_ in sold] * 2})
    recommender = train(events, None, items=items, **QUICK)
    for user in recommender.user_ids()[:30]:
        bought = {f"twin {event['item_id']}" for event in recommender.ratings(user)}
        assert recommender.recommend(user, 1, candidates=twins)[0]["item_id"] in bought
        assert recommender.recommend(user, 1)[0]["item_id"] in sold


@pytest.mark.parametrize("only", ["ranking", "rating"])
def test_an_item_of_which_nothing_is_known_has_no_similar_items(only):
    unknown = pl.DataFrame({"item_id": ["listed"], "title": ["The zzz"]})
    items = pl.concat([table(FIELDS["title"]), unknown])
    recommender = train(planted.ratings(), None, items=items, only=only, validate=False)
    add(recommender, {"bare": {}, "added": {"title": "The qqq"}})
    for id_ in ("listed", "bare", "added"):
        assert recommender.similar(id_) == []
    assert len(recommender.similar("0")) == 10


def test_embeddings_may_be_arrays_in_a_pandas_frame():
    vectors = [np.tile(embedding(int(id_)), 11) for id_ in IDS]
    items = pd.DataFrame({"item_id": IDS, "vector": vectors})
    recommender = train(planted.ratings(), None, items=items, **QUICK)
    assert kinds(recommender.similar(UNSOLD[1], 5)) == {1}
    add(recommender, {"bare": {}, "zeros": {"vector": [0.0] * 1100}})
    assert recommender.similar("bare") == recommender.similar("zeros") == []


def test_an_embedding_is_put_checked_and_kept_through_a_retrain(tmp_path):
    planted.ratings().write_csv(tmp_path / "ratings.csv")
    items = pl.DataFrame({"item_id": IDS, "vector": [str(embedding(int(id_))) for id_ in IDS]})
    items.write_csv(tmp_path / "items.csv")
    models = tmp_path / "models"
    train(tmp_path / "ratings.csv", models, None, items=tmp_path / "items.csv", **QUICK)
    with server("serve", cwd=tmp_path) as api:
        refused = api.put("/items/202", json={"vector": [0.5, 1]})
        assert refused.json()["detail"] == "vector must be a list of 100 numbers"
        assert api.put("/items/202", json={"Vector": embedding(202)}).is_success
        assert kinds(api.get("/similar/202?n=5").json()["items"]) == {2}
        assert "vector" not in api.get("/items/0").json()

    log = EventLog(tmp_path / DEFAULT_DATABASE)
    assert job.run(ModelStore(models), log, None, {}, keep=2, force=True).outcome == "published"
    log.close()
    assert kinds(Recommender.load(models, database=None).similar("202", 5)) == {2}


def test_training_names_the_columns_that_place_new_items():
    items = table(lambda item: FIELDS["description"](item) | FIELDS["embedding"](item))
    items = items.with_columns(image=pl.format("https://shop.example/red/{}.jpg", "item_id"))
    data = dataset.load(planted.ratings(), Options(items=items))
    sources = "the words of blurb, the words of title, the embeddings in vector"
    assert new_items.lines(data) == [f"  items with no events are placed by {sources}"]
