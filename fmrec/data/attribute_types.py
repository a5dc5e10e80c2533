"""The types of items' attributes, and the keys by which their values are compared.

A *key* is a float64: a number itself, 1 or 0 for true or false, a date's epoch seconds, or a hash
of a text. So every type is stored and searched in the same way.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal
from unicodedata import normalize

from fmrec.data.attributes import split
from fmrec.data.ids import as_id

# An attribute is "empty" until some item has a value for it.
Kind = Literal["number", "boolean", "date", "text", "embedding", "empty"]

ANSWERS = dict.fromkeys(["true", "t", "yes", "y", "1", "是"], True)
ANSWERS |= dict.fromkeys(["false", "f", "no", "n", "0", "否"], False)
DESCRIPTIONS: dict[Kind, str] = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as '2024-12-31'",
    "text": "text",
    "embedding": "a list of numbers",
    "empty": "empty",
}

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LEAST_DATED_SHARE = 0.95  # of a column's distinct cells, for it to be one of dates
_SHORTEST_EMBEDDING = 16  # a shorter list of numbers is several values, such as sizes
# As many as a float64 holds exactly. One text in nine billion has the hash of any of a million.
_HASH_BITS = 53


@dataclass(frozen=True)
class AttributeType:
    """An item may have several values of any kind: as a list, or with `separator` between them.

    loose: the table's cells can be read in two ways, so both are taken. That is so for numbers
    that are all 0 or 1, for booleans, which are written as words, and for text with digits alone.
    stray: in a text column that is mostly numbers, a cell that is not one.
    """

    kind: Kind = "empty"
    loose: bool = False
    separator: str = ""
    stray: str = ""

    def takes(self, value: Any) -> bool:
        """Whether one value, which is not a list, is of this type."""
        own_kind = _kind_of(value)
        if self.kind in (own_kind, "empty") or (self.kind, own_kind) == ("text", "date"):
            return True
        if self.kind == "number":
            return self.loose and own_kind == "boolean"
        if self.kind == "text":
            return self.loose and own_kind == "number"
        return self.loose and self.key(value) is not None

    def key(self, value: Any) -> float | None:
        """One value's key, or None if it cannot be read as this type."""
        if self.kind == "text":
            return _hashed(as_id(value))
        if self.kind == "number":
            return _number(value)
        if self.kind == "boolean":
            return _number(ANSWERS.get(as_id(value).strip().lower()))
        if self.kind == "date":
            return _seconds(value)
        return None

    def keys(self, cell: Any) -> list[float]:
        """Those of all that an item has for the attribute."""
        if self.separator and isinstance(cell, str) and self.separator in cell:
            cell = [cell, *split(cell, self.separator)]  # The mark may be part of a name.
        return [key for key in map(self.key, filled_values(cell)) if key is not None]

    def as_stored(self, cell: Any) -> Any:
        """A cell that was written to an item, with a number's text made into the number."""
        if self.kind != "number":
            return cell
        if isinstance(cell, list):
            return list(map(self.as_stored, cell))
        number = _number(cell) if isinstance(cell, str) else None
        return cell if number is None else number


TEXT = AttributeType("text")


def filled_values(cell: Any) -> list[Any]:
    """A cell's one value or several. A blank is no value."""
    values = cell if isinstance(cell, list) else [cell]
    return [value for value in values if value is not None and value != ""]


def of_cells(cells: Sequence[Any], separator: str) -> AttributeType:
    """The type of a table's column, from its distinct filled cells, which are numbers or text."""
    if not cells:
        return AttributeType()
    if not any(isinstance(cell, str) for cell in cells):
        return AttributeType("number", loose=all(cell in (0, 1) for cell in cells))
    texts = list(map(as_id, cells))
    if all(text.lower() in ANSWERS for text in texts):
        return AttributeType("boolean", loose=True)
    if sum(_seconds(text) is not None for text in texts) >= _LEAST_DATED_SHARE * len(texts):
        return AttributeType("date")
    if not separator and any("|" in text for text in texts):
        separator = "|"
    return AttributeType("text", any(map(str.isdecimal, texts)), separator, _stray(texts))


def _stray(texts: Sequence[str]) -> str:
    others = [text for text in texts if _number(text) is None]
    return min(others, default="") if 2 * len(others) <= len(texts) else ""


def of_values(values: Iterable[Any]) -> AttributeType:
    """The type of a field that was set on some items, from its JSON values."""
    kinds = Counter(map(_kind_of, values))
    del kinds["empty"]
    if not kinds:
        return AttributeType()
    # A type takes only values that lead back to it here, so it lasts through restarts and retrains.
    if "text" in kinds:
        kinds["text"] += kinds.pop("date", 0)
    if "embedding" in kinds:
        return AttributeType("embedding")
    return AttributeType(kinds.most_common(1)[0][0])


@dataclass(frozen=True)
class Schema:
    """Each attribute's type, by its name. A name may be given in any letter case."""

    types: dict[str, AttributeType]

    def spelling(self, name: str) -> str | None:
        """The name as it stands in `types`, or None if there is no such attribute."""
        return name if name in self.types else self._spellings.get(name.casefold())

    def with_fields(self, records: Iterable[Mapping[str, Any]]) -> "Schema":
        """With types for those of some items' fields that have none yet."""
        untyped: dict[str, list[Any]] = {}
        new_spellings: dict[str, str] = {}
        for record in records:
            for name, value in record.items():
                known = self.spelling(name)
                if known is None and name != "hidden":
                    spelling = new_spellings.setdefault(name.casefold(), name)
                    untyped.setdefault(spelling, []).append(value)
                elif known and value is not None and self.types[known].kind == "empty":
                    untyped.setdefault(known, []).append(value)
        if not untyped:
            return self
        return Schema(self.types | {name: of_values(each) for name, each in untyped.items()})

    def as_stored(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """An item's fields, each as its type stores it."""
        return {name: self.types.get(name, TEXT).as_stored(cell) for name, cell in fields.items()}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.casefold(): name for name in reversed(self.types)}


def _kind_of(value: Any) -> Kind:
    if value is None or value == "" or value == []:
        return "empty"
    if isinstance(value, list):
        kind = _kind_of(value[0])
        return "embedding" if kind == "number" and len(value) >= _SHORTEST_EMBEDDING else kind
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, str):
        return "text" if _seconds(value) is None else "date"
    return "number"


def _hashed(text: str) -> float:
    """The same in any letter case, and however accents are encoded."""
    plain = normalize("NFKC", text).strip().casefold()
    digest = blake2b(plain.encode(errors="replace"), digest_size=8).digest()
    return float(int.from_bytes(digest) >> (64 - _HASH_BITS))


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _seconds(value: Any) -> float | None:
    """Of an ISO 8601 date, with or without a time. With no zone, it is in UTC."""
    if not (isinstance(value, str) and _ISO_DAY.match(value)):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
