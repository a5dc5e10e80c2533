"""Commands that put questions to a trained model."""

from pathlib import Path
from typing import Any

import click

from fmrec.cli import options, settings


@click.command()
@click.argument("pairs")
@options.stores
@settings.option("--std", "Add the predictive standard deviation.", is_flag=True)
@options.columns
def predict(pairs: str, models: str, database: str, std: bool, **given: Any) -> None:
    """Predict each row of PAIRS, in order, as CSV."""
    from fmrec.cli import tables
    from fmrec.reading.pairs import read_pairs
    from fmrec.recommender import Recommender

    recommender = Recommender.load(models, database=database)
    pieces = read_pairs(pairs, recommender.model.metadata, given)
    tables.write(tables.predictions(recommender, pieces, std))


@click.command()
@click.argument("users", nargs=-1, metavar="[USER]...")
@click.option("--all", "everyone", is_flag=True, help="For every user.")
@options.length
@click.option("--include-seen/--no-include-seen", default=None, help="[default: as the data shows]")
@options.lists
@click.option("--diversity", type=float, help="From 0, by score alone, to 1.")
@click.option("--sort", type=click.Choice(["score", "rating"]), help="[default: score]")
@options.stores
def recommend(
    users: tuple[str, ...],
    everyone: bool,
    n: int,
    include_seen: bool | None,
    models: str,
    database: str,
    **list_options: Any,
) -> None:
    """List each user's top items, as CSV."""
    if (users and everyone) or not (users or everyone):
        raise click.UsageError("name some users, or pass --all")
    from fmrec.cli import tables
    from fmrec.recommender import Recommender

    recommender = Recommender.load(models, database=database)
    for user in users:
        if recommender.query(user).source == "popular":
            click.echo(f"User {user!r} has no history, so their list is the popular one", err=True)
    user_ids = recommender.user_ids() if everyone else list(users)
    given = options.passed(list_options)
    if given:
        tables.write(tables.pages(recommender, user_ids, n, include_seen=include_seen, **given))
    else:
        tables.write(tables.lists(recommender, user_ids, n, include_seen))


@click.command()
@options.length
@click.option("--days", type=float, help="The length of the window.  [default: 7]")
@options.lists
@options.stores
def trending(n: int, models: str, database: str, **list_options: Any) -> None:
    """List the items with the most users lately, as CSV."""
    from fmrec.cli import tables
    from fmrec.recommender import Recommender

    given = options.passed(list_options)
    entries = Recommender.load(models, database=database).trending(n, **given)
    tables.write([tables.entries([entries], given)])


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["npz", "joblib", "libfm"]),
    help="[default: by extension, else npz]",
)
@options.stores
def export(file: Path, kind: str | None, models: str, database: str) -> None:
    """Write the rating FM as w0, w, V, features and its link."""
    from fmrec.recommender import Recommender
    from fmrec.trainer.rating import exports

    exports.write(Recommender.load(models, database=database), file, kind)
