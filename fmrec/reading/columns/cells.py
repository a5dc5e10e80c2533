"""Reads a column's cells as ids, numbers or text. A cell that cannot be read becomes null."""

import math

import polars as pl

from fmrec.data.ids import MAX_ID_LENGTH
from fmrec.errors import FmrecError
from fmrec.reading.table import Table, quote_cell

MISSING = ["", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NA", "None"]
_THUMBS_UP = "up,thumbs up,thumbs_up,like,liked,yes,y,true,t,👍".split(",")
_THUMBS_DOWN = "down,thumbs down,thumbs_down,dislike,disliked,no,n,false,f,👎".split(",")
_THUMBS = dict.fromkeys(_THUMBS_UP, 1.0) | dict.fromkeys(_THUMBS_DOWN, 0.0)

_WORD_SAMPLE = 10_000
_MOST_LABELS = 20
_CAPITALS = r"^[A-Z]{2,6}$"
_CAPITALISED = r"^[A-Z][a-z]+( [A-Za-z]+)*$"

# Past these, a float cannot hold every whole number.
_LARGEST_EXACT_FLOAT64 = 2**53
_LARGEST_EXACT_FLOAT32 = 2**24

_SCIENTIFIC = r"^[0-9]\.(?<decimals>[0-9]+)[eE]\+(?<power>[0-9]+)$"  # 9.78032E+12
_CONTROL_CHARACTER = r"[\x00-\x1f]"
_ZERO_DECIMALS = r"[.,]0{1,2}"
_GROUPED_DIGITS = r"[1-9]\d{0,2}([, \u00a0\u202f']\d{3})+"  # 1,234 or 1 234 or 1'234
_WHOLE_NUMBER = rf"^(\d+|{_GROUPED_DIGITS})({_ZERO_DECIMALS})?$"
_DECIMAL_COMMA = r",(\d{1,2}|\d{4,})$|^-?0,|\.\d{3},"  # 4,5 or 0,125 or 1.234,500
_UNITS_AND_SPACES = r"[\s'$€£¥%]"
_MINUS_SIGN = "\u2212"
_DRAWN_STARS = r"^([★⭐]+)☆*$"
_AFTER_STARS = r"\s*((/|out of)\s*\d+)?\s*(stars?)?$"  # the rest of "4/5" or "4 out of 5 stars"


def text(column: pl.Series) -> pl.Series:
    """Any column as text: 7.0 is "7", and a list is its members with "|" between."""
    if isinstance(column.dtype, pl.List | pl.Array):
        column = column.cast(pl.List(pl.String), strict=False).list.join("|")
    elif column.dtype.is_nested() or column.dtype == pl.Object:
        return pl.Series(column.name, [None] * len(column), pl.String)
    elif column.dtype.is_float() or column.dtype.is_decimal():
        column = column.cast(pl.String).str.replace(r"\.0+$", "")
    written = column.cast(pl.String).str.strip_chars()
    filled = written.replace(MISSING, None)
    if filled.null_count() == written.null_count():
        return filled
    meant = _meant_as_words(filled)
    if not meant:
        return filled
    return written.replace([word for word in MISSING if word not in meant], None)


def _meant_as_words(filled: pl.Series) -> list[str]:
    """NA is a value beside EU and APAC, and None beside Low and High."""
    others = filled.drop_nulls().head(_WORD_SAMPLE).unique()
    if others.is_empty():
        return []
    if others.str.contains(_CAPITALS).all():
        return ["NA"]
    if len(others) <= _MOST_LABELS and others.str.contains(_CAPITALISED).all():
        return ["None"]
    return []


def spread_sample(column: pl.Series, size: int) -> pl.Series:
    """At most `size` cells, from all along the column."""
    return column.gather_every(1 + len(column) // size)


def composed(texts: pl.Series) -> pl.Series:
    """With accents joined to their letters, and ordinary spaces."""
    return texts.str.normalize("NFC").str.replace_all("\u00a0", " ")


def encode_ids(table: Table, name: str, labels: bool = False) -> tuple[pl.Series, pl.Series]:
    """The column's distinct ids, sorted, and each row's number among them (null if it has none).

    Only among `labels` can "None" be a value: as an id, it would make one person of many.
    """
    column = table.frame[name]
    if column.dtype.is_nested():
        raise FmrecError(f"{table.name}: column {name} holds lists or records, not ids")
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)

    # Only the distinct cells are cleaned, which is most of the speed of reading.
    cells = _on_all_threads(column, pl.first().unique().drop_nulls())
    cell_ids = _written_out(text(cells))
    if not labels:
        cell_ids = cell_ids.replace("None", None)
    _refuse_bad_ids(table, column, cells, cell_ids)
    cell_ids = _in_one_spelling(cell_ids)

    ids = cell_ids.unique().drop_nulls().sort()
    cell_numbers = cell_ids.cast(pl.Enum(ids)).to_physical().cast(pl.Int32)
    if column.dtype == pl.String:
        row_cells = _on_all_threads(column, pl.first().cast(pl.Enum(cells)).to_physical())
        return ids, cell_numbers.gather(row_cells)
    numbered = pl.first().replace_strict(cells, cell_numbers, default=None, return_dtype=pl.Int32)
    return ids, _on_all_threads(column, numbered)


def numbers(column: pl.Series) -> pl.Series:
    """Finite numbers, with a decimal point or a decimal comma."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.cast(pl.Float64)
    elif column.dtype == pl.String:
        values = _parsed_numbers(column)
    else:
        values = _parsed_numbers(text(column))
    if math.isfinite(values.sum()):
        return values
    return values.set(values.is_finite().fill_null(True).not_(), None)


def ratings(column: pl.Series) -> pl.Series:
    """Numbers, or thumbs as 1 and 0, or stars written as "4/5", "4 stars" or "★★★★"."""
    values = numbers(column)
    if values.null_count() == column.null_count():
        return values
    words = text(column).str.to_lowercase()
    thumbs = words.replace_strict(_THUMBS, default=None, return_dtype=pl.Float64)
    if thumbs.count() > values.count():
        return thumbs
    written_stars = numbers(words.str.replace(_AFTER_STARS, ""))
    drawn_stars = words.str.extract(_DRAWN_STARS).str.len_chars().cast(pl.Float64)
    return written_stars.fill_null(drawn_stars)


def _on_all_threads(column: pl.Series, expression: pl.Expr) -> pl.Series:
    return column.to_frame().lazy().select(expression).collect().to_series()


def _written_out(ids: pl.Series) -> pl.Series:
    """1.200e+02 as 120, where every digit of a whole number is there, as NumPy writes them."""
    if not ids.str.contains(_SCIENTIFIC).any():
        return ids
    parts = ids.str.extract_groups(_SCIENTIFIC).struct.unnest()
    has_every_digit = parts["decimals"].str.len_chars() >= parts["power"].cast(float)
    values = ids.cast(pl.Float64, strict=False)
    is_exact = has_every_digit & (values % 1 == 0) & (values <= _LARGEST_EXACT_FLOAT64)
    whole = values.cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with(is_exact.fill_null(False), ids)


def _refuse_bad_ids(table: Table, column: pl.Series, cells: pl.Series, ids: pl.Series) -> None:
    """`cells` are the distinct cells of `column`, and `ids` the same as text."""
    lost_digits = ids.str.contains(_SCIENTIFIC)
    if column.dtype == pl.Float64:
        lost_digits |= cells.abs() > _LARGEST_EXACT_FLOAT64
    elif column.dtype.is_float():
        lost_digits |= cells.abs() > _LARGEST_EXACT_FLOAT32
    problems = {
        "was stored as a number and lost digits; export the column as text": lost_digits,
        f"is longer than {MAX_ID_LENGTH} characters": ids.str.len_chars() > MAX_ID_LENGTH,
        "holds a control character": ids.str.contains(_CONTROL_CHARACTER),
    }
    for problem, is_bad in problems.items():
        if is_bad.any():
            first = column.is_in(cells.filter(is_bad).implode()).arg_true()[0]
            cell = quote_cell(column[first])
            raise FmrecError(f"{table.where(first)}: {column.name} {cell} {problem}")


def _in_one_spelling(ids: pl.Series) -> pl.Series:
    # Spreadsheets and pandas write whole numbers as 7.0, 7.00 or 1,234.
    if ids.str.contains(_WHOLE_NUMBER).all():
        ids = ids.str.replace(f"{_ZERO_DECIMALS}$", "").str.replace_all(r"\D", "")
    # Spellings that look the same are one id where both occur. Any other id stays exactly as it is.
    if ids.str.len_bytes().sum() == ids.str.len_chars().sum():  # ASCII has one spelling.
        return ids
    usual = composed(ids)
    usual_occurs = usual.is_in(ids.implode()).fill_null(False)
    return usual.zip_with(usual_occurs, ids)


def _parsed_numbers(written: pl.Series) -> pl.Series:
    plain = _on_all_threads(written, pl.first().cast(pl.Float64, strict=False))
    if plain.null_count() == written.null_count():
        return plain
    bare = written.str.normalize("NFKC").str.replace_all(_UNITS_AND_SPACES, "")
    bare = bare.str.replace(_MINUS_SIGN, "-")
    # A comma before exactly three digits groups thousands, unless some cell shows it to be decimal.
    if bare.str.contains(_DECIMAL_COMMA).any():
        bare = bare.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
    return bare.str.replace_all(",", "").cast(pl.Float64, strict=False)
