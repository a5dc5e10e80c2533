"""What the rating FM says about users, items and contexts that training did not see.

A column's *vector* is its [w, v], of length 1 + rank.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from fmrec.arrays import Floats, Ints, Sparse
from fmrec.fm.formula import FM
from fmrec.fm.predictor import Predictor
from fmrec.model import fold_in
from fmrec.model.fold_in import UserPrior
from fmrec.model.layout import Layout
from fmrec.reading.events import Events

_RIDGE = 5.0  # the penalty on a regression's slopes, in rows
_USERS_REGRESSED = 4000  # at most this many users are sampled for the prior's mean
_USERS_INVERTED = 60  # and this many of those for its covariance, at a matrix inverse each
_EM_STEPS = 4
# The prior learns from the first n ** power of a user's n ratings, with a power drawn from this
# range: newcomers have few ratings, and it must not be too sure of them.
_HISTORY_POWERS = (0.3, 1.3)
_SMALLEST_VARIANCE = 1e-4  # in units of the noise; keeps the covariance invertible


@dataclass(frozen=True)
class Placed:
    """A predictor with a vector for every user and item, and the regressions that gave them."""

    predictor: Predictor
    by_user_feature: Floats  # (user features + 1, 1 + rank), as from `regress`
    by_item_feature: Floats  # (item features + 1, 1 + rank)


def place(
    predictor: Predictor, layout: Layout, counts: Ints, user_features: Sparse, item_features: Sparse
) -> Placed:
    """Make a missing context an average one, and place the users and items that have no ratings.

    counts: (columns,), each one's ratings. The features are (users or items, their features).
    """
    fm = _centred(predictor.fm, layout, counts)
    draws = predictor.draws
    if layout.contexts:  # Otherwise they need no copy, which would be most of the memory.
        draws = tuple(_centred(draw, layout, counts) for draw in draws)
    first_user, first_item, first_context = layout.starts[:3]
    if len(predictor.spread):
        spread = predictor.spread.copy()
    else:
        spread = np.ones(first_context, np.float32)

    def place_field(start: int, X: Sparse) -> Floats:
        """Fill `fm` and `spread` for the field's unrated columns, and return the regression."""
        is_rated = counts[start : start + X.shape[0]] > 0
        rated = np.flatnonzero(is_rated)
        unrated = np.flatnonzero(~is_rated)
        vectors = _vectors(fm, start + rated)
        regression = regress(X[rated], vectors)

        # The field ends with a column for an unknown id, which gets the mean vector.
        columns = start + np.append(unrated, X.shape[0])
        placed = np.vstack([_predicted(X[unrated], regression), vectors.mean(axis=0)])
        fm.w[columns] = placed[:, 0]
        fm.V[columns] = placed[:, 1:]
        spread[columns] = spread[start + rated].mean()
        return regression

    by_user_feature = place_field(first_user, user_features)
    by_item_feature = place_field(first_item, item_features)
    predictor = replace(predictor, fm=fm, draws=draws, spread=spread)
    return Placed(predictor, by_user_feature, by_item_feature)


def user_prior(
    predictor: Predictor, layout: Layout, events: Events, user_features: Sparse, by_feature: Floats
) -> UserPrior:
    """The Gaussian prior for folding a user in, given which items they rated:

        vector ~ N(what their attributes predict + what their items' summary predicts, covariance)

    It is estimated from the served vectors: the sampler's own is lost when they are compressed.
    user_features: (users, user features). by_feature: (user features + 1, 1 + rank).
    """
    starts = events.starts()
    users = np.flatnonzero(np.diff(starts))
    users = users[:: 1 + len(users) // _USERS_REGRESSED]
    histories = [events.items.numbers[starts[user] : starts[user + 1]] for user in users]
    item_vectors = _vectors(predictor.fm, layout.item_columns)

    powers = np.random.default_rng(0).uniform(*_HISTORY_POWERS, size=len(users))
    lengths = np.ceil(np.diff(starts)[users] ** powers).astype(int)
    beginnings = [items[:length] for items, length in zip(histories, lengths, strict=True)]
    summaries = np.array([fold_in.summary(item_vectors[items]) for items in beginnings])

    unexplained = _vectors(predictor.fm, users) - _predicted(user_features[users], by_feature)
    by_summary = regress(sparse.csr_array(summaries), unexplained)
    residuals = unexplained - _predicted(summaries, by_summary)
    covariance = _covariance(residuals, histories, item_vectors, predictor.noise)
    return UserPrior(by_summary, covariance)


def regress(X: Sparse, vectors: Floats) -> Floats:
    """Minimise |vectors - X slopes - intercept|^2 + ridge |slopes|^2.

    X: (n, features). vectors: (n, k). Returns (features + 1, k): the slopes, then the intercept.
    """
    row_count, feature_count = X.shape
    x_mean = X.sum(axis=0) / row_count
    y_mean = vectors.mean(axis=0)
    centred_gram = (X.T @ X).toarray().astype(float) - row_count * np.outer(x_mean, x_mean)
    penalty = _RIDGE * np.eye(feature_count)
    slopes = np.linalg.solve(centred_gram + penalty, X.T @ (vectors - y_mean))
    intercept = y_mean - x_mean @ slopes
    return np.vstack([slopes, intercept]).astype(np.float32)


def _predicted(X: Sparse, regression: Floats) -> Floats:
    """(n, k), for X: (n, features) and a result of `regress`."""
    return np.asarray(X @ regression[:-1] + regression[-1])


def _vectors(fm: FM, columns: Ints | slice) -> Floats:
    """(columns, 1 + rank)."""
    return np.column_stack([fm.w[columns], fm.V[columns]])


def _covariance(
    residuals: Floats, histories: list[Ints], item_vectors: Floats, noise: float
) -> Floats:
    """(1 + rank, 1 + rank), from residuals: (users, 1 + rank) and item_vectors: (items, 1 + rank).

    Fitted vectors are posterior means, which vary less than the truth does. EM adds back the
    variance around them. With H the rows [1, v] of a user's items, each step is

        covariance = residuals' residuals / users + mean of (covariance^-1 + H'H / noise)^-1
    """
    floor = _SMALLEST_VARIANCE * noise * np.eye(residuals.shape[1])
    of_means = residuals.T @ residuals / len(residuals) + floor

    H = item_vectors.copy()
    H[:, 0] = 1
    sample = histories[:: 1 + len(histories) // _USERS_INVERTED]
    evidence = np.array([H[items].T @ H[items] for items in sample]) / max(noise, 1e-6)

    covariance: Floats = of_means
    for _ in range(_EM_STEPS):
        posteriors = np.linalg.inv(np.linalg.inv(covariance) + evidence)
        covariance = of_means + posteriors.mean(axis=0)
    return covariance


def _centred(fm: FM, layout: Layout, counts: Ints) -> FM:
    """The same scores, with each context's mean vector moved into w0 and the other columns' w."""
    w0 = fm.w0
    w = fm.w.copy()
    V = fm.V.copy()
    context_starts = layout.starts[2 : 3 + len(layout.contexts)]
    for start, stop in pairwise(context_starts):
        shares = counts[start:stop] / max(counts[start:stop].sum(), 1)
        mean_w = shares @ w[start:stop]
        mean_v = shares @ V[start:stop]
        w[start:stop] -= mean_w
        V[start:stop] -= mean_v
        w0 += float(mean_w)
        for others in (slice(0, start), slice(stop, len(V))):
            w[others] += V[others] @ mean_v
    return FM(w0, w, V)
