"""The peers that predict ratings, and the matrices that they take."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.splits import DAY

MYFM_RANKS = {"ml-100k": 10, "ml-1m": 32}
# ML-100K's ids start from 1.
_USER_COLUMNS = 944
_ITEM_COLUMNS = 1683


def _one_hot(numbers: Any, width: int) -> Any:
    """A `(rows, width)` matrix from `numbers: (rows,)`. A negative number gives an empty row."""
    rows = np.flatnonzero(numbers >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, numbers[rows])), (len(numbers), width))


def ids(rows: pd.DataFrame) -> tuple[Any, Any, list[int]]:
    """ML-100K with ids alone: `X: (rows, columns)`, `y: (rows,)` and each column's group."""
    users = _one_hot(rows["user_id"].to_numpy(), _USER_COLUMNS)
    items = _one_hot(rows["item_id"].to_numpy(), _ITEM_COLUMNS)
    groups = [0] * _USER_COLUMNS + [1] * _ITEM_COLUMNS
    return sparse.hstack([users, items], "csr"), rows["rating"].to_numpy(float), groups


def modern_fm_sgd(epochs: int) -> Any:
    """modern-fm's regressor at rank 10, with the settings that libFM's SGD has in `solvers`."""
    import modern_fm

    return modern_fm.FMRegressor(
        10, "sgd", 0.005, max_iter=epochs, l2_linear=0.02, l2_factors=0.1, init_scale=0.1
    )


def myfm(
    rows: pd.DataFrame, test: pd.DataFrame, rank: int, sweeps: int
) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """A function that fits myFM, and one that predicts `test` from what it returns.

    As in its own MovieLens examples: relation blocks, the day and both implicit sets.
    """
    import myfm as peer

    both = pd.concat([rows, test])
    users = both["user_id"].max() + 1
    items = both["item_id"].max() + 1
    pairs = (rows["user_id"], rows["item_id"])
    rated = sparse.csr_matrix((np.ones(len(rows)), pairs), (users, items))
    days = pd.Index((rows["timestamp"] // DAY).unique())
    blocks = {"user_id": _id_and_set(rated), "item_id": _id_and_set(rated.T.tocsr())}

    def design(part: pd.DataFrame) -> tuple[Any, list[Any]]:
        relations = [peer.RelationBlock(part[column].tolist(), X) for column, X in blocks.items()]
        return _one_hot(days.get_indexer(part["timestamp"] // DAY), len(days)), relations

    X, relations = design(rows)

    def fit() -> Any:
        shapes = [len(days), users, items, items, users]
        y = rows["rating"].to_numpy(float)
        return peer.MyFMRegressor(rank).fit(X, y, relations, n_iter=sweeps, group_shapes=shapes)

    def predict(model: Any) -> Any:
        X_test, test_relations = design(test)
        return model.predict(X_test, test_relations).clip(1, 5)

    return fit, predict


def _id_and_set(members: Any) -> Any:
    """`(owners, owners + others)` from `members: (owners, others)`, each set at unit length."""
    sizes = np.maximum(members.getnnz(axis=1), 1)
    scaled = sparse.diags(sizes**-0.5) @ members
    return sparse.hstack([sparse.eye(members.shape[0]), scaled], "csr")
