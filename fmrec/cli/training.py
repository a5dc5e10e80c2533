"""Commands that read data to train or to measure."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fmrec import configured
from fmrec.cli import options, output, settings
from fmrec.errors import FmrecError

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

    from fmrec.model.metadata import Metadata
    from fmrec.store.models import ModelStore

# A tuned result holds only with these, so `tune` prints any that were fixed beside it.
_TUNED_WITH = (
    "task",
    "features",
    "factors",
    "iterations",
    "learning_rate",
    "batch_size",
    "l2_w",
    "l2_v",
    "init_stdev",
)


@click.command()
@options.data
@click.option(
    "--if-needed",
    is_flag=True,
    help="Only if there is no model, or DATA is not the live model's source.",
)
@options.stores
@options.reading
@options.fitting
def train(data: str | None, if_needed: bool, models: str, database: str, **given: Any) -> None:
    """Train and validate, carry on with all rows, and publish a model.

    DATA is a file, or the many files of one table: a folder, a zip, or a quoted glob such as
    'exports/ratings-*.csv'. It may also be a MovieLens edition's folder, zip or name, such as
    ml-100k or ml-100k/u1.base; `sample` is a bundled sample of MovieLens. The default is the live
    model's source with its options, or the sample if there is no model.
    """
    from fmrec.store.models import ModelStore

    if if_needed:
        store = ModelStore(models)
        store.storage.prepare()
        if not is_needed(store, data, given):
            return
    run(data, models, database, given)


def run(
    data: str | None,
    models: str,
    database: str,
    given: Mapping[str, Any],
    err: bool = False,
    provisional: bool = False,
) -> None:
    """Train, and print the validation metrics: with `err`, to standard error."""
    from fmrec.trainer import pipeline
    from fmrec.trainer.data import summary

    keywords = options.for_training(given)
    recommender = pipeline.train_and_publish(data, models, database, keywords, provisional)
    metrics = recommender.model.metadata.metrics
    if metrics:
        click.echo(f"On {metrics.rows:,} validation rows:", err=err)
        click.echo("\n".join(summary.metric_lines(metrics)), err=err)
    click.echo(f"Published model {recommender.version}", err=err)
    if provisional:
        click.echo("It is provisional: the full model is trained next, and replaces it", err=err)


def is_needed(
    store: "ModelStore", data: str | None, given: Mapping[str, Any], will_retrain: bool = False
) -> bool:
    """Whether there is no model of this source yet. Damage or an outage is left to the service.

    A provisional model counts only if a scheduler `will_retrain` it.
    """
    try:
        pointer = store.pointer()
    except (FmrecError, ConnectionError):
        return False
    if pointer is None:
        return True
    kept = store.all_metadata()
    live = kept.get(pointer.version)
    if live is None:
        return False
    if live.provisional and not will_retrain and not pointer.pinned:
        return True

    # While a version is pinned, any kept one will do: a restart must not undo a rollback.
    candidates = list(kept.values()) if pointer.pinned else [live]
    has_source = any(metadata and _has_source(metadata, data, given) for metadata in candidates)
    may_be_renamed = pointer.pinned and _is_gone(live.source.data)
    if not has_source and not may_be_renamed:
        return True
    if given["dataset"] not in {None, *(metadata.dataset for metadata in candidates if metadata)}:
        return True
    state = "is pinned" if pointer.pinned else "is live already"
    click.echo(f"Model {pointer.version} {state}; `fmrec train` replaces it", err=True)
    return False


def _is_gone(source: str | None) -> bool:
    file = Path(source or "")
    return file.is_absolute() and not file.exists()


def _has_source(metadata: "Metadata", data: str | None, given: Mapping[str, Any]) -> bool:
    """Whether a model was trained on each table that is named: events, items and users."""
    from fmrec.reading.addresses import source_name

    source = metadata.source
    if data and source_name(data) != source.data:
        return False
    for table in ("items", "users"):
        if given[table] and source_name(given[table]) != source.options.get(table):
            return False
    return True


@click.command()
@options.data
@options.as_json
@options.reading
def inspect(data: str | None, json: bool, **given: Any) -> None:
    """Show how a table is read, without training."""
    from fmrec.model.metadata import as_json
    from fmrec.reading.options import ReadOptions
    from fmrec.trainer.data import dataset, summary

    described = summary.of(dataset.load(data, ReadOptions.of(given)))
    if json:
        click.echo(output.json_text(as_json(described)))
    else:
        click.echo("\n".join(summary.data_lines(described)))


@click.command()
@click.argument("test")
@options.stores
@settings.option("-n", "The length of the lists.", default=10)
@options.as_json
@options.columns
def evaluate(test: str, models: str, database: str, n: int, json: bool, **given: Any) -> None:
    """Measure the live model on TEST, beside simple baselines."""
    from fmrec.model.metadata import as_json
    from fmrec.recommender import Recommender
    from fmrec.trainer.data import summary
    from fmrec.trainer.evaluation import measures

    recommender = Recommender.load(models, database=database)
    metrics, set_aside = measures.evaluate_table(recommender, test, n, **given)
    for line in summary.set_aside_lines(set_aside):
        click.echo(line, err=True)
    if json:
        result = as_json(metrics)
        result["set_aside"] = as_json(set_aside)
        result["model_version"] = recommender.version
        click.echo(output.json_text(result))
    else:
        click.echo("\n".join(summary.metric_lines(metrics)))


@click.command()
@options.data
@settings.option("--trials", "Settings to try, the defaults among them.", default=12)
@settings.option("--folds", "For cross-validation.", default=3)
@click.option(
    "--output",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add the result to this TOML file.",
)
@options.reading
@options.fitting
def tune(data: str | None, trials: int, folds: int, file: Path | None, **given: Any) -> None:
    """Search the rating FM's settings, and print the best as TOML.

    A setting given by flag or environment stays fixed. Use --output fmrec.toml to keep the result.
    """
    import tomlkit

    from fmrec.trainer.data import dataset
    from fmrec.trainer.options import Options
    from fmrec.trainer.rating import tuning

    # Read first, so that a broken file is reported before the search.
    document = configured.read_toml(file) if file and file.is_file() else tomlkit.document()
    chosen = Options.of(options.for_training(given))
    fixed = {name for name in given if settings.is_explicit(name)}
    ranked = tuning.search(dataset.load(data, chosen), chosen, fixed, trials, folds)
    for trial in ranked:
        tried = " ".join(f"{name}={value}" for name, value in trial.settings.items())
        click.echo(f"{trial.error:.4f}  {tried}", err=True)

    best: dict[str, Any] = {"solver": chosen.solver}
    best |= {name: getattr(chosen, name) for name in _TUNED_WITH if name in fixed}
    best |= ranked[0].settings
    click.echo(tomlkit.dumps(best), nl=False)
    if file:
        _save(best, document, file)


def _save(values: Mapping[str, Any], document: "TOMLDocument", file: Path) -> None:
    """Write the document with the values in it, keeping its comments and its spelling of names."""
    from fmrec.store.files import durable

    spellings = {name.replace("-", "_"): name for name in document}
    for name, value in values.items():
        document[spellings.get(name, name)] = value
    with durable(file) as stream:
        stream.write(document.as_string().encode())
