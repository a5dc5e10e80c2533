"""Keeps users' older changes in blocks. Each function works within the caller's transaction.

Users are dealt into parts by a hash of their id, so a deletion has only one part to search.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from fmrec.arrays import Bools, Ints
from fmrec.data import blocks, replay
from fmrec.data.block_index import PARTS, hashed, hashes
from fmrec.data.blocks import Block
from fmrec.data.history import DELETION, POSTED
from fmrec.store import schema

# Blocks are not merged past this. A deletion rewrites whole blocks, and a worker whose cursor lies
# within one reads all of it.
_MOST_ROWS = 32_000
_blocks = schema.blocks.c
_log = schema.changes.c

# Built once, since workers run it at every poll.
_FRONTIER = sa.select(sa.func.coalesce(sa.func.max(_blocks.last_seq), 0)).where(
    _blocks.dataset == sa.bindparam("dataset")
)


class Stretch(NamedTuple):
    """The changes under one id whose `seq` lies between `start` and `end`."""

    user_id: str
    start: int
    end: int


def frontier(connection: sa.Connection, dataset: str) -> int:
    """Users' changes up to this `seq` are in blocks, and later ones are rows."""
    return int(connection.execute(_FRONTIER, {"dataset": dataset}).scalar_one())


def store(connection: sa.Connection, dataset: str, changes: Block) -> None:
    """Add the changes that come next in the log, each to its user's part."""
    sizes = sa.select(_blocks.part, _blocks.last_seq, _blocks.events + _blocks.deletions)
    sizes = sizes.where(_blocks.dataset == dataset).order_by(_blocks.last_seq)
    stored: dict[int, list[tuple[int, int]]] = {}
    for part, last_seq, rows in connection.execute(sizes):
        stored.setdefault(part, []).append((last_seq, rows))

    parts = (hashes(changes.texts["user_id"]) % PARTS)[changes.columns["user_id"]]
    for part in np.unique(parts).tolist():
        added = changes.take(parts == part)
        merging = _to_merge(stored.get(part, []), len(added))
        earlier = [_pop(connection, dataset, last_seq) for last_seq in merging]
        block = blocks.joined([*earlier, added])
        needless = replay.superseded(block.columns["user_id"], block.log())
        if needless.any():  # Only then are the merges worth asking for.
            stretches = _stretch_numbers(connection, dataset, block, needless)
            needless &= replay.superseded(stretches, block.log())
            block = block.take(~needless)
        _insert(connection, dataset, part, added.last_seq, block)


def _stretch_numbers(connection: sa.Connection, dataset: str, block: Block, among: Bools) -> Ints:
    """A number for each row, which changes with its user and wherever a merge ends a stretch.

    among: (rows,), marks the rows whose users' merges matter.
    """
    users = block.columns["user_id"]
    numbers = {block.texts["user_id"][user]: user for user in np.unique(users[among]).tolist()}
    user_ids = list(numbers)
    begins = np.append(True, users[1:] != users[:-1])
    for start in range(0, len(user_ids), schema.MOST_VALUES):
        among_them = _log.visitor_id.in_(user_ids[start : start + schema.MOST_VALUES])
        merges = sa.select(_log.visitor_id, _log.seq).where(_log.dataset == dataset, among_them)
        for visitor_id, seq in connection.execute(merges):
            first, stop = users.searchsorted([numbers[visitor_id], numbers[visitor_id] + 1])
            following = first + block.columns["seq"][first:stop].searchsorted(seq)
            if following < stop:
                begins[following] = True
    return np.cumsum(begins)


def erase(connection: sa.Connection, dataset: str, stretch: Stretch, item_id: str | None) -> None:
    """Rewrite the blocks without a stretch's events and removals, or without those of one item."""
    part = hashed(stretch.user_id) % PARTS
    of_part = sa.select(_blocks.last_seq).where(_blocks.dataset == dataset, _blocks.part == part)
    for last_seq in connection.scalars(of_part.where(_blocks.last_seq > stretch.start)).all():
        data = _data(connection, dataset, last_seq)
        if stretch.user_id.encode() + b"\0" not in data:  # much quicker than decoding it
            continue
        block = Block.decode(data)
        seqs = block.columns["seq"]
        voided = block.has("user_id", stretch.user_id) & ~block.flagged(DELETION)
        voided &= (seqs > stretch.start) & (seqs < stretch.end)
        if item_id is not None:
            voided &= block.has("item_id", item_id)
        if voided.any():
            _delete(connection, dataset, last_seq)
            _insert(connection, dataset, part, last_seq, block.take(~voided))


def read(connection: sa.Connection, dataset: str, after: int) -> Iterator[tuple[int, Block]]:
    """The blocks' changes after a `seq`, oldest first, each with its block's `last_seq`.

    One statement reads them all, so no compaction can come between two of them.
    """
    query = sa.select(_blocks.last_seq, _blocks.data).order_by(_blocks.last_seq)
    query = query.where(_blocks.dataset == dataset, _blocks.last_seq > after)
    for last_seq, data in connection.execute(query.execution_options(yield_per=4)):
        yield last_seq, Block.decode(data).after(after)


def _to_merge(stored: list[tuple[int, int]], rows: int) -> list[int]:
    """The `last_seq` of the newest blocks that should join one of `rows`, oldest first.

    A block joins one of at least half its size, so a change is rewritten only a few times.
    """
    merging = []
    for last_seq, size in reversed(stored):
        if size > 2 * rows or size + rows > _MOST_ROWS:
            break
        merging.append(last_seq)
        rows += size
    return merging[::-1]


def _pop(connection: sa.Connection, dataset: str, last_seq: int) -> Block:
    block = Block.decode(_data(connection, dataset, last_seq))
    _delete(connection, dataset, last_seq)
    return block


def _data(connection: sa.Connection, dataset: str, last_seq: int) -> bytes:
    query = sa.select(_blocks.data).where(_blocks.dataset == dataset, _blocks.last_seq == last_seq)
    return bytes(connection.execute(query).scalar_one())


def _delete(connection: sa.Connection, dataset: str, last_seq: int) -> None:
    delete = schema.blocks.delete()
    connection.execute(delete.where(_blocks.dataset == dataset, _blocks.last_seq == last_seq))


def _insert(
    connection: sa.Connection, dataset: str, part: int, last_seq: int, block: Block
) -> None:
    if not len(block):
        return
    events = int(np.count_nonzero(block.flagged(POSTED)))
    row = {
        "dataset": dataset,
        "last_seq": last_seq,
        "part": part,
        "events": events,
        "deletions": len(block) - events,
        "data": block.encode(),
    }
    connection.execute(schema.blocks.insert(), row)
