"""A data set as the ranking trainers want it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fmrec.arrays import Floats, Ints, Sparse
from fmrec.data import replay
from fmrec.data.feedback import tastes_of
from fmrec.data.history import History
from fmrec.model.orders import continues_an_order
from fmrec.reading.events import Events, Labelled
from fmrec.trainer.data import features, habits
from fmrec.trainer.data.dataset import Dataset

_ORDERED_MOMENTS = 2  # data is ordered if the average user has events at more moments than this


@dataclass(frozen=True)
class TrainingSet:
    """The histories that will be served, in the types that kernels take.

    A training row's query is a history cut short before one of its events.

    starts: (users + 1,). users, items, tastes: (events,). times: (events,), or empty.
    strengths: (events,), what each counts for. counts: (items,), each one's events.
    user_features: (users, features). item_features: (items, features).
    """

    events: Events
    starts: Ints
    users: Ints
    items: Ints
    tastes: Ints
    times: Ints
    strengths: Floats
    counts: Ints
    user_features: Sparse
    item_features: Sparse

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingSet":
        histories = dataset.events.histories()
        has_times = dataset.events.times is not None
        times = _for_kernels(histories.times, np.int64) if has_times else np.zeros(0, np.int64)
        strengths = dataset.feedback.strengths(histories.events)
        return cls(
            events=dataset.events,
            starts=histories.starts,
            users=_for_kernels(dataset.events.users.numbers, np.int32),
            items=_for_kernels(histories.items, np.int32),
            tastes=tastes_of(strengths).astype(np.int8),
            times=times,
            strengths=strengths,
            counts=dataset.item_counts,
            user_features=features.attributes(dataset.users),
            item_features=features.attributes(dataset.items),
        )

    @property
    def context(self) -> Mapping[str, Labelled]:
        """Each context's values."""
        return self.events.context

    @cached_property
    def tied(self) -> Ints:
        """(events,): how many of the user's earlier events have its time, or are of its order."""
        return _tied(self.users, self.times, self.events.histories().events)

    @property
    def is_ordered(self) -> bool:
        moments = np.count_nonzero(self.tied == 0)
        return bool(moments > _ORDERED_MOMENTS * np.count_nonzero(np.diff(self.starts)))

    @cached_property
    def orders(self) -> Ints:
        """(events,), see `habits.order_numbers`."""
        return habits.order_numbers(self.events.histories())

    @cached_property
    def first_events(self) -> Ints:
        """The positions, ascending, of each user's first event on each of their items."""
        if not self._has_repeats():
            return np.arange(len(self.items), dtype=np.int32)
        _, first = np.unique(replay.pair_keys(self.users, self.items), return_index=True)
        return np.sort(first)

    def _has_repeats(self) -> bool:
        """To check takes much less memory than to find them, and ratings seldom have any."""
        keys = replay.pair_keys(self.users, self.items)
        keys.sort()
        return bool((keys[1:] == keys[:-1]).any())

    @cached_property
    def strongest_events(self) -> Ints:
        """Likewise of the one that counts for most: a purchase, and not the view before it."""
        if len(self.first_events) == len(self.items):
            return self.first_events
        order = np.argsort(-self.strengths, kind="stable")
        _, first = np.unique(replay.pair_keys(self.users, self.items)[order], return_index=True)
        return np.sort(order[first])


def _for_kernels(values: Ints, dtype: type) -> Ints:
    """Numba compiles a kernel again for each layout, and for read-only arrays."""
    return np.require(values, dtype, ["C", "W"])


def _tied(users: Ints, times: Ints, events: History) -> Ints:
    starts_a_run = np.append(True, users[1:] != users[:-1])
    if len(times):
        starts_a_run[1:] |= (times[1:] != times[:-1]) & ~continues_an_order(events)
    positions = np.arange(len(users), dtype=np.int32)
    return np.asarray(positions - np.maximum.accumulate(np.where(starts_a_run, positions, 0)))
