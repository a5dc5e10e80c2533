"""Ratings or other events as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from fmrec.arrays import Bools, Floats, Ints
from fmrec.data import replay
from fmrec.data.feedback import IMPRESSION
from fmrec.data.history import IN_CONTEXT, Histories
from fmrec.data.ids import GUEST_PREFIX, UNKNOWN
from fmrec.data.times import NO_TIME
from fmrec.reading.columns import cells
from fmrec.reading.table import Table

_BLOCK = 1 << 15  # rows worked on at a time, to stay in cache
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which mixes bits well

Rows = Ints | Bools | slice


@dataclass(frozen=True)
class Labelled:
    """A column of ids. numbers: (rows,), each row's position in the sorted `ids`, or UNKNOWN."""

    ids: pl.Series
    numbers: Ints

    @classmethod
    def of(cls, ids: Sequence[str | None]) -> "Labelled":
        column = pl.Series(ids, dtype=pl.String)
        numbers = column.rank("dense").cast(pl.Int32).fill_null(0) - 1
        return cls(column.unique().drop_nulls().sort(), numbers.to_numpy())

    @classmethod
    def read(cls, table: Table, column: str, labels: bool = False) -> "Labelled":
        """A table's column, as `cells.encode_ids` reads it."""
        ids, numbers = cells.encode_ids(table, column, labels)
        if numbers.has_nulls():
            numbers = numbers.fill_null(UNKNOWN)
        return cls(ids, numbers.to_numpy())

    def followed_by(self, other: "Labelled") -> "Labelled":
        ids = pl.concat([self.ids, other.ids]).unique().sort()
        return Labelled(ids, np.concatenate([self._among(ids), other._among(ids)]))

    def take(self, rows: Rows) -> "Labelled":
        return Labelled(self.ids, self.numbers[rows])

    def matches(self, pattern: str) -> Bools:
        """(rows,): marks those whose id has the regular expression in it."""
        return np.append(self.ids.str.contains(pattern).to_numpy(), False)[self.numbers]

    def within(self, numbers_of: Callable[[list[str]], Ints]) -> Ints:
        """Each row's number among a model's ids."""
        return np.append(numbers_of(self.ids.to_list()), UNKNOWN)[self.numbers]

    def renumbered(self, extra: pl.Series | None = None) -> "Labelled":
        """Numbered over the ids in use and `extra`."""
        used = np.zeros(len(self.ids) + 1, bool)  # UNKNOWN marks the spare last entry
        used[self.numbers] = True
        ids = self.ids.filter(used[:-1])
        if extra is not None:
            ids = ids.append(extra).unique().sort()
        return self if ids.equals(self.ids) else Labelled(ids, self._among(ids))

    def _among(self, ids: pl.Series) -> Ints:
        positions = ids.search_sorted(self.ids).to_numpy()
        return np.append(positions, UNKNOWN).astype(np.int32)[self.numbers]


