"""Adds changes to a log. It works within a transaction that holds the data set's head row."""

import hashlib
import json  # Stored digests depend on how this library writes text.
import time
from collections.abc import Iterator, Sequence
from itertools import count, groupby

import sqlalchemy as sa

from fmrec.data.changes import Change, LogEntry
from fmrec.data.feedback import IMPRESSION
from fmrec.store import enrolments, erasure, impressions, rows, schema

DELETIONS = ("forget", "unrate")


def append(connection: sa.Connection, dataset: str, entries: Sequence[LogEntry], head: int) -> None:
    """Store the changes that are not retries after `head`, and move the head on."""
    microseconds = time.time_ns() // 1000
    seqs = count(max(head, microseconds) + 1)
    _store(connection, dataset, _without_retries(connection, dataset, entries), seqs)
    own_row = schema.datasets.update().where(schema.datasets.c.name == dataset)
    connection.execute(own_row.values(head=next(seqs) - 1))


def _without_retries(
    connection: sa.Connection, dataset: str, entries: Sequence[LogEntry]
) -> list[Change]:
    """Keep a receipt of each event_id, and leave out the changes that already had one.

    An impression needs none: it counts once however often it comes.
    """
    digests = [
        _digest(dataset, change, event_id) if event_id and change.event != IMPRESSION else None
        for change, event_id in entries
    ]
    unseen = {digest for digest in digests if digest}
    # No other writer can come between these statements, since this one holds the head.
    asked = sorted(unseen)
    for start in range(0, len(asked), schema.MOST_VALUES):
        among = schema.receipts.c.digest.in_(asked[start : start + schema.MOST_VALUES])
        unseen -= set(connection.scalars(schema.receipts.select().where(among)))
    if unseen:
        connection.execute(schema.receipts.insert(), [{"digest": each} for each in unseen])

    changes = []
    for (change, _), digest in zip(entries, digests, strict=True):
        if digest is None:
            changes.append(change)
        elif digest in unseen:
            changes.append(change)
            unseen.remove(digest)  # A batch may hold its own retry.
    return changes


def _digest(dataset: str, change: Change, event_id: str) -> str:
    """With the pair, so that an order number used for all its items loses none of them.

    With the kind, if there is one, so that an order's refund is no retry of its purchase.
    """
    identity = [dataset, change.user_id, change.item_id, event_id]
    if change.event:
        identity.append(change.event)
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


def _store(
    connection: sa.Connection, dataset: str, changes: Sequence[Change], seqs: Iterator[int]
) -> None:
    """Insert in order, each change with the next of `seqs`."""
    for takes_away, run in groupby(changes, lambda change: change.kind in (*DELETIONS, "merge")):
        if takes_away:
            for change in run:
                _take_away(connection, dataset, change, seqs)
            continue
        added = list(run)
        logged = [change._replace(seq=next(seqs)) for change in added if change.event != IMPRESSION]
        rows.insert(connection, dataset, logged)
        shown = [change for change in added if change.event == IMPRESSION]
        impressions.store(connection, dataset, shown, seqs)


def _take_away(connection: sa.Connection, dataset: str, first: Change, seqs: Iterator[int]) -> None:
    """Store a merge, or a deletion or a removal in place of the rows that it voids.

    A deleted user's visitors get deletions of their own, so no reader need work out who they are.
    """
    waiting = [first]
    while waiting:
        change = waiting.pop()._replace(seq=next(seqs))
        if change.kind in DELETIONS:
            visitor_ids = erasure.erase(connection, dataset, change)
            waiting += [change._replace(user_id=visitor_id) for visitor_id in visitor_ids]
        rows.insert(connection, dataset, [change])
        impressions.follow(connection, dataset, change, seqs)
        enrolments.follow(connection, dataset, change)
