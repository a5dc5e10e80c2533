"""Fits the rating FM and makes it ready to serve."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fmrec import metrics
from fmrec.arrays import Floats, Ints, Sparse
from fmrec.data.feedback import Scale, targets
from fmrec.errors import FmrecError
from fmrec.fm.formula import FM
from fmrec.fm.link import Link
from fmrec.fm.predictor import Predictor
from fmrec.model.layout import Layout
from fmrec.model.metadata import RatingConfig
from fmrec.model.rating import RatingModel
from fmrec.reading.events import Events
from fmrec.solvers import fitting, posterior
from fmrec.solvers.settings import Settings
from fmrec.trainer.data import features
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.options import NamedPenalties, Options
from fmrec.trainer.rating import cold_start, periods, rating_design
from fmrec.trainer.rating.start import RatingStart, share_of_passes

# Defaults, by solver.
_FACTORS = {"mcmc": 30, "als": 14, "sgd": 14, "sgda": 14}
_PASSES = {"mcmc": 200, "als": 30, "sgd": 100, "sgda": 100}
_MOST_ROW_PASSES = 3.2e9  # the default passes fall once rows x passes would exceed this
_FEWEST_PASSES = 0.25  # but never below this share of the usual number

_FIVE_STARS = 4.0  # the width of the scale that penalties and learning rates refer to
_MOST_STEPS = 7  # a scale with more distinct ratings than this is not fitted as ordinal
_MOST_CHAINS = 64
_CURVE_POINTS = 10  # in the learning curve of a solver that does not stop early


@dataclass(frozen=True)
class RatingFit:
    """The model, how it was fitted, and its first chain's learning curve."""

    model: RatingModel
    config: RatingConfig
    curve: list[fitting.Point]


@dataclass(frozen=True)
class Chain:
    """One run of the solver, in the units of the ratings."""

    predictor: Predictor
    layout: Layout
    counts: Ints  # (columns,): each column's number of rows
    config: RatingConfig
    curve: list[fitting.Point]


def with_task(options: Options, dataset: Dataset) -> Options:
    """Settle "auto": ordinal beats regression only on a few steps, such as whole stars."""
    if options.task != "auto" or dataset.events.ratings is None:
        return options
    stepped = options.solver == "mcmc" and len(np.unique(dataset.events.ratings)) <= _MOST_STEPS
    return replace(options, task="ordinal" if stepped else "regression")


def settings_for(options: Options, rows: int, groups: list[str] | None = None) -> Settings:
    """The solver's settings for so many rows, with defaults filled in. Refuses bad options.

    Penalties are given by the names of feature groups, so with no `groups` they are left out.
    """
    most_chains = _MOST_CHAINS if options.solver == "mcmc" else 1
    if not isinstance(options.chains, int) or not 1 <= options.chains <= most_chains:
        raise FmrecError(
            f"chains must be from 1 to {_MOST_CHAINS} for MCMC and 1 otherwise, "
            f"not {options.chains!r}"
        )
    factors = _FACTORS.get(options.solver, _FACTORS["mcmc"])  # `Settings` refuses a wrong solver.
    usual_passes = _PASSES.get(options.solver, _PASSES["mcmc"])
    passes = int(np.clip(_MOST_ROW_PASSES / rows, _FEWEST_PASSES * usual_passes, usual_passes))
    settings = Settings(
        solver=options.solver,
        task="regression" if options.task == "auto" else options.task,
        factors=factors if options.factors is None else options.factors,
        iterations=passes if options.iterations is None else options.iterations,
        learning_rate=options.learning_rate,
        batch_size=options.batch_size,
        init_stdev=options.init_stdev,
        patience=options.patience,
        seed=options.seed,
        threads=options.threads,
    )
    if groups is None:
        return settings
    default_w, default_v = settings.penalties(1)
    return replace(
        settings,
        l2_w=_by_group(options.l2_w, groups, default_w.item()),
        l2_v=_by_group(options.l2_v, groups, default_v.item()),
    )


def fit(
    dataset: Dataset, options: Options, held_out: Events | None = None, label: str | None = None
) -> RatingFit:
    """Fit one chain. `held_out` gives the learning curve, and stops SGD early."""
    return finish(dataset, options, [chain(dataset, options, 0, label, held_out=held_out)])


def chain(
    dataset: Dataset,
    options: Options,
    number: int,
    label: str | None,
    held_out: Events | None = None,
    start: RatingStart | None = None,
) -> Chain:
    """Run the solver once. A run depends only on its arguments, so it may be on any machine."""
    dataset = dataset.with_events(dataset.events.rated())
    ratings = dataset.events.ratings
    if ratings is None or dataset.scale is None:
        raise FmrecError("the rating FM needs a rating column with at least two different values")
    options = with_task(options, dataset)
    units = _Units(options.task, dataset.scale)
    built = rating_design.build(dataset, options)
    counts = np.bincount(built.design.X.indices, minlength=built.design.X.shape[1])

    settings = settings_for(options, len(ratings), built.groups)
    config = _config(settings, built.groups)
    settings = replace(settings, seed=settings.seed + (number << 32))
    first_fm = None
    if start:
        first_fm = units.start_for_solver(start.in_columns_of(built.layout))
        passes = math.ceil(share_of_passes(len(ratings)) * settings.iterations)
        settings = replace(settings, iterations=passes)
    if _is_descent(settings):
        passes_per_point = 1
    else:
        passes_per_point = math.ceil(settings.iterations / _CURVE_POINTS)
        settings = replace(settings, patience=None)

    result = fitting.fit(
        built.design,
        units.targets_for_solver(ratings[built.order]),
        settings,
        error=_held_out_error(held_out, dataset, options, built.layout, counts, units),
        every=passes_per_point,
        label=label,
        start=first_fm,
    )
    if not start:  # Otherwise the passes of a fresh fit are recorded, which a retrain needs.
        config = replace(config, iterations=result.iterations)
    return Chain(units.from_solver(result.predictor), built.layout, counts, config, result.curve)


