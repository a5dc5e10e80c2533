"""Each user as they are now: their trained history, with their later changes replayed over it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from fmrec.arrays import Ints
from fmrec.data import replay
from fmrec.data.blocks import NumbersOf, completed
from fmrec.data.change_set import ChangeSet
from fmrec.data.feedback import as_written
from fmrec.data.history import History
from fmrec.data.query import Query
from fmrec.data.times import NO_TIME
from fmrec.model.model import Model
from fmrec.serving.catalogue import LiveCatalogue, Stamp
from fmrec.serving.changed_users import ChangedUsers
from fmrec.serving.labels import Labels

_QUERIES_KEPT = 20_000
_LACKING = 1 << 30  # more than any item's number


class _Replayed(NamedTuple):
    """A changed user's history up to `seq`, and their query for one state of the catalogue.

    lacking: the ids of its items that the catalogue lacks, which are numbered from `_LACKING` on.
    last_merge: the `seq` of their last merge that it has, or 0.
    """

    seq: int
    history: History
    lacking: dict[str, int]
    labels: Labels
    catalogue_size: int
    stamp: Stamp
    query: Query
    last_merge: int = 0


class Replays:
    """Follows a change set. A user's replay is kept, so next time it takes only what is new."""

    def __init__(self, model: Model, changes: ChangeSet) -> None:
        self._model = model
        self._changes = changes
        self._kept: dict[str, _Replayed] = {}

    def query(self, user_id: str, catalogue: LiveCatalogue) -> Query:
        """Events on items that the catalogue lacks are left out."""
        seq = self._changes.last_seq(user_id)
        if seq is None:
            return self._as_trained(user_id)
        return self._replayed(user_id, seq, catalogue).query

    def page_of_events(
        self, user_id: str, catalogue: LiveCatalogue, offset: int, n: int | None
    ) -> tuple[int, list[dict[str, Any]]]:
        """How many events a user has, and `n` of them from `offset` on, newest first."""
        seq = self._changes.last_seq(user_id)
        if seq is None:
            history = self._as_trained(user_id).history
            lacking = []
            labels = Labels(self._model)
        else:
            replayed = self._replayed(user_id, seq, catalogue)
            history = replayed.history
            lacking = list(replayed.lacking)
            labels = replayed.labels
        page = history.take(slice(None, None, -1)).take(slice(offset, None)).take(slice(n))
        return len(history.items), _described(page, catalogue, lacking, labels)

    def _as_trained(self, user_id: str) -> Query:
        return self._model.users.query(self._model.users.ids.number(user_id))

    def _replayed(self, user_id: str, seq: int, catalogue: LiveCatalogue) -> _Replayed:
        """A user up to `seq` at least. Only the changes since they were last asked for are new."""
        kept = self._kept.get(user_id)
        last_merge = self._changes.last_merge(user_id)
        if kept is None or kept.catalogue_size > len(catalogue) or kept.last_merge != last_merge:
            trained = self._as_trained(user_id)
            labels = Labels(self._model)
            kept = _Replayed(
                0, trained.history, {}, labels, len(catalogue), Stamp(None, None), trained
            )
        elif kept.seq >= seq and catalogue.honours(kept.stamp):
            return kept

        history = kept.history
        lacking = dict(kept.lacking)
        labels = kept.labels.copy()
        numbers_of = partial(_numbers, catalogue, lacking)
        if lacking and kept.catalogue_size < len(catalogue):
            items = history.items.copy()
            rows = items >= _LACKING
            items[rows] = numbers_of(list(lacking))[items[rows] - _LACKING]
            history = history._replace(items=items)
        seq = kept.seq
        if kept.last_merge != last_merge:
            history = self._history_at_merge(user_id, last_merge, numbers_of, labels)
            seq = last_merge
        changes, seq = self._changes.of_users.log_of(
            user_id, seq, numbers_of, labels.kind_numbers, labels.order_numbers
        )
        history = replay.replayed(history, changes)

        known = history.take(history.items < _LACKING) if lacking else history
        stamp = catalogue.stamp(known.items, bool(lacking))
        query = self._query_of(user_id, labels.for_scoring(known))
        kept = _Replayed(seq, history, lacking, labels, len(catalogue), stamp, query, last_merge)
        if len(self._kept) >= _QUERIES_KEPT:
            self._kept = {}
        self._kept[user_id] = kept
        return kept

    def _history_at_merge(
        self, user_id: str, seq: int, numbers_of: NumbersOf, labels: Labels
    ) -> History:
        linked = ChangedUsers.of(
            [user_id],
            seq,
            self._model.users,
            self._changes,
            numbers_of,
            labels.kind_numbers,
            labels.order_numbers,
        )
        users, events, _ = linked.at(seq)
        return events.take(users == linked.numbers[user_id])

    def _query_of(self, user_id: str, history: History) -> Query:
        deleted = user_id in self._changes.deleted_users
        trained = Query() if deleted else self._as_trained(user_id)
        if self._changes.was_merged_away(user_id):  # The trained vector is no longer theirs.
            trained = Query(features=trained.features)
        if len(history.items):
            return trained.with_history(history)
        # With no event left, nothing of their trained vector should remain either.
        return Query().with_features(trained.features) if len(trained.features.columns) else Query()


def _numbers(catalogue: LiveCatalogue, lacking: dict[str, int], item_ids: list[str]) -> Ints:
    """The items' numbers: (item_ids,). Those that the catalogue lacks join `lacking`."""
    return completed(catalogue.numbers(item_ids), item_ids, lacking, _LACKING)


def _described(
    history: History, catalogue: LiveCatalogue, lacking: Sequence[str], labels: Labels
) -> list[dict[str, Any]]:
    """Each event as a reply shows it."""
    events = []
    for item, rating, seconds, optional in zip(
        history.items.tolist(),
        history.ratings,
        history.times.tolist(),
        labels.described(history),
        strict=True,
    ):
        if item < _LACKING:
            item_id, title, _ = catalogue.describe(item)
        else:
            item_id, title = lacking[item - _LACKING], ""
        events.append(
            {
                "item_id": item_id,
                "title": title,
                "rating": as_written(rating),
                "timestamp": None if seconds == NO_TIME else seconds,
                **optional,
            }
        )
    return events
