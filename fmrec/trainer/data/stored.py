"""Brings what the service stored into the training data, by the rules in `data.replay`."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from fmrec.arrays import Ints
from fmrec.data import blocks, merges, replay
from fmrec.data.blocks import Block
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change, as_block
from fmrec.data.history import POSTED, History
from fmrec.data.ids import UNKNOWN
from fmrec.data.merges import Merges
from fmrec.reading.events import Events, Labelled
from fmrec.trainer.data import item_changes, rating_scale
from fmrec.trainer.data.dataset import Dataset


def without_deleted(data: Dataset, change_set: ChangeSet) -> Dataset:
    """The source less what was deleted, whatever it still says. A user's attributes go too.

    A row that a merge moves keeps its visitor's id here, since the merge is replayed at every run.
    """
    if not change_set.deletions:
        return data
    source = data.events
    changes = as_block(change_set.deletions)
    users, merged = _users(source, changes, change_set.merges)
    items = source.items.followed_by(_ids(changes, "item_id"))
    log = _log(source, changes, items)
    found = merges.standing(users.numbers, log, _seqs(source, changes), merged, replay.undeleted)
    events = source.take(np.sort(found.rows))
    kept = data.users.ids.filter(~data.users.ids.is_in(list(change_set.deleted_users)))
    return Dataset.of(events, data.users.aligned(kept), data.items, data.account)


def with_added(data: Dataset, change_set: ChangeSet) -> Dataset:
    """With the posted events and the item changes."""
    changes, account = rating_scale.posted_on_scale(change_set.of_users.blocks(), data.account)
    posted = sum(int(np.count_nonzero(block.flagged(POSTED))) for block in changes)
    changes_events = posted > 0 or len(change_set.merges) > 0
    if not changes_events and not change_set.items:
        return replace(data, account=account)
    events = _replayed(data.events, changes, change_set.merges) if changes_events else data.events
    data = Dataset.of(events, data.users, data.items, replace(account, stored=posted))
    return item_changes.applied(data, change_set.items)


def _replayed(source: Events, stored: Sequence[Block], merged: Sequence[Change]) -> Events:
    """The source's rows and the stored ones that stand, by user and time."""
    changes = blocks.joined(stored) if stored else as_block([])
    users, numbered_merges = _users(source, changes, merged)
    items = source.items.followed_by(_ids(changes, "item_id"))
    context = {
        name: column.followed_by(_context(changes, name)) for name, column in source.context.items()
    }
    kinds = _optional(source.kinds, len(source), changes, "event")
    orders = _optional(source.orders, len(source), changes, "order_id")
    log = _log(source, changes, items)._replace(kinds=kinds.numbers + 1 if kinds else None)
    seqs = _seqs(source, changes) if merged else np.zeros(0, np.int64)  # Only merges need them.
    del changes  # to make room for the replay
    has_times = source.times is not None
    events = Events(
        users=users,
        items=items,
        ratings=None if source.ratings is None else log.ratings,
        times=log.times if has_times else None,
        context=context,
        posted_times=None if has_times else log.times,
        kinds=kinds,
        orders=orders,
        quantities=log.quantities,
        values=log.values,
    )
    found = merges.standing(users.numbers, log, seqs, numbered_merges)
    events = events.take(found.rows)
    return replace(events, users=Labelled(users.ids, found.users), flags=found.flags)


def _users(source: Events, changes: Block, merged: Sequence[Change]) -> tuple[Labelled, Merges]:
    """The users of the source's rows and then the changes, and the merges by the same numbers."""
    named = [id_ for merge in merged for id_ in (merge.visitor_id, merge.user_id) if id_]
    users = source.users.followed_by(_ids(changes, "user_id"))
    if not named:
        return users, Merges.of([], {})
    rows = len(users.numbers)
    users = users.followed_by(Labelled.of(named))
    numbers: dict[str | None, int] = dict(zip(named, users.numbers[rows:].tolist(), strict=True))
    return users.take(slice(rows)), Merges.of(merged, numbers)


def _log(source: Events, changes: Block, items: Labelled) -> History:
    log = source.histories().events.followed_by(changes.log())
    return log._replace(items=items.numbers, kinds=None, orders=None)


def _seqs(source: Events, changes: Block) -> Ints:
    return np.pad(changes.columns["seq"].astype(np.int64), (len(source), 0))


def _ids(changes: Block, column: str) -> Labelled:
    return Labelled.of(changes.texts[column].tolist()).take(changes.columns[column])


def _optional(source: Labelled | None, rows: int, changes: Block, column: str) -> Labelled | None:
    """A column for the source's `rows` and then the changes, unless both lack it."""
    if column in changes.texts:
        labels = [text or None for text in changes.texts[column].tolist()]
        posted = Labelled.of(labels).take(changes.columns[column])
        return (source or _blank(rows)).followed_by(posted)
    return source.followed_by(_blank(len(changes))) if source else None


def _blank(rows: int) -> Labelled:
    return replace(Labelled.of([]), numbers=np.full(rows, UNKNOWN, np.int32))


def _context(changes: Block, name: str) -> Labelled:
    details = [msgspec.json.decode(text) or {} for text in changes.texts["details"].tolist()]
    return Labelled.of([each.get(name) for each in details]).take(changes.columns["details"])
