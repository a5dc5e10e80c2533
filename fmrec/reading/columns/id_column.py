"""Finds the column that holds the ids in a table of items or users."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from fmrec.errors import FmrecError
from fmrec.reading.columns import cells, names
from fmrec.reading.table import Table

_LEAST_DISTINCT_TITLES = 0.9  # share of its cells, for a nameless column to be the title


@dataclass(frozen=True)
class IdColumn:
    """A column's sorted ids, each row's number among them, and how many rated ids it holds."""

    name: str
    ids: pl.Series
    numbers: pl.Series
    covered: int


def find_id_column(
    table: Table, role: str, key: str | None, known: pl.Series, others: Sequence[str]
) -> IdColumn:
    """Of the likely columns, the one that covers the most rated ids. Failing those, any other.

    The arguments are those of `entities.read`.
    """
    candidates = [_as_ids(table, name, known) for name in _likely_id_columns(table, role, key)]
    best = max(candidates, key=lambda candidate: candidate.covered)
    if best.covered or not len(known):
        return best

    unique = [name for name in table.columns if _may_be_ids(table.frame[name])]
    for name in unique:
        with suppress(FmrecError):  # It holds no ids.
            candidate = _as_ids(table, name, known)
            if candidate.covered > max(best.covered, min(len(known), len(candidate.ids)) / 2):
                best = candidate
    if best.covered:
        return best
    message = f"column {best.name} of {table.name} holds none of the ratings' {role} ids"
    message += f", such as {known[0]!r}"
    shared = [name for name in unique if name in others and name != key and table.header]
    shared = [name for name in shared if not names.best("title", [name])]
    if shared:
        message += f"; both tables have {shared[0]}, so try --{role}-column {shared[0]!r}"
    raise FmrecError(message)


def _as_ids(table: Table, name: str, known: pl.Series) -> IdColumn:
    ids, numbers = cells.encode_ids(table, name)
    return IdColumn(name, ids, numbers, covered=int(known.is_in(ids.implode()).sum()))


def _may_be_ids(column: pl.Series) -> bool:
    """Numbers must be named as a code, since a rank or a price could match ids by chance."""
    written = cells.text(column)
    return looks_like_titles(written) or (names.is_code(column.name) and written.is_unique().all())


def _likely_id_columns(table: Table, role: str, key: str | None) -> list[str]:
    """Those that are named like ids, the likeliest first, or else the first column."""
    likely = []
    if key and table.header:
        likely += [name for name in table.columns if names.plain(name) == names.plain(key)]
    likely += names.best(role, table.columns)
    likely += [name for name in table.columns if names.plain(name) == "id"]
    if likely:
        return list(dict.fromkeys(likely))
    # Under a header, a nameless column is an index.
    named = [name for name in table.columns if not name.isdigit()]
    if table.header and named:
        return named[:1]
    return table.columns[:1]


def looks_like_titles(written: pl.Series) -> bool:
    """Whether the cells are words, and nearly all differ."""
    mostly_distinct = written.n_unique() > _LEAST_DISTINCT_TITLES * len(written)
    mostly_numbers = cells.numbers(written).count() > len(written) / 2
    return mostly_distinct and not mostly_numbers
