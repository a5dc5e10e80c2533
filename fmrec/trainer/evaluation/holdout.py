"""Sets validation rows aside: whole orders, and later dates."""

from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Bools, Ints
from fmrec.data import replay
from fmrec.data.ids import UNKNOWN
from fmrec.data.times import DAY
from fmrec.model.metadata import Habits
from fmrec.reading.events import Events
from fmrec.trainer.data import habits as habits_of
from fmrec.trainer.data.dataset import Dataset

# Data of more rows than this is sampled, but never to under this share: a thin sample overfits
# sooner, and would choose too few epochs.
_ALL_UP_TO = 2_000_000
_LEAST_SHARE = 1 / 5

# What is held out.
_MOST_PER_USER = 5  # of a user's last events, and no more than a third of them
_NEWEST_SHARE = 0.03  # of all events, by time
_UNORDERED_SHARE = 0.2  # of a user's events, where there are no times
_FEWEST_ROWS = 30  # A smaller test says nothing.

# A shop is tested on what its customers did in a last period, if enough of them came back in it.
_PERIOD = 28 * DAY
_MOST_IN_THE_PERIOD = 0.2  # of all events
_FEWEST_RETURNING = 100

# How many users are tested. Each costs a score for every item.
_MOST_SCORES = 4e8
_FEWEST_USERS = 300
_MOST_USERS = 3000

_TIMES_SAMPLED = 1_000_000  # enough to find where the newest share begins


@dataclass(frozen=True)
class Holdout:
    """Masks over the events. Rows in neither `train` nor `test` are at most history.

    `by_date` says that the test rows are all that their users did after one date.
    """

    train: Bools  # (events,)
    test: Bools  # (events,)
    newest: Bools  # (events,) the test rows that come after every training row
    by_date: bool = False

    @property
    def history(self) -> Bools:
        """(events,): the rows that the model is asked with. Nothing after the date is known."""
        return self.train if self.by_date else ~self.test


def sampled_share(rows: int) -> float:
    """How much of so many rows validation uses."""
    return min(max(_ALL_UP_TO / rows, _LEAST_SHARE), 1)


def sample(data: Dataset, seed: int) -> Dataset:
    """Whole users, picked at random, with rows enough to validate on."""
    share = sampled_share(len(data.events))
    chosen = np.random.default_rng(seed).random(len(data.users.ids)) < share
    if chosen.all() or not chosen.any():
        return data
    return data.with_events(data.events.take(chosen[data.events.users.numbers]))


def split(events: Events, habits: Habits, seed: int) -> Holdout | None:
    """None if there are too few rows to test on. The events are in order of user and time."""
    rng = np.random.default_rng(seed)
    test_users = int(np.clip(_MOST_SCORES / len(events.items.ids), _FEWEST_USERS, _MOST_USERS))
    holdout = None
    if events.times is not None and (habits.revisits or habits.baskets):
        holdout = _by_date(events, events.times, test_users, rng)
    if holdout is None and habits.baskets:
        holdout = _by_last_order(events, test_users, rng)
    if holdout is None:
        holdout = _by_last_events(events, habits, test_users, rng)
    return holdout if holdout.test.sum() >= _FEWEST_ROWS else None


def _by_date(events: Events, times: Ints, count: int, rng: np.random.Generator) -> Holdout | None:
    """What the customers who came back did in the last period."""
    earliest = _time_of_newest(times, _MOST_IN_THE_PERIOD)
    latest = _time_of_newest(times, _NEWEST_SHARE)
    late = _with_their_orders(events, times > np.clip(times.max() - _PERIOD, earliest, latest))
    returning = _has_any(events, late) & _has_any(events, ~late)
    if returning.sum() < _FEWEST_RETURNING:
        return None
    test = late & _choose(returning, count, rng)[events.users.numbers]
    return Holdout(train=~late, test=test, newest=test, by_date=True)


def _by_last_order(events: Events, count: int, rng: np.random.Generator) -> Holdout | None:
    """None if few have ordered twice. Their baskets are then split, as in completing one."""
    users = events.users.numbers
    orders = habits_of.order_numbers(events.histories())
    is_last = orders == orders[events.starts()[1:] - 1][users]
    returning = _has_any(events, ~is_last)
    test = is_last & _choose(returning, min(count, (returning.sum() + 1) // 2), rng)[users]
    if test.sum() < _FEWEST_ROWS:
        return None
    return Holdout(train=~test, test=test, newest=test & _is_late(events))


def _by_last_events(
    events: Events, habits: Habits, count: int, rng: np.random.Generator
) -> Holdout:
    """The newest events of all, and other users' last ones.

    Without times, a user's order is a shuffle, so their "last" fifth is a random one.
    """
    users = events.users.numbers
    starts = events.starts()
    lengths = np.diff(starts)
    # 1 for a user's last event, 2 for the one before it, and so on.
    from_end = (np.repeat(starts[1:], lengths) - np.arange(len(users))).astype(np.int32)
    held = _held_per_user(lengths, ordered=events.times is not None)

    # Up to half of the test users are among those who were active at the very end.
    late = _is_late(events)
    active = _has_any(events, late)
    chosen_active = _choose(active, count // 2, rng)
    newest = late & chosen_active[users] & (from_end <= held[users])

    chosen_others = _choose((lengths > 1) & ~active, count - int(chosen_active.sum()), rng)
    test = newest | (chosen_others[users] & (from_end <= held[users]))
    if not habits.baskets:  # Otherwise most users have one order, and nothing else to go by.
        test = _with_their_orders(events, test)
    return Holdout(train=~(test | late), test=test, newest=newest)


def _is_late(events: Events) -> Bools:
    """(events,): whether each is among the newest of all."""
    if events.times is None:
        return np.zeros(len(events), bool)
    return _with_their_orders(events, events.times > _time_of_newest(events.times, _NEWEST_SHARE))


def _with_their_orders(events: Events, rows: Bools) -> Bools:
    """rows: (events,), and the other lines of their recorded orders, which may be dated apart."""
    if events.orders is None:
        return rows
    histories = events.histories()
    # By kind too, since a refund is no line of its purchase.
    orders = replay.pair_keys(habits_of.order_numbers(histories), histories.events.column("kinds"))
    return np.isin(orders, orders[rows & (events.orders.numbers != UNKNOWN)]) | rows


def _time_of_newest(times: Ints, share: float) -> float:
    """The time after which that share of the events came. times: (events,)."""
    return float(np.quantile(times[:: 1 + len(times) // _TIMES_SAMPLED], 1 - share))


def _has_any(events: Events, rows: Bools) -> Bools:
    """(users,): whether each has any of the rows: (events,)."""
    return np.bincount(events.users.numbers[rows], minlength=len(events.users.ids)) > 0


def _held_per_user(lengths: Ints, ordered: bool) -> Ints:
    """(users,): how many events each would give up, of their `lengths`: (users,)."""
    if ordered:
        held: Ints = np.clip(lengths // 3, 1, _MOST_PER_USER)
    else:
        held = np.maximum(1, (lengths * _UNORDERED_SHARE).round())
    return held


def _choose(eligible: Bools, count: int, rng: np.random.Generator) -> Bools:
    """(users,): up to `count` of the `eligible`: (users,), at random."""
    chosen = np.zeros(len(eligible), bool)
    chosen[rng.permutation(np.flatnonzero(eligible))[:count]] = True
    return chosen
