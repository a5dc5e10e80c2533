"""Learns how much the vectors and each signal count, from queries whose answers were held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.model import top
from fmrec.model.metadata import Blend, Habits
from fmrec.model.scorers.ranking import RankingScorer
from fmrec.model.signals import CONTEXT, OWN, VECTORS, Evidence, Signals
from fmrec.trainer.ranking import lambda_rank
from fmrec.trainer.ranking.cases import Case, ideal_dcg
from fmrec.trainer.ranking.choosing import best_of
from fmrec.trainer.ranking.lambda_rank import Candidates
from fmrec.trainer.ranking.signal_fit import EVENTS

# A query's candidates: its best by each of these, and some at random to show what else might rise.
_BY_VECTORS = 120
_BY_NEIGHBOURS = 80
_BY_OWN_EVENTS = 120
_BY_TREND = 20
_AT_RANDOM = 20

# The weights that stand where there is nothing to learn them from, in units of log odds.
_STOCK = {
    VECTORS: 1.0,
    EVENTS: 1.0,
    "taste.whole": 0.3,
    "next.faded": 0.2,
    "next.last": 0.2,
    "together.last": 0.2,
}
# Where people come back to items, their own lead, and what sells now counts for more than taste.
_STOCK_WITH_REVISITS = _STOCK | {
    VECTORS: 0.3,
    EVENTS: 0.1,
    "trend_0.2": 0.25,
    "trend_0.05": 0.25,
    f"{OWN}.{VECTORS}": -0.2,
}
# These suit either loss, so none is on <p, v>: the squared loss's grows with the history.
STOCK_FOR_OWN = {
    f"{OWN}.at_all": 1.5,
    f"{OWN}.days_45": 0.7,
    f"{OWN}.ever": 0.3,
    f"{OWN}.against": -4.0,
}
# The squared loss's scores are not log odds. A little popularity orders what they say nothing of.
_STOCK_FOR_SQUARED = {VECTORS: 1.0, EVENTS: 0.001}
_MANY_HITS = 500  # queries with a target in their list
_HALVES = (slice(0, None, 2), slice(1, None, 2))  # of the queries
_LEAST_GAIN = 0.02  # of the vectors, against their first weight: similar items are found by them


class Fitted(NamedTuple):
    """Weights by name, and each case's NDCG under them: (cases,)."""

    weights: dict[str, float]
    ndcg: Floats


def stock(loss: str, habits: Habits) -> Blend:
    """The blend for a model that was not validated."""
    if loss != "softmax":
        weights = _STOCK_FOR_SQUARED
    else:
        weights = _STOCK_WITH_REVISITS if habits.revisits else _STOCK
    return Blend(weights | STOCK_FOR_OWN if habits.revisits else dict(weights))


def for_lists(scorer: RankingScorer, cases: Sequence[Case], loss: str) -> Fitted:
    """Every weight. `scorer` has a trainer's vectors, with nothing blended in yet."""
    signals = scorer.ranking.signals
    assert signals
    names = (VECTORS, *signals.item_names, *signals.neighbour_names, *signals.own_names)
    candidates = _candidates(scorer, signals, cases, of_basket=False)
    by_name = stock(loss, signals.habits).weights
    standing = np.array([by_name.get(name, 0) for name in names])
    start = standing.copy()
    if loss != "softmax":
        start[0] = 1 / max(candidates.features[:, :, 0][candidates.present].std(), 1e-6)
        if signals.habits.revisits:  # Unscaled, the vectors would drown the user's own items.
            standing = start

    def fit(some: Candidates) -> Floats:
        fitted = lambda_rank.fit(some, start)
        fitted[0] = max(fitted[0], _LEAST_GAIN * start[0])
        return fitted

    return _best(candidates, names, standing, fit)


def for_baskets(scorer: RankingScorer, cases: Sequence[Case]) -> dict[str, float]:
    """The weights of the correction for an open basket. `scorer` has the blend for lists."""
    signals = scorer.ranking.signals
    assert signals
    names = ("dense", *signals.neighbour_names, *signals.own_names)
    candidates = _candidates(scorer, signals, cases, of_basket=True)
    standing = np.array([1, *(signals.blend.weights.get(name, 0) for name in names[1:])])

    def fit(some: Candidates) -> Floats:
        fitted = lambda_rank.fit(some, standing)
        # The dense scores stay as they are, so the correction is scaled instead.
        fitted[0] = max(fitted[0], _LEAST_GAIN)
        return np.asarray(fitted / fitted[0])

    weights = _best(candidates, names, standing, fit).weights
    del weights["dense"]
    return weights


