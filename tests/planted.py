"""Small data with a known answer."""

import numpy as np
import polars as pl
from scipy import sparse

from fmrec.fm.formula import FM

GENRES = ["Horror", "Comedy", "Drama", "Sci-Fi"]
USERS = 240
ITEMS = 120
UNRATED = 8  # further items, which are only in the item table
START = 1_600_000_000


def ratings(seed=0):
    """User u mostly watches, and likes, the items of genre u % 4. Item i's genre is i % 4."""
    rng = np.random.default_rng(seed)
    quality = np.random.default_rng(0).normal(0, 0.4, ITEMS)
    rows = []
    for user in range(USERS):
        own = np.arange(ITEMS) % 4 == user % 4
        odds = np.where(own, 12.0, 1.0) / (1 + np.arange(ITEMS) / 60)
        items = rng.permutation(rng.choice(ITEMS, 24, replace=False, p=odds / odds.sum()))
        liking = 2.1 + 2.2 * own[items] + quality[items] + rng.normal(0, 0.5, 24)
        stars = np.clip(np.round(liking), 1, 5)
        times = START + rng.integers(0, 10**7) + np.cumsum(rng.integers(1, 400, 24))
        rows += [
            (str(user), str(i), float(s), int(t))
            for i, s, t in zip(items, stars, times, strict=True)
        ]
    return pl.DataFrame(rows, ["user_id", "item_id", "rating", "timestamp"], orient="row")


def items():
    titles = [
        "Matrix, The (1999)",
        "Misérables, Les (1995)",
        "Matrix Reloaded, The (2003)",
        "=cmd|<b>x</b> (2001)",
    ]
    titles += [f"Film {i} ({1980 + i % 30})" for i in range(len(titles), ITEMS + UNRATED)]
    return pl.DataFrame(
        [(str(i), title, GENRES[i % 4]) for i, title in enumerate(titles)],
        ["item_id", "title", "genres"],
        orient="row",
    )


def users():
    return pl.DataFrame(
        {
            "user_id": [str(u) for u in range(USERS + 4)],
            "club": [GENRES[u % 4] for u in range(USERS + 4)],
        }
    )


def design(kind, rows=3000, seed=0):
    """X, a planted FM and the groups of its columns: one-hot fields, or sparse real values."""
    rng = np.random.default_rng(seed)
    if kind == "real":
        X = sparse.random_array((rows, 30), density=0.15, rng=rng, data_sampler=rng.standard_normal)
        groups = [0] * 30
    else:
        fields = {"two": 2, "three": 3}[kind]
        columns = rng.integers(0, 25, (rows, fields)) + 25 * np.arange(fields)
        X = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(rows + 1) * fields))
        groups = np.repeat(np.arange(fields), 25)
    width = X.shape[1]
    fm = FM(0.3, rng.normal(0, 0.5, width), rng.normal(0, 0.6, (width, 2)))
    return X.tocsr(), fm, np.array(groups)


def naive_score(fm, X):
    """The FM as its definition: a sum over every pair of features."""
    x = X.toarray() if sparse.issparse(X) else np.asarray(X)
    V = np.pad(fm.V, ((0, len(fm.w) - len(fm.V)), (0, 0))).astype(float)
    return fm.w0 + x @ fm.w + np.einsum("ri,ij,rj->r", x, np.triu(V @ V.T, 1), x)
