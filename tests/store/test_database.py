"""The contract that every rating database meets."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from fmrec import FmrecError
from fmrec.store import schema
from fmrec.store.changes import Change, Ledger
from fmrec.store.feed import Feed
from tests.processes import fmrec, until
from trainer import train


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/deep/ratings.db"
    return request.getfixturevalue("postgres")


@pytest.fixture
def feed(url):
    with closing(Feed(url)) as opened:
        yield opened


def event(user, item, rating=None, **more):
    return Change("event", user, item, rating, **more)


def unnumbered(changes):
    return [change._replace(seq=0) for change in changes]


def test_changes_come_back_whole_in_order_and_by_data_set(feed):
    changes = [
        event("é'\"; --", "1", 0.1, timestamp=-5, details={"mood": "東"}),
        event("b", "2"),
        Change("item", None, "3", details={"genres": ["x"]}),
    ]
    assert list(feed.read("ours")) == []
    feed.append("ours", [(change, None) for change in changes])
    feed.append("theirs", [(Change("forget", "b"), None)])
    stored = list(feed.read("ours"))
    assert unnumbered(stored) == changes
    assert list(feed.read("ours", stored[0].seq)) == stored[1:]
    assert list(feed.read("ours", items_only=True)) == stored[2:]


def test_a_deletion_removes_what_came_before_it_even_in_one_commit(feed):
    changes = [
        event("a", "1"),
        event("b", "1"),
        event("b", "2"),
        Change("forget", "a"),
        Change("unrate", "b", "1"),
        event("a", "3"),
    ]
    feed.append("d", [(change, None) for change in changes])
    assert unnumbered(feed.read("d")) == changes[2:]


def test_an_event_id_is_taken_once_for_each_pair(feed):
    for _ in range(2):
        feed.append("d", [(event("a", item), "order") for item in "112"])
    assert [change.item_id for change in feed.read("d")] == ["1", "2"]


def test_a_failed_batch_stores_nothing_not_even_its_event_ids(feed):
    with pytest.raises(FmrecError, match="timestamp"):
        feed.append(
            "d",
            [(event("a", "1"), "e"), (Change("forget", "z"), None), (event("a", "2", timestamp=None), None)],
        )
    assert list(feed.read("d")) == []
    feed.append("d", [(event("a", "1"), "e")])
    assert len(list(feed.read("d"))) == 1


def test_a_reader_misses_nothing_while_writers_race(feed, url):
    def write(writer):
        with closing(Feed(url)) as own:
            for number in range(25):
                own.append("d", [(event(f"{writer}-{number}", "1"), None)])

    ledger = Ledger()
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        while not all(writer.done() for writer in writers):
            ledger.apply(list(feed.read("d", ledger.cursor)))
    assert [writer.result() for writer in writers] == [None] * 4
    ledger.apply(feed.read("d", ledger.cursor))
    assert [len(changes.events) for changes in ledger.users.values()] == [1] * 100


def test_migrations_run_once_and_a_newer_format_is_refused(feed, url, monkeypatch):
    feed.append("d", [(event("a", "1"), None)])
    with monkeypatch.context() as later:
        step = "ALTER TABLE fmrec_changes ADD COLUMN note TEXT"
        later.setattr(schema, "_MIGRATIONS", [*schema._MIGRATIONS, lambda connection: connection.exec_driver_sql(step)])
        later.setattr(schema, "FORMAT", schema.FORMAT + 1)
        for _ in range(2):
            with closing(Feed(url)) as upgraded:
                assert len(list(upgraded.read("d"))) == 1
    with closing(Feed(url)) as older, pytest.raises(FmrecError, match="upgrade fmrec"):
        older.check()


def test_a_postgresql_query_is_a_source_whose_password_is_not_saved(postgres, tmp_path):
    query = """
        SELECT md5((n % 9)::text)::uuid AS customer_id, n AS sku, (n % 5 + 1)::numeric / 2 AS stars,
            timestamptz '2024-01-01 09:00+09' AS created_at
        FROM generate_series(1, 40) AS n WHERE 'x' NOT LIKE '%:y'"""
    model = train(postgres.replace("@", ":hunter2@"), tmp_path, None, query=query, only="rating", iterations=2)
    assert model.model.report["data"].items() >= {"users": 9, "scale": [0.5, 2.5], "dates": ["2024-01-01"] * 2}.items()
    assert not [file for file in tmp_path.rglob("*.*") if b"hunter2" in file.read_bytes()]


def test_one_retrain_at_a_time_whatever_the_process(feed, url):
    with closing(Feed(url)) as other:
        with feed.exclusive("d") as first, other.exclusive("d") as second:
            assert (first, second) == (True, False)
        assert until(lambda: held(other))


def held(feed):
    with feed.exclusive("d") as alone:
        return alone


def test_a_slow_commit_is_not_overtaken_and_so_not_missed(postgres):
    with closing(Feed(postgres)) as feed, psycopg.connect(postgres, autocommit=True) as admin:
        feed.append("d", [(event("first", "1"), None)])
        admin.execute("""
            CREATE FUNCTION dawdle() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END' LANGUAGE plpgsql;
            CREATE TRIGGER dawdle AFTER INSERT ON fmrec_changes
                FOR EACH ROW WHEN (NEW.user_id = 'slow') EXECUTE FUNCTION dawdle()""")
        ledger = Ledger()
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(feed.append, "d", [(event("slow", "1"), None)])
            until(lambda: admin.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").rowcount)
            quick = pool.submit(feed.append, "d", [(event("quick", "1"), None)])
            while not (slow.done() and quick.done()):
                ledger.apply(list(feed.read("d", ledger.cursor)))
        ledger.apply(feed.read("d", ledger.cursor))
    assert list(ledger.users) == ["first", "slow", "quick"]


def test_a_copy_keeps_every_change_cursor_and_event_id_and_never_mixes_two_logs(feed, url, tmp_path):
    changes = [event("é", "1", 0.1, details={"mood": "東"}), event("b", "2"), Change("forget", "c")]
    with closing(Feed(tmp_path / "old.db")) as old:
        old.append("d", [(change, "order") for change in changes[:2]] + [(changes[2], None)])
        old.append("other", [(event(str(n), "1"), None) for n in range(20_001)])
        copy = ["copy-database", old.file, "--database", url]
        assert fmrec(*copy, cwd=tmp_path).stdout.startswith("Copied 20,004 ")
        feed.append("d", [(changes[1], "order")])
        for dataset in ("d", "other"):
            assert list(feed.read(dataset)) == list(old.read(dataset))
    assert "already has stored ratings of data set d" in fmrec(*copy, cwd=tmp_path, ok=False).stderr
    assert "typo.db does not exist" in fmrec("copy-database", "typo.db", *copy[2:], cwd=tmp_path, ok=False).stderr
