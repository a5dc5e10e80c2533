"""CSV, TSV and their kin. Every cell is read as text, so that `007` stays `007`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from fmrec.errors import FmrecError
from fmrec.reading.columns import names
from fmrec.reading.formats import grid, limits
from fmrec.reading.table import Table

HEAD_BYTES = 1 << 18  # the layout is told from these
_BLOCK_BYTES = 1 << 19  # worked on at a time, to stay in cache
_DOUBLE_COLON = "\x1f"  # stands in for "::", since parsers split on one character
_DELIMITERS = (_DOUBLE_COLON, "\t", ";", "|", ",")  # the first wins a tie

# Spare columns show up a row with too many cells, even if the first extra one is empty.
_SPARE_COLUMNS = 2
# A delimiter's evenness is counted in fifths of the lines, so that a few odd lines decide nothing.
_EVENNESS_STEPS = 5
_EVEN_ENOUGH = 2  # with this evenness, any other delimiter is preferred to a space

_Record = tuple[list[str], int]  # a row's cells, and the number of its last line


class _Merit(NamedTuple):
    """How well a delimiter splits a file's head. Merits compare field by field, in this order."""

    evenness: int
    known_names: int
    unlikely_inside_cells: bool


@dataclass(frozen=True)
class _Layout:
    """`start` is the first row of data, and `width` the table's number of columns."""

    delimiter: str
    quoted: bool
    start: int
    header: list[str] | None
    width: int

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {str(number): pl.String for number in range(self.width + _SPARE_COLUMNS)}


def read(name: str, data: bytes, hints: Sequence[str], quoted: bool, line_offset: int) -> Table:
    """The table in UTF-8 `data`. With `quoted` off, a quotation mark is plain text.

    `hints` are column names to expect in a header. Messages add `line_offset` to a line's number.
    """
    if b"\0" in data[:HEAD_BYTES]:
        raise FmrecError(
            f"{name} is not a text table; if it is UTF-16 with no mark, pass --encoding utf-16-le"
        )
    if b"\n" not in data[:HEAD_BYTES]:
        data = data.replace(b"\r", b"\n")
    head = data[:HEAD_BYTES].decode(errors="ignore")

    delimiter = _delimiter(head.replace("::", _DOUBLE_COLON), quoted)
    if delimiter == _DOUBLE_COLON:
        data = data.replace(b"::", _DOUBLE_COLON.encode())
        head = head.replace("::", _DOUBLE_COLON)
    elif delimiter == " ":
        data = re.sub(rb"(?m)^ +", b"", data)
        head = re.sub(r"(?m)^ +", "", head)

    stray_marks = quoted and _has_stray_marks(data, delimiter)
    # Programs that write tabs or pipes seldom quote, so there a stray mark is part of the text.
    if stray_marks and delimiter not in ",; ":
        quoted = False

    records = _first_records(head, delimiter, quoted)
    rows = [cells for cells, _ in records]
    start, header = grid.layout(rows, hints)
    layout = _Layout(delimiter, quoted, start, header, grid.width(rows, start, header))
    limits.check_shape(name, 1, layout.width)
    if len(data) * layout.width > limits.MOST_CELLS:  # or else there is no need to count
        limits.check_shape(name, _count_lines(data), layout.width)

    aligned_by_spaces = delimiter == " " and b"  " in data
    if (quoted and stray_marks) or aligned_by_spaces:
        return _read_slowly(name, data, layout, line_offset)
    last_lines = [last_line for _, last_line in records]
    lines_above = last_lines[start - 1] if start else 0
    return _read_quickly(name, data, layout, lines_above, line_offset)


