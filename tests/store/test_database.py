"""The contract that every rating database meets."""

import threading
import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from fmrec import FmrecError
from fmrec.data.changes import IMPRESSIONS_KEPT_SECONDS, Change
from fmrec.store.event_log import EventLog
from tests.store.changes import append, event, impressions, merge, read, shown, unnumbered
from trainer import train


def test_changes_come_back_whole_in_order_and_by_data_set(event_log):
    changes = [
        event("é'\"; --", "1", 0.1, timestamp=-5, details={"mood": "東"}),
        event("b", "2"),
        Change("item", None, "3", details={"genres": ["x"]}),
    ]
    assert read(event_log, "ours") == []
    append(event_log, *changes, dataset="ours")
    append(event_log, Change("forget", "b"), dataset="theirs")
    stored = read(event_log, "ours")
    assert unnumbered(stored) == changes
    assert read(event_log, "ours", stored[0].seq) == stored[1:]
    assert event_log.item_changes("ours") == stored[2:]


def test_a_deletion_removes_what_came_before_it_even_in_one_commit(event_log):
    changes = [
        event("a", "1"),
        event("b", "1"),
        event("b", "2"),
        Change("forget", "a"),
        Change("unrate", "b", "1"),
        event("a", "3"),
    ]
    append(event_log, *changes)
    assert unnumbered(read(event_log)) == changes[2:]


def test_an_event_id_is_taken_once_for_each_pair(event_log):
    for _ in range(2):
        event_log.append("d", [(event("a", item), "order") for item in "112"])
    assert [change.item_id for change in read(event_log)] == ["1", "2"]


def test_event_ids_need_no_returning_clause_which_an_old_sqlite_lacks(tmp_path):
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        with closing(EventLog(tmp_path / "db")) as event_log:
            for items in (1500, 2000):
                append(event_log, *[event("a", str(item)) for item in range(items)], event_id="e")
            assert event_log.counts("d").events == 2000
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert statements
    assert not [statement for statement in statements if "RETURNING" in statement]


def test_compaction_keeps_every_change_and_the_head_for_a_reader_at_any_cursor(event_log):
    for step in range(3):
        append(
            event_log,
            event("é", str(step), 0.1, timestamp=-step, details={"mood": "東"}),
            Change("item", None, "3", details={"price": step}),
            *[event(str(user), "1", timestamp=2**40, stamped=True) for user in range(5)],
            merge("0", "1"),
            Change("unrate", "é", f"gone {step}"),
            Change("forget", f"gone {step}"),
        )
        stored = read(event_log)
        event_log.compact("d")
        assert event_log.head("d") == stored[-1].seq
        for seen, change in enumerate(stored, 1):
            assert read(event_log, "d", change.seq) == stored[seen:]
    assert len(stored) == 30
    assert unnumbered(event_log.change_set("d").merges) == [merge("0", "1")] * 3
    assert event_log.counts("d") == (18, 6, 3)


def test_compaction_drops_replaced_ratings(event_log):
    for rating in (1, 2, 3):
        append(event_log, event("a", "1", rating))
        event_log.compact("d")
    assert [change.rating for change in read(event_log)] == [3]


def test_a_deletion_erases_compacted_events_from_the_disk(event_log):
    others = [event(f"user {number}", "kept") for number in range(300)]
    private = [event("secret user", "secret 1", details={"mood": "secret"}), event("b", "secret 2")]
    append(event_log, *others, *private, event("b", "kept"))
    event_log.compact("d")
    append(event_log, Change("forget", "secret user"), Change("unrate", "b", "secret 2"))
    events = [change for change in read(event_log) if change.kind == "event"]
    assert unnumbered(events) == [*others, event("b", "kept")]
    if event_log.file:
        on_disk = b"".join(file.read_bytes() for file in event_log.file.parent.iterdir())
        assert b"secret 1" not in on_disk
        assert b'"secret"' not in on_disk


def test_compaction_keeps_a_rating_that_was_merged_before_it_was_replaced(event_log):
    ratings = [event("v", "1", rating) for rating in (1, 2, 3, 4)]
    append(event_log, *ratings[:2], merge("v", "a"), *ratings[2:])
    event_log.compact("d")
    assert [change.rating for change in read(event_log)] == [2, None, 4]


