"""Predictions for (user, item) pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fmrec.arrays import Bools, Floats, Ints
from fmrec.data.ids import UNKNOWN
from fmrec.data.query import Query
from fmrec.data.times import NO_TIME
from fmrec.errors import FmrecError
from fmrec.fm.formula import GATHERED_ROWS
from fmrec.model.layout import context_values
from fmrec.model.model import Model
from fmrec.model.scorers.choice import Scorers
from fmrec.model.scorers.rating import RatingScorer
from fmrec.serving.catalogue import LiveCatalogue
from fmrec.serving.state import OnlineState

if TYPE_CHECKING:
    from fmrec.reading.events import Events


@dataclass(frozen=True)
class Pairs:
    """Every array is (pairs,), and all but `times` hold numbers or UNKNOWN.

    A user number past the trained users' is a position in `changed`.
    """

    users: Ints
    changed: Sequence[Query]
    items: Ints
    times: Ints | None
    contexts: Mapping[str, Ints]

    @staticmethod
    def of_ids(
        state: OnlineState,
        catalogue: LiveCatalogue,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        timestamps: Sequence[float | None],
        contexts: Sequence[Mapping[str, object] | None],
    ) -> "Pairs":
        """`timestamps` and `contexts` are empty, or have an entry for each pair."""
        count = len(user_ids)
        if len(item_ids) != count or {len(timestamps), len(contexts)} - {0, count}:
            raise FmrecError("give as many item ids, and any timestamps or contexts, as user ids")
        users, changed = state.numbers(user_ids, catalogue)
        times = None
        if timestamps.count(None) < len(timestamps):
            times = np.array([NO_TIME if time is None else int(time // 1) for time in timestamps])
        context_numbers = {}
        if state.model.rating and any(contexts):
            given = [context_values(context or {}) for context in contexts]
            context_numbers = state.model.rating.layout.context_numbers(given)
        return Pairs(users, changed, catalogue.numbers(item_ids), times, context_numbers)

    @staticmethod
    def of_events(state: OnlineState, catalogue: LiveCatalogue, events: "Events") -> "Pairs":
        """Rows that were read from a table."""
        numbers, changed = state.numbers(events.users.ids.to_list(), catalogue)
        known_contexts = state.model.rating.layout.contexts if state.model.rating else ()
        contexts = {
            context.name: events.context[context.name].within(context.values.numbers)
            for context in known_contexts
            if context.name in events.context
        }
        items = events.items.within(catalogue.numbers)
        return Pairs(numbers[events.users.numbers], changed, items, events.times, contexts)


@dataclass(frozen=True)
class Predictions:
    """`kind` names the values: "rating", "probability", or "score" if there is no rating FM."""

    kind: str
    values: Floats
    known_users: Bools
    known_items: Bools
    deviations: Floats | None = None


def predict(model: Model, scorers: Scorers, pairs: Pairs, std: bool) -> Predictions:
    """By the rating FM if there is one, and otherwise as lists score."""
    if std and not (model.rating and model.rating.predictor.draws):
        raise FmrecError("std needs a rating FM trained by MCMC")
    known_items = pairs.items != UNKNOWN
    known_users = pairs.users != UNKNOWN
    if pairs.changed:
        rows, positions = _changed_rows(model, pairs.users)
        is_known = np.array([each.source != "popular" for each in pairs.changed])
        known_users[rows] = is_known[positions]
    if scorers.rating is None:
        return Predictions("score", _list_scores(model, scorers, pairs), known_users, known_items)

    rating = scorers.rating.rating
    columns, scores = _rating_scores(scorers.rating, pairs)
    return Predictions(
        kind="probability" if rating.is_classifier else "rating",
        values=rating.predictor.link(scores),
        known_users=known_users,
        known_items=known_items,
        deviations=rating.deviation(columns, scores) if std else None,
    )


def _changed_rows(model: Model, users: Ints) -> tuple[Ints, Ints]:
    """The rows of the changed ones among users: (pairs,), and each one's position in `changed`."""
    rows = np.flatnonzero(users >= len(model.users.ids))
    return rows, users[rows] - len(model.users.ids)


def _rating_scores(scorer: RatingScorer, pairs: Pairs) -> tuple[Ints, Floats]:
    """Each pair's columns in the rating FM, (pairs, fields), and its score."""
    layout = scorer.rating.layout
    fm = scorer.rating.predictor.fm
    if layout.user_columns is not None:
        pairs = _with_visitors_as_changed(scorer, pairs)
    if not pairs.changed and len(scorer.rating_factors) == layout.items:
        columns = layout.columns(pairs.users, pairs.items, pairs.times, pairs.contexts)
        return columns, fm.score_ones(columns)

    # A changed user or an added item has no column, so its [w, v] is put in another's stead.
    changed, positions = _changed_rows(scorer.model, pairs.users)
    users = pairs.users.copy()
    users[changed] = np.array([query.user for query in pairs.changed], int)[positions]
    items = np.where(pairs.items >= layout.items, UNKNOWN, pairs.items)
    columns = layout.columns(users, items, pairs.times, pairs.contexts)
    vectors = np.array([scorer.vector(query) for query in pairs.changed])
    scores = np.empty(len(columns), fm.w.dtype)
    for start in range(0, len(columns), GATHERED_ROWS):
        rows = slice(start, start + GATHERED_ROWS)
        w, V = fm.gather(columns[rows])
        changed, positions = _changed_rows(scorer.model, pairs.users[rows])
        if len(changed):
            w[changed, 0] = vectors[positions, 0]
            V[changed, 0] = vectors[positions, 1:]
        added = pairs.items[rows] >= layout.items
        added_columns = scorer.rating_factors[pairs.items[rows][added]]
        w[added, 1] = added_columns.w
        V[added, 1] = added_columns.V
        scores[rows] = fm.score_gathered(w, V)
    return columns, scores


def _with_visitors_as_changed(scorer: RatingScorer, pairs: Pairs) -> Pairs:
    """A visitor has no column either, and so is folded in as a changed user is."""
    trained = scorer.model.users
    rows = np.flatnonzero(pairs.users < len(trained.ids))
    rows = rows[scorer.rating.layout.is_visitor(pairs.users[rows])]
    if not len(rows):
        return pairs
    visitors, positions = np.unique(pairs.users[rows], return_inverse=True)
    users = pairs.users.copy()
    users[rows] = len(trained.ids) + len(pairs.changed) + positions
    changed = [*pairs.changed, *map(trained.query, visitors.tolist())]
    return replace(pairs, users=users, changed=changed)


def _list_scores(model: Model, scorers: Scorers, pairs: Pairs) -> Floats:
    """An unknown item scores as the least popular one does before any query."""
    scores = np.zeros(len(pairs.users))
    if not len(scores):
        return scores
    trained = len(model.users.ids)
    order = pairs.users.argsort(kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(pairs.users[order])) + 1):
        user = int(pairs.users[rows[0]])
        query = model.users.query(user) if user < trained else pairs.changed[user - trained]
        scorer = scorers.choose(query)
        if model.ranking and scorer is scorers.ranking:
            scores[rows] = model.ranking.lowest_weight
        known = rows[pairs.items[rows] != UNKNOWN]
        scores[known] = scorer.score(query, pairs.items[known])
    return scores
