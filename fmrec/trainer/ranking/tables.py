"""Builds the tables of item pairs that the neighbour signals sum over.

Events are paired only within a reach of each other, so a heavy user costs no more for each event
than any other; and a row keeps only its strongest entries, so a bestseller's is no longer.
Counts are divided by the square root of both items' counts, or bestsellers would lead every row.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from fmrec.arrays import Floats, Ints, Sparse
from fmrec.model.neighbours import SparseRows
from fmrec.solvers.threads import WorkerPool, spans
from fmrec.trainer.data import features
from fmrec.trainer.ranking import neighbour_kernels as kernels
from fmrec.trainer.ranking.neighbour_kernels import Padded, Runs
from fmrec.trainer.ranking.training_set import TrainingSet

# Taste: items that the same users have.
_TASTE_REACH = 128  # distinct items of a user
_TASTE_DAMPING = 0.3  # a user's pairs count for their number of items to minus this power
_GRAM_WIDTH = 256  # neighbours whose counts are kept for the regression
_REGRESSORS = 80  # of those, how many an item is regressed on
_RIDGE = 5.0  # in units of an average item's count with itself
_SWEEPS = 6
_SOURCE_DAMPING = 0.3  # a past item counts for its number of users to minus this power
_SHARPNESS = 1.3  # a power on the weights, so that one strong link beats several faint ones
_TASTE_WIDTH = 96

# Nearby: items that a user has within a few events of each other.
_NEARBY_REACH = 12
_ORDERED_REACH = 6  # Where events have an order, the nearest say the most.
_NEARBY_WIDTH = 48
_NEARBY_EVENTS = 64  # of a user's latest: older ones cost time, and do not improve the lists

# Next and previous: items that come one, two or three events later, or earlier.
_BY_STEP = (1, 1 / 2, 1 / 3)
_SEQUENCE_WIDTH = 32

# Together: items in one order, or at one moment.
_ORDER_REACH = 64
_ORDER_DAMPING = 0.5
_TOGETHER_WIDTH = 64

# Context: items that are chosen more or less often in a context than overall.
_CONTEXT_WIDTH = 1000  # the most popular items, there or overall
_CONTEXT_PRIOR = 5  # events' worth of belief that the context makes no difference

_MOST_ENTRIES = 30_000_000  # in a table: a huge catalogue gets narrower rows
_BLOCKS = 32  # tasks that a table's rows are cut into


def taste(data: TrainingSet, pool: WorkerPool) -> SparseRows:
    """Each item is regressed on its nearest neighbours: SLIM (Ning and Karypis 2011), pruned.

    Plain counts say the same thing many times over when a user has many items that are alike.
    """
    by_past_item = _slopes(data, pool).T.tocsr()
    table = _blank(len(data.counts), _TASTE_WIDTH)
    entries = (by_past_item.indptr, by_past_item.indices, by_past_item.data)
    _by_blocks(partial(kernels.prune, *entries, table=table), len(data.counts), pool)
    return _unpadded(table)


def _slopes(data: TrainingSet, pool: WorkerPool) -> Sparse:
    """(predicted items, past items), damped and sharpened."""
    strongest = data.strongest_events
    events = _runs(data, strongest, data.users[strongest], _TASTE_DAMPING)
    users = np.maximum(np.diff(events.item_starts), 1)
    gram = _counted(events, np.ones(2 * _TASTE_REACH + 1), _GRAM_WIDTH, pool)
    with_itself = np.bincount(events.items, events.strengths**2, len(users)) / users
    typical = with_itself.sum() / max(np.count_nonzero(with_itself), 1)
    diagonal = (with_itself + _RIDGE * typical).astype(np.float32)

    slopes = np.zeros_like(gram.weights[:, :_REGRESSORS])
    regress = partial(kernels.regress_on_neighbours, gram, diagonal, _SWEEPS, slopes=slopes)
    _by_blocks(regress, len(users), pool)

    kept = slopes > 0
    past = gram.items[:, :_REGRESSORS][kept]
    dampings = (users**-_SOURCE_DAMPING).astype(np.float32)
    weights = (slopes[kept] * dampings[past]) ** _SHARPNESS
    return features.csr(weights, past, np.append(0, kept.sum(axis=1).cumsum()), width=len(users))


def nearby(data: TrainingSet, pool: WorkerPool) -> SparseRows:
    """A rough `taste` table, in a small part of the time."""
    later_events = data.starts[1:][data.users] - np.arange(1, len(data.items) + 1)
    latest = np.flatnonzero(later_events < _NEARBY_EVENTS)
    events = _runs(data, latest, data.users[latest], _TASTE_DAMPING)
    by_offset = np.ones(2 * _NEARBY_REACH + 1)
    if data.is_ordered:
        by_offset = np.abs(np.arange(-_ORDERED_REACH, _ORDERED_REACH + 1)).clip(1) ** -0.5
    return _unpadded(_counted(events, by_offset, _NEARBY_WIDTH, pool))


def sequence(data: TrainingSet, forward: bool, pool: WorkerPool) -> SparseRows:
    """What comes soon after an item, or soon before it."""
    by_offset = np.array([0] * (len(_BY_STEP) + 1) + list(_BY_STEP))
    events = _runs(data, slice(None), data.users, damping=0)
    table = _counted(events, by_offset if forward else by_offset[::-1], _SEQUENCE_WIDTH, pool)
    return _unpadded(table)


def together(data: TrainingSet, pool: WorkerPool) -> SparseRows:
    """What is in the same order as an item."""
    rows = np.argsort(data.orders, kind="stable")
    events = _runs(data, rows, data.orders[rows], _ORDER_DAMPING)
    return _unpadded(_counted(events, np.ones(2 * _ORDER_REACH + 1), _TOGETHER_WIDTH, pool))


def context(data: TrainingSet, values: Ints, value_count: int) -> SparseRows:
    """A row for each value of one context, of log((count + prior) / (expected + prior)).

    values: (events,), each one's value number, or UNKNOWN.
    """
    known = (values >= 0) & (data.strengths > 0)
    shape = (value_count, len(data.counts))
    counts = sparse.csr_array((data.strengths[known], (values[known], data.items[known])), shape)
    shares = counts.sum(axis=0) / max(counts.sum(), 1)
    width = min(_CONTEXT_WIDTH, max(1, _MOST_ENTRIES // (2 * max(value_count, 1))))
    popular = np.argsort(-shares, kind="stable")[:width]
    rows = []
    for value in range(value_count):
        found = counts[[value]]
        items = np.union1d(popular, found.indices[np.argsort(-found.data, kind="stable")[:width]])
        expected = shares[items] * found.sum()
        lifts = (found[:, items].toarray()[0] + _CONTEXT_PRIOR) / (expected + _CONTEXT_PRIOR)
        rows.append(SparseRows.of(np.array([len(items)]), items, np.log(lifts)))
    return SparseRows.stacked(rows)


def _runs(data: TrainingSet, rows: Ints | slice, labels: Ints, damping: float) -> Runs:
    """Those rows of the events, in runs of equal labels: (rows,). A dislike pairs with nothing."""
    items = data.items[rows]
    is_start = np.append(True, labels[1:] != labels[:-1])
    runs = np.cumsum(is_start, dtype=np.int32) - 1
    run_starts = np.append(np.flatnonzero(is_start), len(items))
    # Both events of a pair bring half of their run's damping.
    run_weights = (np.diff(run_starts) ** (-damping / 2)).astype(np.float32)
    # A transposition is a counting sort, and many times quicker than argsort.
    by_item = features.ones(items[:, None], width=len(data.counts)).tocsc()
    return Runs(
        items=items,
        runs=runs,
        strengths=np.maximum(data.strengths[rows], 0) * run_weights[runs],
        run_starts=run_starts,
        by_item=by_item.indices,
        item_starts=by_item.indptr,
    )


def _counted(events: Runs, by_offset: Floats, width: int, pool: WorkerPool) -> Padded:
    counts = np.diff(events.item_starts)
    table = _blank(len(counts), width)
    count = partial(
        kernels.count_pairs,
        events=events,
        by_offset=by_offset.astype(np.float32),
        scales=(np.maximum(counts, 1) ** -0.5).astype(np.float32),
        table=table,
    )
    _by_blocks(count, len(counts), pool)
    return table


def _blank(item_count: int, width: int) -> Padded:
    shape = (item_count, max(1, min(width, _MOST_ENTRIES // item_count)))
    return Padded(np.zeros(shape, np.int32), np.zeros(shape, np.float32))


def _by_blocks(fill: Callable[..., None], item_count: int, pool: WorkerPool) -> None:
    blocks = spans(item_count, 1 + item_count // _BLOCKS)
    pool.run([partial(fill, first=rows.start, stop=rows.stop) for rows in blocks])


def _unpadded(table: Padded) -> SparseRows:
    """With a mean weight of 1, which is where a signal turns from linear to logarithmic."""
    kept = table.weights > 0
    weights = table.weights[kept]
    weights *= len(weights) / max(weights.sum(), 1e-30)
    return SparseRows.of(kept.sum(axis=1), table.items[kept], weights)
