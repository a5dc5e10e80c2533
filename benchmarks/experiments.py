"""Experiments: how often the report is wrong in simulations, and what one costs a worker."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks import synthetic
from benchmarks.load import Request, wrk
from benchmarks.measure import Row, at_least, at_most, scratch, shown, timed
from benchmarks.servers import serving
from benchmarks.serving import SERVE, lists_for
from fmrec import Recommender
from fmrec.arrays import Floats
from fmrec.serving.experiments.outcomes import Outcomes
from fmrec.serving.experiments.statistics import is_uneven, lifts, winner
from trainer import train

_RUNS = 1000
_DAYS = 28
_USERS_AN_ARM = 25_000
_RATE = 0.05
_ORDERS = 1.5  # of a user who converts, on average
_MEAN_DELAY = 2  # days from a first list to an order
_ROUNDS = 10

Values = Callable[[np.random.Generator, int], Floats]


def _lognormal(rng: np.random.Generator, orders: int) -> Floats:
    return rng.lognormal(3, 1.5, orders)


def _pareto(rng: np.random.Generator, orders: int) -> Floats:
    """Its variance is infinite."""
    return 20 * (1 + rng.pareto(1.2, orders))


class _Run(NamedTuple):
    """What any of the daily looks said. A miss is an interval that lacks the true lift."""

    winner: int | None
    has_missed: bool
    was_uneven: bool


def _simulated(seed: int, shares: Sequence[float], lift: float, values: Values) -> _Run:
    """The last arm has the lift. Users come on every day, and order later, some of them again."""
    rng = np.random.default_rng(seed)
    arms = rng.choice(len(shares), _USERS_AN_ARM * len(shares), p=shares)
    listed = rng.integers(_DAYS, size=len(arms))
    true_lifts = np.append(np.zeros(len(shares) - 1), lift)
    buyers = np.flatnonzero(rng.random(len(arms)) < _RATE * (1 + true_lifts[arms]))
    users = buyers.repeat(rng.geometric(1 / _ORDERS, len(buyers)))
    days = listed[users] + rng.geometric(1 / (1 + _MEAN_DELAY), len(users)) - 1
    # By the last look every order has come, so the rate is then the whole 5%.
    days = np.minimum(days, _DAYS - 1)
    converts = np.ones(len(users), bool)
    outcomes = Outcomes(len(shares), arms, listed, users, days, converts, values(rng, len(users)))

    first_winner = None
    has_missed = False
    was_uneven = False
    for day in range(_DAYS):
        totals = outcomes.at(day)
        found = lifts(totals)
        if first_winner is None:
            first_winner = winner(found)
        was_uneven |= is_uneven(totals.users.tolist(), shares)
        for each, truth in zip(found, true_lifts[1:], strict=True):
            for interval in filter(None, (each["conversion"], each["value"])):
                high = np.inf if interval["high"] is None else interval["high"]
                has_missed |= not interval["low"] <= truth <= high
    return _Run(first_winner, has_missed, was_uneven)


def no_difference() -> Iterator[Row]:
    cases: dict[str, tuple[list[float], Values]] = {
        "two arms, log-normal values": ([0.5, 0.5], _lognormal),
        "two arms, Pareto values": ([0.5, 0.5], _pareto),
        "shares of 95 and 5, Pareto values": ([0.95, 0.05], _pareto),
        "four arms, Pareto values": ([0.25] * 4, _pareto),
    }
    uneven = []
    for number, (case, (shares, values)) in enumerate(cases.items()):
        runs = [_simulated(number * _RUNS + seed, shares, 0, values) for seed in range(_RUNS)]
        named = np.mean([run.winner is not None for run in runs])
        yield at_most(f"No difference, {case}: ever names a winner", 100 * named, 5, unit="%")
        uneven += [run.was_uneven for run in runs]
    yield at_most("All of those: ever flags the split", 100 * np.mean(uneven), 0.1, unit="%")


def a_lift() -> Iterator[Row]:
    runs = [_simulated(seed, [0.5, 0.5], 0.2, _pareto) for seed in range(_RUNS)]
    found = np.mean([run.winner == 1 for run in runs])
    yield at_least("A 20% lift on a 5% rate, Pareto values: found, in %", 100 * found, 90)
    missed = np.mean([run.has_missed for run in runs])
    yield at_most("The same: an interval ever misses it", 100 * missed, 5, unit="%")


def _strangers(names: Iterator[int]) -> list[Request]:
    return [("GET", f"/recommend/visitor-{next(names)}", None) for _ in range(50_000)]


def _paired(addresses: Sequence[str], requests: Callable[[], list[Request]]) -> Floats:
    """Two servers' rates in short rounds, since a machine's speed drifts: (rounds, 2).

    There is no warm-up, after which no user would be new.
    """
    rates = np.zeros((_ROUNDS, 2))
    for round_ in range(_ROUNDS):
        for server in (round_ % 2, 1 - round_ % 2):
            load = wrk(addresses[server], requests(), seconds=2, warm_up=False)
            rates[round_, server] = load.rate
    return rates


@contextmanager
def _client(models: Path) -> Iterator[httpx.Client]:
    """Of one worker, with a copy of the models and a database of its own."""
    hooks = {"response": [httpx.Response.raise_for_status]}
    with scratch() as folder:
        shutil.copytree(models, folder / "models")
        with (
            serving(SERVE, folder) as server,
            httpx.Client(base_url=server.address, timeout=60, event_hooks=hooks) as client,
        ):
            client.post("/ratings", json={"user_id": "first", "item_id": 1})
            yield client


def _rates(models: Path) -> Iterator[Row]:
    """The experiment's arms give the same lists as the server without it."""
    model = Recommender.load(models, database=None)
    known = lists_for(model, model.user_ids())
    cases = {"known users": lambda: known, "new users": partial(_strangers, count())}
    with _client(models) as plain, _client(models) as client:
        client.put("/experiments/cost", json={"arms": {"control": {}, "same": {}}})
        for case, requests in cases.items():
            rates = _paired([str(plain.base_url), str(client.base_url)], requests)
            without, during = np.median(rates, axis=0)
            kept = np.median(rates[:, 1] / rates[:, 0])
            ours = f"{during:,.0f}/s ({kept:.0%})"
            yield Row(
                f"Lists for {case}", ours, f"with none {without:,.0f}/s", "≥ 85%", kept >= 0.85
            )
        seconds, reply = timed(partial(client.get, "/experiments/cost"))
        users = sum(arm["users"] for arm in reply.json()["arms"].values())
        yield Row(f"A report on {users:,} users", shown(seconds))


def serving_rate() -> Iterator[Row]:
    """With data as large as ML-1M."""
    with scratch() as folder:
        ratings = synthetic.ratings(10**6, *synthetic.SIZES[1])
        train(ratings, folder / "models", None, iterations=3, validate=False)
        yield from _rates(folder / "models")


CASES = [no_difference, a_lift, serving_rate]
