"""A training run: read, validate, refit on all rows, publish."""

import time
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cache
from os import PathLike
from typing import Any

from fmrec import __version__
from fmrec.arrays import Floats
from fmrec.errors import FmrecError
from fmrec.model.model import Model
from fmrec.model.ranking import RankingModel
from fmrec.progress import log
from fmrec.reading import naming
from fmrec.recommender import Recommender
from fmrec.solvers.threads import Team, team
from fmrec.store.models import ModelStore
from fmrec.trainer import assembly, dataset, evaluation, holdout, rating_fit, summary
from fmrec.trainer.dataset import Dataset
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import popularity, recipes
from fmrec.trainer.ranking.recipes import Recipe
from fmrec.trainer.ranking.training_set import TrainingSet


@dataclass
class Findings:
    """What validation chose and measured."""

    iterations: int | None = None
    recipe: Recipe | None = None
    trend: float | None = None
    metrics: dict[str, Any] | None = None
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)


def train(ratings: Any = None, models: str | PathLike[str] | None = "models", **options: Any) -> Recommender:
    """Train on a path, a MovieLens edition or a data frame; by default, on the bundled sample.

    `options` are those of `fmrec train`. With `models` None, nothing is written.
    """
    chosen = Options.of(options)
    rating_fit.settings_for(chosen, rows=1)
    store = None if models is None else ModelStore(models)
    if store:
        store.root.mkdir(parents=True, exist_ok=True)
    data = dataset.load(ratings, chosen)
    model = fit(data, chosen, describe_source(ratings, chosen))
    if store is None:
        return Recommender(model)
    return Recommender.load(store.root, store.publish(model))


def describe_source(ratings: Any, options: Options) -> dict[str, Any]:
    """Enough to run the same training again."""
    given = {f.name: value for f in fields(options) if (value := getattr(options, f.name)) is not f.default}
    for table in {"items", "users"} & set(given):
        given[table] = naming.source_name(given[table])
    plain = {name: getattr(value, "tolist", lambda v=value: v)() for name, value in given.items()}
    return {
        "data": naming.source_name(ratings),
        "options": {k: v for k, v in plain.items() if k not in ("threads", "cache", "mirror")},
    }


def fit(data: Dataset, options: Options, source: dict[str, Any]) -> Model:
    started, described = time.monotonic(), summary.of(data)
    for line in summary.data_lines(described):
        log.info("%s", line)
    if options.only == "rating" and data.scale is None:
        raise FmrecError("--only rating needs a rating column with at least two different values")
    rates, ranks = data.scale is not None and options.only != "ranking", options.only != "rating"
    options, settings = rating_fit.with_task(options, data), dict[str, Any]()
    with team(options.threads) as threads:
        findings = _validate(data, options, rates, ranks, threads) if options.validate else Findings()
        rating = ranking = None
        if rates:
            fitted = rating_fit.fit(
                data, replace(options, iterations=findings.iterations or options.iterations), label="Rating FM"
            )
            rating, settings["rating"] = fitted.model, fitted.summary
        training_set = TrainingSet.of(data)
        if ranks:
            recipe = findings.recipe or recipes.default(training_set)
            ranking, settings["ranking"] = (
                recipes.fit(training_set, recipe, options.seed, threads, "Ranking FM"),
                recipe.summary,
            )
    items = assembly.catalogue(data, popularity.shares(training_set, findings.trend))
    report = {
        "fmrec": __version__,
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "training_seconds": round(time.monotonic() - started, 1),
        "source": source,
        "data": described | {"fingerprint": data.fingerprint},
        "example": {"user_id": data.users.ids[0], "item_id": items.ids[int(items.counts.argmax())]},
        "settings": settings,
        "metrics": findings.metrics,
        "curves": findings.curves,
    }
    return Model(assembly.users(data), items, data.scale, rating, ranking, report)


def _validate(data: Dataset, options: Options, rates: bool, ranks: bool, threads: Team) -> Findings:
    findings, split = Findings(), holdout.split(data.events, options.seed)
    if split is None:
        log.info("Too few rows to validate on, so the defaults stand")
        return findings
    part, test = data.with_events(data.events.take(split.train)), data.events.take(split.test)
    training_set = TrainingSet.of(part)
    users = assembly.users(data.with_events(data.events.take(~split.test)))
    model = Model(users, assembly.catalogue(part, popularity.shares(training_set, None)), data.scale, None, None, {})

    # A stranger arrives after training, so only the newest rows can say how fast popularity moves.
    strangers = evaluation.ListTest(Recommender(model), data.events.take(split.newest))
    popular = cache(lambda trend: strangers.ndcg(strangers.by(popularity.shares(training_set, trend))))
    findings.trend = recipes.best_of(None, popularity.HALF_LIVES, popular)
    model = replace(model, items=replace(model.items, popularity=popularity.shares(training_set, findings.trend)))

    if rates:
        fitted = rating_fit.fit(part, options, held_out=test, label="Validating the rating FM")
        model, findings.iterations = (replace(model, rating=fitted.model), fitted.summary["iterations"])
        findings.curves["rating"] = [asdict(point) for point in fitted.curve]
    lists = evaluation.ListTest(Recommender(model), test)
    if ranks and lists.user_ids:

        def judge(ranking: RankingModel) -> Floats:
            found = Recommender(replace(model, ranking=ranking)).recommend_many(lists.user_ids)
            return lists.ndcg(numbers for numbers, _ in found)

        findings.recipe, ranking, curve = recipes.choose(
            training_set, judge, options.seed, threads, "Validating the ranking FM"
        )
        model = replace(model, ranking=ranking)
        findings.curves["ranking"] = [{"iteration": at + 1, "ndcg": ndcg} for at, ndcg in enumerate(curve)]
    if model.rating or model.ranking:
        findings.metrics = evaluation.evaluate(Recommender(model), test)
    return findings
