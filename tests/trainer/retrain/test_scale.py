"""The scale comes from --scale or the source, and a source may have no rows."""

import polars as pl
import pytest

from fmrec import FmrecError
from fmrec.data.changes import Change
from fmrec.data.feedback import Scale
from fmrec.trainer.data import dataset, snapshots, summary
from fmrec.trainer.inputs import Inputs, describe_source
from fmrec.trainer.options import Options
from tests import planted
from tests.processes import fmrec


def posted(rows):
    return [Change("event", *row) for row in rows.rows()]


def test_a_posted_rating_off_the_sources_new_scale_is_set_aside(site):
    site.export(planted.ratings().with_columns(pl.col("rating") * 2))
    site.train()
    user_id, item_id, rating, _ = planted.ratings().row(0)
    site.post(Change("event", user_id, item_id, 10.0), Change("event", "ada", "2", 3.0))
    site.export(planted.ratings())
    assert site.retrain(force=True).outcome == "published"
    trained = site.as_trained()
    assert trained.model.scale == Scale(1, 5)
    assert [event["rating"] for event in trained.ratings("ada")] == [3.0]
    assert {event["item_id"]: event["rating"] for event in trained.ratings(user_id)}[
        item_id
    ] == rating
    (set_aside,) = trained.model.metadata.data.set_aside
    assert (set_aside.reason, set_aside.rows) == ("a posted rating off the scale", 1)


@pytest.mark.parametrize("rating", [5.0, None], ids=["all equal", "none"])
def test_a_given_scale_holds_where_the_source_cannot_show_it(site, rating):
    rows = planted.ratings().drop("rating")
    site.export(rows.with_columns(rating=rating) if rating else rows)
    first = site.train(scale=(1, 5), only=None, validate=True)
    assert first.model.scale == Scale(1, 5)
    assert {event["rating"] for event in first.ratings(7)} == {rating}
    assert site.retrain().outcome == "unchanged"

    site.post(Change("event", "ada", "1", 2.0), Change("event", "ada", "2", 4.0))
    assert site.retrain().outcome == "published"
    assert site.as_trained().model.scale == Scale(1, 5)
    assert {event["rating"] for event in site.as_trained().ratings("ada")} == {2.0, 4.0}
    assert len(site.as_trained().recommend("ada")) == 10


def test_the_flag_sets_the_scale_and_a_wrong_one_is_refused(site):
    assert "scale 0 to 10" in fmrec("inspect", "ratings.csv", "--scale", "0,10", cwd=".").stdout
    with pytest.raises(FmrecError, match="a rating off --scale"):
        site.train(scale="1,2")
    for wrong in ("5,1", "5", "1,2,3", "a,b", "1,inf", "nan,1", 5):
        with pytest.raises(FmrecError, match="two numbers"):
            Options(scale=wrong)


def test_it_trains_once_the_only_user_of_the_source_is_deleted(site):
    site.export(planted.ratings().filter(user_id="0"))
    first = site.train(users="users.csv")
    others = planted.ratings()[24:524].with_columns(rating=pl.col("rating").clip(2, 4))
    site.post(*posted(others), Change("forget", "0"))
    assert site.retrain().outcome == "published"
    assert site.as_trained().model.metadata.data.rows == 500
    assert site.as_trained().model.scale == first.model.scale
    assert len(snapshots.load(site.store, first.dataset).events) == 0

    (site.folder / "ratings.csv").unlink()
    site.post(Change("event", "ada", "1", 3.0))
    assert site.retrain().outcome == "published"
    assert site.as_trained().model.metadata.data.rows == 501


def test_an_empty_source_is_described_and_saved(site):
    empty = dataset.empty(Options(context="mood"))
    lines = list(summary.data_lines(summary.of(empty)))
    assert lines == ["0 events with no rating by 0 users on 0 items"]
    site.store.storage.prepare()
    snapshots.save(site.store, "shop", empty)
    assert snapshots.load(site.store, "shop").fingerprint == empty.fingerprint


@pytest.mark.parametrize(
    ("given", "ratings", "scale"),
    [
        (None, [2.0, None, 4.0], Scale(2, 4)),
        (None, [4.0, 4.0], None),
        (None, [None], None),
        ("1,5", [4.0, 4.0], Scale(1, 5)),
    ],
)
def test_posted_ratings_set_the_scale_of_an_empty_source(site, given, ratings, scale):
    name = site.train().dataset
    site.post(*[Change("event", "ada", str(item), each) for item, each in enumerate(ratings)])
    options = Options(scale=given)
    source = describe_source("ratings.csv", options)
    inputs = Inputs.of(dataset.empty(options), options, source, name, site.event_log)
    assert inputs.data.scale == scale
    assert len(inputs.data.events) == len(ratings)
