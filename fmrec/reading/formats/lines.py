"""Text whose lines are not the rows of a table."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from fmrec.errors import FmrecError
from fmrec.reading.formats import grid
from fmrec.reading.formats.delimited import HEAD_BYTES
from fmrec.reading.table import ROW, Table

# Lines are sequences if they hold only ids, and their lengths vary more than a table's could.
_ID = re.compile(r"(?=\w*\d)\w+")
_FEWEST_LENGTHS = 3
_LONG_LINE = 5  # ids; longer than user, item, rating, time
_MOST_OF_ONE_LENGTH = 0.7  # share of the lines


def refuse_other_formats(name: str, data: bytes) -> None:
    """Those that would pass for delimited text."""
    if data.startswith(b"%%MatrixMarket"):
        raise FmrecError(
            f"{name} is a Matrix Market file, and one event a row is needed: "
            "in its coordinate form, delete the % lines and the line of sizes below them"
        )
    if re.match(rb"\s*\w+:\r?\n\w+(,|\r?\n\w+\r?\n)", data[:HEAD_BYTES]):
        raise FmrecError(
            f'{name} has blocks under "N:" lines, as the Netflix Prize files do, and one event '
            "a row is needed: put each block's N in a column of its rows"
        )


def read_sequences(name: str, data: bytes, line_offset: int) -> Table | None:
    """A row for each item, if each line is a user and then their items. Otherwise None."""
    head = data[:HEAD_BYTES].decode(errors="ignore").splitlines()[: grid.HEAD_ROWS]
    separator = next((mark for mark in ",;\t" if head and mark in head[0]), " ")
    head_cells = [re.split(f"{separator} *", line.strip(" ")) for line in head if line.strip()]
    if not _are_sequences(head_cells):
        return None

    lines = pl.DataFrame({"ids": data.decode().splitlines()}).with_row_index(ROW)
    lines = lines.with_columns(pl.col("ids").str.extract_all(rf"[^\s{separator}]+"))
    ids = pl.col("ids").list
    lines = lines.filter(ids.len() > 0)
    starts_with_user, has_count, has_pairs = lines.select(
        starts_with_user=ids.first().is_unique().all(),
        has_count=(ids.get(1, null_on_oob=True) == (ids.len() - 2).cast(pl.String)).all(),
        has_pairs=(ids.len() % 2 == 1).all(),
    ).row(0)
    if has_count or has_pairs or not starts_with_user:
        raise FmrecError(
            f"{name} has a sequence on each line, but not plainly a user and then their items: "
            "write one event a row, with a user and an item"
        )
    events = lines.filter(ids.len() > 1).select(ROW, user=ids.first(), item=ids.slice(1))
    return Table(name, events.explode("item"), True, lambda row: f"line {line_offset + row + 1}")


def with_whole_last_cells(table: Table, data: bytes) -> Table:
    """Where the last column is the only one of text, any spare commas are part of that text."""
    if table.header or not table.ragged or b',"' in data:
        return table
    *others, last = table.columns
    is_text = pl.all().str.contains(r"\p{L}").mean() > 0.5
    text_columns = [each.name for each in table.frame.drop(ROW).select(is_text) if each.item()]
    lines = pl.Series([line for line in data.decode().split("\n") if line.strip()])
    if text_columns != [last] or len(lines) != len(table.frame):
        return table
    cells = lines.str.splitn(",", len(table.columns)).struct.unnest()
    if not cells.to_series(0).str.strip_chars().equals(table.frame[table.columns[0]]):
        return table  # Its delimiter is not the comma.
    whole = cells.to_series(len(others)).str.strip_chars().replace("", None).alias(last)
    return replace(table, frame=table.frame.with_columns(whole), ragged=())


def _are_sequences(lines: list[list[str]]) -> bool:
    lengths = Counter(len(line) for line in lines)
    if len(lengths) < _FEWEST_LENGTHS or max(lengths) < _LONG_LINE:
        return False
    varies = max(lengths.values()) <= _MOST_OF_ONE_LENGTH * len(lines)
    return varies and all(_ID.fullmatch(cell) for line in lines for cell in line)
