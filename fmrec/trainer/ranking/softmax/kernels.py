"""The loops of the softmax's forward and backward pass. The package's docstring has the formulas.

A step works on the few items that its batch uses. Each has a *slot*: its row in that step's E and C
and in their gradients. Throughout, b is a row of the batch, and f is the first of LANES factors.
"""

from typing import NamedTuple

import numpy as np

from fmrec.arrays import Bools, Floats, Ints, Sparse
from fmrec.model import ranking
from fmrec.solvers.jit import kernel, step
from fmrec.solvers.simd import LANES, load, splat, store, total

NO_SLOT = -1
NO_COLUMN = -1
LARGEST_EXPONENT = 60  # keeps sums of exp(score) within float32

_gap_number = step(ranking.gap_numbers)
_gate_row = step(ranking.gate_rows)


class Events(NamedTuple):
    """All events, by user and time."""

    items: Ints  # (events,)
    tastes: Ints  # (events,)
    times: Ints  # (events,), or empty if the data has none


class Rows(NamedTuple):
    """Training rows. Every array is (rows,)."""

    positions: Ints  # of the first target among the events; the history ends just before it
    begin: Ints  # the position of the user's first event
    end: Ints  # one past the user's last
    lengths: Ints  # how many of the history's latest events the query holds
    x: Floats  # the boost for that length
    timed: Bools  # whether the query may see the events' times

    def take(self, span: slice) -> "Rows":
        """Some of the rows, as views."""
        return Rows._make(column[span] for column in self)


class Attributes(NamedTuple):
    """The items' attribute features, as the arrays of a CSR matrix."""

    starts: Ints  # (items + 1,)
    features: Ints  # (entries,)
    values: Floats  # (entries,)

    @staticmethod
    def of(matrix: Sparse) -> "Attributes":
        """matrix: (items, item features)."""
        return Attributes(starts=matrix.indptr, features=matrix.indices, values=matrix.data)


class Vectors(NamedTuple):
    """The model during one step."""

    slots: Ints  # (items,): NO_SLOT for an item that the batch does not use
    E: Floats  # (slots, rank): as a past event
    C: Floats  # (slots, rank): as a candidate
    gates: Floats  # (gaps * tastes * lags, rank)


class Gradients(NamedTuple):
    """One shard's gradients of the `Vectors`, in the same shapes."""

    dE: Floats
    dC: Floats
    d_gates: Floats


class Terms(NamedTuple):
    """The two factors of each term in the queries' sums. Both are (rows, window), by lag."""

    slots: Ints  # rows of E
    gates: Ints  # rows of the gates


@step
def add_to(matrix: Floats, row: int, f: int, lanes: object) -> None:
    """matrix[row, f : f + LANES] += lanes."""
    store(matrix, row, f, load(matrix, row, f) + lanes)


@kernel
def shuffle_ties(events: Events, tied: Ints, uniform: Floats) -> None:
    """Reorder each run of simultaneous events, by Fisher and Yates's shuffle.

    tied: (events,), how many earlier events are in the same run. uniform: (events,), from 0 to 1.
    """
    items = events.items
    tastes = events.tastes
    for n in range(len(tied)):
        other = n - min(int(uniform[n] * (tied[n] + 1)), tied[n])
        items[n], items[other] = items[other], items[n]
        tastes[n], tastes[other] = tastes[other], tastes[n]


@kernel
def assign_slots(
    events: Events, rows: Rows, window: int, ahead: int, negatives: Ints, slots: Ints, used: Ints
) -> int:
    """Give a slot to each item in the rows' windows and targets, and in negatives: (any,).

    Fills slots: (items,) and its inverse, used: (slots,). Returns how many slots were given.
    """
    count = 0
    for b in range(len(rows.positions)):
        first = max(rows.begin[b], rows.positions[b] - window)
        stop = min(rows.end[b], rows.positions[b] + ahead)
        count = _assign(events.items[first:stop], slots, used, count)
    return int(_assign(negatives, slots, used, count))


@step
def _assign(items: Ints, slots: Ints, used: Ints, count: int) -> int:
    """Give the next slots to those of `items` that have none. Returns the new count."""
    for item in items:
        if slots[item] == NO_SLOT:
            slots[item] = count
            used[count] = item
            count += 1
    return count


@kernel
def compose(
    items: Ints, own: Floats, attributes: Attributes, shared: Floats, E: Floats, C: Floats
) -> None:
    """Fill E and C, both (n, rank), for items: (n,): [E, C - E] = own + attributes @ shared.

    own: (all items, 2 * rank). shared: (item features, 2 * rank).
    """
    rank = E.shape[1]
    for slot in range(len(items)):
        item = items[slot]
        for f in range(0, rank, LANES):
            past = load(own, item, f)
            offset = load(own, item, rank + f)
            for entry in range(attributes.starts[item], attributes.starts[item + 1]):
                feature = attributes.features[entry]
                value = splat(attributes.values[entry])
                past = past + value * load(shared, feature, f)
                offset = offset + value * load(shared, feature, rank + f)
            store(E, slot, f, past)
            store(C, slot, f, past + offset)


