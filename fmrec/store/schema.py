"""The rating database's tables, and the migrations that lead to them."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from fmrec.errors import FmrecError

MOST_VALUES = 900  # in one statement; an old SQLite takes 999

_TABLES = sa.MetaData()
# A row for each migration that has run.
formats = sa.Table(
    "fmrec_format", _TABLES, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False)
)
# `head` is the last `seq` that was given out in the data set's log. The rest say whose it is.
datasets = sa.Table(
    "fmrec_datasets",
    _TABLES,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("head", sa.BigInteger, nullable=False),
    sa.Column("token", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("store", sa.Text),
)
# The logs, a `Change` a row. `extras` holds the fields that have no column, so that one more
# needs no migration.
changes = sa.Table(
    "fmrec_changes",
    _TABLES,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("user_id", sa.Text),
    sa.Column("item_id", sa.Text),
    sa.Column("rating", sa.Double),
    sa.Column("timestamp", sa.BigInteger, nullable=False),
    sa.Column("details", sa.JSON(none_as_null=True)),
    sa.Column("extras", sa.JSON(none_as_null=True)),
    sa.Column("visitor_id", sa.Text),
    sa.Index("fmrec_changes_by_user", "dataset", "user_id", "seq"),
)
_merges_by_visitor = sa.Index(
    "fmrec_merges_by_visitor",
    changes.c.dataset,
    changes.c.visitor_id,
    changes.c.seq,
    sqlite_where=changes.c.visitor_id.is_not(None),
    postgresql_where=changes.c.visitor_id.is_not(None),
)
# Impressions, a `Shown` a row. They take their `seq` from the same `head`, but are not in the log.
impressions = sa.Table(
    "fmrec_impressions",
    _TABLES,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("timestamp", sa.BigInteger, nullable=False),
    sa.Column("item_ids", sa.Text, nullable=False),
    sa.Index("fmrec_impressions_by_user", "dataset", "user_id", "seq"),
    sa.Index("fmrec_impressions_by_time", "timestamp"),
)
# Users' changes that compaction has moved out of `changes`. `data` is a `Block` of the users in
# one `part`, and covers that part's log from its previous block up to `last_seq`.
blocks = sa.Table(
    "fmrec_blocks",
    _TABLES,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("last_seq", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("part", sa.Integer, nullable=False),
    sa.Column("events", sa.Integer, nullable=False),
    sa.Column("deletions", sa.Integer, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
# An `Experiment` a row. A stopped one gets its final `report`.
experiments = sa.Table(
    "fmrec_experiments",
    _TABLES,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("arms", sa.JSON, nullable=False),
    sa.Column("shares", sa.JSON, nullable=False),
    sa.Column("goal", sa.Text),
    sa.Column("started", sa.BigInteger, nullable=False),
    sa.Column("stopped", sa.BigInteger),
    sa.Column("report", sa.JSON(none_as_null=True)),
    sa.Index("fmrec_experiments_by_stop", "dataset", "stopped"),
)
# An `Enrolment` a row, until its experiment has its final report.
enrolments = sa.Table(
    "fmrec_enrolments",
    _TABLES,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("arm", sa.Text, nullable=False),
    sa.Column("listed", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
# A digest of each event that came with an event_id. It outlives the event, so a late retry cannot
# bring a deleted one back.
receipts = sa.Table("fmrec_receipts", _TABLES, sa.Column("digest", sa.Text, primary_key=True))

DATA_TABLES = [table for table in _TABLES.sorted_tables if table is not formats]

_ADDED_IN_FORMAT_2 = (
    datasets.c.token,
    datasets.c.source,
    datasets.c.store,
    changes.c.extras,
    changes.c.visitor_id,
)


def _to_format_2(connection: sa.Connection) -> None:
    _TABLES.create_all(connection)
    for column in _ADDED_IN_FORMAT_2:
        _add_if_missing(connection, column)
    _merges_by_visitor.create(connection, checkfirst=True)


def _add_if_missing(connection: sa.Connection, column: sa.Column[Any]) -> None:
    table = column.table.name
    present = [found["name"] for found in sa.inspect(connection).get_columns(table)]
    if column.name not in present:
        definition = sa.schema.CreateColumn(column).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN {definition}")


# Entry n takes format n to n + 1. The first makes today's tables, so the others add only what is
# missing.
_MIGRATIONS: list[Callable[[sa.Connection], None]] = [_TABLES.create_all, _to_format_2]
FORMAT = len(_MIGRATIONS)


def version(connection: sa.Connection) -> int:
    """The database's format, or 0 if it has no tables yet. A newer one is refused."""
    if not sa.inspect(connection).has_table(formats.name):
        return 0
    found: int = connection.scalar(sa.func.max(formats.c.version)) or 0
    if found > FORMAT:
        raise FmrecError(
            f"the database has format {found}, and this fmrec reads {FORMAT}: upgrade fmrec"
        )
    return found


def migrate(connection: sa.Connection) -> None:
    """Migrate within the caller's transaction, so that a crash leaves the old format whole."""
    for number in range(version(connection), FORMAT):
        _MIGRATIONS[number](connection)
        connection.execute(formats.insert().values(version=number + 1))
