"""The ranking FM for unordered events: a squared loss over all users and items, in closed form.

A is the users-by-items matrix, scaled down by both degrees. The loss, and with A'A = V diag(s) V'
its minimum, are

    L = |A - A B|^2 + l |B|^2,    B = V diag(s / (s + l)) V'

Cut to the leading directions, B is an FM between a history and an item. A randomised SVD (Halko,
Martinsson and Tropp 2011) finds them at a cost linear in the events.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fmrec.arrays import Floats, Sparse
from fmrec.data.feedback import HISTORY_WEIGHTS
from fmrec.fm.formula import FM
from fmrec.model.ranking import GAPS, RankingModel
from fmrec.solvers.threads import WorkerPool, spans
from fmrec.trainer.data import features
from fmrec.trainer.ranking.training_set import TrainingSet
from fmrec.trainer.rating import cold_start

WINDOW = 10_000  # a query holds at most this many of the latest events
_SMALLEST_ENTRY = 0.25  # in A, even a dislike shows some interest
_DEGREE_POWER = 0.35  # A's rows and columns are divided by their degrees to this power
_EXTRA_USERS = 3  # added to an item's degree there, so that rare items are not blown up
_ATTRIBUTES_WORTH = 3  # a user's attributes count as this many events

_TYPICAL_EVENTS = 64  # sampled to set the scale of the scores
_PRODUCT_PIECES = 16  # tasks that a matrix product is cut into
_TINY = 1e-9  # keeps divisors above zero


class Effort(NamedTuple):
    """How much is spent on the factorisation."""

    rank: int  # directions kept, where the data has that many
    spare: int  # directions searched beyond those, which makes the kept ones more exact
    power_steps: int  # multiplications by A'A


THOROUGH = Effort(rank=128, spare=32, power_steps=6)
ROUGH = Effort(rank=32, spare=0, power_steps=2)


class Spectral:
    """The factorisation, which is the slow part. `model` then serves any ridge and damping."""

    def __init__(
        self, data: TrainingSet, seed: int, pool: WorkerPool, effort: Effort = THOROUGH
    ) -> None:
        A = _interactions(data)
        self._data = data
        self._rank = effort.rank
        self._item_degrees = np.bincount(A.indices, minlength=A.shape[1]).astype(np.float32)
        self._item_scales = (self._item_degrees + _EXTRA_USERS) ** -_DEGREE_POWER

        user_degrees = np.diff(A.indptr)
        user_scales = (user_degrees + np.float32(1)) ** -_DEGREE_POWER
        A.data *= self._item_scales[A.indices]
        A.data *= np.repeat(user_scales, user_degrees)
        self._s, self._V = _leading_directions(A, effort, np.random.default_rng(seed), pool)

    def model(self, ridge: float, damping: float) -> RankingModel:
        """`ridge` is l in units of a middling s. The power `damping` holds popular items back."""
        data = self._data
        E, C = self._item_vectors(ridge, damping)
        item_count, rank = E.shape

        # Items with no events are placed by their attributes.
        seen = data.counts > 0
        seen_features = data.item_features[seen]
        feature_C = cold_start.regress(seen_features, C[seen])[:-1]
        feature_E = cold_start.regress(seen_features, E[seen])[:-1]
        unseen_features = data.item_features[~seen]
        C[~seen] = unseen_features @ feature_C
        E[~seen] = unseen_features @ feature_E

        # Only an event's taste matters: all gaps and lags have the same gate.
        gate_shape = (GAPS, len(HISTORY_WEIGHTS), 1, rank)
        return RankingModel(
            fm=FM(0.0, np.zeros(item_count, np.float32), np.ascontiguousarray(C)),
            history=np.ascontiguousarray(E),
            gates=np.broadcast_to(HISTORY_WEIGHTS[:, None, None], gate_shape).copy(),
            window=WINDOW,
            boosts=np.ones(1, np.float32),
            constant=np.zeros(rank, np.float32),
            user_features=_user_feature_vectors(data, E),
            item_features=np.hstack([feature_C, feature_E]),
            new_item_weight=0.0,
        )

    def _item_vectors(self, ridge: float, damping: float) -> tuple[Floats, Floats]:
        """E as a past event and C as a candidate, both (items, rank). E C' is B, unscaled."""
        s = self._s
        # Where directions were cut off, the last one kept stands for the noise under them all.
        signal = s - s[-1] if len(s) == self._rank else s
        penalty = ridge * signal[len(s) // 3]
        # Half of the shrinkage goes to each side, so that weak directions do not blur C's cosines.
        V = self._V * np.sqrt(signal / (signal + penalty + _TINY))
        E = V * self._item_scales[:, None]
        held_back = (self._item_degrees + 1) ** -damping
        C = V * (held_back / self._item_scales)[:, None]

        # In units where the best candidate after one typical event scores about 1.
        items = self._data.items
        sample = items[:: 1 + len(items) // _TYPICAL_EVENTS]
        best_scores = (E[sample] @ C.T).max(axis=1)
        C /= best_scores.mean() + np.float32(_TINY)
        return E, C


def _interactions(data: TrainingSet) -> Sparse:
    """(users, items): the summed weights of a user's events with an item."""
    weights = np.maximum(HISTORY_WEIGHTS[data.tastes], _SMALLEST_ENTRY)
    # By columns, duplicates are adjacent with no sort.
    A = features.csr(weights, data.items, data.starts, width=len(data.counts)).tocsc()
    A.sum_duplicates()
    # Repeats count, but less and less.
    A.data = np.minimum(A.data, 1 + np.log(A.data).clip(0) / 2)
    return A.tocsr()


def _leading_directions(
    A: Sparse, effort: Effort, rng: np.random.Generator, pool: WorkerPool
) -> tuple[Floats, Floats]:
    """The largest eigenvalues s: (rank,) of A'A, descending, and their vectors V: (items, rank)."""
    transposed = A.T.tocsr()
    width = min(effort.rank + effort.spare, *A.shape)
    basis = rng.standard_normal((A.shape[1], width), np.float32)
    for step in range(1, effort.power_steps + 1):
        basis = _product(transposed, _product(A, basis, pool), pool)
        if step < effort.power_steps:
            # So far the columns need only be kept apart, which LU does in a third of QR's time.
            basis = linalg.lu(basis, permute_l=True)[0]
        else:
            basis = linalg.qr(basis, mode="economic")[0]

    projected = _product(A, basis, pool)
    ascending, rotation = np.linalg.eigh(projected.T @ projected)
    s = ascending[::-1][: effort.rank].clip(_TINY)
    V = basis @ rotation[:, ::-1][:, : effort.rank]
    return s, V


def _product(matrix: Sparse, dense: Floats, pool: WorkerPool) -> Floats:
    """matrix: (m, n) times dense: (n, k), on the pool's threads."""
    dense = np.ascontiguousarray(dense)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)

    def fill(rows: slice) -> None:
        product[rows] = matrix[rows] @ dense

    pieces = spans(len(product), 1 + len(product) // _PRODUCT_PIECES)
    pool.run([partial(fill, rows) for rows in pieces])
    return product


def _user_feature_vectors(data: TrainingSet, E: Floats) -> Floats:
    """(user features, rank): a user's mean event, regressed on attributes. E: (items, rank)."""
    X = data.user_features
    if not X.shape[1]:
        return np.zeros((0, E.shape[1]), np.float32)
    lengths = np.diff(data.starts)
    active = lengths > 0
    histories = features.csr(HISTORY_WEIGHTS[data.tastes], data.items, data.starts, width=len(E))
    mean_events = (histories @ E)[active] / lengths[active, None].astype(np.float32)

    regression = _ATTRIBUTES_WORTH * cold_start.regress(X[active], mean_events)
    vectors = regression[:-1]
    intercept = regression[-1]
    # The intercept goes to those who have attributes, shared out over a typical user's features.
    vectors += intercept * X.shape[0] / max(X.sum(), 1)
    return vectors