@kernel
def add_histories(
    events: Events,
    rows: Rows,
    vectors: Vectors,
    gate_shape: tuple[int, ...],
    terms: Terms,
    Q: Floats,
) -> None:
    """q += x sum_l gates[gap_l, taste_l, l] * E[item_l], for Q: (rows, rank). Fills `terms`."""
    for b in range(len(rows.positions)):
        latest = rows.positions[b] - 1
        length = rows.lengths[b]
        for lag in range(length):
            n = latest - lag
            if rows.timed[b]:
                gap = _gap_number(events.times[latest] - events.times[n])
            else:
                gap = ranking.UNKNOWN_GAP
            terms.gates[b, lag] = _gate_row(gate_shape, gap, events.tastes[n], lag)
            terms.slots[b, lag] = vectors.slots[events.items[n]]

        for f in range(0, Q.shape[1], LANES):
            history = splat(0.0)
            for lag in range(length):
                past = load(vectors.E, terms.slots[b, lag], f)
                gate = load(vectors.gates, terms.gates[b, lag], f)
                history = history + past * gate
            add_to(Q, b, f, splat(rows.x[b]) * history)


@kernel
def mask_seen(
    events: Events, rows: Rows, back: int, ahead: int, negatives: Ints, columns: Ints, terms: Floats
) -> None:
    """Zero the terms of the negatives that are among a row's targets or its last `back` events.

    Lists leave seen items out, so the model should spend nothing on learning to.
    negatives: (blocks, negatives). terms: (blocks, rows, negatives).
    columns: (items,), scratch space that is all NO_COLUMN before and after.
    """
    block_count, block_rows, negative_count = terms.shape
    for block in range(block_count):
        for column in range(negative_count):
            columns[negatives[block, column]] = column
        for row in range(block_rows):
            b = block * block_rows + row
            # Unsigned, so that Numba does not check each index for being negative.
            first = np.uintp(max(rows.begin[b], rows.positions[b] - back))
            stop = np.uintp(min(rows.end[b], rows.positions[b] + ahead))
            for n in range(first, stop):
                column = columns[np.uintp(events.items[n])]
                if column != NO_COLUMN:
                    terms[block, row, column] = 0
        for item in negatives[block]:
            columns[item] = NO_COLUMN


@kernel
def add_rows(matrix: Floats, rows: Ints, values: Floats) -> None:
    """matrix[rows] += values, where rows: (n,) may repeat. values: (n, rank)."""
    for n in range(len(rows)):
        for f in range(0, values.shape[1], LANES):
            add_to(matrix, rows[n], f, load(values, n, f))


@kernel
def add_targets(
    events: Events,
    rows: Rows,
    vectors: Vectors,
    weights: Floats,
    prior: Floats,
    negative_sums: Floats,
    Q: Floats,
    dQ: Floats,
) -> tuple[Floats, Floats]:
    """Complete each row's Z with its targets, and add their part of dq: sum_t slope_t C[t].

    weights: (ahead, tastes), a_t. prior: (items,). negative_sums: (rows,), the negatives' part of
    Z. Q and dQ: (rows, rank). Returns A / Z: (rows,), and the targets' slopes: (rows, ahead).
    """
    scales = np.empty(len(Q), np.float32)
    slopes = np.zeros((len(Q), len(weights)), np.float32)
    odds = np.empty(len(weights), np.float32)
    for b in range(len(Q)):
        position = rows.positions[b]
        target_count = min(len(weights), rows.end[b] - position)

        Z = negative_sums[b]
        A = np.float32(0)
        for t in range(target_count):
            item = events.items[position + t]
            products = splat(0.0)
            for f in range(0, Q.shape[1], LANES):
                products = products + load(Q, b, f) * load(vectors.C, vectors.slots[item], f)
            odds[t] = prior[item] * np.exp(min(total(products), np.float32(LARGEST_EXPONENT)))
            Z += odds[t]
            A += weights[t, events.tastes[position + t]]
        scales[b] = A / (Z + np.float32(1e-30))

        for t in range(target_count):
            slopes[b, t] = odds[t] * scales[b] - weights[t, events.tastes[position + t]]
            slot = vectors.slots[events.items[position + t]]
            for f in range(0, Q.shape[1], LANES):
                add_to(dQ, b, f, splat(slopes[b, t]) * load(vectors.C, slot, f))
    return scales, slopes


@kernel
def add_target_gradients(
    events: Events, rows: Rows, slots: Ints, slopes: Floats, Q: Floats, dC: Floats
) -> None:
    """dC[t] += slope_t q. slots: (items,). slopes: (rows, ahead). Q: (rows, rank)."""
    for b in range(len(Q)):
        position = rows.positions[b]
        for t in range(min(slopes.shape[1], rows.end[b] - position)):
            slot = slots[events.items[position + t]]
            for f in range(0, Q.shape[1], LANES):
                add_to(dC, slot, f, splat(slopes[b, t]) * load(Q, b, f))


@kernel
def add_history_gradients(
    rows: Rows, terms: Terms, vectors: Vectors, dQ: Floats, gradients: Gradients
) -> None:
    """For each term, dE += x dq * gate and d_gate += x dq * E. dQ: (rows, rank)."""
    for b in range(len(dQ)):
        x = splat(rows.x[b])
        for lag in range(rows.lengths[b]):
            slot = terms.slots[b, lag]
            gate = terms.gates[b, lag]
            for f in range(0, dQ.shape[1], LANES):
                d_term = x * load(dQ, b, f)
                add_to(gradients.dE, slot, f, d_term * load(vectors.gates, gate, f))
                add_to(gradients.d_gates, gate, f, d_term * load(vectors.E, slot, f))
