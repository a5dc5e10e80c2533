"""How long training takes as a whole command: by default, and with libFM's flags."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import leaderboards, peers, scale, shop_data, splits, synthetic
from benchmarks.measure import Row, command, faster, scratch, seconds_of, shown, training
from benchmarks.shop_data import Cut
from fmrec import Recommender
from fmrec.trainer.evaluation.measures import evaluate_table

_RELEASE = "4d33996"  # 0.1.0
_KEPT = tempfile.TemporaryDirectory()
_REPEATS = 3


def _write(split: splits.Split, folder: Path) -> None:
    for name, rows in zip(("train", "test"), split, strict=True):
        rows.to_csv(folder / f"{name}.csv", index=False)


@cache
def _release() -> Path:
    """Its checkout. Both it and the present code have then compiled their kernels."""
    checkout = Path(_KEPT.name)
    archive = subprocess.run(["git", "archive", _RELEASE], check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=checkout, check=True)
    for code in (None, checkout):
        with scratch() as models:
            training(models, checkout=code)
    return checkout


def _beside_the_release(name: str, folder: Path, flags: list[Any], times: float) -> Row:
    """The whole command, on the folder's train.csv. Both models are measured on its test.csv."""
    costs = []
    cells = []
    for number, code in enumerate([None, _release()]):
        models = folder / f"models-{number}"
        cost = training(models, folder / "train.csv", *flags, checkout=code)
        measured, _ = evaluate_table(Recommender.load(models, database=None), folder / "test.csv")
        rmse = f", RMSE {measured.rmse:.4f}" if measured.rmse else ""
        costs.append(cost)
        cells.append(f"{shown(*cost)}, NDCG@10 {measured.ndcg:.4f}{rmse}")
    ours, theirs = costs
    speedup = theirs.seconds / ours.seconds
    met = speedup >= times and ours.gigabytes <= theirs.gigabytes
    target = f"≥ {times}×, in no more memory"
    return Row(f"`fmrec train`, {name}", f"{cells[0]} ({speedup:.1f}×)", cells[1], target, met)


def default_movielens() -> Iterator[Row]:
    with scratch() as folder:
        _write(splits.last(splits.ratings("ml-1m"), 5), folder)
        yield _beside_the_release("ML-1M", folder, splits.attribute_flags("ml-1m"), 2.5)


def default_gowalla() -> Iterator[Row]:
    with scratch() as folder:
        _write(leaderboards.gowalla_split(), folder)
        yield _beside_the_release("Gowalla", folder, [], 2.5)


def default_retail() -> Iterator[Row]:
    cut = Cut.of(shop_data.online_retail(), "2011-10-01", 28)
    with scratch() as folder:
        _write((cut.past, cut.bought), folder)
        shop_data.retail_items(cut.past).to_csv(folder / "items.csv", index=False)
        yield _beside_the_release("Online Retail", folder, ["--items", folder / "items.csv"], 2.5)


def _default_synthetic(millions: int) -> Iterator[Row]:
    ratings, items = synthetic.sized(millions)
    with scratch() as folder:
        scale.write_split(ratings, folder)
        yield _beside_the_release(f"{millions}M synthetic", folder, ["--items", items], 2)


def default_5m() -> Iterator[Row]:
    return _default_synthetic(5)


def default_32m() -> Iterator[Row]:
    return _default_synthetic(32)


def million_items() -> Iterator[Row]:
    ratings, items = synthetic.files(5 * 10**6, 100_000, 10**6, all_rated=True)
    with scratch() as folder:
        cost = training(folder, ratings, "--items", items)
    met = cost.seconds < 900 and cost.gigabytes < 6
    yield Row("`fmrec train`, a million items", shown(*cost), "", "< 900 s, 6 GB", met)


def libfm() -> Iterator[Row]:
    """ML-100K's u1 with ids alone, as a whole command, beside myFM's `fit`."""
    import myfm
    from sklearn.datasets import dump_svmlight_file

    rows, test = splits.fold(1)
    X, y, groups = peers.ids(rows)
    X_test, y_test, _ = peers.ids(test)
    with scratch() as folder:
        dump_svmlight_file(X, y, str(folder / "train"))
        dump_svmlight_file(X_test, y_test, str(folder / "test"))
        np.savetxt(folder / "meta", groups, fmt="%d")
        flags = ["-task", "r", "-dim", "1,1,10", "-iter", "200"]
        for name in ("train", "test", "meta"):
            flags += [f"-{name}", str(folder / name)]
        ours = min(command("libfm", *flags).seconds for _ in range(_REPEATS))
    fit = partial(myfm.MyFMRegressor(10).fit, X, y, n_iter=200, grouping=groups)
    yield faster("`fmrec libfm`, rank 10, 200 sweeps", ours, "myFM", seconds_of(fit, 2), times=3)


CASES = [
    libfm,
    default_movielens,
    default_gowalla,
    default_retail,
    default_5m,
    million_items,
    default_32m,
]
