"""Large inputs. All but ML-1M are synthetic: see `synthetic`."""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks import lists, splits, synthetic
from benchmarks.baseline import implicit_model
from benchmarks.measure import Row, at_least, at_most, command, faster, scratch, timed
from benchmarks.ratings import rmse
from benchmarks.servers import memory, serving
from benchmarks.serving import SERVE
from fmrec import Recommender
from fmrec.reading.options import ReadOptions
from fmrec.serving import selection
from fmrec.store.changes import Change
from fmrec.store.feed import Feed
from fmrec.trainer import dataset

_SIZES = {1: (6_000, 4_000), 5: (31_000, 20_000), 10: (62_000, 40_000), 32: (200_000, 85_000)}


def _training(millions: int) -> tuple[float, float]:
    ratings, items = synthetic.files(millions * 10**6, *_SIZES[millions])
    with scratch() as models:
        return command("train", ratings, "--items", items, "--models", models)


def reading() -> Iterator[Row]:
    path, _ = synthetic.files(10**7, *_SIZES[10])

    def bare() -> list[pl.Series]:
        frame = pl.read_csv(path, schema_overrides={"user_id": pl.String, "item_id": pl.String})
        return [frame[name].cast(pl.Enum(frame[name].unique())).to_physical() for name in ("user_id", "item_id")]

    theirs, ours = timed(bare, 3)[0], timed(lambda: dataset.load(path, ReadOptions()), 3)[0]
    yield faster("Read, check, de-duplicate and sort 10M rows", ours, "Polars' read and id encoding", theirs, 0.5)
    sizes = [command("inspect", synthetic.files(millions * 10**6, *_SIZES[millions])[0])[1] for millions in (1, 5, 10)]
    yield Row(
        "`fmrec inspect`, 1M, 5M and 10M rows",
        ", ".join(f"{size:.2f} GB" for size in sizes),
        "",
        "linear",
        sizes[2] < 2.1 * sizes[1],
    )


def growth() -> Iterator[Row]:
    runs = {millions: _training(millions) for millions in (1, 5, 10)}
    for millions, (seconds, size) in runs.items():
        limit = {5: size <= 2, 10: seconds <= 10 * runs[1][0] and size <= 10 * runs[1][1]}.get(millions)
        target = {5: "≤ 2 GB", 10: "≤ 10× the 1M run"}.get(millions, "")
        yield Row(f"`fmrec train`, {millions}M ratings", f"{seconds:.0f} s, {size:.2f} GB", "", target, limit)


def largest() -> Iterator[Row]:
    seconds, size = _training(32)
    yield Row(
        "`fmrec train`, 32M ratings",
        f"{seconds:.0f} s, {size:.2f} GB",
        "",
        "≤ 1,800 s, 6 GB",
        seconds <= 1800 and size <= 6,
    )


def threads() -> Iterator[Row]:
    with scratch() as models:
        one, two = (command("train", splits.DATA / "ml-1m", "--models", models, "--threads", n)[0] for n in (1, 2))
    yield faster("`fmrec train` on ML-1M, two threads", two, "one thread", one, 1.6)


