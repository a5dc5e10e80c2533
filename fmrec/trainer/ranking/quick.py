"""The ranking FM of `--quick`: one table of neighbours, rough vectors and fixed weights.

The table, trends and a user's own items make the lists. The vectors say which items are alike, and
order what the table says nothing of.
"""

import numpy as np

from fmrec.data import replay
from fmrec.model.metadata import Blend, Habits, RankingConfig
from fmrec.model.ranking import RankingModel
from fmrec.model.signals import OWN, VECTORS
from fmrec.solvers.threads import WorkerPool
from fmrec.trainer.ranking import blending, signal_fit, tables
from fmrec.trainer.ranking.signal_fit import EVENTS
from fmrec.trainer.ranking.spectral import ROUGH, Spectral
from fmrec.trainer.ranking.training_set import TrainingSet

_NEIGHBOUR_NAMES = ("taste.whole", "taste.faded", "taste.last")

_UNORDERED = {VECTORS: 0.01, EVENTS: 0.25, "taste.whole": 1.0}
_ORDERED = {VECTORS: 0.01, "trend_0.2": 0.3, "taste.faded": 1.5, "taste.last": 0.4}
_WITH_REVISITS = blending.STOCK_FOR_OWN | {
    f"{OWN}.ever": 2.0,  # How often someone has had an item says more than anything else.
    VECTORS: 0.001,
    EVENTS: 0.01,
    "trend_0.05": 0.4,
    "taste.whole": 0.3,
    "taste.faded": 0.1,
    "taste.last": 0.1,
}

# Where the same two items meet less than this many times as often as by chance, a link is mostly
# noise, and it takes a history of so many events to outweigh popularity.
_BEYOND_CHANCE = 2
_POPULARITY_IN_EVENTS = 20
_MOST_POPULARITY = 2.0


def fit(
    data: TrainingSet, habits: Habits, seed: int, pool: WorkerPool
) -> tuple[RankingModel, RankingConfig]:
    """The model, and the record of how it was made."""
    blend = Blend(_weights(data, habits))
    config = RankingConfig("squared", blend=blend)
    table, vectors, item_signals = pool.gather(
        lambda: tables.nearby(data, pool),
        lambda: Spectral(data, seed, pool, ROUGH).model(config.ridge, config.damping),
        lambda: signal_fit.of_items(data, wanted=blend.weights),
    )
    signals = signal_fit.of_tables(data, habits, {"taste": table}, _NEIGHBOUR_NAMES, item_signals)
    return signal_fit.blended(vectors, signals, blend), config


def _weights(data: TrainingSet, habits: Habits) -> dict[str, float]:
    if habits.revisits:
        return dict(_WITH_REVISITS)
    if data.is_ordered:
        return dict(_ORDERED)
    if _pairs_beat_chance(data):
        return dict(_UNORDERED)
    mean_history = len(data.items) / np.count_nonzero(np.diff(data.starts))
    return _UNORDERED | {EVENTS: min(_MOST_POPULARITY, float(_POPULARITY_IN_EVENTS / mean_history))}


def _pairs_beat_chance(data: TrainingSet) -> bool:
    """Among n pairs of adjacent events, popularity alone makes (n sum share^2)^2 matches."""
    same_user = data.users[1:] == data.users[:-1]
    pairs = replay.pair_keys(data.items[:-1], data.items[1:])[same_user]
    _, counts = np.unique(pairs, return_counts=True)
    matches = counts @ (counts - 1)
    shares = data.counts / len(data.items)
    by_chance = (len(pairs) * (shares @ shares)) ** 2
    return bool(matches > _BEYOND_CHANCE * by_chance)
