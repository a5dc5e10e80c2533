"""The rating database: a log of changes for each data set."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import sqlalchemy as sa

from fmrec.data.changes import Change, LogEntry, Page, Shown, as_block
from fmrec.errors import Unavailable
from fmrec.store import appending, compaction, copying, impressions, rows, schema
from fmrec.store.connections import Connections
from fmrec.store.registry import Registry, lock_head, require_token

_COMPACTED_ROWS = 10_000  # in one transaction, for which writers wait
_KEPT_AS_ROWS = ("item", "merge")  # the kinds that are never compacted
_log = schema.changes.c
_OF_USERS = _log.kind.not_in(_KEPT_AS_ROWS)


class Database:
    """Writers take a data set's `head` row in turn, so `seq` order is commit order.

    A reader that goes on from the last `seq` it saw therefore misses nothing. A `seq` is also never
    less than the time in microseconds. So it still rises after a restore from backup, and a model's
    cursor stays meaningful.
    """

    def __init__(self, url: str, file: Path | None) -> None:
        """`file` is the SQLite file that `url` names, or None for PostgreSQL."""
        self._connections = Connections(url, file)
        self.registry = Registry(self._connections)

    def close(self) -> None:
        self._connections.close()

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """A connection on which nothing is committed."""
        return self._connections.reading()

    @contextmanager
    def writing(self, dataset: str, token: str | None) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction for which the data set's other writers wait, and its last `seq`."""
        with self._connections.writing() as connection:
            if token:
                require_token(connection, dataset, token)
            yield connection, lock_head(connection, dataset)

    def pages(self, dataset: str, after: int) -> Iterator[Page]:
        """The log after a `seq`, in order, with each change once however it is being compacted."""
        while True:
            with self._connections.reading() as connection:
                changes = rows.read(connection, rows.PAGE, dataset, after)
                # Asked afterwards, so that it tells whether any of those rows had been moved.
                compacted = compaction.frontier(connection, dataset) > after
            if compacted:
                page = self._compacted_page(dataset, after)
            elif changes:
                page = Page([], changes, changes[-1].seq)
            else:
                return
            yield page
            if not compacted and len(changes) < rows.PAGE_ROWS:
                return
            after = page.cursor

    def uncompacted(self, dataset: str, after: int, kinds: Sequence[str]) -> Iterator[Change]:
        """Items' changes or merges after a `seq`, in order. Those are never compacted."""
        query = rows.PAGE.where(_log.kind.in_(kinds))
        while True:
            with self._connections.reading() as connection:
                changes = rows.read(connection, query, dataset, after)
            yield from changes
            if len(changes) < rows.PAGE_ROWS:
                return
            after = changes[-1].seq

    def _compacted_page(self, dataset: str, after: int) -> Page:
        with self._connections.reading() as connection:
            blocks = dict(compaction.read(connection, dataset, after))
        cursor = max(blocks, default=after)
        others = self.uncompacted(dataset, after, _KEPT_AS_ROWS)
        changes = list(takewhile(lambda change: change.seq <= cursor, others))
        return Page([block for block in blocks.values() if len(block)], changes, cursor)

    def impressions(self, dataset: str, after: int, most: int) -> list[Shown]:
        """The newest `most` rows of impressions after a `seq`, oldest first."""
        with self._connections.reading() as connection:
            return impressions.read(connection, dataset, after, most)

    def expire_some(self) -> bool:
        """Delete some expired impressions, and say whether there were any."""
        with self._connections.reading() as connection:
            if not impressions.any_expired(connection):
                return False
        with self._connections.writing() as connection:
            impressions.expire_some(connection)
        return True

    def append(self, dataset: str, entries: Sequence[LogEntry], token: str | None = None) -> None:
        """Store changes, each with its event_id if any, durably and all or none."""
        with self.writing(dataset, token) as (connection, head):
            appending.append(connection, dataset, entries, head)
        if any(change.kind in appending.DELETIONS for change, _ in entries):
            with suppress(Unavailable):  # The commit stands even if this fails.
                self._connections.erase_deleted()

    def head(self, dataset: str) -> int:
        """The `seq` of the last change, or 0."""
        last_row = sa.select(sa.func.max(_log.seq)).where(_log.dataset == dataset)
        with self._connections.reading() as connection:
            # In this order, a change that is compacted meanwhile is not missed.
            return max(connection.scalar(last_row) or 0, compaction.frontier(connection, dataset))

    def has_long_tail(self, dataset: str) -> bool:
        """Whether enough users' changes are rows to fill a step of compaction."""
        query = rows.PAGE.where(_OF_USERS).offset(_COMPACTED_ROWS - 1).limit(1)
        with self._connections.reading() as connection:
            after = compaction.frontier(connection, dataset)
            return bool(rows.read(connection, query, dataset, after))

    def compact_some(self, dataset: str) -> bool:
        """Move the oldest rows of users' changes into blocks, and say whether more may be left."""
        query = rows.PAGE.where(_OF_USERS).limit(_COMPACTED_ROWS)
        own_row = sa.select(schema.datasets.c.head).where(schema.datasets.c.name == dataset)
        with self._connections.writing() as connection:
            connection.execute(own_row.with_for_update())  # Take turns with the writers.
            after = compaction.frontier(connection, dataset)
            changes = rows.read(connection, query, dataset, after)
            if changes:
                compaction.store(connection, dataset, as_block(changes))
                moved = _log.seq.between(changes[0].seq, changes[-1].seq)
                connection.execute(
                    schema.changes.delete().where(_log.dataset == dataset, moved, _OF_USERS)
                )
        return len(changes) == _COMPACTED_ROWS

    def advisory_lock(self, name: str) -> AbstractContextManager[bool]:
        """Whether PostgreSQL granted the lock of this name, which it frees if the process dies."""
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        return self._connections.advisory_lock(key)

    def copy_from(self, source: "Database") -> int:
        """Copy everything or nothing, and return the number of changes."""
        datasets = copying.copy(source._connections, self._connections)
        return sum(sum(self.registry.counts(dataset)) for dataset in datasets)
