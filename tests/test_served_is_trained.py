"""Whatever happens to a service, the history that it serves is the one that it next trains on."""

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmrec import Recommender
from fmrec.data.changes import Change
from fmrec.store.event_log import EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer.retrain import job
from tests.planted import START
from tests.projects import SOURCE, Project
from trainer import train

USERS = ["0", "1", "newcomer"]
ITEMS = ["0", "1", "new"]
KINDS_OF_SOURCE = {
    "ratings": (SOURCE.drop("mood"), {}),
    "no times": (SOURCE.drop("mood", "timestamp"), {}),
    "context": (SOURCE, {"context": "mood"}),
    "clicks": (SOURCE.drop("mood", "rating"), {}),
    "orders": (
        SOURCE.drop("mood", "rating").with_columns(
            event=pl.when(pl.col("item_id") == "0")
            .then(pl.lit("view"))
            .otherwise(pl.lit("purchase")),
            order_id=pl.format("A{}-{}", "user_id", "timestamp"),
            quantity=2,
            price=1.25,
        ),
        {},
    ),
}


def steps(source):
    users = st.sampled_from(USERS)
    items = st.sampled_from(ITEMS)
    posts = st.builds(
        partial(Change, "event"),
        user_id=users,
        item_id=items,
        rating=st.sampled_from([None, 1, 5] if "rating" in source else [None]),
        timestamp=st.integers(START - 1, START + 2),  # Some are the source's own rows.
        stamped=st.booleans(),
        details=st.sampled_from([None, {"mood": "sad"}] if "mood" in source else [None]),
        event=st.sampled_from([None, None, "view", "purchase", "refund", "impression"]),
        order_id=st.sampled_from([None, None, f"A0-{START}", "007"]),
        quantity=st.sampled_from([None, None, 3, -1]),
        value=st.sampled_from([None, None, 1234567.89]),
    ).filter(lambda change: change.event != "impression" or change.rating is None)
    removals = st.builds(partial(Change, "unrate"), users, items, timestamp=st.just(START + 9))
    deletions = st.builds(partial(Change, "forget"), users)
    merges = st.permutations(USERS).map(
        lambda ids: Change("merge", ids[0], timestamp=START + 9, visitor_id=ids[1])
    )
    operations = st.sampled_from(["retrain", "retrain", "rollback", "compact"])
    return st.lists(
        st.one_of(posts, posts, removals, deletions, merges, operations), min_size=6, max_size=14
    )


def histories(recommender):
    return {user: recommender.ratings(user) for user in USERS}


@pytest.mark.parametrize("kind", KINDS_OF_SOURCE)
@settings(max_examples=15)
@given(data=st.data())
def test_the_history_served_is_the_history_trained_on(kind, data):
    source, options = KINDS_OF_SOURCE[kind]
    with tempfile.TemporaryDirectory() as folder, closing(EventLog(Path(folder, "db"))) as log:
        store = ModelStore(folder)
        quick = {"only": "ranking", "validate": False}
        dataset = train(source, folder, None, **quick, **options).dataset

        def load():
            version = store.live().version
            return Recommender(store.load(version), version, log)

        serving = load()
        for step in [*data.draw(steps(source)), "retrain"]:
            if isinstance(step, Change):
                log.append(dataset, [(step, None)])
                continue
            if step == "compact":  # The worker may have read some of these rows, or none.
                log.compact(dataset)
                continue
            served = histories(serving)
            if step == "retrain":
                store.unpin()
                outcome = job.run(store, log, None, {}, keep=9, force=True)
                assert outcome.outcome == "published"
                assert histories(Recommender.load(folder, database=None)) == served
            elif store.live().previous:
                store.rollback()
            serving = load()
            assert histories(serving) == served


def test_a_purchase_that_is_posted_and_exported_counts_once_whichever_comes_first(tmp_path):
    clicks = SOURCE.drop("mood", "rating")
    project = Project(tmp_path, clicks)
    early = Change("event", "ada", "1", timestamp=START + 5)
    late = Change("event", "ada", "2", timestamp=START + 6)
    project.post(early)
    exported = [("ada", change.item_id, change.timestamp) for change in (early, late)]
    pl.concat([clicks, pl.DataFrame(exported, clicks.schema, orient="row")]).write_csv(project.file)
    project.retrain()
    assert project.served("ada", "item_id") == ["2", "1"]

    project.post(late)
    assert project.served("ada", "item_id") == ["2", "1"]
    project.post(late)
    assert project.served("ada", "item_id") == ["2", "2", "1"], "two posts are two events"
    project.retrain()
    assert project.served("ada", "item_id") == ["2", "2", "1"]


def test_posted_times_outlive_a_retrain_on_a_source_with_none(tmp_path):
    project = Project(tmp_path, SOURCE.drop("mood", "timestamp"))
    project.post(Change("event", "ada", "1", 5, timestamp=1_700_000_000))
    project.retrain()
    project.post(Change("event", "ada", "1", 1, timestamp=1_580_000_000))
    assert project.served("ada", "rating") == [5]
    project.retrain()
    assert project.served("ada", "rating") == [5]


@pytest.mark.parametrize("kind", ["ratings", "no times", "clicks"])
def test_a_batch_keeps_its_order_across_a_retrain(kind, tmp_path):
    source, _ = KINDS_OF_SOURCE[kind]
    project = Project(tmp_path, source)
    items = ["2", "new", "0", "3", "1"]
    project.post(*[Change("event", "ada", item, timestamp=START) for item in items])
    assert project.served("ada", "item_id") == items[::-1]
    project.retrain()
    assert project.served("ada", "item_id") == items[::-1]
