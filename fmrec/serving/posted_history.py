"""A history that comes with a request, and is not stored."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from fmrec.data import replay
from fmrec.data.feedback import IMPRESSION, as_kind, check_rating
from fmrec.data.history import POSTED, History
from fmrec.data.ids import UNKNOWN, as_id
from fmrec.data.query import Query
from fmrec.data.times import JUST_NOW
from fmrec.errors import FmrecError
from fmrec.model.model import Model
from fmrec.serving.catalogue import LiveCatalogue


def extend(
    query: Query, entries: Sequence[Any], catalogue: LiveCatalogue, model: Model
) -> tuple[Query, list[str]]:
    """The query as if the entries had just been posted, and their ids that are unknown.

    An entry is an item id or a mapping {item_id, rating?, event?}. They are oldest first.
    """
    if isinstance(entries, str | Mapping):
        raise FmrecError("history: it should be a list, even of one item")
    entries = [each if isinstance(each, dict | Mapping) else {"item_id": each} for each in entries]
    entries = [entry for entry in entries if _kind(entry) != IMPRESSION]
    if not entries:
        return query, []
    kinds = [_kind(entry) for entry in entries]
    if any(entry.get("item_id") is None for entry in entries):
        raise FmrecError("history: each entry needs an item_id")
    item_ids = [as_id(entry["item_id"]) for entry in entries]
    ratings = [entry.get("rating") for entry in entries]
    for rating in dict.fromkeys(ratings):
        if not _is_number_or_none(rating):
            raise FmrecError(f"history: a rating should be a number, not {rating!r}")
        check_rating(rating, model.allowed_scale)
    history = History(
        items=catalogue.numbers(item_ids),
        ratings=np.array(ratings, np.float32),
        times=np.full(len(entries), JUST_NOW),
        flags=np.full(len(entries), POSTED, np.uint8),
        kinds=model.feedback.numbers(kinds) if any(kinds) else None,
    )
    items = history.items.tolist()
    unknown = [id_ for id_, item in zip(item_ids, items, strict=True) if item == UNKNOWN]
    if unknown:
        history = history.take(history.items != UNKNOWN)
    # A visitor's distinct items cannot replace one another, so there is nothing to replay.
    if len(query.history.items) or len(set(items)) < len(items):
        history = replay.replayed(query.history, history)
    return query.with_history(history), unknown


def _kind(entry: Mapping[str, Any]) -> str:
    return as_kind(entry.get("event")) or ""


def _is_number_or_none(value: object) -> bool:
    return value is None or isinstance(value, Number)