def _count_lines(data: bytes) -> int:
    """Several times faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _BLOCK_BYTES)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _delimiter(head: str, quoted: bool) -> str:
    """The one that splits the most lines into the same number of cells; a space if none does."""
    merits = {delimiter: _merit(head, delimiter, quoted) for delimiter in _DELIMITERS}
    best = max(merits, key=lambda delimiter: merits[delimiter])
    needed = min(_merit(head, " ", quoted).evenness, _EVEN_ENOUGH)
    return best if merits[best].evenness >= needed else " "


def _merit(head: str, delimiter: str, quoted: bool) -> _Merit:
    records = _first_records(head, delimiter, quoted)
    rows = [cells for cells, _ in records if any(cells)]
    lines_by_width = Counter(len(row) for row in rows if len(row) > 1)
    width = max(lines_by_width, key=lambda width: (lines_by_width[width], width), default=1)
    even_share = lines_by_width[width] / max(len(rows), 1)
    known_by_row = [sum(map(names.is_known, row)) for row in rows[: grid.HEADER_ROWS]]
    known_names = max(known_by_row, default=0)
    return _Merit(
        evenness=round(even_share * _EVENNESS_STEPS),
        known_names=known_names if known_names > 1 else 0,
        # Commas and pipes also stand inside cells, so a split in two by one of them says little.
        unlikely_inside_cells=width > 2 or delimiter not in ",|",
    )


def _has_stray_marks(data: bytes, delimiter: str) -> bool:
    """Whether a quotation mark stands where RFC 4180 allows none."""
    if b'"' not in data:
        return False
    mark = re.escape(delimiter)
    unquoted_text = r'[^"]*+'
    at_cell_start = rf"(?<![^{mark}\n])"
    quoted_cell = r'(?:"[^"]*+")++'
    at_cell_end = rf"(?![^{mark}\r\n])"
    regular = f"(?:{unquoted_text}{at_cell_start}{quoted_cell}{at_cell_end})*+{unquoted_text}"
    return re.fullmatch(regular.encode(), data) is None


def _first_records(head: str, delimiter: str, quoted: bool) -> list[_Record]:
    return list(islice(_records(head, delimiter, quoted, strict=False), grid.HEAD_ROWS))


def _records(
    text: str, delimiter: str, quoted: bool, strict: bool, escape: str | None = None
) -> Iterator[_Record]:
    """Unless `strict`, the records just end where the text cannot be parsed."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
        escapechar=escape,
    )
    try:
        for cells in reader:
            yield cells, reader.line_num
    except csv.Error:
        if strict:
            raise


def _read_quickly(
    name: str, data: bytes, layout: _Layout, lines_above: int, line_offset: int
) -> Table:
    """By Polars. `lines_above` are those of any title and header."""
    has_marks = b'"' in data
    body = pl.read_csv(
        data,
        has_header=False,
        separator=layout.delimiter,
        quote_char='"' if layout.quoted and has_marks else None,
        schema=layout.schema,
        skip_lines=lines_above,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )

    def describe_row(row: int) -> str:
        breaks = body.head(row).select(pl.all().str.count_matches("\n", literal=True).sum())
        breaks_in_cells = sum(breaks.row(0))
        return f"line {line_offset + lines_above + breaks_in_cells + row + 1}"

    # Trimming takes time, so it is skipped where no cell can need it.
    blanks = {b" ", b"\t"} - {layout.delimiter.encode()}
    trim = has_marks or not data.isascii() or any(blank in data for blank in blanks)
    return grid.table(name, body, layout.header, layout.width, describe_row, trim)


def _read_slowly(name: str, data: bytes, layout: _Layout, line_offset: int) -> Table:
    """For what Polars would misread: a mark inside a cell (12" vinyl), or padded cells."""
    mark = re.escape(layout.delimiter)
    text = data.decode()
    if layout.delimiter != " ":
        padding_after_quote = rf'(?m)" +(?={mark}|\r?$)'
        text = re.sub(padding_after_quote, '"', text)
    # MySQL's way of writing a mark inside a cell, as opposed to a cell that ends in a backslash.
    escape = "\\" if re.search(rf'\\"[^{mark}\r\n]', text) else None

    schema = layout.schema
    empty_row = [""] * len(schema)
    rows = []
    first_lines = [line_offset + 1]  # of each row, and of the one to come
    records = _records(text, layout.delimiter, quoted=True, strict=True, escape=escape)
    try:
        for cells, last_line in records:
            rows.append((cells + empty_row)[: len(schema)])
            first_lines.append(line_offset + last_line + 1)
    except csv.Error as error:
        raise FmrecError(
            f"{name}, line {first_lines[-1]}: a quotation mark is not closed or not doubled"
        ) from error

    def describe_row(row: int) -> str:
        return f"line {first_lines[layout.start + row]}"

    body = pl.DataFrame(rows[layout.start :], schema, orient="row")
    return grid.table(name, body, layout.header, layout.width, describe_row, trim=True)
