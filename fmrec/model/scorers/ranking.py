"""Lists by the ranking FM."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.data.attributes import Features
from fmrec.data.feedback import as_written
from fmrec.data.history import History
from fmrec.data.ids import UNKNOWN
from fmrec.data.query import Query
from fmrec.fm.formula import FM
from fmrec.model import orders, top
from fmrec.model.catalogue import Record
from fmrec.model.corrections import NO_CORRECTION, Correction, RecentCorrections
from fmrec.model.factors import ItemFactors, lengths_of
from fmrec.model.loans import AddedLoans, Loans
from fmrec.model.model import Model
from fmrec.model.ranking import RankingModel
from fmrec.model.scorers.scorer import LATEST_EVENTS, LONGEST_HISTORY, Term, Terms
from fmrec.model.signals import Evidence, Signals
from fmrec.model.top import Eligible, Ranked

# A past item is a reason for another if their vectors have this cosine, or if their being
# neighbours brings this share of its term.
_ALIKE = 0.6
_AS_NEIGHBOURS = 0.25


@dataclass(frozen=True)
class RankingScorer:
    """The formula in `model.ranking`, over the trained items and those added since."""

    model: Model
    ranking: RankingModel
    candidate_factors: ItemFactors
    history_factors: ItemFactors
    added_loans: AddedLoans | None = None
    recent: RecentCorrections = field(default_factory=RecentCorrections)

    @classmethod
    def of(cls, model: Model, ranking: RankingModel) -> "RankingScorer":
        as_past_events = FM(0.0, ranking.fm.w, ranking.history)
        return cls(model, ranking, ItemFactors(ranking.fm), ItemFactors(as_past_events))

    def with_items(
        self, items: Ints, features: Sequence[Features], records: Sequence[Record]
    ) -> "RankingScorer":
        """With added items, which are placed by their attributes and their lookalikes."""
        lookalikes = self.ranking.lookalikes
        loans = lookalikes.loans(records) if lookalikes else Loans.none(len(items))
        vectors = np.array([x @ self.ranking.item_features[columns] for columns, x in features])
        as_candidates, as_past_events = np.hsplit(vectors, 2)
        w = np.full(len(items), self.ranking.new_item_weight)
        if loans.shares.any():
            w = loans.mixed(w, self.ranking.fm.w)
            as_candidates = loans.mixed(as_candidates, self.ranking.fm.V)
            as_past_events = loans.mixed(as_past_events, self.ranking.history)
        candidate_factors = self.candidate_factors.with_added(items, w, as_candidates)

        added_loans = self.added_loans
        if added_loans:
            added_count = len(candidate_factors) - len(self.ranking.fm.w)
            added_loans = added_loans.extended(items, loans, added_count)
        elif loans.shares.any():
            added_loans = AddedLoans.of(items, loans)
        return replace(
            self,
            candidate_factors=candidate_factors,
            history_factors=self.history_factors.with_added(items, w, as_past_events),
            added_loans=added_loans,
        )

    def vector(self, query: Query) -> Floats:
        """The query's p: (rank,)."""
        if not query.changed:
            row = self.ranking.stored_row(query.user)
            if row != UNKNOWN and self.ranking.queries is not None:
                return np.asarray(self.ranking.queries[row])
        if "ranking" not in query.memo:
            events = self._event_vectors(self._window(query))
            query.memo["ranking"] = self.ranking.query(events, query.features)
        return np.asarray(query.memo["ranking"])

    def evidence(self, query: Query) -> Evidence:
        """The query's signals, which the model must have."""
        assert self.ranking.signals
        return self._evidence(self.ranking.signals, query)

    def _evidence(self, signals: Signals, query: Query) -> Evidence:
        history = self._history(query)
        return signals.evidence(history, self.model.feedback.strengths(history), query.context)

    def correction(self, query: Query) -> Correction:
        """What the signals add to the dense scores."""
        correction = self._trained_correction(query)
        if self.added_loans is None or not len(correction.items):
            return correction
        by_item = np.zeros(len(self.candidate_factors), np.float32)
        by_item[correction.items] = correction.values
        borrowers, borrowed = self.added_loans.borrowed(by_item)
        by_item[borrowers] += borrowed
        return Correction.of(by_item)

    def _trained_correction(self, query: Query) -> Correction:
        """Less what added items borrow, so that it can be kept while more are added."""
        if self.ranking.signals is None or query.context:
            return self._new_correction(query)
        is_as_trained = query.user != UNKNOWN and not query.changed
        key = query.user if is_as_trained else query.memo.setdefault("key", object())
        correction = self.recent.get(key)
        if correction is None:
            correction = self._new_correction(query)
            self.recent.keep(key, correction)
        return correction

    def _new_correction(self, query: Query) -> Correction:
        if self.ranking.signals is None:
            return NO_CORRECTION
        signals = self.ranking.signals.weighted
        evidence = self._evidence(signals, query)
        weights = signals.weights_for(query.history)
        values = evidence.by_neighbours @ weights.by_neighbours
        own = evidence.own_rows
        if evidence.by_own is None:
            values[own] = 0
        else:
            products = self.candidate_factors[evidence.items[own]].V @ self.vector(query)
            values[own] += signals.own_features(evidence, products) @ weights.by_own
        if self.ranking.borrowers is None:
            return Correction(evidence.items, values)

        by_item = np.zeros(len(self.candidate_factors), np.float32)
        by_item[evidence.items] = values
        lenders = evidence.items[evidence.items < len(self.ranking.fm.w)]
        links = self.ranking.borrowers.links(lenders)
        np.add.at(by_item, links.items, links.times(by_item.take(lenders)))
        return Correction.of(by_item)

    def top(self, query: Query, count: int, eligible: Eligible) -> Ranked:
        from_head = self._from_head(query, count, eligible)
        if from_head:
            return from_head
        p = self.vector(query)
        corrected, values = self.correction(query)
        if self.ranking.bounds is None:
            scores = self.candidate_factors.score_all(0, p)
            np.add.at(scores, corrected, values)
            return top.scan(scores, count, eligible)

        # The bounds hold for every item but the corrected ones, so those are scored apart.
        uncorrected = Eligible(eligible.among, [*eligible.left_out, corrected])
        rest = self.ranking.bounds.search(self.candidate_factors, p, count, uncorrected)
        allowed = eligible.allows(corrected, len(self.candidate_factors))
        scores = self.candidate_factors.score_some(0, p, corrected[allowed]) + values[allowed]
        best = top.largest(scores, count)
        return top.merged([rest, Ranked(corrected[allowed][best], scores[best])], count)

    def top_of_each(
        self, queries: Sequence[Query], count: int, eligible: Sequence[Eligible]
    ) -> list[Ranked]:
        tops = [
            self._from_head(query, count, each)
            for query, each in zip(queries, eligible, strict=True)
        ]
        rest = [row for row, ranked in enumerate(tops) if ranked is None]
        if rest:
            scores = self.score_all([queries[row] for row in rest])
            scanned = top.scan_each(scores, count, [eligible[row] for row in rest])
            for row, ranked in zip(rest, scanned, strict=True):
                tops[row] = ranked
        return cast(list[Ranked], tops)

    def _from_head(self, query: Query, count: int, eligible: Eligible) -> Ranked | None:
        """None unless training ranked this very query, and stored all that the list needs."""
        heads = self.ranking.heads
        if heads is None or query.user == UNKNOWN or query.changed or query.context:
            return None
        head = Ranked(*heads.row(query.user))
        is_eligible = eligible.mask(len(self.candidate_factors))
        rows = is_eligible.take(head.items).nonzero()[0][:count]
        if len(rows) < count:
            return None
        listed = Ranked(head.items.take(rows), head.scores.take(rows))
        of_added = is_eligible[len(self.ranking.fm.w) :]
        if len(of_added) and (self._ceilings(query, head)[of_added] >= listed.scores[-1]).any():
            return None
        return listed

    def _ceilings(self, query: Query, head: Ranked) -> Floats:
        """The most that each added item can score, found without the signals: (added,).

        A lender's correction is its score less its dense score. The head has that score, or else
        ends with a greater one.
        """
        p = self.vector(query)
        ceilings = self.candidate_factors.score_added(0, p)
        if self.added_loans:
            trained_count = len(self.ranking.fm.w)
            lenders = self.added_loans.distinct_lenders
            most = np.full(trained_count, head.scores[-1])
            most[head.items] = head.scores
            most[lenders] -= self.ranking.fm.score_each(0, p, lenders)
            borrowers, borrowed = self.added_loans.borrowed(most)
            ceilings[borrowers - trained_count] += borrowed
        return ceilings

    def score_all(self, queries: Sequence[Query]) -> Floats:
        """(queries, items)."""
        P = np.array([self.vector(query) for query in queries])
        scores = self.candidate_factors.score_all(0, P)
        for row, query in zip(scores, queries, strict=True):
            np.add.at(row, *self.correction(query))
        return scores

    def score(self, query: Query, items: Ints) -> Floats:
        dense = self.candidate_factors.score_some(0, self.vector(query), items)
        return np.asarray(dense + self.correction(query).at(items))

    def explain(self, query: Query, item: int) -> Terms:
        """A past event's term has its share of the neighbour signals too."""
        candidate = self.candidate_factors[np.array([item])]
        v = candidate.V[0]
        history = self._history(query)
        window = self._window(query)
        by_vectors = np.zeros(len(history.items))
        by_vectors[len(by_vectors) - len(window.items) :] = self._event_vectors(window) @ v
        by_neighbours, terms = self._shares_of_correction(query, history, item)

        V = self.candidate_factors[history.items].V
        is_alike = V @ v > _ALIKE * lengths_of(V) * np.linalg.norm(v)
        is_neighbour = by_neighbours > _AS_NEIGHBOURS * np.abs(by_vectors + by_neighbours)
        for row in np.flatnonzero((by_vectors != 0) | (by_neighbours != 0)).tolist():
            term = Term(
                feature="event",
                value=float(by_vectors[row] + by_neighbours[row]),
                item=int(history.items[row]),
                rating=as_written(history.ratings[row]),
                is_telling=bool(is_neighbour[row] or is_alike[row]),
            )
            terms.append(term)
        names = self.model.users.attributes.feature_names
        for column, x in zip(*query.features, strict=True):
            terms.append(Term(names[column], float(x * self.ranking.user_features[column] @ v)))
        return Terms(float(candidate.score_each(0, self.ranking.constant)[0]), terms)

    def _shares_of_correction(
        self, query: Query, history: History, item: int
    ) -> tuple[Floats, list[Term]]:
        """Each event's share of an item's correction: (events,), and the terms for the rest."""
        signals = self.ranking.signals
        total = float(self.correction(query).at(np.array([item]))[0])
        if signals is None or total == 0:
            return np.zeros(len(history.items)), []
        strengths = self.model.feedback.strengths(history)
        by_event, by_context = signals.shares(history, strengths, query.context, item)
        terms = [Term("the context", by_context)] if by_context else []
        if signals.own_names and item in history.items:
            terms.append(Term("had it before", total - by_context - float(by_event.sum())))
        elif item >= len(self.model.items.counts) or self.model.items.counts[item] == 0:
            terms.append(Term("its likeness to items that suit", total))
        return by_event, terms

    def _history(self, query: Query) -> History:
        """The events that count."""
        history = query.history.latest(LONGEST_HISTORY)
        if self.model.metadata.settings.habits.baskets:
            return orders.in_standard_order(history)
        return history

    def _window(self, query: Query) -> History:
        """The last of those, which make the vector."""
        count = self.ranking.window
        if len(query.history.items) > LONGEST_HISTORY:
            count = min(count, LATEST_EVENTS)
        return self._history(query).latest(count)

    def _event_vectors(self, events: History) -> Floats:
        vectors = self.history_factors[events.items].V
        liking = self.model.feedback.tastes(events)
        return self.ranking.event_vectors(vectors, liking, events.times)
