"""Sparse tables of which items go with which, and their sums over a query."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints, ranges


class Links(NamedTuple):
    """Entries of some rows of a table, end to end.

    lengths: (asked,), each row's number of entries. items and weights: (entries,).
    """

    lengths: Ints
    items: Ints
    weights: Floats

    def times(self, by_row: Floats) -> Floats:
        """Each entry's weight times its row's value: (entries,). by_row: (asked,)."""
        return np.asarray(by_row.repeat(self.lengths) * self.weights)


@dataclass(frozen=True)
class SparseRows:
    """Row r has items[starts[r] : starts[r + 1]], each with a weight.

    starts: (rows + 1,). items and weights: (entries,).
    """

    starts: Ints
    items: Ints
    weights: Floats

    @classmethod
    def of(cls, lengths: Ints, items: Ints, weights: Floats) -> "SparseRows":
        """From each row's number of entries, and the entries end to end."""
        starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
        return cls(starts, np.asarray(items, np.int32), np.asarray(weights, np.float32))

    @classmethod
    def stacked(cls, parts: list["SparseRows"]) -> "SparseRows":
        """The rows of each part in turn."""
        return cls.of(
            lengths=np.concatenate([np.diff(part.starts) for part in parts]),
            items=np.concatenate([part.items for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
        )

    def row(self, number: int) -> tuple[Ints, Floats]:
        span = slice(self.starts.item(number), self.starts.item(number + 1))
        return self.items[span], self.weights[span]

    def links(self, rows: Ints) -> Links:
        """The entries of rows: (asked,)."""
        starts = self.starts.take(rows)
        stops = self.starts.take(rows + 1)
        entries = ranges(starts, stops)
        # NumPy would otherwise widen them each time that they are used as an index.
        items = self.items.take(entries).astype(np.intp)
        return Links(stops - starts, items, self.weights.take(entries))
