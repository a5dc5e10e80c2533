"""Builds the signals that a data set can have, and folds a blend of them into a ranking FM."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fmrec.arrays import Floats
from fmrec.data.ids import Ids
from fmrec.fm.formula import FM
from fmrec.model.metadata import Blend, Habits
from fmrec.model.neighbours import SparseRows
from fmrec.model.ranking import RankingModel
from fmrec.model.signals import CONTEXT, OWN, VECTORS, Signals
from fmrec.solvers.threads import WorkerPool
from fmrec.trainer.ranking import popularity, tables
from fmrec.trainer.ranking.training_set import TrainingSet

EVENTS = "events"  # the item signal that is the softmax's prior
_TRENDS = {f"trend_{half_life}": half_life for half_life in popularity.HALF_LIVES if half_life}
_ITEM_SIGNALS = (EVENTS, "liked", *_TRENDS, "users")  # "newcomers" comes with "users"
_PRIOR_EVENTS = 0.5  # added to a count before its logarithm is taken
_NEWCOMERS_HALF_LIFE = 0.05  # as a share of all events
_TIED_SHARE = 0.1  # Where more of the events share their moment, that says something of them.


def build(data: TrainingSet, habits: Habits, pool: WorkerPool) -> Signals:
    """With no weights yet."""
    by_table = {"taste": tables.taste(data, pool)}
    names = ["taste.whole"]
    if habits.baskets:
        by_table["together"] = tables.together(data, pool)
        names += ["taste.last", "together.whole", "together.last"]
    elif len(data.times):
        by_table["next"] = tables.sequence(data, forward=True, pool=pool)
        by_table["previous"] = tables.sequence(data, forward=False, pool=pool)
        names += ["taste.faded", "next.whole", "next.faded", "next.last"]
        names += ["previous.whole", "previous.last"]
        if np.mean(data.tied > 0) > _TIED_SHARE:
            by_table["together"] = tables.together(data, pool)
            names.append("together.last")
    return of_tables(data, habits, by_table, names, of_items(data))


def of_tables(
    data: TrainingSet,
    habits: Habits,
    by_table: Mapping[str, SparseRows],
    names: Sequence[str],
    item_signals: Mapping[str, Floats],
) -> Signals:
    """These neighbour signals, with those of the context and of an item alone."""
    parts = list(by_table.values())
    context_values = []
    for name, column in data.context.items():
        if len(column.ids):
            parts.append(tables.context(data, column.numbers, len(column.ids)))
            context_values += [f"{name}={value}" for value in column.ids]
    if context_values:
        names = [*names, CONTEXT]

    return Signals(
        habits=habits,
        neighbour_names=tuple(names),
        tables=tuple(by_table),
        neighbours=SparseRows.stacked(parts),
        context_values=Ids.of(context_values),
        item_names=tuple(item_signals),
        item_signals=np.column_stack(list(item_signals.values())).astype(np.float32),
        blend=Blend(),
    )


def of_items(data: TrainingSet, wanted: Container[str] = _ITEM_SIGNALS) -> dict[str, Floats]:
    """Logarithms of counts: (items,). Their differences are rates, such as repeats a user."""
    found = {EVENTS: np.log(data.counts + _PRIOR_EVENTS)}
    if "liked" in wanted and (data.strengths != 1).any():
        found["liked"] = np.log(popularity.shares(data, None))
    for name, half_life in _TRENDS.items():
        if name in wanted and len(data.times):
            found[name] = np.log(popularity.shares(data, half_life))
    if "users" in wanted and len(data.first_events) < len(data.items):
        is_first = np.zeros(len(data.items), bool)
        is_first[data.first_events] = True
        found["users"] = np.log(popularity.shares(data, None, is_first))
        if len(data.times):
            found["newcomers"] = np.log(popularity.shares(data, _NEWCOMERS_HALF_LIFE, is_first))
    return {name: values - values.mean() for name, values in found.items()}


def blended(vectors: RankingModel, signals: Signals, blend: Blend) -> RankingModel:
    """The weights of <p, v> and of the item signals are folded into V and w, and so cost nothing.

    `vectors` is a trainer's model, whose own w gives way to the item signals.
    """
    vectors = with_gain(vectors, blend.gain)
    by_item = np.array([blend.weights.get(name, 0) for name in signals.item_names], np.float32)
    w = signals.item_signals @ by_item

    # From here on <p, v> has the gain in it.
    weights = dict(blend.weights)
    own_vectors = f"{OWN}.{VECTORS}"
    if own_vectors in weights:
        weights[own_vectors] /= blend.gain
    return replace(
        vectors,
        fm=FM(0.0, w, vectors.fm.V),
        new_item_weight=float(np.median(w)),
        signals=replace(signals, blend=replace(blend, weights=weights)),
    )


def with_gain(vectors: RankingModel, gain: float) -> RankingModel:
    """With every <p, v> that many times as large."""
    item_features = vectors.item_features.copy()
    item_features[:, : vectors.fm.V.shape[1]] *= np.float32(gain)  # the half that is for candidates
    fm = replace(vectors.fm, V=vectors.fm.V * np.float32(gain))
    return replace(vectors, fm=fm, item_features=item_features)
