"""The options that several commands share, in groups that each work as one decorator."""

import os
from collections.abc import Mapping
from typing import Any

import click

from fmrec.cli.settings import names_of, option, together
from fmrec.store import DEFAULT_DATABASE


def _weights(text: str) -> dict[str, float]:
    """Read "view=1,purchase=10"."""
    pairs = (part.rpartition("=") for part in text.split(","))
    try:
        return {name.strip(): float(value) for name, _, value in pairs}
    except ValueError as error:
        raise click.BadParameter("it takes KIND=NUMBER, such as view=1,purchase=10") from error


def _penalty(text: str) -> float | dict[str, float]:
    """Read "0.1", or "0.1,user=0.5". The value for the groups not named is kept under ""."""
    by_group = {}
    for part in text.split(","):
        group, _, value = part.rpartition("=")
        by_group[group.strip()] = float(value)
    if list(by_group) == [""]:
        return by_group[""]
    return by_group


def _names(text: str) -> tuple[str, ...]:
    """Read a list of hosts or origins, spelt as a browser would send them."""
    names = [part.strip() for part in text.split(",")]
    return tuple(name.rstrip("/").lower() for name in names if name)


def passed(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were passed, so that the library's defaults hold for the rest."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


def _export(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    """For a setting that the library reads itself, in this process and in its children."""
    if value:
        os.environ[str(parameter.envvar)] = value


data = click.argument("data", required=False, envvar="FMREC_DATA")
models = together(
    option(
        "--models",
        "Model versions: a folder, or s3://BUCKET/PREFIX.",
        default="models",
        metavar="FOLDER",
    ),
    option(
        "--model-cache",
        "Where copies of versions in S3 are kept.",
        metavar="FOLDER",
        expose_value=False,
        callback=_export,
    ),
)

database = option(
    "--database", "Stored ratings: a SQLite file or a URL.", default=DEFAULT_DATABASE, metavar="URL"
)

stores = together(models, database)
keep = option("--keep", "How many versions a retrain keeps.", default=5, type=click.IntRange(1))
as_json = option("--json", "Print JSON.", is_flag=True)
columns = together(
    option("--query", "The SQL to run, if the table is a database URL.", metavar="SQL"),
    option(
        "--user-column", "The user column's name or number, if it cannot be told.", metavar="NAME"
    ),
    option("--item-column", "Likewise for the item.", metavar="NAME"),
    option("--rating-column", "Likewise for the rating, or none.", metavar="NAME"),
    option("--time-column", "Likewise for the time, or none.", metavar="NAME"),
    option("--event-column", "Likewise for the kind of event, or none.", metavar="NAME"),
    option("--order-column", "Likewise for the order or basket, or none.", metavar="NAME"),
    option(
        "--unrated", "The value that means no rating, such as 0 or blank; or none.", metavar="VALUE"
    ),
    option("--date-order", "How to read 01/02/2024.", type=click.Choice(["dmy", "mdy"])),
    option("--encoding", "For text that is not UTF-8, UTF-16 or Western.", metavar="NAME"),
    option("--mirror", "Where to download MovieLens from, in place of GroupLens.", metavar="URL"),
    option("--cache", "Where downloads are kept.", metavar="FOLDER"),
)

server = together(
    option("--host", "The address to listen on.", default="127.0.0.1"),
    option("--port", "0 picks a free one.", default=8000, type=click.IntRange(0, 65535)),
    option("--workers", "Server processes.", default=1, type=click.IntRange(1)),
    option(
        "--api-key", "Require this key. FMREC_API_KEY keeps it out of process lists.", metavar="KEY"
    ),
    option("--allow-open", "Listen beyond loopback with no key.", is_flag=True),
    option(
        "--allowed-hosts", "Domain names to answer to with no key.", type=_names, metavar="NAME,..."
    ),
    option("--cors-origins", "Web origins that may call the API.", type=_names, metavar="URL,..."),
    option("--no-access-log", "Log no line for each request.", is_flag=True),
)

reading = together(
    option("--items", "A table of item titles and attributes.", metavar="FILE"),
    option("--users", "A table of user attributes.", metavar="FILE"),
    option("--context", "Further columns that affect a rating.", metavar="COLUMN,..."),
    option("--scale", "The rating scale, where the data cannot show it.", metavar="LOW,HIGH"),
    option(
        "--implicit",
        "Read each row as a click or purchase, with no rating.",
        is_flag=True,
        default=None,
    ),
    option(
        "--allow-loss",
        "Go on although over a fifth of the rows are set aside.",
        is_flag=True,
        default=None,
    ),
    columns,
)

fitting = together(
    option("--dataset", "Whose stored ratings apply.  [default: the live model's]", metavar="NAME"),
    option(
        "--event-weights",
        "What each kind of event counts for.  [default: learned]",
        type=_weights,
        metavar="KIND=WEIGHT,...",
    ),
    option("--only", "Train one of the two models.", type=click.Choice(["rating", "ranking"])),
    option(
        "--quick",
        "The best lists that a few seconds can give, with no rating FM.",
        is_flag=True,
        default=None,
    ),
    option(
        "--solver",
        "For the rating FM.  [default: mcmc]",
        type=click.Choice(["mcmc", "als", "sgd", "sgda"]),
    ),
    option(
        "--task",
        "[default: ordinal for MCMC on up to 7 distinct ratings, else regression]",
        type=click.Choice(["regression", "ordinal", "classification"]),
    ),
    option("--features", "[default: all]", type=click.Choice(["ids", "svd++", "all"])),
    option("--factors", "The rating FM's rank.  [default: 30 for mcmc, else 14]", type=int),
    option("--iterations", "Sweeps or epochs.  [default: by solver and size]", type=int),
    option("--chains", "Independent MCMC runs, merged into one model.  [default: 1]", type=int),
    option("--learning-rate", "For SGD.  [default: 0.005]", type=float),
    option("--batch-size", "Rows in an SGD step.  [default: 1]", type=int),
    option(
        "--l2-w", "Penalty on weights: 0.1, or by group: 0.1,user=0.5.", type=_penalty, metavar="L2"
    ),
    option("--l2-v", "Likewise on factors.", type=_penalty, metavar="L2"),
    option("--init-stdev", "Of the first factors.  [default: 0.1]", type=float),
    option("--patience", "SGD stops after this many epochs with no gain.  [default: 30]", type=int),
    option("--no-validate", "Skip validation, and use default choices.", is_flag=True),
    option("--seed", "[default: 0]", type=int),
    option("--threads", "[default: the CPU quota]", type=int),
    option(
        "--scheduler", "A Dask scheduler, whose workers then do the fitting.", metavar="ADDRESS"
    ),
)


def for_training(given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `train`: those values of `reading` and `fitting` that were set."""
    keywords = {}
    for name in [*names_of(reading), *names_of(fitting)]:
        if given[name] is not None:
            keywords[name] = given[name]
    if keywords.pop("no_validate", False):
        keywords["validate"] = False
    return keywords


length = option("-n", "The length of a list.", default=10, type=click.IntRange(1))
condition = click.option(
    "--filter", metavar="CONDITION", help="Keep items that meet it: 'price < 20'."
)
lists = together(
    condition,
    click.option("--promote", metavar="CONDITION", help="Give some slots to items that meet it."),
    click.option("--promote-share", type=float, help="Their share of the slots.  [default: 0.25]"),
    click.option("--fields", metavar="NAME", multiple=True, help="Add a column. May be repeated."),
    click.option("--genre", multiple=True, help="Keep items that have any of these."),
    click.option("--exclude", metavar="ITEM", multiple=True, help="Leave it out. May be repeated."),
    click.option("--offset", type=int, help="Skip so many of each list's entries."),
)