def finish(dataset: Dataset, options: Options, chains: Sequence[Chain]) -> RatingFit:
    """Merge the chains, and add what serves new users, new items and times."""
    first = chains[0]
    layout = first.layout
    task = first.config.task
    events = dataset.events.rated()
    user_features, item_features = _attributes(dataset, options)

    merged = posterior.merged([each.predictor for each in chains])
    placed = cold_start.place(merged, layout, first.counts, user_features, item_features)
    predictor = placed.predictor
    if options.features == "all" and events.times is not None and events.ratings is not None:
        columns = rating_design.columns(layout, events)
        y = targets(events.ratings, task, dataset.scale)
        predictor, layout = periods.added(predictor, layout, columns, events.times, y)

    # One prior for a user who gives no attributes and, if users have any, one for a user who does.
    feature_sets = [user_features * 0, user_features] if user_features.nnz else [user_features]
    priors = tuple(
        cold_start.user_prior(predictor, layout, events, X, placed.by_user_feature)
        for X in feature_sets
    )
    model = RatingModel(
        task=task,
        layout=layout,
        predictor=predictor,
        user_features=placed.by_user_feature,
        item_features=placed.by_item_feature,
        user_priors=priors,
    )
    return RatingFit(model, replace(first.config, chains=len(chains)), first.curve)


@dataclass(frozen=True)
class _Units:
    """Converts to and from a solver's units. For regression, rating = low + star * its target.

    That way one set of penalties and learning rates suits every scale.
    """

    task: str
    scale: Scale

    @property
    def _star(self) -> float:
        return (self.scale.high - self.scale.low) / _FIVE_STARS

    def targets_for_solver(self, ratings: Floats) -> Floats:
        """(rows,), from ratings: (rows,)."""
        if self.task != "regression":
            return targets(ratings, self.task, self.scale)
        return (ratings - np.float32(self.scale.low)) / np.float32(self._star)

    def start_for_solver(self, fm: FM) -> FM:
        if self.task != "regression":
            return fm
        return fm.rescaled(1 / self._star, -self.scale.low / self._star)

    def from_solver(self, predictor: Predictor) -> Predictor:
        if self.task != "regression":
            return predictor
        link = Link.clipped(self.scale.low, self.scale.high)
        return replace(predictor.rescaled(self._star, self.scale.low), link=link)


def _held_out_error(
    held_out: Events | None,
    dataset: Dataset,
    options: Options,
    layout: Layout,
    counts: Ints,
    units: _Units,
) -> Callable[[Predictor], float] | None:
    """A measure of a solver's predictor as it would be served, if any ratings are held out."""
    rated = held_out.rated() if held_out else None
    if not rated or rated.ratings is None:
        return None
    columns = rating_design.columns(layout, rated)
    truth = targets(rated.ratings, options.task, dataset.scale)
    user_features, item_features = _attributes(dataset, options)

    def error(predictor: Predictor) -> float:
        mean = units.from_solver(predictor)
        served = cold_start.place(mean, layout, counts, user_features, item_features).predictor
        return metrics.error(served.link(served.fm.score_ones(columns)), truth, options.task)

    return error


def _config(settings: Settings, groups: list[str]) -> RatingConfig:
    """The record of those settings that the solver uses, in Python's own types."""
    config = RatingConfig(
        solver=settings.solver,
        task=settings.task,
        factors=int(settings.factors),
        init_stdev=float(settings.init_stdev),
        seed=int(settings.seed),
        iterations=int(settings.iterations),
        groups=tuple(groups),
    )
    if settings.solver != "mcmc":
        config = replace(config, l2_w=_recorded(settings.l2_w), l2_v=_recorded(settings.l2_v))
    if _is_descent(settings):
        config = replace(
            config, learning_rate=float(settings.learning_rate), batch_size=int(settings.batch_size)
        )
    return config


def _recorded(penalty: ArrayLike | None) -> float | tuple[float, ...]:
    values = np.asarray(penalty, float)
    return tuple(values.tolist()) if values.ndim else float(values)


def _is_descent(settings: Settings) -> bool:
    return settings.solver in ("sgd", "sgda")


def _by_group(penalty: NamedPenalties, groups: list[str], default: float) -> float | list[float]:
    """One penalty, or one for each group. In a mapping, the name "" stands for all the rest."""
    if penalty is None:
        return default
    if not isinstance(penalty, Mapping):
        return penalty
    for name in penalty:
        if name and name not in groups:
            raise FmrecError(f"there is no feature group {name!r}; there are {', '.join(groups)}")
    for_the_rest = penalty.get("", default)
    return [penalty.get(name, for_the_rest) for name in groups]


def _attributes(dataset: Dataset, options: Options) -> tuple[Sparse, Sparse]:
    """(users, user features) and (items, item features). Only "all" has any features."""
    user_features = features.attributes(dataset.users)
    item_features = features.attributes(dataset.items)
    if options.features == "all":
        return user_features, item_features
    return user_features[:, :0], item_features[:, :0]
