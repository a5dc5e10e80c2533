"""A million synthetic items. Lists are timed on one thread, in process."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks import shop_data, synthetic
from benchmarks.baseline import implicit_model
from benchmarks.load import wrk
from benchmarks.measure import (
    Row,
    faster,
    scratch,
    seconds_of,
    seconds_per_call,
    shown,
    timed,
    training,
)
from benchmarks.servers import memory, serving
from benchmarks.serving import SERVE, lists_for
from fmrec import Recommender
from fmrec.model.scorers import rating
from fmrec.serving.selection import Selection
from fmrec.store.models import ModelStore
from trainer import train

_ITEMS = 10**6
_AUDIENCE = 100


def _recall(found: list[Any], exact: list[Any]) -> float:
    """The share of the entries in the lists `found` that the `exact` lists hold too."""
    hits = []
    for entries, exact_entries in zip(found, exact, strict=True):
        exact_ids = {entry["item_id"] for entry in exact_entries}
        hits += [entry["item_id"] in exact_ids for entry in entries]
    return float(np.mean(hits))


def _lists(folder: Path) -> Iterator[Row]:
    ours = Recommender.load(folder / "models", database=None)
    # The same model with no shortcuts, which scores every item.
    plain = replace(ours.model.ranking, bounds=None, heads=None)
    scanning = Recommender(replace(ours.model, ranking=plain))
    peer, seen = implicit_model(ours, threads=1)
    users = random.Random(0).sample(range(len(ours.user_ids())), 200)
    ids = [ours.model.users.ids[user] for user in users]

    def top_ten(name: str, **options: str) -> Row:
        is_among = Selection(**options).eligible(ours.catalogue, had=None).among
        among = None if is_among is None else is_among.nonzero()[0]

        def their_lists() -> list[Any]:
            return [peer.recommend(user, seen[user], items=among) for user in users]

        def our_lists() -> list[Any]:
            return [ours.recommend(id_, **options) for id_ in ids]

        with threadpool_limits(1, "blas"):
            theirs = seconds_of(their_lists, repeats=2)
            seconds, found = timed(our_lists, repeats=2)
        with patch.object(rating, "_SMALL_SHARE", 0):
            exact = [scanning.recommend(id_, **options) for id_ in ids]
        case = f"Top 10 {name}, {len(users)} users (recall {_recall(found, exact):.3f})"
        return faster(case, seconds, "implicit", theirs, times=3)

    yield top_ten("of all items")
    yield top_ten("of one genre in 20", genre="Genre 3")
    if ours.model.rating:
        yield top_ten("by rating", sort="rating")
    items = users[:50]  # any numbers will do
    yield Row(
        "`similar`",
        ours=shown(seconds_per_call(ours.similar, items)),
        peer=shown(seconds_per_call(peer.similar_items, items)),
    )


def _served(folder: Path) -> Iterator[Row]:
    store = ModelStore(folder / "models")
    model = Recommender.load(folder / "models", database=None)
    requests = lists_for(model, model.user_ids())
    next_version = store.add(model.model)
    del model  # or this process would share the pages too

    with serving([*SERVE, "--workers", 2], folder) as server:
        time.sleep(6)  # for both workers to load
        two_workers = memory(server.process.pid)
    with serving([*SERVE, "--workers", 1], folder) as server, ThreadPoolExecutor() as pool:
        time.sleep(3)
        one_worker = memory(server.process.pid)
        yield Row("`GET /recommend`", str(wrk(server.address, requests, seconds=2)))

        alone = wrk(server.address, requests, seconds=3, connections=1)
        during_swap = pool.submit(wrk, server.address, requests, seconds=4, connections=1)
        time.sleep(1.5)  # past its warming up
        store.publish(next_version)
        yield Row(
            "The slowest list during a swap",
            ours=f"{during_swap.result().slowest:.0f} ms",
            peer=f"{alone.slowest:.0f} ms",
        )
    yield Row("`fmrec serve`, one and two workers", f"{one_worker:.2f} GB, {two_workers:.2f} GB")


def _trained(folder: Path, files: tuple[Path, Path], flags: str) -> Row:
    ratings, items = files
    models = folder / "models"
    cost = training(models, ratings, "--items", items, *flags.split())
    return Row(f"`fmrec train {flags}`, {ratings.name}", shown(cost.seconds, cost.gigabytes))


def overfitted() -> Iterator[Row]:
    """With no validation, four epochs overfit rare items.

    That gives them long vectors, which the bounds prune least.
    """
    files = synthetic.files(rows=3 * 10**6, users=60_000, items=_ITEMS)
    with scratch() as folder:
        yield _trained(folder, files, "--only ranking --no-validate")
        yield from _lists(folder)
        yield from _served(folder)


def all_rated() -> Iterator[Row]:
    """Both FMs, validated. Fewer sweeps do not change the rating FM's shape."""
    files = synthetic.files(rows=5 * 10**6, users=50_000, items=_ITEMS, all_rated=True)
    with scratch() as folder:
        yield _trained(folder, files, "--iterations 20")
        yield from _lists(folder)


def _large_shop() -> Recommender:
    """An item has a SKU, and a title of four words from the retailer's names.

    Neither search nor an audience depends on how good the vectors are, so training is cut short.
    """
    words = shop_data.retail_items(shop_data.online_retail())["title"].str.split().explode()
    drawn = np.random.default_rng(0).choice(words.to_numpy(), (_ITEMS, 4))
    sku = pl.format("SKU-{}-X", "item_id").alias("item_id")
    items = pl.DataFrame({"item_id": range(_ITEMS), "title": list(map(" ".join, drawn))})
    ratings = synthetic.ratings(10**7, 200_000, _ITEMS).with_columns(sku)
    options = {"only": "rating", "validate": False, "iterations": 2}
    return train(ratings, None, items=items.with_columns(sku), **options)


def search_and_audience() -> Iterator[Row]:
    model = _large_shop()
    texts = ["teapot", "red heart", "set of 3 cake tins", "tlight", "s", "123456", "sku 4711"]
    first = seconds_of(lambda: model.search(texts[0]))
    slowest = max(seconds_per_call(model.search, [text]) for text in texts)
    mean = seconds_per_call(model.search, texts)
    yield Row("Search: first, mean, slowest", ", ".join(map(shown, (first, mean, slowest))))

    items = [f"SKU-{item}-X" for item in (0, 100, 1000, 10_000)]
    first = seconds_of(lambda: model.audience(items[0], _AUDIENCE))
    mean = seconds_per_call(lambda item: model.audience(item, _AUDIENCE), items)
    yield Row("An audience: first, mean", ", ".join(map(shown, (first, mean))))


CASES = [overfitted, all_rated, search_and_audience]
