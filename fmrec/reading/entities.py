"""Reads a table of items or users: their ids, and the columns that describe them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from fmrec.data.attribute_types import ANSWERS
from fmrec.data.attributes import Attribute, Attributes, split
from fmrec.data.ids import UNKNOWN
from fmrec.data.times import NO_TIME
from fmrec.errors import FmrecError
from fmrec.model.catalogue import GENRE_SEPARATOR, year_in
from fmrec.reading.columns import attributes, cells, names, times
from fmrec.reading.columns.id_column import IdColumn, find_id_column, looks_like_titles
from fmrec.reading.formats import movielens
from fmrec.reading.orders import products
from fmrec.reading.table import ROW, Table, quote_cell

_FOOTER = r"(?i)^((grand )?total:?|sum|`+)$"  # a spreadsheet's total row, or a Markdown fence
_LAST_IDS = 10
_PADDED_DIGITS = r"^0[0-9]+$"
_LEAST_LINES_AN_ITEM = 1.1  # for a table that names orders or customers to be an order export

# The names of a column that hides items, each with the answer that does.
_HIDING = dict.fromkeys(["hidden", "ishidden", "discontinued", "isdiscontinued", "delisted"], True)
_HIDING |= dict.fromkeys(["visible", "isvisible"], False)


@dataclass(frozen=True)
class Entities:
    """Items or users. `frame` has a row for each of `ids`.

    For items, its title, genres and hidden columns have those names.
    `key` says, for people, which column of the table held the ids.
    `last_ids` are those of the table's last rows, in its own order.
    """

    ids: pl.Series
    frame: pl.DataFrame
    attributes: Attributes
    key: str = ""
    last_ids: tuple[str, ...] = ()

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each id's row in `frame`."""
        return {id_: number for number, id_ in enumerate(self.ids)}

    def columns(self) -> dict[str, pl.Series]:
        """By name. Each is itself nameless, as Polars takes a name such as "*" for a pattern."""
        return {column.name: column.alias("") for column in self.frame}

    def described_ids(self) -> pl.Series:
        """The ids that have a value in some column."""
        described = pl.repeat(False, len(self.ids), eager=True)
        for column in self.columns().values():
            described |= column.is_not_null()
        return self.ids.filter(described)

    def hidden_ids(self) -> pl.Series:
        """Of items, those that are not to be recommended."""
        if "hidden" not in self.frame:
            return self.ids.clear()
        return self.ids.filter(self.frame["hidden"])

    def aligned(self, ids: pl.Series) -> "Entities":
        """With a row, perhaps of nulls, for each of `ids`."""
        own_numbers = pl.int_range(len(self.ids), eager=True)
        rows = ids.replace_strict(self.ids, own_numbers, default=None)
        return Entities(ids, self.frame.select(pl.all().gather(rows)), self.attributes)


def none(ids: pl.Series) -> Entities:
    """Items or users of which only the ids are known."""
    return Entities(ids, pl.DataFrame(), Attributes())


def read(
    table: Table, role: str, key: str | None, known: pl.Series, others: Sequence[str] = ()
) -> Entities:
    """`role` is "item" or "user". `key` is the ratings' column for it, with the ids `known`.

    `others` are the names of the ratings' columns.
    """
    if table.ragged:
        row = table.describe_row(table.ragged[0])
        raise FmrecError(f"{table.name}, {row}: more cells than columns")
    if table.frame.is_empty():
        raise FmrecError(f"{table.name} has no rows")

    id_column = find_id_column(table, role, key, known, others)
    if role == "item" and _is_order_export(table, id_column):
        table = _as_products(table, id_column)
    ids, rows = _row_for_each_id(table, id_column, known)
    columns = {
        column.name: cells.composed(column.alias("")) if column.dtype == pl.String else column
        for column in rows
    }
    if role == "item":
        columns = _with_title_and_genres(columns, table.header)
        columns = _with_hidden(columns, len(ids), table.name)
    coverage = f"{id_column.name}, which covers {id_column.covered:,} of {len(known):,} {role}s"
    last_ids = id_column.ids.gather(id_column.numbers.drop_nulls().tail(_LAST_IDS))
    return replace(inferred(ids, columns, role), key=coverage, last_ids=tuple(last_ids))


def inferred(ids: pl.Series, columns: dict[str, pl.Series], role: str) -> Entities:
    """From columns that have a row for each of `ids`, with each one's kind told by its values."""
    # Nameless, for the reason given at `Entities.columns`.
    columns = {name: column.alias("") for name, column in columns.items()}
    if role == "item" and "title" in columns:
        columns = _with_year(columns)
    typed_columns = {}
    useful = []
    for name, column in columns.items():
        if role == "item" and name == "hidden":
            typed_columns[name] = _answers(column)
            continue
        typed_column, attribute = attributes.infer(name, column)
        if role == "item" and typed_column.dtype.is_numeric() and _has_padded_digits(column):
            typed_column, attribute = _as_codes(name, column)
        typed_columns[name] = typed_column
        if attribute:
            useful.append(attribute)
    return Entities(ids, pl.DataFrame(typed_columns), Attributes(tuple(useful)))


