"""Finds and reads everything that a training run needs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fmrec.arrays import Ints
from fmrec.data.feedback import Feedback, Scale
from fmrec.model.metadata import Account
from fmrec.reading import addresses, entities
from fmrec.reading.entities import Entities
from fmrec.reading.events import Events, Labelled
from fmrec.reading.options import ReadOptions
from fmrec.trainer.data import parts, rating_scale
from fmrec.trainer.data.origin import Origin
from fmrec.trainer.data.parts import AttributesPart, RatingsPart


@dataclass(frozen=True)
class Dataset:
    """Events by user and time. Their user and item numbers index `users` and `items`.

    Where `items` has `item_fields` written into it, `source_items` is the table without them.
    `origin` says how a source's tables were found.
    """

    events: Events
    users: Entities
    items: Entities
    scale: Scale | None
    account: Account
    source_items: Entities | None = None
    item_fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    event_weights: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, events: Events, users: Entities | None, items: Entities | None, account: Account
    ) -> "Dataset":
        """Number the ids that have an event or a row of attributes. The events keep their order.

        The scale is the account's. If that has none yet, it is the one that the ratings show.
        """
        events, account = rating_scale.settled(events, account)
        user_column, users = _numbered(events.users, users)
        item_column, items = _numbered(events.items, items)
        context = {name: column.renumbered() for name, column in events.context.items()}
        events = replace(events, users=user_column, items=item_column, context=context)
        events = replace(events, kinds=_in_use(events.kinds), orders=_in_use(events.orders))
        scale = Scale(*account.scale) if account.scale else None
        return cls(events, users, items, scale, account)

    def with_events(self, events: Events) -> "Dataset":
        return replace(self, events=events)

    @property
    def feedback(self) -> Feedback:
        """What each event of `events.histories()` counts for."""
        return Feedback(self.scale, self.events.kind_names, self.event_weights)

    @property
    def item_counts(self) -> Ints:
        """(items,): each one's events."""
        return np.bincount(self.events.items.numbers, minlength=len(self.items.ids))

    @property
    def has_varied_ratings(self) -> bool:
        """Whether a rating FM has anything to learn. A scale can be known before it has."""
        ratings = self.events.ratings
        return ratings is not None and rating_scale.shown_by(ratings) is not None

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same content, however it was written down."""
        events = self.events
        digest = hashlib.sha256()
        optional = [column for column in (events.kinds, events.orders) if column]
        for column in (events.users, events.items, *events.context.values(), *optional):
            digest.update(column.ids.str.join("\0").item().encode())
            digest.update(np.ascontiguousarray(column.numbers).data)
        for values in (events.ratings, events.times, events.quantities, events.values):
            if values is not None:
                digest.update(np.ascontiguousarray(values).data)
        for table in (self.users, self.items):
            in_order = pl.DataFrame(dict(sorted(table.columns().items())))
            digest.update(in_order.write_ndjson().encode())
        return digest.hexdigest()


def _in_use(column: Labelled | None) -> Labelled | None:
    """Less the labels that no row has, such as a deleted user's orders. None if none is left."""
    if column is None:
        return None
    column = column.renumbered()
    return column if len(column.ids) else None


def _numbered(column: Labelled, table: Entities | None) -> tuple[Labelled, Entities]:
    if table is None or not table.frame.width:
        column = column.renumbered()
        return column, entities.none(column.ids)
    column = column.renumbered(table.ids)
    return column, table.aligned(column.ids)


def empty(options: ReadOptions | None = None) -> Dataset:
    """A source with no ratings. It has the items and users that `options` name, if any."""
    options = options or ReadOptions()
    return _with_attributes(parts.no_ratings(options), None, options)


def load(data: Any, options: ReadOptions) -> Dataset:
    """With no data, the bundled sample. MovieLens's other files are found beside its ratings."""
    if addresses.is_empty(data):
        return empty(options)
    return _with_attributes(parts.read_ratings(data, options), data, options)


def _with_attributes(ratings: RatingsPart, data: Any, options: ReadOptions) -> Dataset:
    tables = {}
    for name in parts.ROLES:
        if ratings.source_of(name, options) is not None:
            tables[name] = parts.read_attributes(name, ratings, data, options)
    return joined(ratings, tables)


def joined(ratings: RatingsPart, tables: Mapping[str, AttributesPart]) -> Dataset:
    """A source from its parts. `tables` has its "items" and "users", if there are such."""
    files = dict(ratings.account.files)
    notes = list(ratings.account.notes)
    origins = {"ratings": ratings.origin}
    found = {}
    for name, table in tables.items():
        files[name] = table.name
        origins[name] = table.origin
        found[name] = table.entities
        if table.entities.key:
            notes.append(join_note(table.name, table.entities.key))
    account = replace(ratings.account, files=files, notes=tuple(notes))
    data = Dataset.of(
        ratings.events, found.get("users"), found.get("items", ratings.items), account
    )
    events = data.events if ratings.ordered or not len(data.events) else data.events.ordered()
    return replace(data, events=events, origin=Origin(origins))


def join_note(table: str, key: str) -> str:
    """What the account says of a table of items or users."""
    return f"{table} is joined on {key}"
