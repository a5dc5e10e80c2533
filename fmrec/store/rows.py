"""Changes as rows of the log's table. Each function works within the caller's transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from fmrec.data.changes import Change
from fmrec.store import schema

PAGE_ROWS = 10_000
_log = schema.changes.c

# The fields of a `Change` that have a column. They come first, and the rest go in `extras`.
_COLUMNS = [name for name in Change._fields if name in _log]
_EXTRAS = {name: blank for name, blank in Change._field_defaults.items() if name not in _log}

# Built once, since workers run it at every poll.
PAGE = (
    sa.select(*[_log[name] for name in _COLUMNS], _log.extras)
    .where(_log.dataset == sa.bindparam("dataset"), _log.seq > sa.bindparam("after"))
    .order_by(_log.seq)
    .limit(PAGE_ROWS)
)


def read(
    connection: sa.Connection, query: sa.Select[Any], dataset: str, after: int
) -> list[Change]:
    """The next changes after a `seq`. `query` is `PAGE`, or a narrower form of it."""
    found = connection.execute(query, {"dataset": dataset, "after": after})
    return [Change(*row[:-1], **(row[-1] or {})) for row in found]  # The last is `extras`.


def insert(connection: sa.Connection, dataset: str, changes: Sequence[Change]) -> None:
    """Each change must have its `seq`."""
    if changes:
        connection.execute(schema.changes.insert(), [_as_row(dataset, each) for each in changes])


def _as_row(dataset: str, change: Change) -> dict[str, Any]:
    row = change._asdict()
    extras = {}
    for name, blank in _EXTRAS.items():
        value = row.pop(name)
        if value != blank:
            extras[name] = value
    return {"dataset": dataset, "extras": extras or None, **row}
