"""Which items sink for a user who keeps ignoring them."""

import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmrec import Recommender
from fmrec.data.changes import IMPRESSIONS_KEPT_SECONDS, Change, Shown
from fmrec.data.history import NO_HISTORY
from fmrec.data.times import DAY
from fmrec.model.top import Ranked
from fmrec.serving import rotation
from fmrec.serving.rotation import NOTHING_SINKS, Rotation, Sinking
from fmrec.trainer.retrain import job
from tests.projects import SOURCE, Project

NOW = int(time.time())
HOUR = 3600


def numbers_of(item_ids):
    return np.array([int(item_id) for item_id in item_ids])


def places(seconds_ago, now=NOW, history=NO_HISTORY):
    """How far item 7 falls, if it was shown at those times."""
    shown = Rotation()
    shown.add([Shown(seq, "ada", NOW - ago, "7") for seq, ago in enumerate(seconds_ago, 1)])
    return shown.sinking("ada", history, numbers_of, now).places.sum()


def hourly(showings):
    return [HOUR * hours for hours in range(showings, 0, -1)]


def test_an_item_sinks_further_with_each_showing_and_rises_within_a_week():
    assert [places(hourly(count)) for count in (1, 2, 3, 4, 7, 20)] == [0, 0, 10, 20, 50, 50]
    later = [places(hourly(7), NOW + days * DAY) for days in (1, 4, 6, 7, 30)]
    assert later == [43, 22, 8, 0, 0]


def test_the_impressions_of_one_page_view_are_one_showing():
    assert places([HOUR + second for second in range(20)]) == 0


def test_only_showings_after_the_last_event_on_the_item_count():
    def clicked(item, seconds_ago):
        row = [np.array([cell]) for cell in (item, np.nan, NOW - seconds_ago, 0)]
        return NO_HISTORY._make([*row, None, None, None, None])

    assert places(hourly(5), history=clicked(7, 10)) == 0
    assert places(hourly(5), history=clicked(7, 3 * HOUR + 10)) == 10
    assert places(hourly(5), history=clicked(8, 10)) == 30


def test_nothing_moves_during_a_visit():
    earlier = [DAY - 600 + HOUR * hours for hours in (3, 2, 1, 0)]  # A day is up in the visit.
    visit = [-300 * page for page in range(20)]
    for pages in range(len(visit)):
        assert places(earlier + visit[:pages], now=NOW + 300 * pages) == 20
    assert places(earlier + visit, now=NOW + 300 * len(visit) + HOUR) == 50


@given(st.dictionaries(st.integers(0, 39), st.integers(1, 50), max_size=10))
def test_pages_of_a_rotated_list_neither_repeat_nor_skip(falls):
    sinking = Sinking(np.array(sorted(falls), int), np.array([falls[i] for i in sorted(falls)]))
    whole = sorted(range(40), key=lambda item: (item + falls.get(item, 0), falls.get(item, 0)))
    items = np.arange(40)
    rank = sinking.lowering(lambda count, _: Ranked(items[:count], -items[:count]))
    for count in range(0, 41, 5):
        assert rank(count, None).items.tolist() == whole[:count]


def test_memory_is_bounded_and_expired_pages_leave_it(monkeypatch):
    monkeypatch.setattr(rotation, "MOST_PAGES", 3)
    shown = Rotation()
    shown.add([Shown(seq, str(seq), NOW, "7") for seq in range(1, 6)])
    assert [user for user in "12345" if user in shown] == ["3", "4", "5"]
    monkeypatch.setattr(time, "time", lambda: NOW + IMPRESSIONS_KEPT_SECONDS + 1)
    shown.add([])
    assert [user for user in "12345" if user in shown] == []


@pytest.fixture
def shop(tmp_path):
    project = Project(tmp_path, SOURCE.drop("mood", "rating"))
    with closing(project.log):
        yield project


def test_it_outlives_retrains_restarts_and_merges_and_goes_with_its_user(shop):
    following = Recommender.load(shop.models, database=shop.log.file)

    def sunk(user):
        found = []
        for worker in (following, Recommender.load(shop.models, database=shop.log.file)):
            catalogue = worker.catalogue
            items, falls = worker.state.sinking(user, catalogue)
            item_ids = [catalogue.describe(item)[0] for item in items.tolist()]
            found.append(dict(zip(item_ids, falls.tolist(), strict=True)))
        assert found[0] == found[1]
        return found[0]

    for ago in hourly(3):
        page = [Change("event", "v", item, None, NOW - ago) for item in ("1", "2", "3", "unknown")]
        shop.post(*[change._replace(event="impression") for change in page])
    assert sunk("v") == {"1": 10, "2": 10, "3": 10}
    assert following.state.sinking("0", following.catalogue) is NOTHING_SINKS
    assert following.recommend("v") == following.recommend("a stranger")
    assert job.run(shop.store, shop.log, None, {}, keep=9, force=False).outcome == "unchanged"

    shop.post(Change("merge", "ada", timestamp=NOW, visitor_id="v"))
    shop.post(Change("event", "ada", "1", timestamp=NOW), Change("unrate", "ada", "2", None, NOW))
    for step in (lambda: None, shop.retrain, shop.store.rollback):
        step()
        assert (sunk("v"), sunk("ada")) == ({}, {"3": 10})
    shop.post(Change("forget", "ada"))
    assert sunk("ada") == {}
