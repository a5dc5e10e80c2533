"""Attributes' types and items' ages, through writes, restarts and retrains."""

import time
from contextlib import closing

import polars as pl
import pytest

from fmrec import FmrecError, Recommender
from fmrec.data.changes import Change
from fmrec.data.times import DAY
from fmrec.store.event_log import EventLog
from tests import planted
from trainer import train

NOW = int(time.time())


def kept(recommender, condition, user=None):
    return {entry["item_id"] for entry in recommender.recommend(user, 1000, filter=condition)}


@pytest.fixture
def retrained(tmp_path):
    def retrained(items, ratings=None):
        ratings = planted.ratings() if ratings is None else ratings
        options = {"factors": 2, "iterations": 2, "validate": False, "only": "rating"}
        return train(ratings, tmp_path / "models", tmp_path / "fmrec.db", items=items, **options)

    return retrained


def test_a_tables_cells_are_read_by_their_type(retrained, tmp_path):
    (tmp_path / "items.csv").write_text(
        "item_id,title,stocked,sale,shelf,size,released,note\n"
        "1,A,yes,1,007,S|M,2024-01-31,\n"
        "2,B,No,0,7,M,2024-02-01T12:00:00+02:00,\n"
        "3,C,,,70,42,,\n"
    )
    shop = retrained(tmp_path / "items.csv")
    assert kept(shop, "stocked") == kept(shop, "sale") == kept(shop, "sale = 1") == {"1"}
    assert kept(shop, "NOT stocked") == kept(shop, "sale = false") == {"2"}
    assert kept(shop, "shelf = '007'") == {"1"}
    assert kept(shop, "shelf = 7") == {"2"}
    assert kept(shop, "size = 'm'") == {"1", "2"}
    assert kept(shop, "size != 'S'") == {"2", "3"}
    assert kept(shop, "size = 42") == {"3"}
    assert kept(shop, "released < '2024-02-01T10:00:00'") == {"1"}
    assert kept(shop, "released <= '2024-02-01T10:00:00'") == {"1", "2"}


def test_written_fields_filter_alike_after_a_restart_and_a_retrain(retrained, tmp_path):
    shop = retrained(planted.items())
    shop.put_items([{"item_id": 1, "stock": 3, "tags": ["a|b", "c"], "code": "12", "year": 1950}])
    shop.put_items([{"item_id": "new", "Stock": 0, "tags": "c", "sale": True}])
    restarted = Recommender.load(tmp_path / "models", database=tmp_path / "fmrec.db")
    for each in (shop, restarted, retrained(planted.items())):
        assert kept(each, "stock > 0") == kept(each, "year < 1960") == {"1"}
        assert kept(each, "tags = 'a|b' AND code = '12'") == {"1"}
        assert kept(each, "tags = 'c'") == {"1", "new"}
        assert kept(each, "sale") == {"new"}
        with pytest.raises(FmrecError, match=r"items\.1: attribute stock must be a number"):
            each.put_items([{"item_id": 2, "stock": 1}, {"item_id": 3, "stock": "lots"}])
        assert kept(each, "stock IS NOT NULL") == {"1", "new"}


def test_a_number_that_is_written_as_text_comes_back_as_a_number(retrained):
    items = planted.items().with_columns(price=9.5, code=pl.lit("007"))
    shop = retrained(items)
    shop.put_items([{"item_id": 1, "Price": "1.25", "code": "12"}, {"item_id": 2, "price": ["3"]}])
    for each in (shop, retrained(items)):
        assert (each.item(1)["price"], each.item(1)["code"]) == (1.25, "12")
        assert each.item(2)["price"] == [3]


def test_dates_in_another_form_are_text_and_the_error_says_what_is_needed(retrained):
    shop = retrained(planted.items().with_columns(released=pl.lit("31/01/2024")))
    with pytest.raises(FmrecError, match="released is text, and > needs numbers or ISO dates"):
        kept(shop, "released > '2024-01-01'")


def test_an_items_age_lasts_through_retrains(retrained, tmp_path):
    ratings = planted.ratings()
    items = planted.items()
    shop = retrained(items, ratings)
    assert kept(shop, "age_days() < 100") == set()

    put = Change("item", item_id="put", timestamp=NOW - 10 * DAY, details={})
    EventLog(tmp_path / "fmrec.db").append(shop.dataset, [(put, None)])
    shop.put_items([{"item_id": planted.ITEMS, "price": 1}])
    items = pl.concat([items, pl.DataFrame({"item_id": ["listed"]})], how="diagonal")
    # The export now shows only a recent sale of item 5, and the first of one that never sold.
    sales = ratings.head(2).with_columns(item_id=pl.Series(["5", str(planted.ITEMS + 1)]))
    sales = sales.with_columns(timestamp=pl.lit(NOW, pl.Int64))
    ratings = pl.concat([ratings.filter(pl.col("item_id") != "5"), sales])
    for _ in range(2):
        shop = retrained(items, ratings)
        assert kept(shop, "age_days() < 100") == {"put", "listed"}
        assert kept(shop, "age_days() < 9") == {"listed"}


def test_undated_items_have_no_age(retrained):
    shop = retrained(planted.items(), planted.ratings().drop("timestamp"))
    shop.put_items([{"item_id": "new"}])
    assert kept(shop, "age_days() IS NOT NULL") == kept(shop, "age_days() < 1") == {"new"}


def test_an_order_exports_lines_are_purchases(grocer):
    bought = {event["item_id"] for event in grocer.ratings(1)}
    assert kept(grocer, "seen('purchase')", user=1) == kept(grocer, "seen()", user=1) == bought
    assert kept(grocer, "seen('view')", user=1) == set()


def test_kinds_that_training_never_saw_are_told_apart(web_shop):
    history = [{"item_id": 1, "event": "wish"}, {"item_id": 2, "event": "share"}]
    entries = web_shop.recommend(history=history, filter="seen('wish')")
    assert [entry["item_id"] for entry in entries] == ["1"]


def test_a_near_miss_of_a_kind_is_refused_until_someone_has_it(web_shop, tmp_path):
    with closing(EventLog(tmp_path / "fmrec.db")) as event_log:
        shop = Recommender(web_shop.model, event_log=event_log)
        for slip in ("veiw", "views"):
            with pytest.raises(FmrecError, match=rf"the kind '{slip}' \(try 'view'\)"):
                kept(shop, f"seen('{slip}')", user=1)
        assert kept(shop, "seen('review')", user=1) == set()

        shop.post_ratings([{"user_id": "ada", "item_id": 3, "event": "views"}])
        event_log.compact(shop.dataset)
        for each in (shop, Recommender(web_shop.model, event_log=event_log)):
            assert kept(each, "seen('views')", user="ada") == {"3"}
            assert kept(each, "seen('views')", user=1) == set()
