"""How lists are measured: by NDCG over the whole catalogue, on the saved model.

Each peer gets its best setting on the test set, in its favour.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.list_peers import Fit, Lists, Peers
from benchmarks.measure import Row, at_least, scratch, timed
from fmrec import Recommender
from trainer import train

Relevant = dict[Any, set[Any]]  # the items that each user's list should hold


def ndcg(lists: Lists, relevant: Relevant, n: int = 10) -> float:
    """The mean over the users of `relevant`."""
    discounts = 1 / np.log2(np.arange(n) + 2)
    gains = []
    for user, items in relevant.items():
        ranked = zip(lists[user], discounts, strict=False)
        gain = sum(discount for item, discount in ranked if item in items)
        ideal_gain = discounts[: len(items)].sum()
        gains.append(gain / ideal_gain)
    return float(np.mean(gains))


def trained(rows: pd.DataFrame, **options: Any) -> tuple[float, Recommender]:
    """The seconds from the data frame to a saved model, and that model."""
    with scratch() as models:
        return timed(lambda: train(rows, models, None, **options))


def top_items(model: Recommender, user: int | str | None, **options: Any) -> list[Any]:
    """The ids in the user's list. Where the user's id is an integer, so are they."""
    as_id = int if isinstance(user, int) else str
    return [as_id(entry["item_id"]) for entry in model.recommend(user, **options)]


@dataclass(frozen=True)
class Test:
    """`with_own_items` lets the peers list a user's own items. `options` are for our call."""

    relevant: Relevant
    n: int = 10
    with_own_items: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def ndcg(self, model: Recommender, histories: dict[Any, list[Any]] | None = None) -> float:
        """`histories` are posted with the users' requests."""
        histories = histories or {}
        found = {
            user: top_items(model, user, n=self.n, history=histories.get(user, ()), **self.options)
            for user in self.relevant
        }
        return ndcg(found, self.relevant, self.n)


class Score(NamedTuple):
    """The quality of a model's lists, and the seconds that it took to train."""

    ndcg: float
    seconds: float


@dataclass(frozen=True)
class Result:
    """Our NDCG and each peer's best, over `users` users."""

    users: int
    ours: float
    peers: dict[str, Score]

    @classmethod
    def pooled(cls, results: list["Result"]) -> "Result":
        users = [result.users for result in results]
        peers = {
            name: Score(*np.average([each.peers[name] for each in results], axis=0, weights=users))
            for name in results[0].peers
        }
        return cls(sum(users), np.average([each.ours for each in results], weights=users), peers)

    def best_peer(self) -> float:
        return max(score.ndcg for score in self.peers.values())

    def over(self, peer: str, times: float) -> float:
        """That many times the peer's NDCG."""
        return times * self.peers[peer].ndcg

    def row(self, case: str, target: float) -> Row:
        shown = ", ".join(f"{name} {score.ndcg:.4f}" for name, score in self.peers.items())
        return at_least(f"{case}, {self.users:,} users", self.ours, target, shown)


class Contest:
    """Tests of models that are trained on `rows`. The first test has the users of them all.

    `later` rows arrive between training and the test, as a posted history.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        tests: list[Test],
        later: pd.DataFrame | None = None,
        is_shop: bool = False,
    ) -> None:
        self.rows = rows
        self.tests = tests
        self._later = rows[:0] if later is None else later
        self._is_shop = is_shop
        self.peers = Peers(rows, self._later, list(tests[0].relevant))

    def score(self, fit: Fit, test: Test) -> Score:
        found = self.peers.lists(fit, test.n, test.with_own_items)
        return Score(ndcg(found, test.relevant, test.n), fit.seconds)

    def results(self, model: Recommender) -> list[Result]:
        """One for each test."""
        histories = {
            user: group.filter(["item_id", "rating"]).to_dict("records")
            for user, group in self._later.groupby("user_id")
        }
        results = [
            Result(len(test.relevant), test.ndcg(model, histories), {}) for test in self.tests
        ]
        for fit in self.peers.fits(self._is_shop):
            for test, result in zip(self.tests, results, strict=True):
                score = self.score(fit, test)
                result.peers[fit.peer] = max(score, result.peers.get(fit.peer, score))
        return results
