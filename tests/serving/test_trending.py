"""Items' counts over a window, and a stranger's list, as events are posted."""

import time
from collections import Counter
from contextlib import closing
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmrec import FmrecError, Recommender
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change
from fmrec.data.times import DAY
from fmrec.serving.catalogue import LiveCatalogue
from fmrec.serving.trending import Trending
from tests import plain_log
from tests.projects import Project
from trainer import train

END = 1_300_000_000  # of an old export
NOW = int(time.time()) - 60
USERS = ["0", "1", "2", "newcomer"]
ITEMS = ["0", "1", "2", "3", "new"]
# Item n has 6 - n users, and its events are older the more it has. The last is at END.
ROWS = [
    Change("source", str(user), str(item), timestamp=END - (3 - item) * 5 * DAY - user)
    for item in range(4)
    for user in reversed(range(6 - item))
]
SOURCE = pl.DataFrame(
    [(row.user_id, row.item_id, row.timestamp) for row in ROWS],
    ["user_id", "item_id", "timestamp"],
    orient="row",
)


@pytest.fixture(scope="module")
def model():
    return train(SOURCE, None, only="ranking", validate=False).model


@pytest.fixture(scope="module")
def small_steps():
    with (
        patch("fmrec.data.user_changes._TAIL_ROWS", 5),
        patch("fmrec.data.user_changes._MOST_ROWS_AT_ONCE", 5),
        patch("fmrec.data.user_changes._MOST_LOOKED_UP", 1),
        patch("fmrec.serving.windows._ROWS_AT_ONCE", 4),
    ):
        yield


@pytest.fixture
def shop(tmp_path):
    project = Project(tmp_path, SOURCE)
    with closing(project.log):
        yield project


def load(shop):
    return Recommender.load(shop.models, database=shop.log.file)


def click(user, item, timestamp=NOW, **more):
    return Change("event", str(user), item, timestamp=timestamp, **more)


def trending(worker, days=7):
    catalogue = worker.catalogue
    keys, counts = worker.state.trending.keys(days, catalogue)
    return [(catalogue.describe(item)[0], counts[item]) for item in np.argsort(-keys).tolist()]


def for_a_stranger(worker):
    catalogue = worker.catalogue
    scorer = worker.state.trending.for_strangers(catalogue).scorers.popular
    return scorer.score(worker.query("a stranger"), np.arange(len(catalogue)))


users = st.sampled_from(USERS)
items = st.sampled_from(ITEMS)
events = st.builds(
    partial(Change, "event"),
    users,
    items,
    timestamp=st.integers(0, 20).map(lambda days: END - days * DAY),
    event=st.sampled_from([None, "view", "refund"]),
    quantity=st.sampled_from([None, None, -1]),
)
changes = st.one_of(
    events,
    events,
    events,
    st.builds(partial(Change, "unrate"), users, items, timestamp=st.just(NOW)),
    st.builds(partial(Change, "forget"), users),
    st.permutations(USERS).map(
        lambda ids: Change("merge", ids[0], None, None, NOW, None, 0, ids[1])
    ),
)


@settings(max_examples=150)
@given(
    batches=st.lists(st.lists(changes, min_size=1, max_size=4), max_size=5),
    days=st.floats(0.01, 40),
)
@pytest.mark.usefixtures("small_steps")
def test_the_counts_are_what_a_plain_loop_gives_however_often_they_are_asked(model, batches, days):
    catalogue = LiveCatalogue(model).with_changes({"new": {}})
    change_set = ChangeSet()
    often = Trending(model, change_set)
    once = Trending(model, change_set)
    log = []
    for batch in batches:
        numbered = [change._replace(seq=seq) for seq, change in enumerate(batch, len(log) + 1)]
        log += numbered
        change_set.apply(numbered)
        pairs = {
            (user, event.item_id)
            for user, history in plain_log.histories(ROWS, log).items()
            for event in history
            if event.timestamp > END - round(days * DAY)
            if event.event != "refund" and event.quantity is None
        }
        expected = Counter(item for _, item in pairs)
        assert often.counts(days, catalogue).tolist() == [expected[item] for item in ITEMS]
    assert once.counts(days, catalogue).tolist() == often.counts(days, catalogue).tolist()
    assert once.popularity(catalogue).tolist() == often.popularity(catalogue).tolist()


