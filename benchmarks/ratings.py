"""Rating error of the saved artifact, with defaults."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import peers, splits
from benchmarks.measure import Row, at_most, scratch
from fmrec import Recommender
from trainer import train


def _trained(rows: pd.DataFrame, edition: str, **options: Any) -> Recommender:
    """Validation does not change the rating FM, so it is skipped."""
    options |= splits.attributes(edition)
    with scratch() as models:
        return train(rows, models, None, only="rating", validate=False, **options)


def rmse(predicted: Any, test: pd.DataFrame) -> float:
    """Of `predicted: (test rows,)`."""
    misses = np.asarray(predicted) - test["rating"].to_numpy()
    return float(np.sqrt(np.mean(misses**2)))


def _errors(model: Recommender, test: pd.DataFrame) -> tuple[float, float]:
    """With and without the test pairs' timestamps."""
    dated = rmse(model.predict(test), test)
    undated = rmse(model.predict(test[["user_id", "item_id"]]), test)
    return dated, undated


def folds() -> Iterator[Row]:
    """ML-100K's five folds. The first has targets."""
    for number in range(1, 6):
        rows, test = splits.fold(number)
        dated, undated = _errors(_trained(rows, "ml-100k"), test)
        if number == 1:
            yield at_most("ML-100K u1, RMSE", dated, 0.880, "myFM, published: 0.8808")
            yield at_most("ML-100K u1, no timestamps", undated, 0.885)
        else:
            case = f"ML-100K u{number}, with and without timestamps"
            yield Row(case, f"{dated:.4f}, {undated:.4f}")


def tenth() -> Iterator[Row]:
    """ML-1M, tested on every tenth line."""
    rows, test = splits.every_tenth("ml-1m")
    dated, undated = _errors(_trained(rows, "ml-1m"), test)
    published = "myFM, published on another tenth: 0.814"
    yield at_most("ML-1M, every tenth line", dated, 0.812, published)
    yield Row("ML-1M, every tenth line, no timestamps", f"{undated:.4f}")


def future() -> Iterator[Row]:
    """A timestamp on a day that training never saw must do no harm."""
    for edition, context in (("ml-100k", ""), ("ml-100k", "day"), ("ml-1m", "")):
        rows, test = splits.one_date(splits.ratings(edition))
        last_day = rows["timestamp"].max() // splits.DAY
        test = test[test["timestamp"] // splits.DAY > last_day]
        dated, undated = _errors(_trained(rows, edition, context=context), test)
        flag = f", `--context {context}`" if context else ""
        yield Row(
            f"{edition.upper()}, split by date{flag}, with and without timestamps",
            ours=f"{dated:.4f}, {undated:.4f}",
            target="no harm",
            met=dated <= undated + 1e-4,
        )


def coverage() -> Iterator[Row]:
    """How often a rating lies within its prediction's stated deviation."""
    rows, test = splits.fold(1)
    users = test["user_id"].astype(str).tolist()
    items = test["item_id"].astype(str).tolist()
    for task in ("regression", "ordinal"):
        found = _trained(rows, "ml-100k", task=task).predict_pairs(users, items, std=True)
        gaps = np.abs(found.values - test["rating"].to_numpy()) / found.deviations
        yield Row(
            f"u1, {task}: within 1 and 1.96 `std` (RMSE {rmse(found.values, test):.4f})",
            ours=f"{np.mean(gaps <= 1):.1%}, {np.mean(gaps <= 1.96):.1%}",
            peer="a Gaussian: 68.3%, 95.0%",
        )


def last_five() -> Iterator[Row]:
    """Each user's last five ratings, beside myFM."""
    for edition, rank in peers.MYFM_RANKS.items():
        rows, test = splits.last(splits.ratings(edition), 5)
        fit, predict = peers.myfm(rows, test, rank, sweeps=200)
        theirs = rmse(predict(fit()), test)
        ours = rmse(_trained(rows, edition).predict(test), test)
        case = f"{edition.upper()}, last five, RMSE"
        yield Row(case, f"{ours:.4f}", f"myFM {theirs:.4f}", "lower", ours < theirs)


CASES = [folds, tenth, future, coverage, last_five]
