"""Features of a (query, item) pair that vectors of low rank cannot hold.

An FM takes any real feature, and gives it a weight. These are zero for all but a few items, so a
list stays exact: it is the dense product of `model.ranking`, plus a sparse *correction*.

A *neighbour signal* sums one table of item pairs over one view of the history, and is named
`table.view`:

    sum  = sum_events strength * view[event] * table[event's item, item]
    x    = sign(sum) log(1 + |sum|)

Where a list may hold the query's own items, each of them also has the *own signals*, and a second
weight on all its other features. So what makes a repeat likely is learned apart from what makes a
first purchase likely.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.data.history import History
from fmrec.data.ids import UNKNOWN, Ids
from fmrec.data.times import DAY, JUST_NOW
from fmrec.model.metadata import Blend, Habits
from fmrec.model.neighbours import Links, SparseRows

CONTEXT = "context"  # the signal whose rows are context values, and not past items
VECTORS = "vectors"  # <p, v>, as a feature
OWN = "own"  # in the name of a weight that only the query's own items have

# The views: the latest so many events count, the whole of them alike, or faded by a ratio for each
# later event, or only those of the last moment.
_WINDOW = 256
_FADE = 0.8
_FADED_LAGS = 24
_LAGS = np.arange(_FADED_LAGS + 1)  # The last stands for all greater ones.
_VIEWS = {
    "whole": np.ones(len(_LAGS)),
    "faded": np.where(_LAGS < _FADED_LAGS, _FADE**_LAGS, 0),
    "last": _LAGS == 0,
}

# The own signals count a user's events on an item with these half-lives in days.
_HALF_LIVES = (1, 7, 45, 180)
_ONE_EVENT = 4  # what an event adds inside the logarithm, so that a faded one still shows
OWN_SIGNALS = (
    *(f"days_{days}" for days in _HALF_LIVES),
    "ever",
    "in_full",  # events at full strength: purchases, as against views
    "against",
    "at_all",
    "breadth",  # the query's number of distinct items,
    "loyalty",  # and its events for each
)

Context = Mapping[str, str] | None


class Evidence(NamedTuple):
    """A query's nonzero features.

    items: (support,), ascending. by_neighbours: (support, neighbour signals).
    own_rows: (own,), the positions of the query's own items. by_own: (own, own signals), or None.
    """

    items: Ints
    by_neighbours: Floats
    own_rows: Ints
    by_own: Floats | None


class Sources(NamedTuple):
    """The rows of the tables that a query draws on. All are (rows,).

    events: each one's position in the history, or UNKNOWN for a context value.
    """

    rows: Ints
    signals: Ints
    events: Ints
    weights: Floats


class Weights(NamedTuple):
    """A blend's weights in the order of `neighbour_names` and of `own_names`."""

    by_neighbours: Floats
    by_own: Floats