def _best(
    candidates: Candidates,
    names: Sequence[str],
    standing: Floats,
    fit: Callable[[Candidates], Floats],
) -> Fitted:
    """Fitted weights get the benefit of the doubt only if many queries had a hit to learn from.

    The context's must always gain beyond noise. Each half of the queries judges the weights that
    were fitted to the other half.
    """

    def choices(fitted: Floats) -> list[Floats]:
        return [standing, np.where(np.array(names) == CONTEXT, 0, fitted), fitted]

    ndcgs = np.zeros((3, len(candidates.ideal)))  # (choices, queries)
    for fitted_to, judged in permutations(_HALVES):
        for choice, weights in enumerate(choices(fit(candidates.take(fitted_to)))):
            ndcgs[choice, judged] = candidates.take(judged).ndcg(weights)
    favoured = 1 if np.count_nonzero(ndcgs[0]) >= _MANY_HITS else 0
    chosen = best_of(favoured, [0, 1], ndcgs.__getitem__)
    chosen = best_of(chosen, [2], ndcgs.__getitem__)
    weights = choices(fit(candidates))[chosen] if chosen else standing
    rounded = [float(f"{weight:.4g}") for weight in weights]
    return Fitted(dict(zip(names, rounded, strict=True)), ndcgs[chosen])


def _candidates(
    scorer: RankingScorer, signals: Signals, cases: Sequence[Case], of_basket: bool
) -> Candidates:
    """For a basket, the whole dense score is one feature. Otherwise each of its parts is."""
    width = _BY_VECTORS + _BY_NEIGHBOURS + _BY_TREND + _AT_RANDOM
    if signals.own_names:
        width += _BY_OWN_EVENTS
    dense_count = 1 if of_basket else 1 + len(signals.item_names)
    feature_count = dense_count + len(signals.neighbour_names) + len(signals.own_names)
    features = np.zeros((len(cases), width, feature_count), np.float32)
    present = np.zeros((len(cases), width), bool)
    gains = np.zeros((len(cases), width), np.float32)

    fm = scorer.ranking.fm
    trending = top.largest(signals.item_signals[:, -1].copy(), _BY_TREND)
    rng = np.random.default_rng(0)
    for row, case in enumerate(cases):
        query = replace(case.query, memo={})  # It may hold another model's vector.
        evidence = scorer.evidence(query)
        dense = fm.score_each(0, scorer.vector(query))
        others = np.append(trending, rng.integers(len(dense), size=_AT_RANDOM))
        items = _likely_items(dense, evidence, others, case)
        products = dense[items] - fm.w[items]

        found = features[row, : len(items)]
        if of_basket:
            found[:, 0] = dense[items]
        else:
            found[:, 0] = products
            found[:, 1:dense_count] = signals.item_signals[items]
        found[:, dense_count:] = _sparse_features(signals, evidence, items, dense, fm.w)
        present[row, : len(items)] = True
        at, of_target = _matches(items, case.targets)
        gains[row, at] = case.gains[of_target]
    # A query counts for its best target's gain, so one that led to no purchase counts little.
    ideal = np.array([ideal_dcg(case.gains) / case.gains.max() for case in cases])
    return Candidates(features, present, gains, ideal)


def _likely_items(dense: Floats, evidence: Evidence, others: Ints, case: Case) -> Ints:
    """Ascending. New items and the query's own have quotas apart, so that both are learned."""
    by_vectors = dense.copy()
    by_vectors[case.query.history.items] = top.OUT
    by_neighbours = evidence.by_neighbours.sum(axis=1)
    by_neighbours[evidence.own_rows] = top.OUT
    parts = [
        top.largest(by_vectors, _BY_VECTORS),
        evidence.items[top.largest(by_neighbours, _BY_NEIGHBOURS)],
        others,
    ]
    if evidence.by_own is not None:
        own = top.largest(evidence.by_own.sum(axis=1), _BY_OWN_EVENTS)
        parts.append(evidence.items[evidence.own_rows[own]])
    is_likely = np.zeros(len(dense), bool)
    is_likely[np.concatenate(parts)] = True
    is_likely[case.left_out] = False
    return np.flatnonzero(is_likely)


def _matches(ascending: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The positions in each array of the numbers that both have."""
    positions = ascending.searchsorted(wanted)
    found = np.flatnonzero(ascending.searchsorted(wanted, "right") > positions)
    return positions[found], found


def _sparse_features(
    signals: Signals, evidence: Evidence, items: Ints, dense: Floats, w: Floats
) -> Floats:
    """(items, neighbour names + own names). dense and w: (all items,)."""
    neighbour_count = len(signals.neighbour_names)
    features = np.zeros((len(items), neighbour_count + len(signals.own_names)), np.float32)
    rows, at = _matches(evidence.items, items)
    features[at, :neighbour_count] = evidence.by_neighbours[rows]
    if evidence.by_own is not None:
        own_items = evidence.items[evidence.own_rows]
        own_features = signals.own_features(evidence, dense[own_items] - w[own_items])
        at, rows = _matches(items, own_items)
        features[at, neighbour_count:] = own_features[rows]
    return features
