"""Fits the rating FM and makes it ready to serve."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fmrec.arrays import Floats
from fmrec.errors import FmrecError
from fmrec.link import Link
from fmrec.model.rating import RatingModel
from fmrec.model.scale import targets
from fmrec.predictor import Predictor
from fmrec.reading.events import Events
from fmrec.solvers import fitting
from fmrec.solvers.settings import Settings
from fmrec.trainer import cold_start, features, metrics, periods, rating_design
from fmrec.trainer.dataset import Dataset
from fmrec.trainer.options import Options, Penalty
from fmrec.trainer.warm import SHARE_OF_PASSES, Warm

_FIVE_STARS = 4.0  # the width of the scale that penalties and learning rates refer to
_ROW_SWEEPS = 3.2e9  # the default number of passes falls once rows x passes would exceed this
_MOST_STEPS = 7
_CURVE_POINTS = 20


@dataclass(frozen=True)
class RatingFit:
    model: RatingModel
    summary: dict[str, Any]
    curve: list[fitting.Point]


def with_task(options: Options, dataset: Dataset) -> Options:
    """Ordinal beats regression on a few steps such as whole stars, and loses on finer scales."""
    if options.task != "auto" or dataset.events.ratings is None:
        return options
    stepped = options.solver == "mcmc" and len(np.unique(dataset.events.ratings)) <= _MOST_STEPS
    return replace(options, task="ordinal" if stepped else "regression")


def settings_for(options: Options, rows: int, groups: list[str] | None = None) -> Settings:
    """With no `groups`, this only checks the options."""
    passes = 200 if options.solver == "mcmc" else 30 if options.solver == "als" else 100
    settings = Settings(
        solver=options.solver,
        task="regression" if options.task == "auto" else options.task,
        factors=(30 if options.solver == "mcmc" else 14) if options.factors is None else options.factors,
        iterations=int(np.clip(_ROW_SWEEPS / rows, passes // 4, passes))
        if options.iterations is None
        else options.iterations,
        learning_rate=options.learning_rate,
        batch_size=options.batch_size,
        init_stdev=options.init_stdev,
        patience=options.patience,
        seed=options.seed,
        threads=options.threads,
    )
    if groups is None:
        return settings
    defaults = settings.penalties(1)
    l2_w, l2_v = (_by_group(p, groups, d.item()) for p, d in zip((options.l2_w, options.l2_v), defaults, strict=True))
    return replace(settings, l2_w=l2_w, l2_v=l2_v)


def _by_group(penalty: Penalty, groups: list[str], default: float) -> float | list[float]:
    if not isinstance(penalty, Mapping):
        return default if penalty is None else penalty
    if unknown := [name for name in penalty if name and name not in groups]:
        raise FmrecError(f"there is no feature group {unknown[0]!r}; there are {', '.join(groups)}")
    return [penalty.get(name, penalty.get("", default)) for name in groups]


def fit(
    dataset: Dataset,
    options: Options,
    held_out: Events | None = None,
    label: str | None = None,
    warm: Warm | None = None,
) -> RatingFit:
    """`held_out` gives the learning curve, and stops SGD early."""
    dataset, held_out = dataset.with_events(dataset.events.rated()), held_out and held_out.rated()
    events, scale = dataset.events, dataset.scale
    if events.ratings is None or scale is None:
        raise FmrecError("the rating FM needs a rating column with at least two different values")
    options = with_task(options, dataset)
    built = rating_design.build(dataset, options)
    layout, design = built.layout, built.design
    settings = settings_for(options, len(events), built.groups)
    y = targets(events.ratings, options.task, scale)
    regression = options.task == "regression"
    unit, zero = ((scale.high - scale.low) / _FIVE_STARS, scale.low) if regression else (1.0, 0.0)
    counts = np.bincount(design.X.indices, minlength=design.X.shape[1])
    attributes = [
        features.attributes(each)[:, : None if options.features == "all" else 0]
        for each in (dataset.users, dataset.items)
    ]

    def finish(predictor: Predictor) -> tuple[Predictor, list[Floats]]:
        if regression:
            predictor = replace(predictor.rescaled(unit, zero), link=Link.clipped(scale.low, scale.high))
        return cold_start.place(predictor, layout, counts, attributes)

    error = None
    if held_out and held_out.ratings is not None:
        columns, truth = (rating_design.columns(layout, held_out), targets(held_out.ratings, options.task, scale))

        def error(predictor: Predictor) -> float:
            served, _ = finish(replace(predictor, draws=()))
            return metrics.error(served.link(served.fm.score_ones(columns)), truth, options.task)

    start, iterations = None, settings.iterations
    if warm:
        start = warm.rating(layout).rescaled(1 / unit, -zero / unit)
        settings = replace(settings, iterations=math.ceil(SHARE_OF_PASSES * iterations))
    descent = options.solver.startswith("sgd")
    result = fitting.fit(
        design,
        (y[built.order] - np.float32(zero)) / np.float32(unit),
        settings if descent else replace(settings, patience=None),
        error=error,
        every=1 if descent else -(-settings.iterations // _CURVE_POINTS),
        label=label,
        start=start,
    )
    predictor, (user_features, item_features) = finish(result.predictor)
    groups = built.groups
    del built, design  # the largest arrays of the run
    if options.features == "all" and events.times is not None:
        predictor, layout = periods.added(predictor, layout, rating_design.columns(layout, events), events.times, y)
    known = [attributes[0] * 0, attributes[0]] if attributes[0].nnz else [attributes[0]]
    priors = tuple(cold_start.user_prior(predictor, layout, events, X, user_features) for X in known)
    model = RatingModel(options.task, layout, predictor, user_features, item_features, priors)
    shown = ["solver", "task", "factors", "init_stdev", "seed"]
    shown += ["l2_w", "l2_v"] * (options.solver != "mcmc") + ["learning_rate", "batch_size"] * descent
    summary = {name: np.asarray(getattr(settings, name)).tolist() for name in shown}
    return RatingFit(
        model, summary | {"iterations": iterations if warm else result.iterations, "groups": groups}, result.curve
    )
