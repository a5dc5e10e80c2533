"""NDCG@10 on Online Retail's items that have a name and a price, and no sales.

A tenth of the items lose all their sales before a date. Only those are ranked, for the customers
who buy one of them in the next 28 days. The peer gets its best setting on the test set.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import lists, shop_data
from benchmarks.list_peers import best_items
from benchmarks.lists import Relevant
from benchmarks.measure import Row, at_least
from benchmarks.shop_data import Cut

_UNSOLD_SHARE = 0.1


def _tf_idf(past: pd.DataFrame, items: pd.DataFrame, unsold: pd.Index, relevant: Relevant) -> float:
    """By the cosines of an item's name with the names of a customer's purchases."""
    users = pd.Index(list(relevant))
    ids = pd.Index(items["item_id"])
    lines = past[past["user_id"].isin(users)]
    cells = (users.get_indexer(lines["user_id"]), ids.get_indexer(lines["item_id"]))
    counts = sparse.csr_array((np.ones(len(lines)), cells), shape=(len(users), len(ids)))
    names = TfidfVectorizer().fit_transform(items["title"])
    cosines = (names @ names[ids.get_indexer(unsold)].T).toarray()

    def ndcg(purchases: sparse.csr_array) -> float:
        best = best_items(purchases @ cosines, unsold)
        return lists.ndcg(dict(zip(users, best, strict=True)), relevant)

    return max(map(ndcg, [counts, counts.log1p(), counts.sign()]))


def _names_only(date: str, target: float | None) -> Iterator[Row]:
    """With no `target`, the peer's figure is the one to reach."""
    cut = Cut.of(shop_data.online_retail(), date, 28)
    items = shop_data.retail_items(cut.past)
    unsold = pd.Index(items["item_id"].sample(frac=_UNSOLD_SHARE, random_state=0))
    past = cut.past[~cut.past["item_id"].isin(unsold)]
    bought = cut.bought[cut.bought["item_id"].isin(unsold)]
    relevant = Cut(past, bought).relevant(only_new=False)

    _, model = lists.trained(past, items=items)
    ours = lists.Test(relevant, options={"candidates": unsold}).ndcg(model)
    peer = _tf_idf(past, items, unsold, relevant)
    case = f"Online Retail, {date}, names only, {len(relevant):,} users"
    yield at_least(case, ours, target or peer, f"TF-IDF {peer:.4f}")


def first_cut() -> Iterator[Row]:
    return _names_only("2011-10-01", target=0.21)


def second_cut() -> Iterator[Row]:
    return _names_only("2011-11-01", target=None)


CASES = [first_cut, second_cut]
