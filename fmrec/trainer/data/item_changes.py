"""Writes the fields that were set on items through the service into the item table.

Where the table has changed a field too, the later of the two stands. To drop an item from the
table is to set its `hidden`.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from fmrec.data.changes import Change
from fmrec.data.ids import as_id
from fmrec.model.catalogue import GENRE_SEPARATOR
from fmrec.reading import entities
from fmrec.reading.columns import cells
from fmrec.reading.entities import Entities
from fmrec.trainer.data.dataset import Dataset
from fmrec.trainer.data.origin import Origin

# A column has a cell for every item, so only so many of the most used new fields can become
# features. The catalogue shows the others all the same.
_MOST_NEW_COLUMNS = 100

Fields = dict[str, dict[str, Any]]  # by item id, and then by name


class _Setting(NamedTuple):
    """One field of one stored change."""

    value: Any
    time: float
    seq: int


def with_dropped(source: Dataset, last: Dataset | None) -> Dataset:
    """With the rows, now hidden, that have left the item table since `last`, its snapshot.

    They go into the next snapshot, and so stay hidden until the table lists them again.
    """
    if last is None or "items" not in source.origin.tables or "items" not in last.origin.tables:
        return source
    listed = source.items.described_ids()
    had = last.items.described_ids()
    dropped = had.filter(~had.is_in(listed.implode()))
    if dropped.is_empty():
        return source
    ids = pl.concat([listed, dropped]).sort()
    is_dropped = ids.is_in(dropped.implode())
    columns = _text_columns(source.items, ids)
    old_columns = _text_columns(last.items, ids)
    old_columns["hidden"] = pl.repeat("true", len(ids), eager=True)
    columns.setdefault("hidden", pl.repeat("false", len(ids), eager=True))
    for name in columns.keys() & old_columns.keys():
        columns[name] = old_columns[name].zip_with(is_dropped, columns[name])
    items = entities.inferred(ids, columns, "item")
    data = Dataset.of(source.events, source.users, items, source.account)
    return replace(data, origin=source.origin)


def settled(
    changes: Iterable[Change], cursor: int, source: Dataset, last: Dataset | None
) -> tuple[Fields, Origin]:
    """The fields that stand after the item changes up to `cursor`, and an origin with the others.

    `last` is the source as it was last accepted.
    """
    settings = _last_settings(change for change in changes if change.seq <= cursor)
    earlier = last.origin.overruled if last else {}
    changed_cells: set[tuple[str, str]] = set()
    changed_at = 0.0
    if last:
        changed_cells = _changed_cells(source.items, last.items, list(settings))
        changed_at = _changed_at(source.origin, last.origin)

    standing: Fields = {}
    overruled: dict[str, dict[str, int]] = {}
    for item_id, own in settings.items():
        standing[item_id] = {}
        for name, setting in own.items():
            was_overruled = earlier.get(item_id, {}).get(name) == setting.seq
            has_changed = (item_id, name.casefold()) in changed_cells
            is_overruled = has_changed and setting.time <= changed_at
            if was_overruled or is_overruled:
                overruled.setdefault(item_id, {})[name] = setting.seq
            else:
                standing[item_id][name] = setting.value
    return standing, replace(source.origin, overruled=overruled)


def applied(data: Dataset, changes: Mapping[str, Mapping[str, Any]]) -> Dataset:
    """With the fields that have been set on each item, `hidden` among them."""
    if not changes:
        return data
    items = _changed_items(data.items, changes)
    changed = Dataset.of(data.events, data.users, items, data.account)
    return replace(changed, source_items=data.items, item_fields=changes)


def _last_settings(changes: Iterable[Change]) -> dict[str, dict[str, _Setting]]:
    """By item id, and then by the field's name."""
    settings: dict[str, dict[str, _Setting]] = {}
    for change in changes:
        own = settings.setdefault(str(change.item_id), {})
        moment = change.timestamp + change.subsecond
        for name, value in (change.details or {}).items():
            own[name] = _Setting(value, moment, change.seq)
    return settings


def _changed_at(origin: Origin, last: Origin) -> float:
    """When the item table changed. A database or a frame does not say, so it counts as now."""
    table = origin.tables.get("items")
    if table is None or table.written_at is None:
        return time.time()
    before = last.tables.get("items")
    if before is None or before.written_at == table.written_at:
        return table.written_at
    # A file that is moved into place keeps its old time, yet it came after the last reading.
    return max(table.written_at, int(before.read_at) - 1)


def _changed_cells(items: Entities, last: Entities, item_ids: list[str]) -> set[tuple[str, str]]:
    """Of those items. A row or a column that has left the table changes nothing."""
    described = items.described_ids()
    ids = described.filter(described.is_in(item_ids))
    if ids.is_empty():
        return set()
    now = items.aligned(ids)
    before = last.aligned(ids)
    old_columns = {name.casefold(): each for name, each in before.columns().items()}
    blank = pl.repeat(None, len(ids), dtype=pl.String, eager=True)
    toggled = set(now.hidden_ids()) ^ set(before.hidden_ids())
    changed = {(item_id, "hidden") for item_id in toggled}
    for name, new in now.columns().items():
        if name == "hidden":
            continue
        old = old_columns.get(name.casefold(), blank)
        # Other rows can turn a column from numbers into text, which changes no cell's meaning.
        read = cells.numbers if new.dtype.is_numeric() or old.dtype.is_numeric() else cells.text
        differs = read(new).ne_missing(read(old))
        changed |= {(item_id, name.casefold()) for item_id in ids.filter(differs)}
    return changed


def _changed_items(items: Entities, changes: Mapping[str, Mapping[str, Any]]) -> Entities:
    """The item table with the changed fields written into its cells, and read again."""
    changed_ids = pl.Series(list(changes))
    ids = pl.concat([items.ids, changed_ids]).unique().sort()
    blank = pl.repeat(None, len(ids), dtype=pl.String, eager=True)
    columns = _text_columns(items, ids)
    columns.setdefault("title", blank)
    columns.setdefault("hidden", blank)
    spellings = {name.casefold(): name for name in columns}

    updates: dict[str, dict[int, str | None]] = {}
    for row, fields in zip(ids.search_sorted(changed_ids), changes.values(), strict=True):
        for name, value in fields.items():
            column_name = spellings.setdefault(name.casefold(), name)
            if name == "hidden" or column_name != "hidden":  # A field "Hidden" hides nothing.
                updates.setdefault(column_name, {})[row] = _as_cell(name, value)
    new_names = [name for name in updates if name not in columns and name != "genres"]
    new_names.sort(key=lambda name: len(updates[name]), reverse=True)
    for name in new_names[_MOST_NEW_COLUMNS:]:
        del updates[name]
    for name, by_row in updates.items():
        values = pl.Series(list(by_row.values()), dtype=pl.String)
        columns[name] = columns.get(name, blank).clone().scatter(list(by_row), values)
    return entities.inferred(ids, columns, "item")


def _text_columns(items: Entities, ids: pl.Series) -> dict[str, pl.Series]:
    return {name: cells.text(column) for name, column in items.aligned(ids).columns().items()}


def _as_cell(name: str, value: Any) -> str | None:
    if isinstance(value, list):
        separator = GENRE_SEPARATOR if name == "genres" else "|"
        return separator.join(map(as_id, value)) or None
    return None if value is None else as_id(value) or None
