"""Checks the fields that someone wants to set on items, and makes them into changes to store."""

import math
import time
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from fmrec.data.changes import Change
from fmrec.data.ids import checked_id
from fmrec.errors import FmrecError
from fmrec.serving.catalogue import LiveCatalogue

# What GET adds is passed over, so that a reply can be edited and sent back.
_READ_ONLY_FIELDS = ("item_id", "events", "model_version")
_RESERVED_TYPES = {"title": str, "genres": list, "hidden": bool}
_MEANT_AS_HIDDEN = ("hide", "is_hidden", "ishidden")
_LEAST_LIKENESS = 0.8  # of a slip to a reserved name: one letter in five


def changes_for(catalogue: LiveCatalogue, items: Iterable[Mapping[str, Any]]) -> list[Change]:
    """For a batch, in which each item has its `item_id`. An error names the item's position."""
    writes = ItemWrites(catalogue)
    changes = []
    for position, item in enumerate(items):
        try:
            if not isinstance(item, Mapping):
                raise FmrecError("it should be a dict, with item_id")
            changes.append(writes.change(checked_id("item_id", item.get("item_id")), item))
        except FmrecError as error:
            raise FmrecError(f"items.{position}: {error}") from error
    return changes


class ItemWrites:
    """The items of one request. The first to have a new attribute sets its name and type."""

    def __init__(self, catalogue: LiveCatalogue) -> None:
        self._catalogue = catalogue
        self._schema = catalogue.schema
        self._now = time.time()

    def change(self, item_id: str, given: Mapping[str, Any]) -> Change:
        fields = {}
        for name, value in given.items():
            if name not in _READ_ONLY_FIELDS:
                _check_value(name, value)
                fields[self._spelled(name)] = value
        self._schema = self._schema.with_fields([fields])
        self._catalogue.check_fields(fields, self._schema)
        fields = self._schema.as_stored(fields)
        seconds, subsecond = divmod(self._now, 1)
        return Change("item", None, item_id, None, int(seconds), fields, subsecond=subsecond)

    def _spelled(self, name: str) -> str:
        """An attribute keeps its first spelling. A new one may not look like a reserved name."""
        if name in _RESERVED_TYPES:
            return name
        known = self._schema.spelling(name)
        if known not in (None, "item_id", *_RESERVED_TYPES):
            return str(known)
        meant = _reserved_name_like(name.casefold())
        if meant:
            raise FmrecError(f"{name!r} is too like {meant!r}: correct it, or choose another name")
        return name


def _reserved_name_like(name: str) -> str | None:
    if name in _MEANT_AS_HIDDEN:
        return "hidden"
    as_long = [each for each in ("item_id", *_RESERVED_TYPES) if abs(len(each) - len(name)) <= 1]
    alike = get_close_matches(name, as_long, n=1, cutoff=_LEAST_LIKENESS)
    return alike[0] if alike else None


def _check_value(name: str, value: Any) -> None:
    """Whatever is stored must be readable for good, and a Python caller has met no schema."""
    if not isinstance(value, _RESERVED_TYPES.get(name, object)):
        raise FmrecError(f"{name} must be a {_RESERVED_TYPES[name].__name__}")
    if value is None:
        return
    for each in value if isinstance(value, list) else [value]:
        is_finite_float = isinstance(each, float) and math.isfinite(each)
        if not (is_finite_float or isinstance(each, str | int)):
            raise FmrecError(f"{name} must be text, a finite number, a bool, None or a list")
