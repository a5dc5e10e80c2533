"""Training on large inputs. All but ML-1M are synthetic: see `synthetic`."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import polars as pl

from benchmarks import lists, splits, synthetic
from benchmarks.fold_in import post
from benchmarks.measure import (
    Row,
    at_least,
    at_most,
    command,
    faster,
    scratch,
    seconds_of,
    training,
)
from benchmarks.ratings import rmse
from fmrec import Recommender
from fmrec.reading.options import ReadOptions
from fmrec.trainer.data import dataset

_KEPT = tempfile.TemporaryDirectory()  # so that the suites of one run share their models
# What a shortcut may cost.
_RMSE_MARGIN = 0.002
_LEAST_NDCG_SHARE = 0.98


class Run(NamedTuple):
    """A default `fmrec train`, and its cost.

    `folder` holds models, train.csv, and test.csv with the last five ratings of one user in six.
    """

    folder: Path
    seconds: float
    gigabytes: float


class _Quality(NamedTuple):
    rmse: float
    ndcg: float


@cache
def default_run(millions: int) -> Run:
    """Train on that many million synthetic ratings, once for all suites."""
    ratings, items = synthetic.sized(millions)
    folder = Path(_KEPT.name) / str(millions)
    folder.mkdir()
    write_split(ratings, folder)
    cost = training(folder / "models", folder / "train.csv", "--items", items)
    return Run(folder, cost.seconds, cost.gigabytes)


def write_split(ratings: Path, folder: Path) -> None:
    is_last_five = pl.col("timestamp").rank("ordinal", descending=True).over("user_id") <= 5
    is_test_user = (pl.col("user_id") % 6 == 0) & (pl.len().over("user_id") > 10)
    rows = pl.read_csv(ratings).with_columns(held=is_last_five & is_test_user)
    rows.filter("held").drop("held").write_csv(folder / "test.csv")
    rows.filter(~pl.col("held")).drop("held").write_csv(folder / "train.csv")


def _quality(model: Recommender, test: pd.DataFrame) -> _Quality:
    predicted = model.predict(test[["user_id", "item_id"]])
    return _Quality(rmse(predicted, test), lists.Test(splits.relevant(test)).ndcg(model))


def _as_good(case: str, found: _Quality, peer: str, full: _Quality) -> Iterator[Row]:
    """A shortcut's quality beside that of the `full` run. `case` has a {} for the measure."""
    most_rmse = full.rmse + _RMSE_MARGIN
    least_ndcg = _LEAST_NDCG_SHARE * full.ndcg
    yield at_most(case.format("RMSE"), found.rmse, most_rmse, f"{peer} {full.rmse:.4f}")
    yield at_least(case.format("NDCG@10"), found.ndcg, least_ndcg, f"{peer} {full.ndcg:.4f}")


def reading() -> Iterator[Row]:
    """The reader's time beside the least that any reader must do, and its memory."""
    path, _ = synthetic.sized(10)

    def bare() -> list[pl.Series]:
        frame = pl.read_csv(path, schema_overrides={"user_id": pl.String, "item_id": pl.String})
        return [
            frame[name].cast(pl.Enum(frame[name].unique())).to_physical()
            for name in ("user_id", "item_id")
        ]

    theirs = seconds_of(bare, repeats=3)
    ours = seconds_of(lambda: dataset.load(path, ReadOptions()), repeats=3)
    case = "Read, check, de-duplicate and sort 10M rows"
    yield faster(case, ours, "Polars' read and id encoding", theirs, times=0.5)

    gigabytes = {}
    for millions in (1, 5, 10):
        ratings, _ = synthetic.sized(millions)
        gigabytes[millions] = command("inspect", ratings).gigabytes
    yield Row(
        "`fmrec inspect`, 1M, 5M and 10M rows",
        ours=", ".join(f"{size:.2f} GB" for size in gigabytes.values()),
        target="linear",
        met=gigabytes[10] < 2.1 * gigabytes[5],
    )


def large_warm_start() -> Iterator[Row]:
    """New users arrive with 1% more ratings. The fresh run is the one before them."""
    run = default_run(5)
    rows = pd.read_csv(run.folder / "train.csv")
    new = rows.head(len(rows) // 100)
    new = new.assign(user_id="new" + new["user_id"].astype(str))
    test = pd.read_csv(run.folder / "test.csv")
    with scratch() as folder:
        models = shutil.copytree(run.folder / "models", folder / "models")
        fresh = Recommender.load(models, database=None)
        post(Recommender.load(models, database=folder / "ratings.db"), new)
        cost = command("retrain", "--models", models, "--database", folder / "ratings.db")
        warm = _quality(Recommender.load(models, database=None), test)
        before = _quality(fresh, test)
    case = f"`fmrec retrain`, 5M ratings and 1% new ({cost.gigabytes:.2f} GB)"
    yield faster(case, cost.seconds, "fresh", run.seconds, times=3)
    yield from _as_good("Its {}", warm, "fresh", before)


def _training_cost(millions: int, target: str = "", met: bool | None = None) -> Row:
    run = default_run(millions)
    cost = f"{run.seconds:.0f} s, {run.gigabytes:.2f} GB"
    return Row(f"`fmrec train`, {millions}M ratings", cost, target=target, met=met)


def growth() -> Iterator[Row]:
    """Time and memory should grow no faster than the data."""
    one = default_run(1)
    five = default_run(5)
    ten = default_run(10)
    is_linear = ten.seconds <= 10 * one.seconds and ten.gigabytes <= 10 * one.gigabytes
    yield _training_cost(1)
    yield _training_cost(5, "≤ 2 GB", five.gigabytes <= 2)
    yield _training_cost(10, "≤ 10× the 1M run", is_linear)


def threads() -> Iterator[Row]:
    """What a second thread gains."""
    with scratch() as models:
        one = training(models, splits.DATA / "ml-1m", "--threads", 1).seconds
        two = training(models, splits.DATA / "ml-1m", "--threads", 2).seconds
    yield faster("`fmrec train` on ML-1M, two threads", two, "one thread", one, times=1.6)


def warm_starts() -> Iterator[Row]:
    """ML-1M less each user's last five; its newest tenth arrives in ten nights."""
    rows, test = splits.last(splits.ratings("ml-1m"), 5)
    nightly_rows = len(rows) // 110  # 1% of the rows that are there at first
    first_rows = len(rows) - 10 * nightly_rows

    with scratch() as folder:
        rows[:first_rows].to_csv(folder / "ratings.csv", index=False)
        stores = ["--models", folder, "--database", folder / "ratings.db"]
        command("train", folder / "ratings.csv", *stores, *splits.attribute_flags("ml-1m"))
        warm_seconds = []
        for start in range(first_rows, len(rows), nightly_rows):
            live = Recommender.load(folder, database=folder / "ratings.db")
            post(live, rows[start : start + nightly_rows])
            warm_seconds.append(command("retrain", *stores).seconds)
        warm = _quality(Recommender.load(folder, database=None), test)
        fresh_seconds = command("retrain", "--fresh", "--force", *stores).seconds
        fresh = _quality(Recommender.load(folder, database=None), test)
    case = "`fmrec retrain` after 1% new ratings, the slowest of ten"
    yield faster(case, max(warm_seconds), "fresh", fresh_seconds, times=3)
    yield from _as_good("{} after ten in a row", warm, "fresh", fresh)


CASES = [reading, threads, warm_starts, large_warm_start, growth]
