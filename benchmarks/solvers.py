"""Each solver of the estimators on a sparse matrix: its error, and its speed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import peers, splits
from benchmarks.measure import Row, at_most, faster, seconds_of
from benchmarks.ratings import rmse
from fmrec import FMClassifier, FMRegressor

_RANK = 10
_OUR_REPEATS = 3
_PEER_REPEATS = 2
_RANDOM_ROWS = 20_000
_RANDOM_COLUMNS = 5000
_MARGIN = 0.005  # by which an error may exceed libFM's
# By solver: the settings, and the error that libFM had with them.
_REGRESSION = {
    "sgd": ({"iterations": 100, "learning_rate": 0.005, "l2_w": 0.02, "l2_v": 0.1}, 0.928),
    "als": ({"iterations": 50, "l2_w": 5, "l2_v": 12}, 0.925),
    "mcmc": ({}, 0.907),
}
_CLASSIFICATION = {
    "sgd": ({"iterations": 50, "learning_rate": 0.01, "l2_w": 0.01, "l2_v": 0.05}, 0.555),
    "mcmc": ({}, 0.534),
}


def errors() -> Iterator[Row]:
    """ML-100K u1 with ids alone and libFM's settings: RMSE, and log loss of what is liked."""
    rows, test = splits.fold(1)
    X, y, groups = peers.ids(rows)
    X_test, y_test, _ = peers.ids(test)
    for solver, (settings, theirs) in _REGRESSION.items():
        model = FMRegressor(solver=solver, groups=groups, **settings).fit(X, y)
        error = rmse(model.predict(X_test).clip(1, 5), test)
        yield at_most(f"{solver}, RMSE", error, theirs + _MARGIN, f"libFM {theirs}")
    for solver, (settings, theirs) in _CLASSIFICATION.items():
        model = FMClassifier(solver=solver, groups=groups, **settings).fit(X, y >= splits.LIKED)
        disliked, liked = model.predict_proba(X_test).T
        chance_of_truth = np.where(y_test >= splits.LIKED, liked, disliked)
        loss = -np.log(chance_of_truth).mean()
        yield at_most(f"{solver}, log loss", loss, theirs + _MARGIN, f"libFM {theirs}")


def speed() -> Iterator[Row]:
    """On ids, and on random real values. Ours is the best of three runs, and a peer's of two."""
    rows, _ = splits.fold(1)
    X, y, groups = peers.ids(rows)
    yield from _beside_myfm("u1 ids", X, y, groups, sweeps=200, times=8)
    yield _beside_modern_fm("u1 ids", X, y, epochs=100, times=10)

    rng = np.random.default_rng(0)
    for nonzeros in (10, 50):
        name = f"synthetic, {nonzeros} real nonzeros a row"
        X, y = _random_design(rng, nonzeros)
        yield from _beside_myfm(name, X, y, [0] * _RANDOM_COLUMNS, sweeps=30, times=1)
        yield _beside_modern_fm(name, X, y, epochs=15, times=1)


def _random_design(rng: np.random.Generator, nonzeros: int) -> tuple[Any, Any]:
    """`X: (rows, columns)`, and `y: (rows,)`, which is linear in it but for noise."""
    columns = rng.integers(0, _RANDOM_COLUMNS, (_RANDOM_ROWS, nonzeros))
    values = rng.normal(0, 0.3, columns.size)
    row_starts = np.arange(0, columns.size + 1, nonzeros)
    X = sparse.csr_matrix((values, columns.ravel(), row_starts))
    X.sum_duplicates()
    weights = rng.normal(size=_RANDOM_COLUMNS)
    noise = rng.normal(size=_RANDOM_ROWS)
    return X, X @ weights + noise


def _beside_myfm(
    name: str, X: Any, y: Any, groups: list[int], sweeps: int, times: float
) -> Iterator[Row]:
    import myfm

    peer = myfm.MyFMRegressor(_RANK)
    theirs = seconds_of(partial(peer.fit, X, y, n_iter=sweeps, grouping=groups), _PEER_REPEATS)
    for solver in ("mcmc", "als"):
        model = FMRegressor(_RANK, solver, sweeps, groups)
        ours = seconds_of(partial(model.fit, X, y), _OUR_REPEATS)
        case = f"`FMRegressor` {solver}, {name}, {sweeps} sweeps"
        yield faster(case, ours, "myFM", theirs, times)


def _beside_modern_fm(name: str, X: Any, y: Any, epochs: int, times: float) -> Row:
    theirs = seconds_of(partial(peers.modern_fm_sgd(epochs).fit, X, y), _PEER_REPEATS)
    ours = seconds_of(partial(FMRegressor(_RANK, "sgd", epochs).fit, X, y), _OUR_REPEATS)
    return faster(f"`FMRegressor` sgd, {name}, {epochs} epochs", ours, "modern-fm", theirs, times)


CASES = [errors, speed]
