"""Fits a few linear weights so that lists have a high NDCG: LambdaRank (Burges et al. 2006).

With s = x . b, the loss is a logistic one over pairs of a target t and another candidate j:

    L = sum_pairs a_tj log(1 + exp(s_j - s_t)) + ridge / 2 |b - start|^2

A pair's weight a_tj is the change in NDCG@N if the two traded places, so only the head of a list
counts. Those weights add up to 1, and are found again before each Newton step.
"""

from typing import NamedTuple

import numpy as np

from fmrec import metrics
from fmrec.arrays import Bools, Floats, Ints
from fmrec.solvers.threads import spans
from fmrec.trainer.ranking.cases import N

_STEPS = 10
_STEP_SIZE = 0.7  # of a Newton step; the pairs' weights move under it
_LONGEST_STEP = 1.0  # in standard deviations of a feature
_RIVALS = 32  # ranks, spaced ever further apart, that stand for all the other candidates
_LEAST_SPREAD = 0.5  # or a feature that is nearly always zero would escape the ridge
_MOST_TARGETS = 12_000
_QUERIES_AT_ONCE = 200  # so that their pairs stay in the CPU's cache
_PRIOR_QUERIES = 0.3  # the ridge is this over the number of queries


class Candidates(NamedTuple):
    """Some items for each of many queries, padded to one width.

    features: (queries, width, features). present: (queries, width), false for padding.
    gains: (queries, width), zero but for targets. ideal: (queries,), the best DCG possible.
    """

    features: Floats
    present: Bools
    gains: Floats
    ideal: Floats

    def take(self, queries: slice) -> "Candidates":
        return Candidates._make(part[queries] for part in self)

    def order(self, weights: Floats) -> Ints:
        """Each query's candidates, best first: (queries, width)."""
        scores = np.where(self.present, self.features @ weights.astype(np.float32), -np.inf)
        return np.argsort(-scores, axis=1)

    def ndcg(self, weights: Floats) -> Floats:
        """(queries,)."""
        leaders = self.order(weights)[:, :N]
        gains = np.take_along_axis(self.gains, leaders, axis=1)
        return np.asarray(gains @ metrics.discounts(gains.shape[1]) / self.ideal)


class _Sums(NamedTuple):
    """Over some pairs: their a_tj, and the loss's gradient and Hessian under those."""

    weight: float
    gradient: Floats  # (features,)
    hessian: Floats  # (features, features)


def fit(candidates: Candidates, start: Floats) -> Floats:
    """The weights: (features,). A feature that never varies keeps its weight in `start`."""
    answered = np.count_nonzero(candidates.gains.any(axis=1))
    if not answered:
        return start
    every = 1 + int(np.count_nonzero(candidates.gains)) // _MOST_TARGETS
    blocks = [candidates.take(span) for span in spans(len(candidates.ideal), _QUERIES_AT_ONCE)]

    # In units of each feature's spread within a list, so that one ridge suits them all.
    spreads = np.maximum(_spreads(candidates), _LEAST_SPREAD / np.maximum(np.abs(start), 1))
    ridge = _PRIOR_QUERIES / answered
    weights = start.astype(float)
    for _ in range(_STEPS):
        by_block = [_sums(block, weights, every) for block in blocks]
        sums = _Sums._make(map(sum, zip(*by_block, strict=True)))
        total = max(sums.weight, 1e-30)
        gradient = sums.gradient / total / spreads + ridge * (weights - start) * spreads
        hessian = sums.hessian / total / np.outer(spreads, spreads) + ridge * np.eye(len(start))
        step = _STEP_SIZE * np.linalg.solve(hessian, gradient)
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)
        weights -= step / spreads
    return weights


def _sums(candidates: Candidates, weights: Floats, every: int) -> _Sums:
    """Of the pairs of one target in `every`."""
    queries, targets = candidates.gains.nonzero()
    differences, pair_weights = _pairs(candidates, weights, queries[::every], targets[::every])
    margins = (differences @ weights.astype(np.float32)).clip(-30, 30)
    wrong = 1 / (1 + np.exp(margins))  # the chance of the pair's wrong order
    curvatures = pair_weights * wrong * (1 - wrong)
    return _Sums(
        weight=float(pair_weights.sum()),
        gradient=-(pair_weights * wrong) @ differences,
        hessian=(differences.T * curvatures) @ differences,
    )


def _spreads(candidates: Candidates) -> Floats:
    """(features,): the typical difference between two candidates of a query."""
    some = slice(None, None, 1 + len(candidates.ideal) // _QUERIES_AT_ONCE)
    features = candidates.features[some]
    present = candidates.present[some]
    means = features.sum(axis=1) / np.maximum(present.sum(axis=1), 1)[:, None]
    spreads = np.sqrt(((features - means[:, None])[present] ** 2).mean(axis=0))
    return np.asarray(spreads, float)


def _pairs(
    candidates: Candidates, weights: Floats, queries: Ints, targets: Ints
) -> tuple[Floats, Floats]:
    """Each pair's x_t - x_j: (pairs, features), and its a_tj: (pairs,)."""
    width = candidates.present.shape[1]
    order = candidates.order(weights)
    rival_ranks = np.unique(np.geomspace(1, width, _RIVALS).round().astype(int)) - 1
    ranks_stood_for = np.diff(rival_ranks, prepend=-1)
    rivals = order[:, rival_ranks][queries]
    target_ranks = order.argsort(axis=1)[queries, targets]

    discounts = metrics.discounts(width) * (np.arange(width) < N)
    rows = queries[:, None]
    more_gain = candidates.gains[queries, targets][:, None] - candidates.gains[rows, rivals]
    moved = np.abs(discounts[target_ranks][:, None] - discounts[rival_ranks])
    change = np.maximum(more_gain, 0) * moved / candidates.ideal[rows]
    pair_weights = change * ranks_stood_for * candidates.present[rows, rivals]

    counts = pair_weights > 0
    owners, _ = counts.nonzero()
    features = candidates.features
    differences = features[queries, targets][owners] - features[queries[owners], rivals[counts]]
    return differences, pair_weights[counts].astype(np.float32)