@pytest.mark.parametrize("compacted", [False, True])
def test_a_deletion_erases_what_was_merged_into_its_user_and_nothing_else(event_log, compacted):
    def left():
        return [change.item_id for change in read(event_log) if change.kind == "event"]

    append(event_log, event("phone", "secret 1"), merge("phone", "kiosk"))
    append(event_log, event("kiosk", "secret 2"), event("kiosk", "x"), merge("kiosk", "ada"))
    append(event_log, event("kiosk", "x"), merge("kiosk", "bob"), event("kiosk", "unclaimed"))
    append(event_log, event("phone", "secret, and late"))
    if compacted:
        event_log.compact("d")

    append(event_log, Change("forget", "kiosk"), Change("unrate", "ada", "x"))
    assert left() == ["secret 1", "secret 2", "x", "secret, and late"]
    append(event_log, Change("forget", "ada"))
    assert left() == ["x"]
    deleted = [change.user_id for change in event_log.change_set("d").deletions]
    assert sorted(deleted) == ["ada", "kiosk", "phone"]
    assert [change.user_id for change in event_log.change_set("d").merges] == [None, None, "bob"]
    if event_log.file:
        assert not [
            file for file in event_log.file.parent.iterdir() if b"secret" in file.read_bytes()
        ]

    append(event_log, event("phone", "the next owner's"), Change("forget", "ada"))
    assert left() == ["x", "the next owner's"]


def test_impressions_stay_out_of_the_log_and_follow_merges_and_deletions(event_log):
    page = shown("v", "1")
    append(event_log, page, page, page._replace(item_id="2"), shown("b", "1"), event_id="e")
    assert len(event_log.impressions("d", 0, 100)) == 2, "a page is one row"
    assert (event_log.head("d"), event_log.counts("d").events) == (0, 0)

    append(event_log, merge("v", "a"), shown("v", "3"), Change("unrate", "a", "2"))
    assert impressions(event_log) == [("a", "1"), ("b", "1"), ("v", "3")]
    append(event_log, Change("forget", "a"))
    assert impressions(event_log) == [("b", "1")]


@pytest.mark.parametrize("by", ["a retrain", "a writer"])
def test_impressions_expire(event_log, monkeypatch, by):
    nearly = IMPRESSIONS_KEPT_SECONDS - 100
    append(event_log, shown("a", "old", nearly), shown("a", "too old", nearly + 200))
    append(event_log, shown("a", "new"))
    assert impressions(event_log) == [("a", "new"), ("a", "old")]
    later = time.time() + 200
    monkeypatch.setattr(time, "time", lambda: later)
    if by == "a retrain":
        event_log.expire_impressions()
    else:
        event_log.compact_if_long("d", threading.Event())
    assert impressions(event_log) == [("a", "new")]


def test_a_failed_batch_stores_nothing_not_even_its_event_ids(event_log):
    good = (event("a", "1"), "e")
    deletion = (Change("forget", "z"), None)
    bad = (event("a", "2", timestamp=None), None)
    with pytest.raises(FmrecError, match="timestamp"):
        event_log.append("d", [good, deletion, bad])
    assert read(event_log) == []
    event_log.append("d", [good])
    assert len(read(event_log)) == 1


def test_a_postgresql_query_is_a_source_whose_password_is_not_saved(postgres, tmp_path):
    query = """
        SELECT md5((n % 9)::text)::uuid AS customer_id, n AS sku, (n % 5 + 1)::numeric / 2 AS stars,
            timestamptz '2024-01-01 09:00+09' AS created_at
        FROM generate_series(1, 40) AS n WHERE 'x' NOT LIKE '%:y'"""
    source = postgres.replace("@", ":hunter2@")
    trained = train(source, tmp_path, None, query=query, only="rating", iterations=2)
    data = trained.model.metadata.data
    assert (data.users, data.scale, data.dates) == (9, (0.5, 2.5), ("2024-01-01", "2024-01-01"))
    assert not [file for file in tmp_path.rglob("*.*") if b"hunter2" in file.read_bytes()]
