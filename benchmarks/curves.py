"""RMSE on u1 against training time, each point a fit of its own. Ours is the best of two."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import charts, peers, splits
from benchmarks.measure import Row, seconds_of, timed
from benchmarks.ratings import rmse
from trainer import train

# From a number of passes to the seconds and the predictions.
Fit = Callable[[int], tuple[float, Any]]


def _fits(rows: pd.DataFrame, test: pd.DataFrame) -> dict[str, tuple[Fit, tuple[int, ...]]]:
    """For each curve, how to fit, and the numbers of passes to fit with."""
    import surprise

    def ours(passes: int, **options: Any) -> tuple[float, Any]:
        options |= {"only": "rating", "validate": False, "iterations": passes}
        seconds, model = timed(partial(train, rows, None, **options), repeats=2)
        return seconds, model.predict(test)

    def myfm(passes: int) -> tuple[float, Any]:
        fit, predict = peers.myfm(rows, test, rank=10, sweeps=passes)
        seconds, model = timed(fit)
        return seconds, predict(model)

    def modern_fm(passes: int) -> tuple[float, Any]:
        model = peers.modern_fm_sgd(passes)
        X, y, _ = peers.ids(rows)
        X_test, _, _ = peers.ids(test)
        seconds = seconds_of(partial(model.fit, X, y))
        return seconds, model.predict(X_test).clip(1, 5)

    def svdpp(passes: int) -> tuple[float, Any]:
        ratings = rows[["user_id", "item_id", "rating"]]
        data = surprise.Dataset.load_from_df(ratings, surprise.Reader()).build_full_trainset()
        model = surprise.SVDpp(n_epochs=passes, random_state=0)
        seconds = seconds_of(partial(model.fit, data))
        pairs = test[["user_id", "item_id"]].to_numpy().tolist()
        return seconds, [model.predict(user, item).est for user, item in pairs]

    with_attributes = partial(ours, **splits.attributes("ml-100k"))
    like_myfm = partial(ours, context="day", task="regression", factors=10)
    sweeps = (10, 20, 50, 100, 200)
    return {
        "fmrec, with attributes": (with_attributes, sweeps),
        "fmrec, with myFM's features and rank": (like_myfm, sweeps),
        "myFM": (myfm, sweeps),
        "modern-fm SGD": (modern_fm, sweeps),
        "Surprise SVD++": (svdpp, (5, 10, 20)),
    }


def chart() -> Iterator[Row]:
    """A row for each curve, and the chart of them all."""
    rows, test = splits.fold(1)
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name, (fit, passes) in _fits(rows, test).items():
        points = [(seconds, rmse(predicted, test)) for seconds, predicted in map(fit, passes)]
        times, errors = zip(*points, strict=True)
        axes.plot(times, errors, marker="o", label=name)
        yield Row(name, "; ".join(f"{error:.4f} at {seconds:.2f} s" for seconds, error in points))
    axes.set_xscale("log")
    axes.set_xlabel("Training time in seconds, on two cores")
    axes.set_ylabel("RMSE on ML-100K u1")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    charts.save(figure, "curves.svg")


CASES = [chart]
