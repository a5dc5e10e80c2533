"""The Python rows of `interfaces`. Each function runs in a new process that imports little else."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.measure import peak_memory, seconds_of, seconds_per_call, shown, timed
from fmrec import Recommender

CALLS = 300
FILTER = "in_stock AND price < 50"
PROMOTE = "price > 80"
ARMS = {"plain": {}, "cheap": {"filter": FILTER}}
OUTCOMES = 5000  # purchases in the experiment
BULK_ITEMS = 1000

_SLOW_CALLS = 5
_HOUR = 3600


def impressions(user_id: str) -> list[dict[str, Any]]:
    """Three earlier showings of 20 popular items, which is enough to sink them."""
    shown_to = {"user_id": user_id, "event": "impression"}
    times = [int(time.time()) - hours * _HOUR for hours in (1, 2, 3)]
    return [shown_to | {"item_id": item, "timestamp": at} for at in times for item in range(20)]


def purchases(user_ids: Sequence[str], count: int) -> list[dict[str, Any]]:
    """By the users in turn."""
    return [
        {"user_id": user_ids[row % len(user_ids)], "item_id": row % 100, "value": 9.5}
        for row in range(count)
    ]


def new_prices(price: float) -> list[dict[str, Any]]:
    return [{"item_id": item, "price": price} for item in range(BULK_ITEMS)]


def _with_memory(seconds: float) -> str:
    return shown(seconds, peak_memory(os.getpid()))


def _costs(calls: Mapping[str, Callable[[Any], Any]], arguments: list[Any]) -> dict[str, str]:
    return {name: _with_memory(seconds_per_call(call, arguments)) for name, call in calls.items()}


def asking(folder: Path) -> dict[str, str]:
    """The cost of loading the model in `folder`, and of each kind of question to it."""
    seconds, model = timed(lambda: Recommender.load(folder / "models", database=None))
    costs = {"`Recommender.load`": _with_memory(seconds)}

    history = [{"item_id": item, "rating": 4} for item in range(10)]
    of_a_user = {
        "`predict`, one pair": lambda user: model.predict(user, 7),
        "`recommend`": model.recommend,
        "`recommend`, a history": lambda _: model.recommend(history=history),
        "`explain`": lambda user: model.explain(user, 7),
    }
    costs |= _costs(of_a_user, model.user_ids()[:CALLS])
    of_an_item = {
        "`similar`": model.similar,
        "`search`": lambda item: model.search(str(1000 + item)),
    }
    costs |= _costs(of_an_item, list(range(CALLS)))

    pairs = pl.read_csv(folder / "train.csv", columns=["user_id", "item_id"])
    seconds = seconds_of(lambda: model.predict(pairs))
    costs["`predict`, a frame of all pairs"] = _with_memory(seconds)
    return costs


def training(folder: Path, items: Path) -> dict[str, str]:
    """The cost of quick training on the ratings in `folder`, once they are in a frame."""
    from trainer import train

    rows = pl.read_csv(folder / "train.csv")
    seconds = seconds_of(lambda: train(rows, None, items=items, quick=True))
    return {"`train`, from a frame, `quick=True`": _with_memory(seconds)}


def shop(folder: Path) -> dict[str, str]:
    """The cost of a shop's lists, experiment and writes, with its models in `folder`."""
    model = Recommender.load(folder / "models", database=folder / "fmrec.db")
    return _shop_lists(model) | _experiment(model) | _writes(model)


def _shop_lists(model: Recommender) -> dict[str, str]:
    of_a_user = {
        "`recommend`": model.recommend,
        "`recommend`, `filter`": lambda user: model.recommend(user, filter=FILTER),
        "`recommend`, `promote`": lambda user: model.recommend(user, promote=PROMOTE),
        "`recommend`, `fields`": lambda user: model.recommend(user, fields=["price", "in_stock"]),
    }
    of_an_item = {
        "`recommend`, a basket of 3": lambda item: model.recommend(history=range(item, item + 3)),
        "`similar`, `by=together`": lambda item: model.similar(item, by="together"),
        "`trending`": lambda _: model.trending(),
        "`search`, `filter`": lambda item: model.search(str(1000 + item), filter=FILTER),
    }
    return (
        _costs(of_a_user, model.user_ids()[:CALLS])
        | _costs(of_an_item, list(range(CALLS)))
        | _costs({"`audience`": model.audience}, list(range(_SLOW_CALLS)))
    )


def _experiment(model: Recommender) -> dict[str, str]:
    users = model.user_ids()[-CALLS:]
    model.start_experiment("prices", ARMS)
    costs = _costs({"`recommend`, in an experiment": model.recommend}, users)
    model.post_ratings(purchases(users, OUTCOMES))
    reports = {
        f"`experiment`, {OUTCOMES:,} purchases": lambda _: model.experiment("prices"),
        "`experiments`": lambda _: model.experiments(),
    }
    costs |= _costs(reports, list(range(_SLOW_CALLS)))
    model.stop_experiment("prices")
    return costs


def _writes(model: Recommender) -> dict[str, str]:
    """In this order, so that each has something to work on."""

    def click(user_id: str) -> None:
        model.post_ratings([{"user_id": f"visitor-{user_id}", "item_id": 7}])

    of_a_user = {
        "`post_ratings`, 60 impressions": lambda user: model.post_ratings(impressions(user)),
        "`recommend`, with rotation": model.recommend,
        "`post_ratings`, one event": click,
        "`merge`": lambda user: model.merge(user, f"visitor-{user}"),
        "`delete_rating`": lambda user: model.delete_rating(user, 7),
        "`delete_user`": model.delete_user,
    }
    costs = _costs(of_a_user, model.user_ids()[:CALLS])
    syncing = {f"`put_items`, {BULK_ITEMS:,}": lambda price: model.put_items(new_prices(price))}
    return costs | _costs(syncing, list(range(_SLOW_CALLS)))
