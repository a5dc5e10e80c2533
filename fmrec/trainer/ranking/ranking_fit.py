"""Fits the ranking FM: its vectors, by the loss that does best, and then its signals' weights."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats
from fmrec.model.metadata import Blend, Habits, RankingConfig
from fmrec.model.model import Model
from fmrec.model.ranking import RankingModel
from fmrec.model.scorers.ranking import RankingScorer
from fmrec.progress import progress
from fmrec.solvers.threads import WorkerPool
from fmrec.trainer.evaluation import holdout
from fmrec.trainer.ranking import blending, signal_fit
from fmrec.trainer.ranking.cases import Case, Judge
from fmrec.trainer.ranking.choosing import best_of
from fmrec.trainer.ranking.softmax.trainer import Softmax
from fmrec.trainer.ranking.spectral import Spectral
from fmrec.trainer.ranking.training_set import TrainingSet

_RESUMED_SHARE = 0.25  # of the epochs, for a fit that carries on from another model
_FEWEST_RESUMED = 0.5  # epochs

# When the softmax stops.
_MOST_EPOCHS = 12
_MOST_LONG_EPOCHS = 2
_LONG_EPOCH = 500_000  # events
_LONG_WITH_REVISITS = 100_000  # a user's own items then lead the lists, and vectors add less
_PATIENCE = 2  # it stops after this many epochs that gained too little
_LEAST_GAIN = 1.01  # over the best NDCG before them
_NEAR_ENOUGH = 0.99  # on a plateau the highest point is noise, and the later model is the steadier

# A loss is tuned and blended only if it has this share of the other's NDCG.
_WITHIN_REACH = 0.85
_RIDGES = (0.5, 5.0, 20.0, 80.0)
_DAMPINGS = (0.0, 0.15)


class Chosen(NamedTuple):
    """The best config, vectors to carry on from, their blend, and the softmax's NDCG by epoch."""

    config: RankingConfig
    start: RankingModel | None
    ranking: RankingModel
    curve: list[float]


def default(data: TrainingSet) -> RankingConfig:
    """The config to use without validation: the softmax needs events that have an order."""
    return RankingConfig("softmax" if data.is_ordered else "squared")


def fit(
    data: TrainingSet,
    habits: Habits,
    config: RankingConfig,
    seed: int,
    pool: WorkerPool,
    start: RankingModel | None = None,
) -> RankingModel:
    """Fit as `config` says. The softmax carries on from `start`; the squared loss needs none."""
    blend = config.blend or blending.stock(config.loss, habits)
    signals = signal_fit.build(data, habits, pool)  # First, while there is memory to spare.
    if config.loss == "squared":
        with progress("Ranking FM", 1, "factorisation") as advance:
            vectors = Spectral(data, seed, pool).model(config.ridge, config.damping)
            advance(1)
    else:
        trainer = Softmax(data, seed, pool, start)
        epochs = _epochs_to_resume(data, config) if start else config.epochs
        with progress("Ranking FM", math.ceil(epochs), "epochs") as advance:
            for done in range(math.ceil(epochs)):
                trainer.epoch(share=min(epochs - done, 1))
                advance(1)
        vectors = trainer.model()
        del trainer  # With a large catalogue, it is most of the memory.
    return signal_fit.blended(vectors, signals, blend)


def _epochs_to_resume(data: TrainingSet, config: RankingConfig) -> float:
    """At least as many rows as validation's sample left out."""
    unseen_share = 1 - holdout.sampled_share(len(data.items))
    return max(_RESUMED_SHARE * config.epochs, _FEWEST_RESUMED, unseen_share)


def choose(
    model: Model,
    data: TrainingSet,
    cases: Sequence[Case],
    baskets: Sequence[Case],
    seed: int,
    pool: WorkerPool,
) -> Chosen:
    """`model` has the users and items of the cases. The vectors are judged alone, on new items."""
    habits = model.metadata.settings.habits
    is_long = len(data.items) > (_LONG_WITH_REVISITS if habits.revisits else _LONG_EPOCH)
    signals = signal_fit.build(data, habits, pool)
    finalists, curve = _finalists(data, Judge(model, cases, pool), is_long, seed, pool)
    fits = {}
    for config, vectors in finalists.items():
        scorer = RankingScorer.of(model, replace(vectors, signals=signals))
        fits[config] = blending.for_lists(scorer, cases, config.loss)
    config = max(fits, key=lambda config: _mean(fits[config].ndcg))
    blend = Blend(fits[config].weights)
    if baskets:
        scorer = RankingScorer.of(model, signal_fit.blended(finalists[config], signals, blend))
        blend = replace(blend, basket_weights=blending.for_baskets(scorer, baskets))
    ranking = signal_fit.blended(finalists[config], signals, blend)
    # Where a further epoch did harm, small data is better fitted again from nothing.
    carries_on = config.epochs == len(curve) or is_long
    start = finalists[config] if config.loss == "softmax" and carries_on else None
    return Chosen(replace(config, blend=blend), start, ranking, curve)


def _finalists(
    data: TrainingSet, judge: Judge, is_long: bool, seed: int, pool: WorkerPool
) -> tuple[dict[RankingConfig, RankingModel], list[float]]:
    """The vectors of each loss that is within reach of the other, and the softmax's curve."""
    spectral = Spectral(data, seed, pool)

    @cache
    def judged(config: RankingConfig) -> Floats:
        return judge(spectral.model(config.ridge, config.damping))

    squared = RankingConfig("squared")
    softmax, vectors, curve = _softmax(data, judge, _mean(judged(squared)), is_long, seed, pool)
    finalists = {softmax: vectors}
    if _mean(judged(squared)) >= _WITHIN_REACH * max(curve):
        squared = best_of(squared, [replace(squared, ridge=each) for each in _RIDGES], judged)
        squared = best_of(squared, [replace(squared, damping=each) for each in _DAMPINGS], judged)
        finalists[squared] = spectral.model(squared.ridge, squared.damping)
    if max(curve) < _WITHIN_REACH * _mean(judged(squared)):
        del finalists[softmax]
    return finalists, curve


def _softmax(
    data: TrainingSet, judge: Judge, rival: float, is_long: bool, seed: int, pool: WorkerPool
) -> tuple[RankingConfig, RankingModel, list[float]]:
    """Train until it stops gaining, or cannot catch a `rival` NDCG.

    Returns the kept epoch's config and model, and the curve.
    """
    trainer = Softmax(data, seed, pool)
    most_epochs = _MOST_LONG_EPOCHS if is_long else _MOST_EPOCHS
    curve: list[float] = []
    with progress("Validating the ranking FM", most_epochs, "epochs") as advance:
        for epoch in range(1, most_epochs + 1):
            trainer.epoch()
            advance(1)
            vectors = trainer.model()
            curve.append(_mean(judge(vectors)))
            if curve[-1] >= _NEAR_ENOUGH * max(curve):
                kept = vectors
                kept_epoch = epoch
            if epoch > _PATIENCE and max(curve) <= _LEAST_GAIN * max(curve[:-_PATIENCE]):
                break
            if epoch > 1 and _at_best(curve) < _WITHIN_REACH * rival:
                break
    return RankingConfig("softmax", epochs=kept_epoch), kept, curve


def _at_best(curve: list[float]) -> float:
    """Gains shrink from epoch to epoch, so those to come add up to about twice the last."""
    return max(curve) + 2 * max(curve[-1] - curve[-2], 0)


def _mean(ndcgs: Floats) -> float:
    return float(np.sum(ndcgs) / max(len(ndcgs), 1))
