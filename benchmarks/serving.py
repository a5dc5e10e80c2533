"""HTTP: one worker, 16 connections, random users, a different `exclude` each time, no logs."""

import os
import random
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx

from benchmarks import splits
from benchmarks.load import Load, Request, wrk
from benchmarks.measure import FMREC, Row, scratch
from benchmarks.servers import serving
from fmrec import Recommender
from trainer import train

SERVE = [*FMREC, "serve", "--no-access-log"]
BASELINE = [sys.executable, "-m", "benchmarks.baseline"]
ENV = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

_DISTINCT_REQUESTS = 5000
_BATCH_PAIRS = 1000


class _Bodies:
    """Seeded random request bodies, of a model's users and items."""

    def __init__(self, model: Recommender) -> None:
        self._users = model.user_ids()
        self._items = model.model.items.ids.tolist()
        self._rng = random.Random(0)

    def pair(self) -> dict[str, object]:
        return {"user_id": self._rng.choice(self._users), "item_id": self._rng.choice(self._items)}

    def batch(self) -> dict[str, object]:
        return {"pairs": [self.pair() for _ in range(_BATCH_PAIRS)]}

    def history(self) -> dict[str, object]:
        items = self._rng.sample(self._items, 10)
        return {"history": [{"item_id": item, "rating": self._rng.randint(1, 5)} for item in items]}


def lists_for(model: Recommender, users: list[str], query: str = "") -> list[Request]:
    """Requests for lists, too varied for a cache to answer. `query` is added to each."""
    items = model.model.items.ids.tolist()
    rng = random.Random(0)
    return [
        ("GET", f"/recommend/{rng.choice(users)}?exclude={rng.choice(items)}{query}", None)
        for _ in range(50_000)
    ]


def _ratio(case: str, ours: Load, peer: str, theirs: Load, least: float, batch: int = 1) -> Row:
    """One of our requests does the work of `batch` of theirs."""
    ratio = batch * ours.rate / theirs.rate
    return Row(case, f"{ours} ({ratio:.2f}×)", f"{peer} {theirs}", f"≥ {least:g}×", ratio >= least)


def _suite(name: str, data: Path | None) -> Iterator[Row]:
    with scratch() as folder:
        # Validation and the number of sweeps do not change the model's shape.
        model = train(data, folder / "models", None, validate=False, iterations=20)
        bodies = _Bodies(model)
        with serving(BASELINE, folder, env=ENV) as peer, serving(SERVE, folder) as server:
            requests = lists_for(model, model.user_ids())
            theirs = wrk(peer.address, requests)
            plain = wrk(server.address, requests)
            row = _ratio(f"{name}: `GET /recommend`", plain, "FastAPI + implicit", theirs, least=2)
            yield replace(row, target="≥ 2×, lower p99", met=row.met and plain.p99 < theirs.p99)

            yield from _predictions(name, server.address, peer.address, bodies)
            yield from _harder_lists(name, server.address, model, bodies, plain)
            if data is None:
                yield from _mixed_traffic(server.address, model, bodies)


def _predictions(name: str, address: str, peer_address: str, bodies: _Bodies) -> Iterator[Row]:
    single = wrk(address, [("POST", "/predict", bodies.pair()) for _ in range(_DISTINCT_REQUESTS)])
    empty = wrk(peer_address, [("GET", "/health/ready", None)])
    case = f"{name}: `POST /predict`, one pair"
    yield _ratio(case, single, "an empty FastAPI route", empty, least=0.7)

    batched = wrk(address, [("POST", "/predict", bodies.batch()) for _ in range(50)])
    case = f"{name}: {_BATCH_PAIRS:,} pairs, by pairs a second"
    yield _ratio(case, batched, "one pair", single, least=100, batch=_BATCH_PAIRS)


def _harder_lists(
    name: str, address: str, model: Recommender, bodies: _Bodies, plain: Load
) -> Iterator[Row]:
    users = model.user_ids()
    changed_users = users[:500]
    ratings = [bodies.pair() | {"user_id": user, "rating": 4} for user in changed_users]
    httpx.post(f"{address}/ratings", json={"ratings": ratings}).raise_for_status()
    histories = [("POST", "/recommend", bodies.history()) for _ in range(_DISTINCT_REQUESTS)]
    cases = {
        "users with new ratings": lists_for(model, changed_users),
        "with a genre filter": lists_for(model, users, "&genre=Comedy"),
        "`POST /recommend`, 10 ratings": histories,
    }
    for case, requests in cases.items():
        yield _ratio(f"{name}: {case}", wrk(address, requests), "plain", plain, least=0.5)


def _mixed_traffic(address: str, model: Recommender, bodies: _Bodies) -> Iterator[Row]:
    """One reader beside one heavy client, and writers beside each other."""
    writes: list[Request] = [
        ("POST", "/ratings", bodies.pair() | {"rating": 3}) for _ in range(_DISTINCT_REQUESTS)
    ]
    every_item = [{"user_id": 1, "item_id": item} for item in model.model.items.ids.tolist()]
    batches: list[Request] = [("POST", "/predict", {"pairs": every_item})]

    def one_reader() -> Load:
        return wrk(address, lists_for(model, model.user_ids()), seconds=2, connections=1)

    alone = one_reader()
    for name, requests in {"9,066-pair batches": batches, "writes": writes}.items():
        with ThreadPoolExecutor() as pool:
            pool.submit(wrk, address, requests, seconds=2, connections=1)
            case = f"Sample: one reader beside back-to-back {name}"
            yield Row(case, str(one_reader()), f"alone {alone}")

    many = wrk(address, writes, seconds=2)
    one = wrk(address, writes, seconds=2, connections=1)
    yield _ratio("Sample: `POST /ratings`, 16 connections", many, "one connection", one, least=2)


def sample() -> Iterator[Row]:
    """On the bundled sample."""
    return _suite("Sample", None)


def million() -> Iterator[Row]:
    """On ML-1M."""
    return _suite("ML-1M", splits.DATA / "ml-1m")


CASES = [sample, million]
