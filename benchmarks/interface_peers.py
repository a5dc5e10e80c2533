"""What each row of `interfaces` is set beside: the nearest thing that a peer can do."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import myfm
import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.baseline import implicit_model
from benchmarks.calls import BULK_ITEMS, CALLS, OUTCOMES
from benchmarks.load import wrk
from benchmarks.measure import command, seconds_of, seconds_per_call, timed
from benchmarks.servers import serving
from benchmarks.serving import BASELINE, ENV, lists_for
from fmrec import Recommender
from fmrec.data.times import DAY


class Peer(NamedTuple):
    """What the peer did, and how long that took."""

    name: str
    seconds: float


def measure(folder: Path, data: Path) -> dict[str, Peer]:
    """Each peer, under the start of the names of the rows that it stands beside.

    `folder` has our models, which were trained on the file `data`.
    """
    ours = Recommender.load(folder / "models", database=None)
    model, seen = implicit_model(ours, threads=1)
    return (
        _routes(ours, folder)
        | _tables(model, seen, data)
        | _commands(ours, folder)
        | _calls(model, seen, ours.model.items.titles.tolist())
        | _writes(folder / "peer.db")
        | _training(model, seen)
    )


def nearest(peers: dict[str, Peer], row_name: str) -> Peer:
    """The peer whose key is the longest start of `row_name`."""
    starts = [start for start in peers if row_name.startswith(start)]
    return peers[max(starts, key=len)]


def implicit_lists(ours: Recommender, file: Path) -> float:
    """Seconds for implicit's batch `recommend` on two threads, and the same CSV as ours."""
    model, seen = implicit_model(ours, threads=2)
    user_ids = pl.Series(ours.model.users.ids.tolist())
    item_ids = pl.Series(ours.model.items.ids.tolist())
    titles = pl.Series(ours.model.items.titles.tolist())

    def write() -> None:
        top, scores = model.recommend(np.arange(len(user_ids)), seen)  # both (users, 10)
        items = top.ravel()
        users, ranks = np.divmod(np.arange(len(items)), top.shape[1])
        columns = {
            "user_id": user_ids.gather(users),
            "rank": ranks + 1,
            "item_id": item_ids.gather(items),
            "score": scores.ravel(),
            "title": titles.gather(items),
        }
        pl.DataFrame(columns).write_csv(file)

    return seconds_of(write, repeats=2)


def _routes(ours: Recommender, folder: Path) -> dict[str, Peer]:
    with serving(BASELINE, folder, env=ENV) as server:
        empty_load = wrk(server.address, [("GET", "/health/ready", None)], seconds=1)
        list_load = wrk(server.address, lists_for(ours, ours.user_ids()), seconds=1)
    empty = Peer("an empty FastAPI route", 1 / empty_load.rate)
    listing = Peer("FastAPI + implicit", 1 / list_load.rate)
    return {
        "`GET": empty,
        "`POST": empty,
        "`PUT": empty,
        "`DELETE": empty,
        "`GET /recommend": listing,
        "`POST /recommend": listing,
        "`GET /similar": listing,
        "`GET /trending": listing,
        "`GET /items/…/audience": listing,
    }


def _tables(model: Any, seen: Any, data: Path) -> dict[str, Peer]:
    """Work on every row of the file `data`. `seen` is `(users, items)`."""
    reading, rows = timed(lambda: pl.read_csv(data))
    # Any numbers that the model has will do.
    users = rows["user_id"].to_numpy() % min(seen.shape)
    items = rows["item_id"].to_numpy() % min(seen.shape)
    dots = seconds_of(
        lambda: np.einsum("rf,rf->r", model.user_factors[users], model.item_factors[items])
    )
    writing = seconds_of(rows.write_csv)
    last_week = rows.lazy().filter(pl.col("timestamp") > pl.col("timestamp").max() - 7 * DAY)
    counts = last_week.group_by("item_id").agg(users=pl.col("user_id").n_unique())
    counting = seconds_of(counts.top_k(10, by="users").collect, repeats=2)
    return {
        "`fmrec inspect": Peer("Polars' `read_csv`", reading),
        "`fmrec libfm": Peer("myFM's `fit`", _myfm(rows)),
        "`fmrec predict": Peer("`read_csv`, dot products, `write_csv`", reading + dots + writing),
        "`predict`, a frame": Peer("NumPy dot products", dots),
        "`trending": Peer("Polars' `group_by`", counting),
    }


