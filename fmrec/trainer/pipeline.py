"""A training run: read, fit, publish."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from typing import Any

from fmrec import __version__
from fmrec.errors import FmrecError
from fmrec.model.metadata import DataSummary, Metadata, ModelSettings
from fmrec.model.model import Model
from fmrec.progress import log
from fmrec.recommender import Recommender
from fmrec.store.event_log import CONFIGURED, EventLog
from fmrec.store.models import ModelStore
from fmrec.trainer import fits
from fmrec.trainer.data import (
    assembly,
    dataset,
    dataset_choice,
    habits,
    item_columns,
    snapshots,
    summary,
)
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.inputs import Inputs, describe_source, read
from fmrec.trainer.options import Options
from fmrec.trainer.ranking import new_items, popularity
from fmrec.trainer.ranking.training_set import TrainingSet
from fmrec.trainer.rating import rating_fit
from fmrec.trainer.retrain import promotion
from fmrec.trainer.retrain.early import ENOUGH_EVENTS
from fmrec.trainer.retrain.warm import Warm


def train(
    ratings: Any = None,
    models: str | PathLike[str] | None = "models",
    database: str | PathLike[str] | None = CONFIGURED,
    **options: Any,
) -> Recommender:
    """Train on a path, a MovieLens edition, a data frame, or "sample" for the bundled sample.

    With no `ratings`, on the live model's source with its options, or on the sample if there is no
    model. `options` are those of `fmrec train`. The data set's stored ratings and deletions apply.
    With `models` None, nothing is written and no database is read.
    """
    if models is not None:
        return train_and_publish(ratings, models, database, options)
    chosen = _checked(options)
    data = dataset.load(ratings, chosen)
    source = describe_source(ratings, chosen)
    inputs = Inputs.of(data, chosen, source, chosen.dataset or "", event_log=None)
    return Recommender(_unless_faulty(fit(inputs)))


def train_and_publish(
    ratings: Any,
    models: str | PathLike[str],
    database: str | PathLike[str] | None,
    options: Mapping[str, Any],
    provisional: bool = False,
) -> Recommender:
    """As `train`. A `provisional` model takes seconds, and the next retrain replaces it."""
    chosen = _checked(options)
    store = ModelStore(models)
    event_log = None if database is None else EventLog(database)
    store.storage.prepare()
    if event_log:
        dataset_choice.check_database(store, event_log, chosen.dataset)
    inputs = read(ratings, options, store, event_log)
    model = _unless_faulty(fit(inputs, provisional=provisional))
    if event_log:
        dataset_choice.confirm(store, event_log, inputs.name, inputs.source, inputs.options.dataset)
    snapshots.save(store, inputs.name, inputs.source_data)
    version = store.add(model)
    model = store.load(version)  # Only a version that opens may go live.
    store.publish(version)
    return Recommender(model, version, event_log)


def fit(inputs: Inputs, warm: Warm | None = None, provisional: bool = False) -> Model:
    """Find the data's habits, put its users and items in a model, and fit the FMs."""
    started = time.monotonic()
    event_weights = habits.event_weights(inputs.data, inputs.options.event_weights)
    data = replace(inputs.data, event_weights=event_weights)
    settings = ModelSettings(habits=habits.of(data), event_weights=event_weights or None)
    options = rating_fit.with_task(inputs.options, data)
    described = inputs.summarise()
    _log_findings(data, options, described, settings)
    if options.only == "rating" and not data.has_varied_ratings:
        raise FmrecError("--only rating needs a rating column with at least two different values")

    shares = popularity.shares(TrainingSet.of(data), None)
    items = item_columns.added(assembly.catalogue(data, shares), data, inputs.first_seen)
    metadata = Metadata(
        fmrec=__version__,
        source=inputs.source,
        dataset=inputs.name,
        cursor=inputs.cursor,
        data=described,
        settings=settings,
        provisional=provisional,
    )
    model = Model(assembly.users(data), items, data.scale, None, None, metadata)
    if inputs.source.is_empty and len(data.events) < ENOUGH_EVENTS:
        log.info("Lists are by live popularity until there are %s events", ENOUGH_EVENTS)
    elif options.quick or provisional:
        model = fits.quickly(model, data, options)
    else:
        model = fits.fully(model, data, options, warm)

    metadata = replace(
        model.metadata,
        trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        training_seconds=round(time.monotonic() - started, 1),
    )
    return replace(model, metadata=metadata)


def _checked(given: Mapping[str, Any]) -> Options:
    """So that a bad option fails before the data is read."""
    options = Options.of(given)
    rating_fit.settings_for(options, rows=1)
    return options


def _log_findings(
    data: Dataset, options: Options, described: DataSummary, settings: ModelSettings
) -> None:
    lines = [*summary.data_lines(described), *habits.lines(settings.habits, data.event_weights)]
    if options.wants_ranking_fm:
        lines += new_items.lines(data)
    for line in lines:
        log.info("%s", line)


def _unless_faulty(model: Model) -> Model:
    faults = list(promotion.faults(model))
    if faults:
        raise FmrecError(f"the model was not published: {faults[0]}")
    return model
