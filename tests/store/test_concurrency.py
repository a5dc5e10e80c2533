"""Readers, writers and retrains that share a database."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg

from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import as_changes
from fmrec.store import database
from fmrec.store.event_log import EventLog
from tests.processes import until
from tests.store.changes import append, event

# Makes the commit of the user "slow" take a second.
SLOW_TRIGGER = """
    CREATE FUNCTION dawdle() RETURNS trigger
        AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END' LANGUAGE plpgsql;
    CREATE TRIGGER dawdle AFTER INSERT ON fmrec_changes
        FOR EACH ROW WHEN (NEW.user_id = 'slow') EXECUTE FUNCTION dawdle()"""


def catch_up(change_set, event_log):
    for page in event_log.pages("d", change_set.cursor):
        change_set.apply_page(page)


def can_retrain(event_log):
    with event_log.exclusive("d") as alone:
        return alone


def test_a_reader_sees_each_change_once_while_others_write_and_compact(event_log, url, monkeypatch):
    monkeypatch.setattr(database, "_COMPACTED_ROWS", 3)

    def write(writer):
        with closing(EventLog(url)) as own:
            for number in range(12):
                append(own, event(f"{writer}-{number}", "1"), event("guest", "2"))
                if number % 2:
                    own.compact("d")

    change_set = ChangeSet()
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]
        while not all(writer.done() for writer in writers):
            catch_up(change_set, event_log)
    assert [writer.result() for writer in writers] == [None] * 3
    catch_up(change_set, event_log)
    changes = [each for block in change_set.of_users.blocks() for each in as_changes(block)]
    assert Counter(each.item_id for each in changes) == {"1": 36, "2": 36}
    assert change_set.cursor == event_log.head("d")


def test_one_retrain_at_a_time_whatever_the_process(event_log, url):
    with closing(EventLog(url)) as other:
        with event_log.exclusive("d") as first, other.exclusive("d") as second:
            assert (first, second) == (True, False)
        assert until(lambda: can_retrain(other))


def test_a_slow_commit_is_not_overtaken_and_so_not_missed(postgres):
    sleeping = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with (
        closing(EventLog(postgres)) as event_log,
        psycopg.connect(postgres, autocommit=True) as admin,
    ):
        append(event_log, event("first", "1"))
        admin.execute(SLOW_TRIGGER)
        change_set = ChangeSet()
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(append, event_log, event("slow", "1"))
            until(lambda: admin.execute(sleeping).rowcount)
            quick = pool.submit(append, event_log, event("quick", "1"))
            while not (slow.done() and quick.done()):
                catch_up(change_set, event_log)
        catch_up(change_set, event_log)
    assert change_set.user_ids() == ["first", "slow", "quick"]
