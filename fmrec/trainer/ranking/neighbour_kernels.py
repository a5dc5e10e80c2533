"""The loops that build tables of item pairs. Each fills a block of rows, padded with zeros."""

from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.solvers.jit import kernel, step


class Runs(NamedTuple):
    """Events in runs, such as a user's or an order's. Only events of one run are paired.

    items, runs, strengths: (events,). run_starts: (runs + 1,).
    by_item: (events,), the positions of item 0's events, then item 1's. item_starts: (items + 1,).
    """

    items: Ints
    runs: Ints
    strengths: Floats
    run_starts: Ints
    by_item: Ints
    item_starts: Ints


class Padded(NamedTuple):
    """Each row's items and weights, strongest first. Both are (rows, width)."""

    items: Ints
    weights: Floats


@kernel
def count_pairs(
    events: Runs, by_offset: Floats, scales: Floats, first: int, stop: int, table: Padded
) -> None:
    """Fill rows first..stop with the strongest of

        table[i, j] = scales[i] scales[j] sum strengths[a] strengths[b] by_offset[reach + b - a]

    over events a on item i and b on another item j, in one run and at most `reach` apart.
    by_offset: (2 reach + 1,). scales: (items,).
    """
    reach = len(by_offset) // 2
    sums = np.zeros(len(scales), np.float32)
    touched = np.empty(len(scales) + 1, np.int32)
    keys = np.empty(len(scales), np.float32)
    for i in range(first, stop):
        count = 0
        for a in events.by_item[events.item_starts[i] : events.item_starts[i + 1]]:
            run = events.runs[a]
            begin = max(events.run_starts[run], a - reach)
            end = min(events.run_starts[run + 1], a + reach + 1)
            items = events.items[begin:end]
            strengths = events.strengths[begin:end]
            nearness = by_offset[reach + begin - a :]
            strength = events.strengths[a]
            for b in range(len(items)):
                j = np.uint32(items[b])  # An unsigned index needs no test of its sign.
                amount = strength * strengths[b] * nearness[b]
                # Kept only if it is new. A branch would often be mispredicted.
                touched[np.uint32(count)] = j
                count += (sums[j] == 0) & (amount > 0)
                sums[j] += amount
        for n in range(count):
            j = touched[n]
            keys[n] = 0 if j == i else sums[j] * scales[i] * scales[j]
            sums[j] = 0
        _keep_largest(touched[:count], keys[:count], table.items[i], table.weights[i])


@kernel
def prune(starts: Ints, items: Ints, weights: Floats, first: int, stop: int, table: Padded) -> None:
    """Fill rows first..stop with the strongest entries of a CSR matrix's."""
    for i in range(first, stop):
        row = slice(starts[i], starts[i + 1])
        _keep_largest(items[row], weights[row], table.items[i], table.weights[i])


@kernel
def _keep_largest(items: Ints, keys: Floats, kept_items: Ints, kept_keys: Floats) -> None:
    """A heap with the least key at its root takes in each item, and is then sorted in place."""
    for n in range(len(items)):
        if keys[n] > kept_keys[0]:
            _sift(kept_items, kept_keys, len(kept_keys), items[n], keys[n])
    for size in range(len(kept_keys) - 1, 0, -1):
        item = kept_items[size]
        key = kept_keys[size]
        kept_items[size] = kept_items[0]
        kept_keys[size] = kept_keys[0]
        _sift(kept_items, kept_keys, size, item, key)


@step
def _sift(items: Ints, keys: Floats, size: int, item: int, key: float) -> None:
    """Put an entry in place of the root of the heap items[:size], keys[:size]."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += 1 if keys[child + 1] < keys[child] else 0
        if keys[child] >= key:
            break
        items[at] = items[child]
        keys[at] = keys[child]
        at = child
    items[at] = item
    keys[at] = key


@kernel
def regress_on_neighbours(
    gram: Padded, diagonal: Floats, sweeps: int, first: int, stop: int, slopes: Floats
) -> None:
    """For items j in first..stop, the slopes b >= 0 on its nearest neighbours N that minimise

        b' (G[N, N] + diag(diagonal[N])) b - 2 b' G[N, j]

    by coordinate descent. G is `gram`, and is taken as zero where that has no entry.
    diagonal: (items,). slopes: (items, nearest).
    """
    nearest = slopes.shape[1]
    positions = np.full(len(diagonal), nearest, np.int32)  # Other items go to a spare column.
    G = np.empty((nearest, nearest + 1), np.float32)
    for j in range(first, stop):
        count = np.count_nonzero(gram.weights[j, :nearest])
        neighbours = gram.items[j, :count]
        for n in range(count):
            positions[neighbours[n]] = n
        G[:count] = 0
        for n in range(count):
            i = neighbours[n]
            for entry in range(gram.items.shape[1]):
                if gram.weights[i, entry] == 0:  # The rest is padding.
                    break
                G[n, positions[gram.items[i, entry]]] = gram.weights[i, entry]
        for n in range(count):
            positions[neighbours[n]] = nearest
            for m in range(n):
                G[n, m] = G[m, n] = max(G[n, m], G[m, n])

        b = slopes[j]
        for _ in range(sweeps):
            for n in range(count):
                explained = np.float32(0)
                for m in range(count):
                    explained += G[n, m] * b[m]
                b[n] = max(0, (gram.weights[j, n] - explained) / diagonal[neighbours[n]])
