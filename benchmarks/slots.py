"""A shop's other lists beside counting: bought together, a basket, and an item's audience."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import lists
from benchmarks.list_peers import best_items
from benchmarks.measure import Row, at_least
from benchmarks.shop_data import Cut
from benchmarks.splits import DAY
from fmrec import Recommender

_AUDIENCE = 100
_HALF_LIVES = (30, 90, 180, 365, np.inf)  # days
_TIE_BREAK = 1e-7


def _co_occurrence(past: pd.DataFrame) -> tuple[pd.Index, Any]:
    """The items, and their cosines over orders: (items, items)."""
    items = pd.Index(past["item_id"].unique())
    lines = (pd.factorize(past["order_id"])[0], items.get_indexer(past["item_id"]))
    X = sparse.csr_matrix((np.ones(len(past), np.float32), lines)).sign()
    counts = (X.T @ X).toarray()
    lengths = np.sqrt(counts.diagonal())
    cosines = counts / np.outer(lengths, lengths)
    np.fill_diagonal(cosines, -np.inf)
    return items, cosines


def _one_line_of_each_order(cut: Cut) -> tuple[pd.DataFrame, lists.Relevant]:
    """By later order: a line of a known item, picked at random, and the other items."""
    lines = cut.bought.drop_duplicates(["order_id", "item_id"])
    known = lines[lines["item_id"].isin(cut.past["item_id"])]
    shown = known.sample(frac=1, random_state=0).drop_duplicates("order_id").set_index("order_id")
    rest = lines.groupby("order_id")["item_id"].agg(set)
    relevant = {order: rest[order] - {item} for order, item in shown["item_id"].items()}
    return shown, {order: wanted for order, wanted in relevant.items() if wanted}


def rest_of_order(case: str, model: Recommender, cut: Cut, target: float | None) -> Iterator[Row]:
    """One item of each later order should bring the rest. `target` is for `by=together`."""
    shown, relevant = _one_line_of_each_order(cut)

    def ndcg(found: list[list[str]]) -> float:
        return lists.ndcg(dict(zip(shown.index, found, strict=True)), relevant)

    items, cosines = _co_occurrence(cut.past)
    peer = ndcg(best_items(cosines[items.get_indexer(shown["item_id"])], items))
    beside = f"co-occurrence {peer:.4f}"

    together = [
        [entry["item_id"] for entry in model.similar(item, by="together")]
        for item in shown["item_id"]
    ]
    yield at_least(f"{case}, together", ndcg(together), target or peer, beside)
    for who, users in {"alone": [None] * len(shown), "with its customer": shown["user_id"]}.items():
        found = [
            lists.top_items(model, user, history=[item])
            for user, item in zip(users, shown["item_id"], strict=True)
        ]
        yield at_least(f"{case}, a basket of one {who}", ndcg(found), peer, beside)


def _by_past_purchases(past: pd.DataFrame, half_life: float) -> pd.DataFrame:
    """(users, items): faded purchases of the item, with ties broken by those of all items."""
    ages = (past["timestamp"].max() - past["timestamp"]) / DAY
    faded = 0.5 ** (ages / half_life)
    counts = faded.groupby([past["user_id"], past["item_id"]]).sum().unstack(fill_value=0)
    return counts.add(_TIE_BREAK * counts.sum(axis=1), axis=0)


def audience(case: str, model: Recommender, cut: Cut) -> Row:
    """The mean number of an item's next buyers in its top 100. The peer has its best half-life."""
    bought = cut.bought
    for column in ("user_id", "item_id"):
        bought = bought[bought[column].isin(cut.past[column])]
    buyers = bought.groupby("item_id")["user_id"].agg(set)

    ours = np.mean(
        [
            sum(member["user_id"] in wanted for member in model.audience(item, _AUDIENCE))
            for item, wanted in buyers.items()
        ]
    )
    peer = 0.0
    for half_life in _HALF_LIVES:
        scores = _by_past_purchases(cut.past, half_life)
        found = [
            len(wanted.intersection(scores[item].nlargest(_AUDIENCE).index))
            for item, wanted in buyers.items()
        ]
        peer = max(peer, np.mean(found))
    case = f"{case}, buyers in an audience of {_AUDIENCE}, {len(buyers):,} items"
    return Row(case, f"{ours:.3f}", f"past purchases {peer:.3f}", "more", bool(ours > peer))