@dataclass(frozen=True)
class Events:
    """Columns of shape (events,). One that the data lacks is None.

    ratings: NaN for an event with none.
    times: epoch seconds, with NO_TIME for a row that has none.
    flags: `History`'s, once stored changes have joined the source.
    posted_times: where the source has no times, those of the stored events. Only histories keep
    them, since a model cannot learn from the times of some rows.
    kinds: such as "view" or "purchase", in lower case. orders: the order that each is a line of.
    quantities, values: NaN where missing. A value is the revenue of the whole line.
    """

    users: Labelled
    items: Labelled
    ratings: Floats | None
    times: Ints | None
    context: dict[str, Labelled] = field(default_factory=dict)
    flags: Ints | None = None
    posted_times: Ints | None = None
    kinds: Labelled | None = None
    orders: Labelled | None = None
    quantities: Floats | None = None
    values: Floats | None = None

    def __len__(self) -> int:
        return len(self.users.numbers)

    def take(self, rows: Rows) -> "Events":
        columns: dict[str, Any] = {
            name: column.take(rows) if isinstance(column, Labelled) else column[rows]
            for name, column in vars(self).items()
            if isinstance(column, Labelled | np.ndarray)
        }
        context = {name: column.take(rows) for name, column in self.context.items()}
        return replace(self, context=context, **columns)

    def rated(self) -> "Events":
        """Less the events with no rating, which may stand among ratings."""
        if self.ratings is None:
            return self
        unrated = np.isnan(self.ratings)
        return self.take(~unrated) if unrated.any() else self

    def by_guests(self) -> Bools:
        """(events,): marks those whose user is a guest's order."""
        return self.users.matches(f"^{pl.escape_regex(GUEST_PREFIX)}")

    def starts(self) -> Ints:
        """Where each user's rows begin, and the total. Rows must be `ordered`."""
        boundaries = np.arange(len(self.users.ids) + 1, dtype=np.int32)
        return np.searchsorted(self.users.numbers, boundaries)

    def histories(self) -> Histories:
        """The rows as a model keeps them. They must be `ordered`."""
        times = self.posted_times if self.times is None else self.times
        ratings = np.full(len(self), np.nan, np.float32) if self.ratings is None else self.ratings
        flags = self.flags
        if flags is None and self.context:
            in_context = [column.numbers != UNKNOWN for column in self.context.values()]
            flags = np.where(np.any(in_context, axis=0), IN_CONTEXT, 0).astype(np.uint8)
        return Histories(
            starts=self.starts(),
            items=self.items.numbers,
            ratings=ratings,
            times=np.zeros(0, np.int64) if times is None else times,
            flags=flags,
            kinds=self._kind_numbers(),
            orders=self.orders.numbers if self.orders else None,
            quantities=self.quantities,
            values=self.values,
        )

    @property
    def kind_names(self) -> tuple[str, ...]:
        """The kinds as `histories` numbers them."""
        return ("", *self.kinds.ids) if self.kinds else ("",)

    def _kind_numbers(self) -> Ints | None:
        if self.kinds is None:
            return None
        return (self.kinds.numbers + 1).astype(np.min_scalar_type(len(self.kinds.ids)))

    def without_impressions(self) -> "Events":
        if self.kinds is None or IMPRESSION not in self.kinds.ids:
            return self
        return self.take(self.kinds.numbers != self.kinds.ids.index_of(IMPRESSION))

    def dated(self) -> "Events":
        """With a time for every row or for none: an undated row counts as older than all others."""
        if self.times is None:
            return self
        missing = self.times == NO_TIME
        if not missing.any():
            return self
        if missing.all():
            return replace(self, times=None)
        return replace(self, times=np.where(missing, self.times[~missing].min() - 1, self.times))

    def latest(self) -> "Events":
        """Of a pair's ratings in one context, only the latest. Events with no rating all stay."""
        if self.ratings is None:
            return self
        rows = self._of_repeated_pairs()
        rows = rows[~np.isnan(self.ratings[rows])]
        if not len(rows):
            return self
        rivals = self.take(rows)
        keys = [column.numbers for column in (rivals.users, rivals.items, *rivals.context.values())]
        times = np.zeros(len(rows), int) if rivals.times is None else rivals.times
        keep = np.ones(len(self), bool)
        keep[rows] = replay.is_latest(keys, times)
        return self.take(keep)

    def _of_repeated_pairs(self) -> Ints:
        is_narrow = len(self.users.ids) * len(self.items.ids) < 2**32
        width: Any = np.uint32 if is_narrow else np.uint64  # Narrower sorts faster.
        pairs = self.users.numbers.astype(width)
        pairs *= len(self.items.ids)
        pairs += self.items.numbers.astype(width)
        ascending = pl.Series(pairs).sort().to_numpy()  # on all threads
        repeated = ascending[1:][ascending[1:] == ascending[:-1]]
        if not len(repeated):
            return np.zeros(0, int)
        return pl.Series(pairs).is_in(pl.Series(repeated).implode()).arg_true().to_numpy()

    def ordered(self) -> "Events":
        """By user, then time. Ties go by a hash of the pair, so the file's order has no say."""
        keys = self._sort_keys()
        order = pl.Series(keys).arg_sort().to_numpy().astype(np.intp)
        ascending = keys[order]
        equal = np.flatnonzero(ascending[1:] == ascending[:-1])
        if len(equal):
            tied = np.union1d(equal, equal + 1)
            rows = order[tied]
            labelled = (self.orders, self.kinds, *self.context.values(), self.items)
            amounts = (self.values, self.quantities)
            tie_breakers = [column[rows] for column in amounts if column is not None]
            tie_breakers += [column.numbers[rows] for column in labelled if column]
            if self.times is not None:
                tie_breakers.append(self.times[rows])
            order[tied] = rows[np.lexsort([*tie_breakers, keys[rows]])]
        return self.take(order)

    def _sort_keys(self) -> Ints:
        """The user, the time and as much hash as fits in 64 bits: one key sorts fastest."""
        first = 0 if self.times is None else int(self.times.min())
        time_bits = 0 if self.times is None else (int(self.times.max()) - first).bit_length()
        user_bits = len(self.users.ids).bit_length()
        keys = np.empty(len(self), np.uint64)
        for start in range(0, len(self), _BLOCK):
            block = slice(start, start + _BLOCK)
            users = self.users.numbers[block].astype(np.uint64)
            key = self.items.numbers[block].astype(np.uint64) + (users << 32)
            for _ in range(2):
                key *= _GOLDEN
                key ^= key >> 32
            if self.times is not None and time_bits:
                elapsed = (self.times[block] - first).view(np.uint64)
                key = (key >> time_bits) | (elapsed << (64 - time_bits))
            keys[block] = (key >> user_bits) | (users << (64 - user_bits))
        return keys
