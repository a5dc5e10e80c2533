"""Fits on part of the data, to choose settings and to measure."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial

import numpy as np

from fmrec.arrays import Bools, Floats, Ints
from fmrec.data.history import Histories
from fmrec.model.metadata import (
    Curves,
    Metrics,
    RankingConfig,
    RankingPoint,
    RatingPoint,
)
from fmrec.model.model import Model
from fmrec.model.ranking import RankingModel
from fmrec.model.rating import RatingModel
from fmrec.model.scorers.rating import RatingScorer
from fmrec.progress import log
from fmrec.reading.events import Events
from fmrec.recommender import Recommender
from fmrec.solvers.threads import worker_pool
from fmrec.trainer import jobs
from fmrec.trainer.data import assembly, habits
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.evaluation import holdout, measures
from fmrec.trainer.evaluation.list_test import ListTest
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import cases, new_items, popularity, ranking_fit
from fmrec.trainer.ranking.cases import Case
from fmrec.trainer.ranking.choosing import best_of
from fmrec.trainer.ranking.training_set import TrainingSet
from fmrec.trainer.rating import rating_fit
from fmrec.trainer.rating.start import RatingStart

Measure = Callable[[], Metrics | None]

_MCMC_SHARE = 0.2  # of the default sweeps: MCMC has nothing to choose, and is only measured
_MOST_LEFT_OUT = 0.75  # of the test rows; a curve on fewer than the rest would stop SGD by chance


@dataclass
class ValidationResult:
    """What validation chose. None leaves a choice to its default.

    The fit on all rows carries on from `rating`, and from the ranking FM's `vectors`.
    """

    iterations: int | None = None
    rating: RatingStart | None = None
    config: RankingConfig | None = None
    vectors: RankingModel | None = None
    trend: float | None = None
    curves: Curves = field(default_factory=Curves)


def validate(whole: Model, data: Dataset, options: Options) -> tuple[ValidationResult, Measure]:
    """What was chosen, and how to measure it. `whole` has the users and items of all the data."""
    rates = options.wants_rating_fm and data.has_varied_ratings
    carries_on = options.solver == "mcmc" and options.iterations is None and options.chains == 1
    if rates:  # A sample gets the passes that all the data would.
        passes = rating_fit.settings_for(options, len(data.events.rated())).iterations
        options = replace(options, iterations=int(_MCMC_SHARE * passes) if carries_on else passes)
    data = holdout.sample(data, options.seed)
    split = holdout.split(data.events, whole.metadata.settings.habits, options.seed)
    if split is None:
        log.info("Too few rows to validate on, so the defaults stand")
        return ValidationResult(), _nothing
    train = data.with_events(data.events.take(split.train))
    test = data.events.take(split.test)
    training_set = TrainingSet.of(train)

    users = assembly.users(data.with_events(data.events.take(split.history)))
    items = replace(whole.items, counts=training_set.counts)
    model = replace(whole, users=users, items=items)
    result = ValidationResult()
    result.trend = _choose_trend(model, training_set, data.events.take(split.newest))
    items = replace(items, popularity=popularity.shares(training_set, result.trend))
    model = replace(model, items=items)

    work: dict[str, jobs.Work] = {}
    if options.wants_ranking_fm:
        of_lists = cases.of_lists(model, test, split.by_date)
        of_baskets = _basket_cases(model, data, split, options.seed)
        if of_lists:
            work["ranking"] = partial(
                _choose_ranking, model, training_set, of_lists, of_baskets, options
            )
    if rates and train.has_varied_ratings:
        curve_rows = _for_the_curve(test, _has_later_rows(model, train))
        work["rating"] = partial(
            rating_fit.fit, train, options, curve_rows, "Validating the rating FM"
        )
    done = jobs.run(work, options, train)

    if "rating" in done:
        fitted = done["rating"]
        predictor = replace(fitted.model.predictor, draws=())  # They are large, and not measured.
        model = replace(model, rating=replace(fitted.model, predictor=predictor))
        if carries_on:
            result.rating = RatingStart.of(
                fitted.model, users=np.arange(len(users.ids)), items=np.arange(len(items.ids))
            )
        if options.solver.startswith("sgd"):
            result.iterations = fitted.config.iterations
        result.curves = Curves(tuple(RatingPoint(**asdict(point)) for point in fitted.curve))
    if "ranking" in done:
        result.config, result.vectors, ranking, ndcgs = done["ranking"]
        model = replace(model, ranking=ranking)
        points = tuple(RankingPoint(epoch, ndcg) for epoch, ndcg in enumerate(ndcgs, start=1))
        result.curves = replace(result.curves, ranking=points)
    if not model.has_fm:
        return result, _nothing
    # An item that only the sampling left with no events is not a new one.
    is_sampled_away = (data.item_counts == 0) & (whole.items.counts > 0)
    is_new = (training_set.counts == 0) & ~is_sampled_away
    return result, partial(_measured, model, train, test, np.flatnonzero(is_new))


def _measured(model: Model, train: Dataset, test: Events, new: Ints) -> Metrics:
    """As the FMs would be served. new: the items that are to be placed."""
    if model.rating:
        tested = np.unique(test.users.numbers)
        changed = tested[_has_later_rows(model, train)[tested]]
        rating = _folded_in(model, model.rating, train.events.histories(), changed)
        model = replace(model, rating=rating)
    if model.ranking:
        model = replace(model, ranking=new_items.placed(model.ranking, train, new))
    return measures.evaluate(Recommender(model), test)


def _nothing() -> None:
    """What there is to measure where no FM was validated."""


def _choose_trend(model: Model, training_set: TrainingSet, newest: Events) -> float | None:
    """A stranger arrives after training, so only the newest rows say how fast popularity moves."""
    list_test = ListTest(Recommender(model), newest)

    @cache
    def judged(trend: float | None) -> Floats:
        shares = popularity.shares(training_set, trend)
        return list_test.ndcg(lambda _: shares.copy())

    return best_of(None, popularity.HALF_LIVES, judged)


def _has_later_rows(model: Model, train: Dataset) -> Bools:
    """(users,): whether each one's history has rows that were not trained on."""
    return np.diff(model.users.histories.starts) > np.diff(train.events.starts())


