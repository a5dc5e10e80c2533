"""Commands that ask about items."""

from typing import Any

import click

from fmrec.cli import options


@click.command()
@click.argument("item")
@click.option(
    "--by",
    type=click.Choice(["taste", "together"]),
    default="taste",
    help="Items like it, or those that go in the same order.",
)
@options.length
@options.lists
@options.stores
def similar(item: str, models: str, database: str, **list_options: Any) -> None:
    """List the items like ITEM, or those bought with it, as CSV."""
    from fmrec.cli import tables
    from fmrec.recommender import Recommender

    given = options.passed(list_options)
    entries = Recommender.load(models, database=database).similar(item, **given)
    tables.write([tables.entries([entries], given)])


@click.command()
@click.argument("item")
@options.length
@options.stores
def audience(item: str, n: int, models: str, database: str) -> None:
    """List the users who are likeliest to want ITEM, as CSV."""
    from fmrec.cli import tables
    from fmrec.recommender import Recommender

    members = Recommender.load(models, database=database).audience(item, n)
    tables.write([tables.ranked(members, ["user_id", "score"])])


@click.command()
@click.argument("text")
@options.length
@options.condition
@options.stores
def search(text: str, models: str, database: str, **given: Any) -> None:
    """Find items by title, or by part of an id, as CSV."""
    from fmrec.cli import tables
    from fmrec.recommender import Recommender

    items = Recommender.load(models, database=database).search(text, **given)
    tables.write([tables.ranked(items, ["item_id", "title"])])
