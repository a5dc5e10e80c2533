"""What one would use for lists in place of fmrec. Each peer is fitted at a few settings."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from benchmarks.measure import seconds_of, timed
from benchmarks.splits import DAY

Lists = dict[Any, list[Any]]  # each user's items, best first

_EASE_PENALTIES = (50, 200, 500, 1500, 5000)
_MOST_EASE_ITEMS = 10_000  # With more, its settings take over half a minute.
_IALS_SETTINGS = ((16, 10, 1), (64, 10, 1), (64, 30, 2), (64, 100, 4))  # factors, penalty, alpha
_COUNTING_HALF_LIVES = (7, 30, 90, 180, 365)  # days
_COUNTING_KINDS = ({"view": 1, "cart": 1, "buy": 1}, {"view": 1, "cart": 5, "buy": 5})
_COUNTING_TIE_BREAK = 1e-7  # times recent popularity
_POPULAR_HALF_LIVES = (3, 14, 365)
_RECENT_DAYS = 28
_TIE_BREAK = np.float32(1e-9)  # times popularity, so that no history gives the popular list
_USERS_AT_ONCE = 64


class Fit(NamedTuple):
    """One setting of a peer. `seconds` covers the fitting alone, on all cores.

    `scores` maps a slice of the test users to `(those users, items)`.
    """

    peer: str
    seconds: float
    scores: Callable[[slice], Any]


def best_items(scores: Any, items: pd.Index, n: int = 10) -> list[list[Any]]:
    """The list for each row of `scores: (queries, items)`."""
    left = np.array(scores)
    best = np.empty((len(left), n), int)
    for place in range(n):  # Several times quicker than `argpartition`.
        best[:, place] = left.argmax(axis=1)
        left[np.arange(len(left)), best[:, place]] = -np.inf
    return items.to_numpy()[best].tolist()


class Peers:
    """Fitted to `rows`. A test user's history also has their `later` rows."""

    def __init__(self, rows: pd.DataFrame, later: pd.DataFrame, test_users: list[Any]) -> None:
        self._rows = rows
        self._test_users = test_users
        self._users = pd.Index([*rows["user_id"].unique(), *test_users]).unique()
        self._items = pd.Index(rows["item_id"].unique())
        self._tested = self._users.get_indexer(test_users)
        self._cells = self._cells_of(rows)
        self._X = self._matrix(np.ones(len(rows), np.float32), self._cells).sign()
        self._popularity = np.asarray(self._X.sum(axis=0))

        later = later[later["user_id"].isin(test_users) & later["item_id"].isin(self._items)]
        arrived = self._matrix(np.ones(len(later), np.float32), self._cells_of(later))
        self._seen = (self._X + arrived).sign()[self._tested]  # (test users, items)

    def _cells_of(self, rows: pd.DataFrame) -> tuple[Any, Any]:
        return self._users.get_indexer(rows["user_id"]), self._items.get_indexer(rows["item_id"])

    def _matrix(self, weights: Any, cells: tuple[Any, Any]) -> Any:
        return sparse.csr_matrix((weights, cells), (len(self._users), len(self._items)))

    def lists(self, fit: Fit, n: int, with_own_items: bool) -> Lists:
        """For every test user."""
        found = []
        for start in range(0, len(self._test_users), _USERS_AT_ONCE):
            users = slice(start, start + _USERS_AT_ONCE)
            scores = fit.scores(users) + _TIE_BREAK * self._popularity
            if not with_own_items:
                scores[self._seen[users].nonzero()] = -np.inf
            found += best_items(scores, self._items, n)
        return dict(zip(self._test_users, found, strict=True))

    def fits(self, is_shop: bool) -> Iterator[Fit]:
        """A shop also has popularity that fades, and counting."""
        if is_shop:
            yield self.recently_popular()
            yield from (self._popular(0.5 ** (self._ages / days)) for days in _POPULAR_HALF_LIVES)
            yield from self._countings()
        else:
            yield self._popular(np.ones(len(self._rows)))
        yield from (self._ials(*setting) for setting in _IALS_SETTINGS)
        if len(self._items) <= _MOST_EASE_ITEMS:
            yield from map(self._ease, _EASE_PENALTIES)

    @cached_property
    def _ages(self) -> Any:
        """Of the rows, in days."""
        times = self._rows["timestamp"].to_numpy()
        return (times.max() - times) / DAY

    def recently_popular(self) -> Fit:
        return self._popular(self._ages < _RECENT_DAYS)

    def _popular(self, weights: Any) -> Fit:
        """By the sum of `weights: (rows,)`."""
        _, items = self._cells
        seconds, totals = timed(partial(np.bincount, items, weights))
        return Fit("popular", seconds, lambda users: np.tile(totals, (len(self._tested[users]), 1)))

    def _countings(self) -> Iterator[Fit]:
        by_kind = [1]
        if "event" in self._rows:
            by_kind = [self._rows["event"].map(each).to_numpy() for each in _COUNTING_KINDS]
        for days in _COUNTING_HALF_LIVES:
            for weights in by_kind:
                yield self._counting(weights * 0.5 ** np.minimum(self._ages / days, 10))

    def _counting(self, weights: Any) -> Fit:
        """A customer's own items by the sum of `weights: (rows,)`, then recently popular ones."""
        seconds, counts = timed(partial(self._matrix, weights, self._cells))
        own = counts[self._tested]
        popular = _COUNTING_TIE_BREAK * self.recently_popular().scores(slice(1))
        return Fit("counting", seconds, lambda users: own[users].toarray() + popular)

    def _ials(self, factors: int, l2: float, alpha: float) -> Fit:
        """Each test user is folded in from their history."""
        from implicit.als import AlternatingLeastSquares

        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(factors, l2, alpha, iterations=10, random_state=0)
            seconds = seconds_of(partial(als.fit, self._X, show_progress=False))
            user_factors = als.recalculate_user(np.arange(len(self._tested)), self._seen)
        return Fit("iALS", seconds, lambda users: user_factors[users] @ als.item_factors.T)

    def _ease(self, l2: float) -> Fit:
        seconds, B = timed(partial(_ease_weights, self._X, l2))
        return Fit("EASE", seconds, lambda users: self._seen[users] @ B)


def _ease_weights(X: Any, l2: float) -> Any:
    """B = I - P / diag(P), where P = (X'X + l2 I)^-1, from `X: (users, items)`."""
    users, items = X.shape
    if users < items:  # Woodbury's identity then inverts a smaller matrix.
        dense = X.toarray()
        P = dense.T @ (_ridge_inverse(X @ X.T, l2) @ dense / -l2)
        P[np.diag_indices(items)] += 1 / l2
    else:
        P = _ridge_inverse(X.T @ X, l2)
    B = np.divide(P, -np.diag(P), order="C")
    np.fill_diagonal(B, 0)
    return B


def _ridge_inverse(gram: Any, l2: float) -> Any:
    """(gram + l2 I)^-1, from a sparse `gram`."""
    matrix = gram.toarray()
    matrix[np.diag_indices_from(matrix)] += l2
    return linalg.inv(matrix, overwrite_a=True, assume_a="pos")
