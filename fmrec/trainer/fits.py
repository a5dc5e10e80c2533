"""Fits the two FMs: fully, with settings that validation chose, or quickly, with stock ones."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial

from fmrec.model.metadata import Curves, Metrics, ModelSettings, RankingConfig, WarmStarts
from fmrec.model.ranking import RankingModel
from fmrec.model.rating import RatingModel
from fmrec.solvers.threads import WorkerPool, worker_pool
from fmrec.trainer import jobs
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.evaluation import validation
from fmrec.trainer.evaluation.validation import ValidationResult
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import new_items, quick, ranking_fit
from fmrec.trainer.ranking.training_set import TrainingSet
from fmrec.trainer.rating import rating_fit
from fmrec.trainer.rating.start import RatingStart
from fmrec.trainer.retrain.warm import Warm

_Ranking = tuple[RankingModel, RankingConfig]
_RankingFit = Callable[[TrainingSet, WorkerPool], _Ranking]

_QUICK_SHARE = 0.1  # of the rating FM's passes


@dataclass(frozen=True)
class Fitted:
    """The FMs, how they were fitted, and what validation measured."""

    settings: ModelSettings
    rating: RatingModel | None = None
    ranking: RankingModel | None = None
    warm: WarmStarts | None = None
    metrics: Metrics | None = None
    curves: Curves = field(default_factory=Curves)


def fully(data: Dataset, options: Options, settings: ModelSettings, warm: Warm | None) -> Fitted:
    """Choose settings on validation rows, or keep `warm`'s, and then carry on with all rows."""
    if warm and not warm.suits(options.task, settings.habits):
        warm = None
    with worker_pool(options.threads):
        validated = _inherited(warm) if warm else _validated(data, options, settings)
        options = replace(options, iterations=validated.iterations or options.iterations)
        fit_ranking = partial(_full_ranking, settings, options.seed, validated)
        fitted = _on_all_rows(data, options, settings, fit_ranking, validated.rating)
    return replace(
        fitted,
        settings=replace(fitted.settings, trend=validated.trend),
        warm=warm.record if warm else None,
        metrics=validated.metrics,
        curves=validated.curves,
    )


def quickly(data: Dataset, options: Options, settings: ModelSettings) -> Fitted:
    """With no validation, the quick ranking FM, and a few passes of any rating FM."""
    if _wants_rating_fm(data, options):
        passes = rating_fit.settings_for(options, len(data.events)).iterations
        options = replace(options, iterations=math.ceil(_QUICK_SHARE * passes), chains=1)
    fit_ranking = partial(_quick_ranking, settings, options.seed)
    with worker_pool(options.threads):
        return _on_all_rows(data, options, settings, fit_ranking, rating_start=None)


def _wants_rating_fm(data: Dataset, options: Options) -> bool:
    return options.wants_rating_fm and data.has_varied_ratings


def _validated(data: Dataset, options: Options, settings: ModelSettings) -> ValidationResult:
    if not options.validate:
        return ValidationResult()
    rates = _wants_rating_fm(data, options)
    return validation.validate(data, options, settings, rates, options.wants_ranking_fm)


def _inherited(warm: Warm) -> ValidationResult:
    """What the last fresh run chose and measured, and the live model to carry on from."""
    live = warm.live.metadata
    config = live.settings.ranking
    return ValidationResult(
        iterations=live.settings.rating.iterations if live.settings.rating else None,
        config=config,
        rating=warm.rating() if warm.live.rating else None,
        vectors=warm.vectors() if config and config.loss == "softmax" else None,
        trend=live.settings.trend,
        metrics=live.metrics,
        curves=live.curves,
    )


def _on_all_rows(
    data: Dataset,
    options: Options,
    settings: ModelSettings,
    fit_ranking: _RankingFit,
    rating_start: RatingStart | None,
) -> Fitted:
    """The ranking FM and each chain of the rating FM are independent, so they run side by side."""
    chains = range(options.chains if _wants_rating_fm(data, options) else 0)
    work: dict[Hashable, jobs.Work] = {}
    if options.wants_ranking_fm:
        work["ranking"] = partial(_with_new_items, fit_ranking, data, options.threads)
    for number in chains:
        work[number] = partial(
            rating_fit.chain, data, options, number, "Rating FM", start=rating_start
        )
    done = jobs.run(work, options, data)

    ranking, ranking_config = done.get("ranking", (None, None))
    settings = replace(settings, ranking=ranking_config)
    if not chains:
        return Fitted(settings, ranking=ranking)
    # Popped, so that the chains' memory is freed once they are merged.
    rating = rating_fit.finish(data, options, [done.pop(number) for number in chains])
    return Fitted(replace(settings, rating=rating.config), rating.model, ranking)


def _with_new_items(fit_ranking: _RankingFit, data: Dataset, threads: int | None) -> _Ranking:
    with worker_pool(threads) as pool:
        model, config = fit_ranking(TrainingSet.of(data), pool)
    return new_items.placed(model, data), config


def _full_ranking(
    settings: ModelSettings,
    seed: int,
    validated: ValidationResult,
    data: TrainingSet,
    pool: WorkerPool,
) -> _Ranking:
    config = validated.config or ranking_fit.default(data)
    return ranking_fit.fit(data, settings.habits, config, seed, pool, validated.vectors), config


def _quick_ranking(
    settings: ModelSettings, seed: int, data: TrainingSet, pool: WorkerPool
) -> _Ranking:
    return quick.fit(data, settings.habits, seed, pool)
