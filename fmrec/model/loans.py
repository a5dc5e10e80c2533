"""The shares of other items' scores that items with no events borrow: see `model.lookalikes`."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.model.growing import GrowingArray, is_wasteful

LENDERS = 10  # an item borrows from at most this many


class Loans(NamedTuple):
    """lenders, item numbers, and shares: (borrowers, LENDERS). A spare place has a share of 0."""

    lenders: Ints
    shares: Floats

    @classmethod
    def none(cls, borrowers: int) -> "Loans":
        shape = (borrowers, LENDERS)
        return cls(np.zeros(shape, np.int32), np.zeros(shape, np.float32))

    def mixed(self, own: Floats, trained: Floats) -> Floats:
        """The borrowers' parameters. own: (borrowers, ...). trained: (trained items, ...)."""
        mixed = np.einsum("b,b...->b...", 1 - self.shares.sum(axis=1), own)
        for lenders, shares in zip(self.lenders.T, self.shares.T, strict=True):
            mixed += np.einsum("b,b...->b...", shares, trained[lenders])
        return np.asarray(mixed, np.float32)


@dataclass(frozen=True)
class AddedLoans:
    """The loans of items added since training. One that changes gets a new row; its last counts.

    borrowers: (rows,), item numbers. lenders and shares: (rows, LENDERS).
    """

    borrowers: GrowingArray
    lenders: GrowingArray
    shares: GrowingArray

    @classmethod
    def of(cls, borrowers: Ints, loans: Loans) -> "AddedLoans":
        return cls(GrowingArray(borrowers), GrowingArray(loans.lenders), GrowingArray(loans.shares))

    def extended(self, borrowers: Ints, loans: Loans, added_count: int) -> "AddedLoans":
        """With new loans for borrowers: (borrowers,), of the `added_count` items now added."""
        after = AddedLoans(
            borrowers=self.borrowers.extended(borrowers),
            lenders=self.lenders.extended(loans.lenders),
            shares=self.shares.extended(loans.shares),
        )
        if not is_wasteful(len(after.borrowers), added_count):
            return after
        rows = after._last_rows
        current = Loans(after.lenders.values[rows], after.shares.values[rows])
        return AddedLoans.of(after.borrowers.values[rows], current)

    def borrowed(self, by_item: Floats) -> tuple[Ints, Floats]:
        """The borrowers, ascending, and what each gets of by_item: (trained items,)."""
        by_row = np.vecdot(by_item.take(self.lenders.values), self.shares.values)
        return self.borrowers.values[self._last_rows], by_row[self._last_rows]

    @cached_property
    def distinct_lenders(self) -> Ints:
        """The only items that `borrowed` reads."""
        return np.unique(self.lenders.values)

    @cached_property
    def _last_rows(self) -> Ints:
        """In order of the borrowers' numbers."""
        _, from_the_end = np.unique(self.borrowers.values[::-1], return_index=True)
        return np.asarray(len(self.borrowers) - 1 - from_the_end)