def _has_padded_digits(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(_PADDED_DIGITS).any()


def _as_codes(name: str, column: pl.Series) -> tuple[pl.Series, Attribute | None]:
    """Cells such as 007 are labels, as they would be in a column that was named as a code."""
    written, attribute = attributes.infer("code", column)
    return written, replace(attribute, name=name) if attribute else None


def _is_order_export(table: Table, id_column: IdColumn) -> bool:
    has_repeats = id_column.numbers.count() > _LEAST_LINES_AN_ITEM * len(id_column.ids)
    return has_repeats and any(names.best(role, table.columns) for role in ("order", "user"))


def _as_products(table: Table, id_column: IdColumn) -> Table:
    """Order lines with their product's usual name and price, and only what is true of products."""
    frame = table.frame
    free = [name for name in table.columns if name != id_column.name]
    roles = ("order", "user", "time", "count", "value", "title", "price")
    found = {role: names.best(role, free)[:1] for role in roles}
    items = id_column.numbers.fill_null(UNKNOWN).to_numpy()
    seconds = None
    for name in found["time"]:
        with suppress(FmrecError):  # Then the rows' order stands in.
            seconds = times.seconds(frame[name], None).fill_null(NO_TIME).to_numpy()
    titles = frame[found["title"][0]] if found["title"] else None
    prices = cells.numbers(frame[found["price"][0]]) if found["price"] else None
    usual = products.described(items, seconds, titles, prices)
    of_lines = usual[usual["item"].search_sorted(items)].drop("item")

    free = [name for name in free if [name] not in found.values() and not names.is_code(name)]
    kept = [frame[name] for name in free if products.is_constant(items, frame[name])]
    by_name = {column.name: column for column in (*kept, *of_lines, frame[id_column.name])}
    return replace(table, frame=pl.DataFrame(by_name))


def _row_for_each_id(
    table: Table, id_column: IdColumn, known: pl.Series
) -> tuple[pl.Series, pl.DataFrame]:
    """The ids, less any footer's, and the other columns of the last row that has each."""
    numbered = table.frame.drop(id_column.name).with_columns(id_column.numbers.alias(ROW))
    rows = numbered.drop_nulls(ROW).unique(ROW, keep="last").sort(ROW)
    ids = id_column.ids
    is_footer = ids.str.contains(_FOOTER) & ~ids.is_in(known.implode())
    return ids.filter(~is_footer), rows.filter(~is_footer).drop(ROW)


def _with_title_and_genres(columns: dict[str, pl.Series], header: bool) -> dict[str, pl.Series]:
    columns = dict(columns)
    for role in ("title", "genres"):
        candidates = names.best(role, list(columns))
        if candidates:
            columns[role] = cells.text(columns.pop(candidates[0]))
    if columns and not header:
        for name, column in list(columns.items()):
            if looks_like_titles(cells.text(column)):
                columns["title"] = cells.text(columns.pop(name))
                break
    if "genres" in columns:
        columns["genres"] = _tidy_genres(columns["genres"])
    return columns


def _with_hidden(columns: dict[str, pl.Series], rows: int, table: str) -> dict[str, pl.Series]:
    """With one column "hidden" in place of those that say, by yes or no, which items to hide."""
    others = {}
    hidden = pl.repeat(False, rows, eager=True)
    for name, column in columns.items():
        spelling = names.plain(name)
        if spelling not in _HIDING:
            others[name] = column
            continue
        answers = _answers(column)
        unclear = cells.text(column).filter(answers.is_null()).drop_nulls()
        if unclear.is_empty():
            hidden |= answers.eq_missing(_HIDING[spelling])
        elif spelling == "hidden":
            raise FmrecError(f"{table}: {name} must be true or false, not {quote_cell(unclear[0])}")
        else:
            others[name] = column
    # A row with nothing but its id needs a cell, to show that the item is listed.
    filled = pl.repeat(False, rows, eager=True)
    for column in others.values():
        filled |= cells.text(column).is_not_null()
    if len(others) == len(columns) and filled.all():
        return columns
    return others | {"hidden": hidden}


def _answers(column: pl.Series) -> pl.Series:
    words = cells.text(column).str.to_lowercase()
    return words.replace_strict(ANSWERS, default=None, return_dtype=pl.Boolean)


def _tidy_genres(written: pl.Series) -> pl.Series:
    """With GENRE_SEPARATOR between a cell's genres, each of them once, and null for none."""
    written = written.replace(movielens.NO_GENRES, None)
    separator = attributes.separator_of(written)
    tidy = {}
    for cell in written.unique():
        genres = dict.fromkeys(split(cell, separator))
        tidy[cell] = GENRE_SEPARATOR.join(genres) or None
    return pl.Series([tidy[cell] for cell in written], dtype=pl.String)


def _with_year(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Titles such as "Heat (1995)" fill the gaps in a year column, or make one."""
    years = pl.Series([year_in(title or "") for title in columns["title"]], dtype=pl.String)
    if "year" in columns:
        return columns | {"year": cells.text(columns["year"]).fill_null(years)}
    has_own_year = any(names.plain(name) == "year" for name in columns)
    if not has_own_year and years.count() > len(years) / 2:
        return columns | {"year": years}
    return columns
