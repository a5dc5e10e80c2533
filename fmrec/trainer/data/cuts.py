"""Tells a cut or half-written table from a newer export, by comparing it with the last accepted.

An export may lose rows for good reasons: its window moves on, or some users are erased. A cut
differs in what it loses: the end of a line, the end of the table, or rows that nothing explains.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fmrec.data.times import NO_TIME
from fmrec.model.metadata import DataSummary
from fmrec.reading.entities import Entities
from fmrec.reading.events import Events
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.data.origin import Origin

# A table needs at least this share of the rows that it had, whatever the reason.
_LEAST_SHARE = 0.5
# It may shrink by this share for no reason that can be seen, as when orders are cancelled.
_MOST_UNEXPLAINED = 0.05
# While its end is in place, an item table may lose this share, as when products are delisted.
_MOST_DELISTED = 0.2
# Its end is gone if this many of its last rows are. Each is another user's, or another item's.
_LAST_ROWS = 3
# A window that has moved on still covers this share of the time that it did.
_LEAST_SPAN = 0.95


class _Loss(NamedTuple):
    """What a table lacks of the last accepted one."""

    end_is_gone: bool
    unexplained_rows: int


def signs(data: Dataset, last: Dataset, tables: Collection[str]) -> Iterator[str]:
    """A reason, for people, for each of `tables` that seems cut. Both are sources alone."""
    for table, now in data.origin.tables.items():
        before = last.origin.tables.get(table)
        if before is None or table not in tables:
            continue
        name = data.account.files.get(table, table)
        sizes = f"{name} has {now.rows:,} rows, and had {before.rows:,}"
        if now.rows < _LEAST_SHARE * before.rows:
            yield sizes
        elif before.ends_line and not now.ends_line and name == last.account.files.get(table):
            yield f"{name} stops in the middle of a line"
        elif before.rows:
            loss = _of_ratings(data, last) if table == "ratings" else _of_table(table, data, last)
            unexplained = min(loss.unexplained_rows, before.rows - now.rows)
            if loss.end_is_gone:
                yield f"{sizes}, of which the last are gone"
            elif unexplained > _MOST_UNEXPLAINED * before.rows:
                yield sizes


def signs_without_snapshot(data: Dataset, trained: DataSummary) -> Iterator[str]:
    """As `signs`, from a model's summary. Its source had at least the rows that were not posted."""
    rows = len(data.events)
    had = trained.rows - (trained.stored or 0)
    if rows < _LEAST_SHARE * had:
        yield f"the source has {rows:,} rows, and had {had:,}"


def refusal(reasons: Iterable[str]) -> str:
    """What to tell the user."""
    return (
        f"the source seems cut or half written: {'; '.join(reasons)}. "
        "If the change is meant, run `fmrec retrain --force`"
    )


def origin_to_keep(data: Dataset) -> Origin:
    """The data's origin, with only those rows in its endings that the data still has."""
    tables = {}
    for table, origin in data.origin.tables.items():
        if table == "ratings":
            ending = [pair for pair in origin.ending if _last_time(data.events, *pair) is not None]
        else:
            described = _entities(table, data).described_ids()
            ending = [row for row in origin.ending if row[0] in described]
        tables[table] = replace(origin, ending=tuple(ending))
    return replace(data.origin, tables=tables)


def _of_ratings(data: Dataset, last: Dataset) -> _Loss:
    new = data.events
    old = last.events
    if not len(new) or not len(old):
        return _Loss(end_is_gone=False, unexplained_rows=0)
    before = last.origin.tables["ratings"]
    ending = before.ending[-_LAST_ROWS:]
    has_shrunk = data.origin.tables["ratings"].rows < before.rows

    # Rows from before the new start have left the window. But a table that is written newest
    # first loses its oldest rows when it is cut, and then it covers less time.
    start = NO_TIME
    old_times = np.broadcast_to(NO_TIME, len(old))
    keeps_span = True
    if new.times is not None and old.times is not None:
        start = int(new.times.min())
        old_times = old.times
        keeps_span = bool(np.ptp(new.times) >= _LEAST_SPAN * np.ptp(old.times))

    # All three are (old users,).
    in_window = np.bincount(old.users.numbers[old_times >= start], minlength=len(old.users.ids))
    new_numbers = last.users.ids.replace_strict(
        new.users.ids, range(len(new.users.ids)), default=-1
    )
    present = np.append(np.diff(new.starts()), 0)[new_numbers.to_numpy()]
    lost = np.maximum(in_window - present, 0)
    if len(ending) < _LAST_ROWS:
        return _Loss(end_is_gone=False, unexplained_rows=int(lost.sum()))

    is_other_data = lost.sum() > _LEAST_SHARE * len(old)
    end_is_gone = not is_other_data and all(_is_gone(pair, new, old) for pair in ending)
    if end_is_gone and not has_shrunk:
        # It has grown and was then cut, if whole users are missing from its end.
        last_users = [last.users.ids.index_of(user) for user, _ in ending]
        end_is_gone = not present[last_users].any()
    if end_is_gone and new.times is not None and old.times is not None:
        left_window = all((_last_time(old, *pair) or 0) < start for pair in ending)
        end_is_gone = not left_window or (has_shrunk and not keeps_span)
    # With the end in place, a user who has no row left was erased.
    return _Loss(end_is_gone, unexplained_rows=int(lost[present > 0].sum()))


def _is_gone(pair: tuple[str, ...], new: Events, old: Events) -> bool:
    """Whether a pair's last event is missing. An earlier purchase does not stand in for it."""
    now = _last_time(new, *pair)
    if now is None:
        return True
    has_times = new.times is not None and old.times is not None
    return has_times and now < (_last_time(old, *pair) or 0)


def _last_time(events: Events, user_id: str, item_id: str) -> int | None:
    """The time of a pair's last event: 0 if there are no times, and None if it has no event."""
    user = events.users.ids.index_of(user_id)
    item = events.items.ids.index_of(item_id)
    if user is None or item is None:
        return None
    first, end = events.users.numbers.searchsorted(np.array([user, user + 1], np.int32))
    rows = first + np.flatnonzero(events.items.numbers[first:end] == item)
    if not len(rows):
        return None
    return 0 if events.times is None else int(events.times[rows].max())


def _of_table(table: str, data: Dataset, last: Dataset) -> _Loss:
    """An item or a user may leave its table once it has left the ratings; a few items, sooner."""
    before = last.origin.tables[table]
    described = _entities(table, data).described_ids()
    had = _entities(table, last).described_ids()
    lost = had.filter(~had.is_in(described.implode()))

    ending = before.ending[-_LAST_ROWS:]
    has_shrunk = data.origin.tables[table].rows < before.rows
    end_is_gone = len(ending) == _LAST_ROWS and all(id_ in lost for (id_,) in ending)
    column = data.events.items if table == "items" else data.events.users
    still_rated = lost.filter(lost.is_in(column.renumbered().ids.implode()))
    unexplained = len(still_rated)
    if table == "items":
        unexplained -= int(still_rated.is_in(last.items.hidden_ids().implode()).sum())
        last_rows = data.origin.tables[table].ending[-1:]
        ends_in_place = all(row in before.ending or row[0] not in had for row in last_rows)
        is_delisting = ends_in_place and unexplained <= _MOST_DELISTED * before.rows
        if is_delisting or unexplained < _LAST_ROWS:
            unexplained = 0
    return _Loss(has_shrunk and end_is_gone, unexplained)


def _entities(table: str, data: Dataset) -> Entities:
    return data.items if table == "items" else data.users
