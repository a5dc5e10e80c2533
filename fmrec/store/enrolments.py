"""Keeps who has had a list in an experiment. Each function works within the caller's transaction.

A user has one row in an experiment, which is that of their earliest list.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter

import sqlalchemy as sa

from fmrec.data.changes import Change, as_changes
from fmrec.data.experiments import Enrolment
from fmrec.data.history import DELETION
from fmrec.store import compaction, schema

_table = schema.enrolments
_enrolled = _table.c
_log = schema.changes.c
_FIELDS = [_enrolled[name] for name in Enrolment._fields]

# Both databases spell it so. It goes to the driver as text, with many rows at once, since SQLite's
# would otherwise take the GIL from a busy worker's event loop for each row.
_ROWS_AT_ONCE = schema.MOST_VALUES // len(_enrolled)
_UPSERT = f"""
    INSERT INTO {_table.name} (dataset, experiment, user_id, arm, listed)
    VALUES {{rows}}
    ON CONFLICT (dataset, user_id, experiment)
    DO UPDATE SET arm = excluded.arm, listed = excluded.listed
    WHERE excluded.listed < {_table.name}.listed"""


def store(
    connection: sa.Connection, dataset: str, experiment: str, waiting: Sequence[Enrolment]
) -> None:
    """Add lists of a moment ago, as the deletions and merges since then would have left them."""
    departures: dict[str | None, list[Change]] = {}
    for change in _departures(connection, dataset, min(each.listed for each in waiting)):
        departures.setdefault(change.former_holder, []).append(change)
    rows = {}
    for user_id, arm, listed in sorted(waiting, key=attrgetter("listed"), reverse=True):
        holder = _holder(user_id, listed, departures) if user_id in departures else user_id
        if holder is not None:
            rows[holder] = (dataset, experiment, holder, arm, listed)  # The earliest comes last.
    _upsert(connection, list(rows.values()))


def follow(connection: sa.Connection, dataset: str, change: Change) -> None:
    """Carry out a deletion or a merge."""
    if change.kind == "unrate":
        return
    own = (_enrolled.dataset == dataset, _enrolled.user_id == change.former_holder)
    if change.kind == "merge":
        moving = sa.select(_enrolled.experiment, _enrolled.arm, _enrolled.listed).where(*own)
        rows = [
            (dataset, experiment, change.user_id, arm, listed)
            for experiment, arm, listed in connection.execute(moving)
        ]
        _upsert(connection, rows)
    connection.execute(_table.delete().where(*own))


def read(connection: sa.Connection, dataset: str, experiment: str) -> tuple[list[Enrolment], int]:
    """The enrolments, and the `seq` up to which they have followed the log."""
    head = sa.select(schema.datasets.c.head).where(schema.datasets.c.name == dataset)
    query = sa.select(*_FIELDS, head.scalar_subquery())  # One statement sees one moment.
    rows = connection.execute(query.where(*_of(dataset, experiment))).all()
    return [Enrolment(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def clear(connection: sa.Connection, dataset: str, experiment: str) -> None:
    """Delete all of an experiment's."""
    connection.execute(_table.delete().where(*_of(dataset, experiment)))


def _of(dataset: str, experiment: str) -> Sequence[sa.ColumnElement[bool]]:
    return _enrolled.dataset == dataset, _enrolled.experiment == experiment


def _upsert(connection: sa.Connection, rows: Sequence[tuple[object, ...]]) -> None:
    """No two rows may have the same user and experiment."""
    blanks = "(?, ?, ?, ?, ?)" if connection.dialect.name == "sqlite" else "(%s, %s, %s, %s, %s)"
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        statement = _UPSERT.format(rows=", ".join([blanks] * len(some)))
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))


def _departures(connection: sa.Connection, dataset: str, after: int) -> Iterable[Change]:
    """The deletions of users and the merges after a `seq`, in order."""
    query = sa.select(_log.kind, _log.user_id, _log.visitor_id, _log.seq).where(
        _log.dataset == dataset, _log.seq > after, _log.kind.in_(["forget", "merge"])
    )
    found = [Change(**row) for row in connection.execute(query).mappings()]
    for _, block in compaction.read(connection, dataset, after):
        found += as_changes(block.take(block.flagged(DELETION)))
    return sorted(found, key=attrgetter("seq"))


def _holder(user_id: str, seq: int, departures: dict[str | None, list[Change]]) -> str | None:
    """Who now has what was this user's at `seq`, or None if that was deleted."""
    while change := next((each for each in departures.get(user_id, ()) if each.seq > seq), None):
        if change.kind == "forget" or change.user_id is None:
            return None
        user_id = change.user_id
        seq = change.seq
    return user_id
