"""The loop of one SGD epoch, on arrays laid out as `layout` describes. `sgd` has the formulas.

Inner loops index with np.uintp, which spares Numba a check for negative indices.
"""

from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.solvers.jit import kernel, step
from fmrec.solvers.layout import Compressed
from fmrec.solvers.scoring import row_score
from fmrec.solvers.simd import LANES, Vector, load, positive, splat, store


class State(NamedTuple):
    """The parameters and penalties that an epoch changes, and its working space."""

    theta: Floats  # (columns, width)
    groups: Ints  # (columns,) each column's row of `penalty`
    penalty: Floats  # (groups, width)
    rates: Floats  # (1, width) each slot's learning rate
    is_factor: Floats  # (1, width) 1 in the slots of v
    is_weight: Floats  # (1, width) 1 in the slot of w, if weights are fitted
    sums: Floats  # (1, width) the current row's sum of x theta


class Rule(NamedTuple):
    """The settings that a step follows."""

    rate_w0: np.float32
    batch_size: int
    logistic: bool
    intercept: bool
    l2_w0: np.float32


@step
def _slope(
    r: int, X: Compressed, target: float, w0: float, state: State, logistic: bool, width: int
) -> np.float32:
    """g, the derivative of row r's loss by its score. It leaves the row's `state.sums`."""
    predicted = np.float32(row_score(r, X, state.theta, state.is_factor, state.sums, width) + w0)
    if logistic:
        predicted = np.float32(1) / (np.float32(1) + np.exp(-predicted))
    return np.float32(predicted - target)


@step
def _h(x: float, j: int, t: int, state: State) -> Vector:
    """The score's derivative by column j's slots from t: x for w, and x (sums - x v) for v."""
    others = load(state.sums, 0, t) - splat(x) * load(state.theta, j, t)
    return splat(x) * (load(state.is_factor, 0, t) * others + load(state.is_weight, 0, t))


@step
def _dev(j: int, t: int, theta: Floats, prior: Floats | None) -> Vector:
    """Column j's slots from t, less their prior mean."""
    if prior is None:
        return load(theta, j, t)
    return load(theta, j, t) - load(prior, j, t)


@step
def _apply_batch(
    rows: Ints, X: Compressed, theta: Floats, changes: Floats, visits: Ints, width: int
) -> None:
    """theta -= changes / visits for each column in the batch's `rows`, and clear both."""
    for r in rows:
        for n in range(X.indptr[r], X.indptr[r + 1]):
            j = X.indices[n]
            if visits[j] == 0:  # an earlier row has dealt with it
                continue
            for t in range(0, width, LANES):
                mean_change = load(changes, j, t) / splat(visits[j])
                store(theta, j, t, load(theta, j, t) - mean_change)
                store(changes, j, t, splat(0.0))
            visits[j] = 0


@step
def _tune_penalties(
    r: int, g: float, X: Compressed, state: State, prior: Floats | None, width: int
) -> None:
    """SGDA's step on guide row r: penalty <- max(0, penalty + rate^2 g h dev).

    A step moves theta by -rate penalty dev, so the row's loss has the slope -rate g h dev in it.
    """
    for n in range(X.indptr[r], X.indptr[r + np.uintp(1)]):
        j = np.uintp(X.indices[n])
        group = state.groups[j]
        for t in range(0, width, LANES):
            descent = splat(g) * _h(X.values[n], j, t, state) * _dev(j, t, state.theta, prior)
            rate = load(state.rates, 0, t)
            tuned = load(state.penalty, group, t) + rate * rate * descent
            store(state.penalty, group, t, positive(tuned))


@step
def _descend(
    r: int,
    g: float,
    X: Compressed,
    state: State,
    prior: Floats | None,
    changes: Floats | None,
    visits: Ints,
    width: int,
) -> None:
    """Take rate (g h + penalty dev) from each column in row r, or add it to a batch's `changes`."""
    theta = state.theta
    for n in range(np.uintp(X.indptr[r]), np.uintp(X.indptr[r + np.uintp(1)])):
        j = np.uintp(X.indices[n])
        for t in range(0, width, LANES):
            pull = load(state.penalty, state.groups[j], t) * _dev(j, t, theta, prior)
            change = load(state.rates, 0, t) * (splat(g) * _h(X.values[n], j, t, state) + pull)
            if changes is None:
                store(theta, j, t, load(theta, j, t) - change)
            else:
                store(changes, j, t, load(changes, j, t) + change)
        if changes is not None:
            visits[j] += 1


@kernel
def epoch(
    order: Ints,
    guide: Ints,
    X: Compressed,
    y: Floats,
    w0: np.float32,
    state: State,
    prior: Floats | None,
    changes: Floats | None,
    visits: Ints,
    rule: Rule,
    vectors: tuple[int, ...],
) -> tuple[float, float]:
    """One pass over the rows in `order`. Returns the new w0 and the mean of g^2.

        order: (fitted rows,) and guide: (guide rows,), row numbers of X, which is by row
        y: (rows,)
        prior: (columns, width), the prior means; None if they are all zero
        changes: (columns, width), zeros to gather a batch in; None if each row is a step
        visits: (columns,), zeros to count a batch's rows in

    Numba compiles a leaner loop for an argument that is None, so those two are not in `state`.
    `vectors` is explained at `parameters.Block`.
    """
    width = len(vectors) * LANES
    batch_size = 1 if changes is None else rule.batch_size
    squares = 0.0
    for first in range(0, len(order), batch_size):
        last = min(first + batch_size, len(order))
        w0_slope = np.float32(0)
        for at in range(np.uintp(first), np.uintp(last)):
            r = np.uintp(order[at])
            g = _slope(r, X, y[r], w0, state, rule.logistic, width)
            _descend(r, g, X, state, prior, changes, visits, width)
            w0_slope += g
            squares += g * g
        if changes is not None:
            _apply_batch(order[first:last], X, state.theta, changes, visits, width)
            w0_slope /= np.float32(last - first)
        if rule.intercept:
            w0 -= rule.rate_w0 * (w0_slope + rule.l2_w0 * w0)

        if len(guide) > 0:
            for turn in range(first, last):
                r = np.uintp(guide[turn % len(guide)])
                g = _slope(r, X, y[r], w0, state, rule.logistic, width)
                _tune_penalties(r, g, X, state, prior, width)
    return float(w0), squares / len(order)
