"""The factorization machine (Rendle 2010).

    y(x) = w0 + sum_j w_j x_j + 1/2 sum_f [(sum_j v_jf x_j)^2 - sum_j v_jf^2 x_j^2]

docs/architecture.md derives this form from the sum over pairs.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from fmrec.arrays import Floats, Ints, Sparse

_SPARSE_ROWS = 1 << 18  # rows scored at a time, to bound the memory of X @ V
GATHERED_ROWS = 1 << 11  # rows gathered at a time, to stay in cache


@dataclass(frozen=True)
class FM:
    """V may have fewer rows than w: the remaining columns have a weight and no factors."""

    w0: float
    w: Floats  # (columns,)
    V: Floats  # (columns with factors, rank)

    def score(self, X: Sparse) -> Floats:
        """y: (rows,), for a SciPy sparse matrix X: (rows, columns)."""
        if X.shape[0] > _SPARSE_ROWS:
            starts = range(0, X.shape[0], _SPARSE_ROWS)
            return np.concatenate([self.score(X[at : at + _SPARSE_ROWS]) for at in starts])
        paired = X if len(self.V) == len(self.w) else X[:, : len(self.V)]
        return self._combine(
            linear=X @ self.w,
            sums=paired @ self.V,
            squares=paired.power(2) @ _squared_lengths(self.V),
        )

    def score_ones(self, columns: Ints) -> Floats:
        """y: (rows,), for rows of zeros and ones.

        columns: (rows, slots), the numbers of each row's columns that are 1, padded with -1.
        """
        if len(columns) > GATHERED_ROWS:
            starts = range(0, len(columns), GATHERED_ROWS)
            parts = [self.score_ones(columns[at : at + GATHERED_ROWS]) for at in starts]
            return np.concatenate(parts)
        w, V = self.gather(columns)
        return self.score_gathered(w, V)

    def gather(self, columns: Ints) -> tuple[Floats, Floats]:
        """w: (rows, slots) and V: (rows, slots, rank) at columns: (rows, slots), with 0 for -1.

        V leaves out the last slots if no row has factors there.
        """
        present = columns >= 0
        paired = present & (columns < len(self.V))
        if paired.all():
            return self.w.take(columns), self.V.take(columns, axis=0)
        slots = 1 + np.flatnonzero(paired.any(axis=0)).max(initial=0)
        V = self.V.take(columns[:, :slots], axis=0, mode="clip")
        V[~paired[:, :slots]] = 0
        return np.where(present, self.w[columns], 0), V

    def score_gathered(self, w: Floats, V: Floats) -> Floats:
        """y: (rows,), from `gather`'s w: (rows, slots) and V: (rows, slots, rank)."""
        # Along an axis as short as the slots, `reduce` and `einsum` are much quicker than `sum`.
        if V.shape[1] == 2:  # a user and an item alone: one pair of features
            linear = reduce(np.add, w.T)
            return np.asarray(self.w0 + linear + np.vecdot(V[:, 0], V[:, 1]))
        return self._combine(
            linear=np.einsum("rs->r", w),
            sums=np.einsum("rsf->rf", V),
            squares=np.einsum("rsf,rsf->r", V, V),
        )

    def score_each(self, a: Floats | float, p: Floats, columns: Ints | None = None) -> Floats:
        """y for a query with each column j, or each of `columns`, set to 1 in turn.

            y_j = w0 + a + w_j + p . v_j

        `a` is the query's own y less w0, and p: (rank,) is its sum of x v. That gives (columns,).
        For many queries, a: (queries, 1) and p: (queries, rank) give (queries, columns).
        """
        w = self.w if columns is None else self.w.take(columns)
        V = self.V if columns is None else self.V.take(columns, axis=0)
        scores: Floats = p.dot(V.T)
        scores += w
        shift = self.w0 + a
        # A ranking model's shift is 0, and to add it would cost a pass over the catalogue.
        if isinstance(shift, np.ndarray) or shift != 0:
            scores += shift
        return scores

    def rescaled(self, scale: float, shift: float) -> "FM":
        """The FM that scores scale * y + shift."""
        return FM(self.w0 * scale + shift, self.w * scale, self.V * scale**0.5)

    def _combine(self, linear: Floats, sums: Floats, squares: Floats) -> Floats:
        """y from linear: (rows,) = sum w x, sums: (rows, rank) = sum x v, and sum |x v|^2."""
        return np.asarray(self.w0 + linear + 0.5 * (_squared_lengths(sums) - squares))


def _squared_lengths(vectors: Floats) -> Floats:
    return np.asarray(np.vecdot(vectors, vectors))
