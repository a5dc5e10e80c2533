"""`FM.score` as a kernel, on arrays laid out as `layout` describes.

Inner loops index with np.uintp, which spares Numba a check for negative indices.
"""

import numpy as np

from fmrec.arrays import Floats, Sparse
from fmrec.fm.formula import FM
from fmrec.solvers.jit import kernel, step
from fmrec.solvers.layout import FACTORS, WEIGHT, Compressed
from fmrec.solvers.simd import LANES, load, padded, splat, store, total


def scores(fm: FM, X: Sparse) -> Floats:
    """y: (rows,), in float32, for a canonical X: (rows, columns). Every column has factors."""
    columns, factors = fm.V.shape
    if X.shape[1] != columns:  # Kernels do not check bounds.
        raise ValueError(f"X has {X.shape[1]} columns, and the model {columns}")
    size = FACTORS + factors
    theta = padded(columns, size)
    theta[:, WEIGHT] = fm.w
    theta[:, FACTORS:size] = fm.V
    is_factor = padded(1, size)
    is_factor[:, FACTORS:size] = 1
    y = np.empty(X.shape[0], np.float32)
    by_row = Compressed(X.indptr, X.indices, X.data)
    _score_rows(X=by_row, theta=theta, is_factor=is_factor, sums=padded(1, size), y=y)
    return y + np.float32(fm.w0)


@step
def row_score(
    r: int, X: Compressed, theta: Floats, is_factor: Floats, sums: Floats, width: int
) -> float:
    """Row r's score less w0. It leaves the row's sum of x theta in `sums`.

    theta: (columns, width). is_factor: (1, width), 1 in the slots of v. sums: (1, width).
    """
    begin = np.uintp(X.indptr[r])
    end = np.uintp(X.indptr[r + np.uintp(1)])
    pairs = splat(0.0)
    for t in range(0, width, LANES):
        terms = splat(0.0)
        squares = splat(0.0)
        for n in range(begin, end):
            term = splat(X.values[n]) * load(theta, X.indices[n], t)
            terms = terms + term
            squares = squares + term * term
        store(sums, 0, t, terms)
        pairs = pairs + splat(0.5) * load(is_factor, 0, t) * (terms * terms - squares)
    score: float = total(pairs) + sums[0, WEIGHT]
    return score


@kernel
def _score_rows(X: Compressed, theta: Floats, is_factor: Floats, sums: Floats, y: Floats) -> None:
    for r in range(np.uintp(len(y))):
        y[r] = row_score(r, X, theta, is_factor, sums, theta.shape[1])