def test_an_old_export_has_a_last_week_which_posted_events_push_out(shop):
    following = load(shop)

    def check(expected, days=7):
        assert trending(following, days) == trending(load(shop), days) == expected

    check([("2", 4), ("3", 3), ("0", 0), ("1", 0)])
    check([("0", 6), ("1", 5), ("2", 4), ("3", 3)], days=365)
    shop.post(click("ada", "1", NOW - 9 * DAY))
    check([("2", 4), ("3", 3), ("1", 1), ("0", 0)])
    shop.retrain()
    check([("2", 4), ("3", 3), ("1", 1), ("0", 0)])
    shop.post(click("bob", "1", NOW - 6 * DAY))
    check([("3", 3), ("1", 2), ("0", 0), ("2", 0)])
    shop.post(click("bob", "2"), click("cy", "2"))
    check([("2", 2), ("1", 1), ("0", 0), ("3", 0)])


def test_a_merge_of_the_exports_last_rows_leaves_its_last_week(shop):
    shop.post(Change("merge", "ada", timestamp=NOW, visitor_id="0"), click("bob", "1"))
    shop.retrain()
    assert trending(load(shop))[:2] == [("2", 4), ("3", 3)]


def test_a_keen_user_counts_once_and_an_impression_never(shop):
    worker = load(shop)
    shop.post(Change("item", None, "new", details={}))
    shop.post(*[click("keen", "new", NOW - second) for second in range(200)])
    shop.post(*[click(user, "new", event="impression") for user in range(9)])
    assert trending(worker)[:3] == [("2", 4), ("3", 3), ("new", 1)]
    assert for_a_stranger(worker).argmin() == 4

    shop.post(*[click(user, "new") for user in "abcdefgh"])
    assert trending(worker)[0] == ("new", 9)
    assert for_a_stranger(worker).argmax() == 4


def test_a_strangers_keys_move_about_as_a_retrain_would_move_them(shop):
    worker = load(shop)
    assert worker.state.trending.for_strangers(worker.catalogue) is worker.catalogue
    shop.post(*[click(user, "3") for user in "abcd"], Change("forget", "5"))
    live = for_a_stranger(worker)
    shop.retrain()
    assert live / live.mean() == pytest.approx(load(shop).model.items.popularity, rel=0.01)


def test_data_with_no_times_is_listed_by_popularity_until_events_are_posted(tmp_path):
    shop = Project(tmp_path, SOURCE.drop("timestamp"))
    with closing(shop.log):
        assert trending(load(shop)) == [("0", 0), ("1", 0), ("2", 0), ("3", 0)]
        shop.post(click("a", "3"), click("b", "3"))
        for step in (lambda: None, shop.retrain):
            step()
            assert trending(load(shop))[:2] == [("3", 2), ("0", 0)]


@pytest.mark.parametrize("days", [0, -1, 366, float("nan")])
def test_a_window_past_the_limits_is_refused(model, days):
    with pytest.raises(FmrecError, match="at most 365"):
        Trending(model, ChangeSet()).counts(days, LiveCatalogue(model))


def test_a_new_worker_dates_an_added_item_by_its_first_change(shop):
    for days in (10, 1):
        shop.post(Change("item", None, "new", None, NOW - days * DAY, {"title": "New"}))
    found = load(shop).trending(filter="age_days() > 9 AND age_days() < 11")
    assert [entry["item_id"] for entry in found] == ["new"]


def test_a_backlog_is_known_until_it_is_counted(shop):
    worker = load(shop)
    shop.post(*[click(user, "0") for user in range(1000)])
    worker.state.sync()
    assert worker.state.trending.is_far_behind()
    assert worker.trending(1)[0]["score"] == 1000
    assert not worker.state.trending.is_far_behind()
