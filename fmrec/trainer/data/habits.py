"""What the data shows of how people behave: what each kind of event is worth, repeats, baskets."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from fmrec.arrays import Bools, Ints
from fmrec.data import replay
from fmrec.data.feedback import AGAINST, as_kind, is_negative, is_purchase
from fmrec.data.history import NO_KIND, Histories
from fmrec.errors import FmrecError
from fmrec.model.metadata import Habits
from fmrec.reading.events import Events
from fmrec.trainer.data.dataset import Dataset

# A kind is the goal by its name, or else if this many other kinds come before it on average.
_FOLLOWS_OTHERS = 0.5
_WEAK_WEIGHTS = (0.05, 0.9)  # the least and the most that any other kind is worth

_REPEAT_SHARE = 0.05  # of the events at full strength are of an item that their user had before
_FEWEST_REPEATS = 5
_IN_ORDERS = 0.3  # of those events share a recorded order with another,
_AT_ONE_MOMENT = 0.5  # or, where no order is recorded, their moment,
_APART = 3600  # and a user's moments are typically this many seconds apart, as clicks are not


def event_weights(data: Dataset, given: Mapping[str, float] | None) -> dict[str, float]:
    """What each kind counts for, with 1 for the goal. `given` weights are relative to their top.

    Any other kind is worth the square root of the chance that the goal follows on the same item.
    """
    weights = _learned(data)
    if not given:
        return weights
    if not all(as_kind(kind) and math.isfinite(weight) for kind, weight in given.items()):
        raise FmrecError("--event-weights takes KIND=NUMBER, such as view=1,purchase=10")
    # With only negative weights given, the learned goal stays the goal.
    top = max(given.values()) if max(given.values()) > 0 else 1
    return weights | {str(as_kind(kind)): max(weight / top, -1) for kind, weight in given.items()}


def _learned(data: Dataset) -> dict[str, float]:
    histories = data.events.histories()
    if histories.kinds is None:
        return {}
    names = data.events.kind_names
    kinds = histories.kinds
    is_against = np.array([is_negative(name) for name in names])
    counts = np.bincount(kinds, minlength=len(names))
    _, pairs = np.unique(replay.pair_keys(histories.users(), histories.items), return_inverse=True)
    is_goal = np.array([is_purchase(name) for name in names]) & ~is_against & (counts > 0)
    if not is_goal.any():
        is_goal = _ends_the_funnel(kinds, pairs, is_against)
    # Events with no kind, as an order export's are, count in full.
    is_goal[NO_KIND] = counts[NO_KIND] > 0
    if not is_goal.any():
        is_goal = ~is_against

    times = histories.events.times
    last_goal = np.full(pairs.max(initial=0) + 1, -np.inf)
    np.maximum.at(last_goal, pairs[is_goal[kinds]], times[is_goal[kinds]])
    followed = np.bincount(kinds, last_goal[pairs] >= times, len(names)) / np.maximum(counts, 1)
    weights = np.where(is_goal, 1, np.sqrt(followed).clip(*_WEAK_WEIGHTS).round(2))
    weights = np.where(is_against, AGAINST, weights)
    return {name: float(weight) for name, weight in zip(names, weights, strict=True) if name}


def _ends_the_funnel(kinds: Ints, pairs: Ints, is_against: Bools) -> Bools:
    """(kinds,): marks the one that follows the most other kinds on the same item, if any does.

    kinds and pairs: (events,), by user and time. is_against: (kinds,).
    """
    _, rows = np.unique(replay.pair_keys(pairs, kinds), return_index=True)
    rows = rows[np.lexsort([rows, pairs[rows]])]  # each pair's first event of each kind, in turn
    earlier_kinds = np.arange(len(rows)) - pairs[rows].searchsorted(pairs[rows])
    counts = np.bincount(kinds[rows], minlength=len(is_against))
    depths = np.bincount(kinds[rows], earlier_kinds, len(is_against)) / np.maximum(counts, 1)
    depths[is_against] = 0
    return np.asarray((depths == depths.max()) & (depths > _FOLLOWS_OTHERS))


def of(data: Dataset) -> Habits:
    """Rating data has none of them: a rating replaces the one before."""
    if data.scale is not None or not len(data.events):
        return Habits()
    histories = data.events.histories()
    strengths = data.feedback.strengths(histories.events)
    in_full = strengths >= 1
    weak_events = bool(((strengths > 0) & ~in_full).any())
    if not in_full.any():
        return Habits(weak_events=weak_events)

    orders = order_numbers(histories)[in_full]
    with_another = np.bincount(orders)[orders] > 1
    if histories.orders is not None:
        baskets = with_another.mean() > _IN_ORDERS
    else:
        baskets = with_another.mean() > _AT_ONE_MOMENT and _are_far_apart(data.events)

    # Two lines of one order are no repeat.
    items = histories.items[in_full]
    occasions = _pair_count(orders, items) if baskets else len(items)
    repeats = occasions - _pair_count(histories.users()[in_full], items)
    return Habits(
        repeats=repeats >= max(_REPEAT_SHARE * occasions, _FEWEST_REPEATS),
        baskets=bool(baskets),
        weak_events=weak_events,
    )


def _pair_count(owners: Ints, items: Ints) -> int:
    """How many distinct pairs there are. Polars counts them quicker than NumPy does."""
    return pl.Series(replay.pair_keys(owners, items)).n_unique()


def _are_far_apart(events: Events) -> bool:
    if events.times is None:
        return False
    gaps = np.diff(events.times)[np.diff(events.users.numbers) == 0]
    return not gaps.any() or bool(np.median(gaps[gaps > 0]) > _APART)


def order_numbers(histories: Histories) -> Ints:
    """Each event's order, from 0 up: (events,). One with none shares that of its user's moment."""
    times = histories.events.times
    users = histories.users()
    starts_a_moment = np.append(True, (users[1:] != users[:-1]) | (times[1:] != times[:-1]))
    moments = np.cumsum(starts_a_moment[: len(users)], dtype=np.int32) - 1
    if histories.orders is None:
        return moments
    # With the user, since some shops number each customer's orders from 1.
    recorded = histories.orders >= 0
    keys = replay.pair_keys(users, histories.orders)[recorded]
    # An order's lines are mostly adjacent, so only the first of each stretch is sorted.
    is_first = np.diff(keys, prepend=-1) != 0
    _, orders = np.unique(keys[is_first], return_inverse=True)
    moments[recorded] = len(users) + orders[is_first.cumsum() - 1]
    return moments


def lines(habits: Habits, weights: Mapping[str, float]) -> Iterator[str]:
    """What training says of them."""
    if weights:
        ordered = sorted(weights.items(), key=lambda entry: -entry[1])
        yield "  events count for: " + ", ".join(f"{kind} {x:g}" for kind, x in ordered[:10])
    if habits.repeats:
        yield "  people come back to the same items, so lists include those that they have had"
    if habits.baskets:
        yield "  events come in orders, so a posted history is taken as a basket to complete"
