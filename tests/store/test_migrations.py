"""A database keeps everything as it changes its format or its place."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fmrec import FmrecError
from fmrec.data.changes import Change
from fmrec.store import schema
from fmrec.store.event_log import EventLog
from tests.processes import fmrec
from tests.store.changes import append, event, impressions, merge, read, shown
from tests.store.test_formats import copy_as_it_is


def test_a_format_1_database_is_migrated_whole(url, tmp_path):
    original = shutil.copy(Path(__file__).with_name("format_1") / "fmrec.db", tmp_path)
    with closing(sqlite3.connect(original)) as old:
        query = "SELECT dataset, seq, kind, user_id, item_id FROM fmrec_changes ORDER BY seq"
        rows = old.execute(query).fetchall()
    if url.startswith("sqlite"):
        url = original
    else:
        copy_as_it_is(original, url)

    dataset = rows[0][0]
    with closing(EventLog(url)) as migrated:
        migrated.compact(dataset)
        append(migrated, event("new", "1", stamped=True), dataset=dataset)
        *kept, added = read(migrated, dataset)
        assert migrated.database.registry.register(dataset, "token") == "token"
    assert [(dataset, each.seq, each.kind, each.user_id, each.item_id) for each in kept] == rows
    assert added.stamped


def test_migrations_run_once_and_a_newer_format_is_refused(event_log, url, monkeypatch):
    def add_a_column(connection):
        connection.exec_driver_sql("ALTER TABLE fmrec_changes ADD COLUMN note TEXT")

    append(event_log, event("a", "1"))
    with monkeypatch.context() as later:
        later.setattr(schema, "_MIGRATIONS", [*schema._MIGRATIONS, add_a_column])
        later.setattr(schema, "FORMAT", schema.FORMAT + 1)
        for _ in range(2):
            with closing(EventLog(url)) as upgraded:
                assert len(read(upgraded)) == 1
    with closing(EventLog(url)) as older, pytest.raises(FmrecError, match="upgrade fmrec"):
        older.check()


def test_a_copy_keeps_every_change_cursor_and_event_id_and_never_mixes_two_logs(
    event_log, url, tmp_path
):
    def copy(source, ok=True):
        return fmrec("copy-database", source, "--database", url, cwd=tmp_path, ok=ok)

    order = [event("é", "1", 0.1, details={"mood": "東"}), event("b", "2")]
    more_than_a_page = [event(str(number), "1") for number in range(20_001)]
    with closing(EventLog(tmp_path / "old.db")) as old:
        append(old, *order, event_id="order")
        append(old, Change("forget", "c"), merge("é", "e"), shown("e", "1"))
        append(old, *more_than_a_page, dataset="other")
        old.database.compact_some("other")
        assert copy(old.file).stdout.startswith("Copied 20,004 ")
        append(event_log, order[1], event_id="order")  # a late retry
        for dataset in ("d", "other"):
            assert read(event_log, dataset) == read(old, dataset)
        assert impressions(event_log) == [("e", "1")]
    assert "already has stored ratings of data set d" in copy(old.file, ok=False).stderr
    assert "typo.db does not exist" in copy("typo.db", ok=False).stderr
