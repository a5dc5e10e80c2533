"""The HTTP rows of `interfaces`."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import httpx

from benchmarks import calls
from benchmarks.load import Request, wrk
from benchmarks.measure import peak_memory, shown
from benchmarks.servers import serving
from benchmarks.serving import SERVE, lists_for
from fmrec import Recommender

_VISITORS = 10_000  # more than can be merged in a second


class Route(NamedTuple):
    """A row. Slow requests get one connection, and those that are used up get no warm-up."""

    name: str
    requests: list[Request]
    connections: int = 16
    warm_up: bool = True


# Gives a server's rows in turn. Between them, it may use the client to set up the next.
Routes = Callable[[Recommender, httpx.Client], Iterator[Route]]


class _Random:
    """Seeded requests about a model's users and items."""

    def __init__(self, model: Recommender) -> None:
        self.users = model.user_ids()
        self._items = model.model.items.ids.tolist()
        self._rng = random.Random(0)

    def requests(
        self, method: str, path: str, body: Callable[[], Any] = lambda: None, count: int = 2000
    ) -> list[Request]:
        """`path` may name a {user_id} and an {item_id}."""
        return [(method, path.format_map(self.pair()), body()) for _ in range(count)]

    def pair(self) -> dict[str, Any]:
        return {"user_id": self._rng.choice(self.users), "item_id": self._rng.choice(self._items)}

    def batch(self) -> dict[str, Any]:
        return {"pairs": [self.pair() for _ in range(1000)]}

    def history(self, length: int, **fields: Any) -> dict[str, Any]:
        items = self._rng.sample(self._items, length)
        return {"history": [{"item_id": item} | fields for item in items]}


def measure(routes: Routes, folder: Path) -> dict[str, str]:
    """Each row's cost, on a server of the models in `folder`. Any refusal stops the run."""
    model = Recommender.load(folder / "models", database=None)
    hooks = {"response": [httpx.Response.raise_for_status]}
    costs = {}
    with (
        serving(SERVE, folder) as server,
        httpx.Client(base_url=server.address, timeout=60, event_hooks=hooks) as client,
    ):
        for name, requests, connections, warm_up in routes(model, client):
            method, path, body = requests[0]
            client.request(method, path, json=body)  # wrk takes a redirect for a success.
            load = wrk(server.address, requests, 1, connections, warm_up)
            costs[name] = shown(1 / load.rate, peak_memory(server.process.pid))
    return costs


def of_ratings(model: Recommender, client: httpx.Client) -> Iterator[Route]:
    """For the default model."""
    some = _Random(model)
    users = some.users
    table = {
        "`POST /predict`": some.requests("POST", "/predict", some.pair),
        "`POST /predict`, 1,000 pairs": some.requests("POST", "/predict", some.batch, count=50),
        "`GET /recommend`": lists_for(model, users),
        "`GET /recommend`, `sort=rating`": lists_for(model, users, "&sort=rating"),
        "`GET /recommend`, `diversity=0.5`": lists_for(model, users, "&diversity=0.5"),
        "`POST /recommend`": some.requests(
            "POST", "/recommend", lambda: some.history(10, rating=4)
        ),
        "`GET /similar`": some.requests("GET", "/similar/{item_id}"),
        "`GET /explain`": some.requests("GET", "/explain/{user_id}/{item_id}"),
        "`GET /items?q=`": some.requests("GET", "/items?q={item_id}"),
        "`GET /users/…/ratings`": some.requests("GET", "/users/{user_id}/ratings"),
        "`GET /model`": some.requests("GET", "/model"),
    }
    yield from map(Route, table, table.values())

    client.put("/items/new", json={"title": "Item 7", "genres": ["Genre 3"]})
    table = {
        "`GET /recommend`, with an added item": lists_for(model, users),
        "`POST /ratings`": some.requests("POST", "/ratings", lambda: some.pair() | {"rating": 4}),
        "`PUT /items/…`": some.requests("PUT", "/items/{item_id}", lambda: {"hidden": False}),
        "`DELETE /users`": some.requests("DELETE", "/users/{user_id}"),
    }
    yield from map(Route, table, table.values())


def of_a_shop(model: Recommender, client: httpx.Client) -> Iterator[Route]:
    """For the model of orders."""
    yield from _shop_lists(model, client)
    yield from _experiment(model, client)
    yield from _shop_writes(model, client)


def _shop_lists(model: Recommender, client: httpx.Client) -> Iterator[Route]:
    some = _Random(model)
    users = some.users
    filtered = "&" + urlencode({"filter": calls.FILTER})
    promoted = "&" + urlencode({"promote": calls.PROMOTE})
    table = {
        "`GET /recommend`": lists_for(model, users),
        "`GET /recommend`, `filter`": lists_for(model, users, filtered),
        "`GET /recommend`, `promote`": lists_for(model, users, promoted),
        "`GET /recommend`, `fields`": lists_for(model, users, "&fields=price&fields=in_stock"),
        "`POST /recommend`, a basket of 3": some.requests(
            "POST", "/recommend", lambda: some.history(3)
        ),
        "`GET /similar`, `by=together`": some.requests("GET", "/similar/{item_id}?by=together"),
        "`GET /trending`": some.requests("GET", "/trending?exclude={item_id}"),
        "`GET /items?q=`, `filter`": some.requests("GET", "/items?q={item_id}" + filtered),
    }
    yield from map(Route, table, table.values())
    audiences = some.requests("GET", "/items/{item_id}/audience")
    yield Route("`GET /items/…/audience`", audiences, connections=1)


def _experiment(model: Recommender, client: httpx.Client) -> Iterator[Route]:
    users = model.user_ids()[calls.CALLS :]
    client.put("/experiments/prices", json={"arms": calls.ARMS})
    yield Route("`GET /recommend`, in an experiment", lists_for(model, users))

    client.post("/ratings", json={"ratings": calls.purchases(users, calls.OUTCOMES)})
    name = f"`GET /experiments/…`, {calls.OUTCOMES:,} purchases"
    yield Route(name, [("GET", "/experiments/prices", None)], connections=1)
    yield Route("`GET /experiments`", [("GET", "/experiments", None)], connections=1)
    client.post("/experiments/prices/stop")


def _shop_writes(model: Recommender, client: httpx.Client) -> Iterator[Route]:
    users = model.user_ids()[: calls.CALLS]
    pages = [("POST", "/ratings", {"ratings": calls.impressions(user)}) for user in users]
    yield Route("`POST /ratings`, 60 impressions", pages)
    yield Route("`GET /recommend`, with rotation", lists_for(model, users))

    visitors = [f"visitor-{number}" for number in range(_VISITORS)]
    client.post("/ratings", json={"ratings": calls.purchases(visitors, _VISITORS)})
    merges = [
        ("POST", f"/users/{users[number % len(users)]}/merge", {"from": visitor})
        for number, visitor in enumerate(visitors)
    ]
    yield Route("`POST /users/…/merge`", merges, warm_up=False)

    syncs = [("PUT", "/items", {"items": calls.new_prices(price)}) for price in range(50)]
    yield Route(f"`PUT /items`, {calls.BULK_ITEMS:,}", syncs, connections=1)