@dataclass(frozen=True)
class Signals:
    """What the signals are computed from, and how they are weighed.

    tables: the names of the tables of item pairs.
    neighbours: each table's rows, one for each trained item; then one for each of `context_values`.
    context_values: each is "name=value".
    item_signals: (items, item signals), the features of an item alone, such as its popularity.
    """

    habits: Habits
    neighbour_names: tuple[str, ...]
    tables: tuple[str, ...]
    neighbours: SparseRows
    context_values: Ids
    item_names: tuple[str, ...]
    item_signals: Floats
    blend: Blend

    @cached_property
    def own_names(self) -> tuple[str, ...]:
        """The columns of `own_features`."""
        if not self.habits.revisits:
            return ()
        names = (*OWN_SIGNALS, VECTORS, *self.item_names, *self.neighbour_names)
        return tuple(f"{OWN}.{name}" for name in names)

    @cached_property
    def weighted(self) -> "Signals":
        """Without the neighbour signals that no weight falls on, which a score need not sum."""
        blends = [self.blend.weights, self.blend.basket_weights or {}]
        used = {name.removeprefix(f"{OWN}.") for each in blends for name in each if each[name]}
        names = tuple(name for name in self.neighbour_names if name in used)
        return replace(self, neighbour_names=names)

    def is_basket(self, history: History) -> bool:
        """Where the data has orders, the events that come with a request are an open one."""
        return self.habits.baskets and len(history.times) > 0 and history.times[-1] == JUST_NOW

    def weights_for(self, history: History) -> Weights:
        return self._basket_weights if self.is_basket(history) else self._usual_weights

    def evidence(self, history: History, strengths: Floats, context: Context) -> Evidence:
        """strengths: (events,), what each event of the history counts for."""
        sources = self._sources(history, strengths, context)
        links = self.neighbours.links(sources.rows)
        own_items = history.items

        item_count = max(len(self.item_signals), own_items.max(initial=0) + 1)
        is_touched = np.zeros(item_count, bool)
        is_touched[links.items] = True
        is_touched[own_items] = True
        items = is_touched.nonzero()[0]
        positions = np.empty(item_count, np.intp)
        positions[items] = np.arange(len(items))

        sums = self._sums(sources, links, positions.take(links.items), len(items))
        by_neighbours = _squashed(sums)
        if not self.habits.revisits:
            return Evidence(items, by_neighbours, positions.take(own_items), None)
        own_rows, own_of_event = np.unique(positions.take(own_items), return_inverse=True)
        by_own = _own_signals(own_of_event, strengths, history.times)
        return Evidence(items, by_neighbours, own_rows, by_own)

    def own_features(self, evidence: Evidence, products: Floats) -> Floats:
        """(own, own names). products: (own,), <p, v> for the query's own items."""
        assert evidence.by_own is not None
        own_items = evidence.items[evidence.own_rows]
        item_signals = self.item_signals.take(own_items, axis=0, mode="clip")
        item_signals[own_items >= len(self.item_signals)] = self._of_an_unseen_item
        by_neighbours = evidence.by_neighbours[evidence.own_rows]
        parts = [evidence.by_own, products[:, None], item_signals, by_neighbours]
        return np.concatenate(parts, axis=1)

    def shares(
        self, history: History, strengths: Floats, context: Context, item: int
    ) -> tuple[Floats, float]:
        """Splits an item's weighted neighbour signals among the events, (events,), and context.

        Each has the share of a signal that it has of the signal's sum.
        """
        sources = self._sources(history, strengths, context)
        links = self.neighbours.links(sources.rows)
        entries = np.flatnonzero(links.items == item)
        owners = links.lengths.cumsum().searchsorted(entries, "right")
        amounts = sources.weights[owners] * links.weights[entries]
        signals = sources.signals[owners]
        sums = np.bincount(signals, amounts, len(self.neighbour_names))
        terms = self.weights_for(history).by_neighbours * _squashed(sums)
        shares = amounts * (terms / np.where(sums == 0, 1, sums))[signals]
        # The context's, whose event is UNKNOWN, come first.
        by_event = np.bincount(sources.events[owners] + 1, shares, len(history.items) + 1)
        return by_event[1:], float(by_event[0])

    def _sources(self, history: History, strengths: Floats, context: Context) -> Sources:
        """Every (signal, event) whose view is not zero, and every known context value."""
        first = max(0, len(history.items) - _WINDOW)
        items = history.items[first:]
        is_trained = items < len(self.item_signals)
        table_starts, views = self._pair_signals
        weights = views.take(self._lags(history.times[first:]), axis=1, mode="clip")
        weights *= strengths[first:] * is_trained
        signals, events = weights.nonzero()
        rows = table_starts.take(signals) + items.take(events)
        of_history = Sources(rows, signals, first + events, weights[signals, events])
        if not context or CONTEXT not in self.neighbour_names:
            return of_history

        values = self.context_values.numbers(map("=".join, context.items()))
        values = values[values != UNKNOWN]
        of_context = Sources(
            rows=len(self.tables) * len(self.item_signals) + values,
            signals=np.full(len(values), self.neighbour_names.index(CONTEXT)),
            events=np.full(len(values), UNKNOWN),
            weights=np.ones(len(values), np.float32),
        )
        return Sources._make(map(np.concatenate, zip(of_history, of_context, strict=True)))

    def _sums(self, sources: Sources, links: Links, positions: Ints, support: int) -> Floats:
        """(support, neighbour signals). positions: (links,), each link's item in the support."""
        sums = np.zeros((len(self.neighbour_names), support), np.float32)
        cells = (sources.signals * support).repeat(links.lengths)
        cells += positions
        np.add.at(sums.ravel(), cells, links.times(sources.weights))
        return sums.T

    def _lags(self, times: Ints) -> Ints:
        """The number of events that came after each: (events,)."""
        lags = len(times) - times.searchsorted(times, "right")
        if not self.habits.baskets:
            # Those that came with the request have an order, though no times.
            in_request = lags[times.searchsorted(JUST_NOW) :]
            in_request[::-1] = np.arange(len(in_request))
        return lags

    @cached_property
    def _pair_signals(self) -> tuple[Ints, Floats]:
        """Each neighbour signal's first row of `neighbours`, and its view: (signals, lags).

        CONTEXT, which is the last signal if it is one, is left out.
        """
        parts = [name.split(".") for name in self.neighbour_names if name != CONTEXT]
        tables = np.array([self.tables.index(table) for table, _ in parts], int)
        views = np.array([_VIEWS[view] for _, view in parts], np.float32)
        return tables * len(self.item_signals), views.reshape(len(parts), len(_LAGS))

    @cached_property
    def _of_an_unseen_item(self) -> Floats:
        least: Floats = self.item_signals.min(axis=0)
        return least

    @cached_property
    def _usual_weights(self) -> Weights:
        return self._in_order(self.blend.weights)

    @cached_property
    def _basket_weights(self) -> Weights:
        return self._in_order(self.blend.basket_weights or self.blend.weights)

    def _in_order(self, by_name: dict[str, float]) -> Weights:
        return Weights(
            np.array([by_name.get(name, 0) for name in self.neighbour_names], np.float32),
            np.array([by_name.get(name, 0) for name in self.own_names], np.float32),
        )


def _squashed(sums: Floats) -> Floats:
    return np.asarray(np.copysign(np.log(1 + np.abs(sums)), sums))


def _own_signals(items: Ints, strengths: Floats, times: Ints) -> Floats:
    """(own, own signals). The arguments are (events,), with the items numbered from 0 up."""
    if not len(items):
        return np.zeros((0, len(OWN_SIGNALS)), np.float32)
    latest = times[max(int(times.searchsorted(JUST_NOW)) - 1, 0)]
    days_ago = np.maximum(float(latest) - times, 0) / DAY
    interest = np.maximum(strengths, 0)
    faded = interest * np.exp2(-days_ago / np.array(_HALF_LIVES)[:, None])
    amounts = [*faded, interest, strengths >= 1, np.maximum(-strengths, 0)]
    counts = np.array([np.bincount(items, amount) for amount in amounts])

    distinct = counts.shape[1]
    signals = np.empty((distinct, len(OWN_SIGNALS)), np.float32)
    signals[:, : len(counts)] = np.log1p(_ONE_EVENT * counts.T)
    signals[:, len(counts) :] = 1, math.log(distinct), math.log(len(items) / distinct)
    return signals
