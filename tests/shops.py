"""Small shops with known habits. Customer u shops in aisle u % 4, and item i is in aisle i % 4."""

import numpy as np
import polars as pl

from fmrec.data.ids import GUEST_PREFIX
from fmrec.data.times import DAY
from tests.planted import START

CUSTOMERS = 320
ITEMS = 160
VISITS = 8
# Each of these goes in the same order as its partner.
PARTNERS = {str(item): str(item + 1) for item in range(120, ITEMS, 2)}


def guest_id(order_id):
    return GUEST_PREFIX + order_id


def _aisle(customer):
    return np.arange(customer % 4, 120, 4)


def _visit_times(rng):
    """About a month apart."""
    return (START + DAY * (30 * np.arange(VISITS) + rng.uniform(0, 29, VISITS))).astype(int)


def orders():
    """An order has two of its customer's three staples, one more from their aisle, and a pair."""
    rng = np.random.default_rng(0)
    pairs = list(PARTNERS.items())
    rows = []
    for customer in range(CUSTOMERS):
        shelf = rng.permutation(_aisle(customer))
        for visit, time in enumerate(_visit_times(rng).tolist()):
            staples = rng.choice(shelf[:3], 2, replace=False)
            items = [*staples, rng.choice(shelf[3:]), *pairs[rng.integers(len(pairs))]]
            rows += [(str(customer), str(item), time, f"A{customer}-{visit}") for item in items]
    return pl.DataFrame(rows, ["user_id", "item_id", "timestamp", "order_id"], orient="row")


def staples(customer):
    """The ids of the three items that a customer of `orders` buys most."""
    own = orders().filter(pl.col("user_id") == str(customer), pl.col("item_id").cast(int) < 120)
    return set(own["item_id"].value_counts(sort=True)["item_id"][:3])


def funnel(kinds=("view", "cart", "purchase")):
    """In their aisle, people cart half of what they view, and buy half of that.

    They also view items anywhere, and dislike one in the next aisle. Nobody buys an item twice.
    """
    rng = np.random.default_rng(0)
    rows = []
    for customer in range(CUSTOMERS):
        items = rng.choice(_aisle(customer), VISITS, replace=False)
        times = _visit_times(rng).tolist()
        rows.append((str(customer), str(rng.choice(_aisle(customer + 1))), times[0] - 9, "dislike"))
        for item, time in zip(items, times, strict=True):
            idle_time = START + int(rng.integers(30 * VISITS * DAY))
            rows.append((str(customer), str(rng.integers(120)), idle_time, kinds[0]))
            depth = rng.choice([1, 1, 2, 3])
            for step, kind in enumerate(kinds[:depth]):
                rows.append((str(customer), str(item), time + 60 * step, kind))
    return pl.DataFrame(rows, ["user_id", "item_id", "timestamp", "event"], orient="row")
