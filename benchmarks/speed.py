"""The rating FM's training time beside myFM's, whose clock covers `fit` alone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import peers, splits
from benchmarks.measure import Row, command, faster, scratch, timed
from benchmarks.ratings import rmse
from fmrec import Recommender
from trainer import train

_SWEEPS = 200
Fit = Callable[..., tuple[float, float]]  # from options of `train` to the seconds and the RMSE


def _myfm(split: splits.Split, rank: int, repeats: int) -> tuple[float, float]:
    """Its seconds and its RMSE."""
    rows, test = split
    fit, predict = peers.myfm(rows, test, rank, _SWEEPS)
    seconds, model = timed(fit, repeats)
    return seconds, rmse(predict(model), test)


def _race(data: str, ours: Fit, rank: int, theirs: float, goal: float) -> Iterator[Row]:
    """With myFM's features and rank, and then with defaults until the RMSE reaches `goal`."""
    seconds, error = ours(context="day", task="regression", factors=rank, iterations=_SWEEPS)
    case = f"{data}, day and both implicit sets, rank {rank}, {_SWEEPS} sweeps (RMSE {error:.4f})"
    yield faster(case, seconds, f"myFM (RMSE {goal:.4f})", theirs, times=10)
    for sweeps in range(10, _SWEEPS + 1, 10):
        seconds, error = ours(iterations=sweeps)
        if error <= goal:
            case = f"{data}, defaults, to myFM's final RMSE ({sweeps} sweeps)"
            yield faster(case, seconds, "myFM", theirs, times=10)
            break


def ml_100k() -> Iterator[Row]:
    """From the data frame to a servable model, in the best of three runs. myFM has two."""
    rows, test = split = splits.fold(1)
    rank = peers.MYFM_RANKS["ml-100k"]

    def ours(**options: Any) -> tuple[float, float]:
        fit = partial(train, rows, None, only="rating", validate=False, **options)
        seconds, model = timed(fit, repeats=3)
        return seconds, rmse(model.predict(test), test)

    return _race("u1", ours, rank, *_myfm(split, rank, repeats=2))


def ml_1m() -> Iterator[Row]:
    """Our clock covers the whole command."""
    rows, test = split = splits.every_tenth("ml-1m")
    rank = peers.MYFM_RANKS["ml-1m"]
    theirs, goal = _myfm(split, rank, repeats=1)
    with scratch() as folder:
        rows.to_csv(folder / "train.csv", index=False)
        stores = ["--models", folder, "--database", folder / "fmrec.db"]
        training = ["train", folder / "train.csv", *stores]
        # A first run compiles the kernels.
        command("train", "sample", *stores, "--task", "ordinal", "--iterations", 10)

        def ours(**options: Any) -> tuple[float, float]:
            flags = [f"--{name}={value}" for name, value in options.items()]
            cost = command(*training, "--only", "rating", "--no-validate", *flags)
            return cost.seconds, rmse(Recommender.load(folder, database=None).predict(test), test)

        yield from _race("ML-1M", ours, rank, theirs, goal)
        cost = command(*training, *splits.attribute_flags("ml-1m"))
    case = f"ML-1M, the whole default `fmrec train` ({cost.gigabytes:.2f} GB)"
    yield faster(case, cost.seconds, "myFM, ratings only", theirs, times=3)


CASES = [ml_100k, ml_1m]