def _myfm(rows: pl.DataFrame) -> float:
    """Seconds to fit the design that `fmrec libfm` gets."""
    item_columns = rows["item_id"] + rows["user_id"].max() + 1
    columns = np.column_stack([rows["user_id"], item_columns]).ravel()
    row_starts = np.arange(0, len(columns) + 1, 2)
    X = sparse.csr_matrix((np.ones(len(columns)), columns, row_starts))
    y = rows["rating"].to_numpy()
    return seconds_of(lambda: myfm.MyFMRegressor(8).fit(X, y, n_iter=10, n_kept_samples=10))


def _commands(ours: Recommender, folder: Path) -> dict[str, Peer]:
    start_up = Peer("`fmrec --help`", command("--help").seconds)
    all_lists = Peer("implicit and the same CSV", implicit_lists(ours, folder / "theirs.csv"))
    return {"`fmrec": start_up, "`Recommender.load": start_up, "`fmrec recommend --all": all_lists}


def _calls(model: Any, seen: Any, titles: list[str]) -> dict[str, Peer]:
    numbers = list(range(CALLS))
    ruled_out = np.arange(0, len(titles), 2)

    def predict(user: int) -> Any:
        return model.user_factors[user] @ model.item_factors[7]

    def recommend(user: int) -> Any:
        return model.recommend(user, seen[user])

    def filtered(user: int) -> Any:
        return model.recommend(user, seen[user], filter_items=ruled_out)

    def audience(item: int) -> Any:
        return np.argpartition(model.user_factors @ model.item_factors[item], -10)[-10:]

    def fold_in(user: int) -> Any:
        return model.recommend(user, seen[user], recalculate_user=True)

    def explain(user: int) -> Any:
        return model.explain(user, seen, 7)

    def search(_: int) -> Any:
        return [title for title in titles if "1234" in title]

    return {
        "`predict`, one": Peer("a dot product", seconds_per_call(predict, numbers)),
        "`recommend`": Peer("implicit", seconds_per_call(recommend, numbers)),
        "`recommend`, a": Peer("implicit", seconds_per_call(fold_in, numbers)),
        "`recommend`, `filter": Peer("implicit", seconds_per_call(filtered, numbers)),
        "`audience": Peer("the top dot products", seconds_per_call(audience, numbers)),
        "`similar": Peer("implicit", seconds_per_call(model.similar_items, numbers)),
        "`explain": Peer("implicit", seconds_per_call(explain, numbers[:20])),
        "`search": Peer("a loop over titles", seconds_per_call(search, numbers)),
    }


def _writes(file: Path) -> dict[str, Peer]:
    """Bare SQLite, which waits for the disk at each commit as we do."""
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE events (user, value); CREATE TABLE writes (user, value)"
        )

        def commit(count: int, table: str = "writes") -> None:
            with database:
                rows = ((row % CALLS, 9.5) for row in range(count))
                database.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)

        one = Peer("a SQLite commit", seconds_per_call(commit, [1] * CALLS))
        many = Peer("a SQLite commit of as many", seconds_per_call(commit, [BULK_ITEMS] * 20))
        commit(OUTCOMES, "events")
        by_arm = "SELECT count(DISTINCT user), sum(value) FROM events GROUP BY user % 2"
        seconds = seconds_of(lambda: database.execute(by_arm).fetchall(), repeats=2)
    totals = Peer("SQLite's totals, with no intervals", seconds)
    return (
        dict.fromkeys(["`post_ratings", "`merge", "`delete_"], one)
        | dict.fromkeys(["`put_items", "`PUT /items`"], many)
        | dict.fromkeys(["`experiment", "`GET /experiments"], totals)
    )


def _training(model: Any, seen: Any) -> dict[str, Peer]:
    model.num_threads = 2
    with threadpool_limits(1, "blas"):
        seconds = seconds_of(lambda: model.fit(seen, show_progress=False))
    fitting = Peer("implicit's ALS, which only ranks, with no validation", seconds)
    return dict.fromkeys(["`fmrec train", "`fmrec retrain", "`fmrec tune", "`train"], fitting)