def _for_the_curve(test: Events, has_later_rows: Bools) -> Events:
    """The learning curve cannot fold a user's later rows in, so it leaves such users out."""
    left_out = has_later_rows[test.users.numbers]
    return test if left_out.mean() > _MOST_LEFT_OUT else test.take(~left_out)


def _folded_in(model: Model, rating: RatingModel, trained: Histories, users: Ints) -> RatingModel:
    """The rating FM with those users as the service would have them, with their later ratings."""
    as_trained = replace(model.users, histories=trained)
    scorer = RatingScorer.of(replace(model, users=as_trained), rating)
    fm = rating.predictor.fm
    fm = replace(fm, w=fm.w.copy(), V=fm.V.copy())
    for user in users.tolist():
        vector = scorer.vector(as_trained.query(user).with_history(model.users.histories[user]))
        fm.w[user] = vector[0]
        fm.V[user] = vector[1:]
    return replace(rating, predictor=replace(rating.predictor, fm=fm))


def _choose_ranking(
    model: Model,
    training_set: TrainingSet,
    of_lists: list[Case],
    of_baskets: list[Case],
    options: Options,
) -> ranking_fit.Chosen:
    with worker_pool(options.threads) as pool:
        return ranking_fit.choose(model, training_set, of_lists, of_baskets, options.seed, pool)


def _basket_cases(model: Model, data: Dataset, split: holdout.Holdout, seed: int) -> list[Case]:
    """From the orders that were held out whole."""
    if not model.metadata.settings.habits.baskets:
        return []
    orders = habits.order_numbers(data.events.histories())
    later = ~np.isin(orders, orders[split.train])
    earlier = replace(model.users, histories=data.events.take(split.train).histories())
    return cases.of_baskets(model, earlier, data.events.take(later), orders[later], seed)