def warm_starts() -> Iterator[Row]:
    """ML-1M less each user's last five; its newest tenth arrives in ten nights."""
    rows, test = splits.last(splits.ratings("ml-1m"), 5)
    relevant = test[test["rating"] >= 4].groupby("user_id")["item_id"].agg(set).to_dict()
    first, night = len(rows) - 10 * (len(rows) // 110), len(rows) // 110

    def quality(folder: Path) -> tuple[float, float]:
        model = Recommender.load(folder, database=None)
        top = {user: [int(entry["item_id"]) for entry in model.recommend(user)] for user in relevant}
        return rmse(model.predict(test[["user_id", "item_id"]]), test), lists.ndcg(top, relevant)

    with scratch() as folder, closing(Feed(folder / "ratings.db")) as feed:
        rows[:first].to_csv(folder / "ratings.csv", index=False)
        stores = ["--models", folder, "--database", folder / "ratings.db"]
        command(
            "train", folder / "ratings.csv", *stores, *(f"--{k}={v}" for k, v in splits.attributes("ml-1m").items())
        )
        times = []
        for start in range(first, len(rows), night):
            events = rows[start : start + night].to_numpy().tolist()
            changes = [(Change("event", str(u), str(i), float(r), t), None) for u, i, r, t in events]
            feed.append(Recommender.load(folder, database=None).live.dataset, changes)
            times.append(command("retrain", *stores)[0])
        warm = quality(folder)
        seconds, fresh = command("retrain", "--fresh", "--force", *stores)[0], quality(folder)
    yield faster("`fmrec retrain` after 1% new ratings, the slowest of ten", max(times), "fresh", seconds, 3)
    yield at_most("RMSE after ten in a row", warm[0], fresh[0] + 0.002, f"fresh {fresh[0]:.4f}")
    yield at_least("NDCG@10 after ten in a row", warm[1], 0.98 * fresh[1], f"fresh {fresh[1]:.4f}")


def million_items() -> Iterator[Row]:
    ratings, items = synthetic.files(3 * 10**6, 60_000, 10**6)
    with scratch() as folder, threadpool_limits(1, "blas"):
        seconds, size = command(
            "train", ratings, "--items", items, "--models", folder / "models", "--only", "ranking", "--no-validate"
        )
        yield Row("`fmrec train --only ranking --no-validate`, 3M ratings, 1M items", f"{seconds:.0f} s, {size:.2f} GB")
        model = Recommender.load(folder / "models", database=None)
        (peer, seen), users = implicit_model(model, 1), random.Random(0).sample(range(len(model.user_ids())), 200)
        ids = [model.model.users.ids[user] for user in users]
        for genre in ((), "Genre 3"):
            among = model.shelf.in_genre(genre) if genre else None
            theirs, _ = timed(lambda among=among: [peer.recommend(u, seen[u], items=among) for u in users], 2)
            ours, found = timed(lambda genre=genre: [model.recommend(id_, genre=genre) for id_ in ids], 2)
            shares = []
            for profile, listed in zip(map(model.profile, ids), found, strict=True):
                scores = model.shelf.candidates.score_all(0, profile.ranking_query)
                exact = selection.page(
                    model.shelf, scores, selection.Filters([genre] * bool(genre)), profile.history.items, 10
                )
                shares.append(np.isin(exact, model.shelf.numbers(entry["item_id"] for entry in listed)).mean())
            case = f"Top 10 of 1M items{', one genre in 20' * bool(genre)}, 200 users (recall {np.mean(shares):.3f})"
            yield faster(case, ours, "implicit", theirs, 3)
        model = peer = None  # or this process would share the pages too
        sizes = []
        for workers in (1, 2):
            with serving([*SERVE, "--workers", workers], folder) as server:
                time.sleep(3 * workers)
                sizes.append(memory(server.process.pid))
    yield Row("`fmrec serve` on 1M items, one and two workers", f"{sizes[0]:.2f} GB, {sizes[1]:.2f} GB")


def commands() -> Iterator[Row]:
    ratings, items = synthetic.files(5 * 10**6, *_SIZES[5])
    with scratch() as folder:
        command("train", ratings, "--items", items, "--models", folder, "--no-validate", "--iterations", 10)
        model = Recommender.load(folder, database=None)
        peer, seen = implicit_model(model, 2)
        users, ids, titles = (
            pl.Series(texts.tolist())
            for texts in (model.model.users.ids, model.model.items.ids, model.model.items.titles)
        )

        def theirs() -> None:
            numbers, scores = (part.ravel() for part in peer.recommend(np.arange(len(users)), seen))
            columns = (
                users.gather(np.arange(len(numbers)) // 10),
                np.arange(len(numbers)) % 10 + 1,
                ids.gather(numbers),
                scores,
                titles.gather(numbers),
            )
            pl.DataFrame(dict(zip("uriSt", columns, strict=True))).write_csv(folder / "theirs.csv")

        seconds, size = command("recommend", "--all", "--models", folder, output=folder / "ours.csv")
        case = f"`fmrec recommend --all`, 31,000 users, 20,000 items, start-up included ({size:.2f} GB)"
        yield faster(case, seconds, "implicit, in process", timed(theirs, 2)[0], 1)
        seconds, size = command("predict", synthetic.files(10**7, *_SIZES[10])[0], "--models", folder)
        yield Row("`fmrec predict`, 10M pairs", f"{seconds:.1f} s, {size:.2f} GB")
        some = model.user_ids()[:2000]
        for name, call in {"recommend": model.recommend, "predict": lambda user: model.predict(user, 7)}.items():
            yield Row(
                f"`Recommender.{name}`, 20,000 items",
                f"{timed(lambda call=call: list(map(call, some)), 2)[0] / 2e-3:.0f} µs",
            )


CASES = [reading, threads, warm_starts, million_items, commands, growth, largest]
