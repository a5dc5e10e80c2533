"""Fits the two FMs: fully, with settings that validation chose, or quickly, with stock ones.

Each function is given the model of the data's users and items, and returns it with FMs.
"""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from fmrec.model.metadata import Metrics, RankingConfig
from fmrec.model.model import Model
from fmrec.model.ranking import RankingModel
from fmrec.solvers.threads import worker_pool
from fmrec.trainer import jobs
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.evaluation import validation
from fmrec.trainer.evaluation.validation import ValidationResult
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import new_items, popularity, quick, ranking_fit, shortcuts
from fmrec.trainer.ranking.training_set import TrainingSet
from fmrec.trainer.rating import rating_fit, visitors
from fmrec.trainer.rating.start import RatingStart
from fmrec.trainer.retrain.warm import Warm

_Jobs = dict[Hashable, jobs.Work]
_Ranking = tuple[RankingModel, RankingConfig]

_QUICK_SHARE = 0.1  # of the rating FM's passes


def fully(model: Model, data: Dataset, options: Options, warm: Warm | None) -> Model:
    """Choose settings on validation rows, or keep `warm`'s, and then carry on with all rows."""
    if warm and not warm.suits(options.task, model.metadata.settings.habits):
        warm = None
    with worker_pool(options.threads):
        # The validated model is measured beside the fits, since measuring can use only one thread.
        work: _Jobs = {}
        if warm:
            validated = _inherited(warm)
        elif options.validate:
            validated, work["metrics"] = validation.validate(model, data, options)
        else:
            validated = ValidationResult()

        model = _with_trend(model, data, validated.trend)
        options = replace(options, iterations=validated.iterations or options.iterations)
        if options.wants_ranking_fm:
            work["ranking"] = partial(_full_ranking, model, data, options, validated)
        work |= _chains(data, options, validated.rating)
        curves = validated.curves
        del validated  # Each job then frees the model that it starts from.
        done = jobs.run(work, options, data)
        metrics: Metrics | None = warm.live.metadata.metrics if warm else done.get("metrics")
        model = _with_fms(model, data, options, done)

    metadata = replace(
        model.metadata, warm=warm.record if warm else None, metrics=metrics, curves=curves
    )
    rating = visitors.left_out(model.rating, model.users) if model.rating else None
    return replace(model, rating=rating, metadata=metadata)


def quickly(model: Model, data: Dataset, options: Options) -> Model:
    """With no validation, the quick ranking FM, and a few passes of any rating FM."""
    work: _Jobs = {}
    if options.wants_ranking_fm:
        work["ranking"] = partial(_quick_ranking, model, data, options)
    if options.wants_rating_fm and data.has_varied_ratings:
        passes = rating_fit.settings_for(options, len(data.events)).iterations
        options = replace(options, iterations=math.ceil(_QUICK_SHARE * passes), chains=1)
        work |= _chains(data, options, start=None)
    with worker_pool(options.threads):
        return _with_fms(model, data, options, jobs.run(work, options, data))


def _inherited(warm: Warm) -> ValidationResult:
    """What the last fresh run chose, and the live model to carry on from."""
    live = warm.live.metadata
    config = live.settings.ranking
    return ValidationResult(
        iterations=live.settings.rating.iterations if live.settings.rating else None,
        config=config,
        rating=warm.rating() if warm.live.rating else None,
        vectors=warm.vectors() if config and config.loss == "softmax" else None,
        trend=live.settings.trend,
        curves=live.curves,
    )


def _chains(data: Dataset, options: Options, start: RatingStart | None) -> _Jobs:
    """The rating FM's, by number, if it is wanted."""
    if not options.wants_rating_fm or not data.has_varied_ratings:
        return {}
    return {
        number: partial(rating_fit.chain, data, options, number, "Rating FM", start=start)
        for number in range(options.chains)
    }


def _full_ranking(
    model: Model, data: Dataset, options: Options, validated: ValidationResult
) -> _Ranking:
    habits = model.metadata.settings.habits
    training_set = TrainingSet.of(data)
    config = validated.config or ranking_fit.default(training_set)
    with worker_pool(options.threads) as pool:
        fitted = ranking_fit.fit(
            training_set, habits, config, options.seed, pool, validated.vectors
        )
        return shortcuts.added(model, new_items.placed(fitted, data)), config


def _quick_ranking(model: Model, data: Dataset, options: Options) -> _Ranking:
    habits = model.metadata.settings.habits
    with worker_pool(options.threads) as pool:
        fitted, config = quick.fit(TrainingSet.of(data), habits, options.seed, pool)
    return new_items.placed(fitted, data), config


def _with_trend(model: Model, data: Dataset, trend: float | None) -> Model:
    if trend is None:
        return model
    items = replace(model.items, popularity=popularity.shares(TrainingSet.of(data), trend))
    return _with_settings(replace(model, items=items), trend=trend)


def _with_fms(model: Model, data: Dataset, options: Options, done: dict[Hashable, Any]) -> Model:
    """From the finished jobs."""
    if "ranking" in done:
        ranking, config = done["ranking"]
        model = _with_settings(replace(model, ranking=ranking), ranking=config)
    # Popped, so that the chains' memory is freed once they are merged.
    chains = [done.pop(number) for number in range(options.chains) if number in done]
    if chains:
        rating = rating_fit.finish(data, options, chains)
        model = _with_settings(replace(model, rating=rating.model), rating=rating.config)
    return model


def _with_settings(model: Model, **settings: Any) -> Model:
    changed = replace(model.metadata.settings, **settings)
    return replace(model, metadata=replace(model.metadata, settings=changed))
