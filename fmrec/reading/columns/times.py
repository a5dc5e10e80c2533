"""Reads a column of times as epoch seconds. A time with no zone is taken as UTC."""

from itertools import product
from typing import cast

import polars as pl

from fmrec.arrays import Ints
from fmrec.data.times import DAY, EARLIEST, LATEST
from fmrec.errors import FmrecError
from fmrec.reading.columns import cells

# About how many cells are looked at for each question.
_NUMERIC_SAMPLE = 1000  # are these numbers or text?
_UNIT_SAMPLE = 10_000  # in what unit?
_FORM_SAMPLE = 500  # is a form worth trying on the whole column?

# Times as numbers, told apart by their size.
SMALLEST_DATE_NUMBER = 10_000  # in any unit; as a spreadsheet's day, in 1927
SMALLEST_EPOCH_TIME = 1e8  # seconds, in 1973
_LARGEST_EPOCH_SECONDS = 3e10  # past this, a number is in milliseconds or finer
_PACKED_FORMS = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}  # by their number of digits
_PACKED_YEARS = (1900, 2100)
_LEAST_PACKED_SHARE = 0.95  # of the numbers, that must be real dates in such a form
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in days from a spreadsheet's day zero
_TYPICAL_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119

# Times as text. Each date is tried with each clock.
_YEAR_1000 = -30_610_224_000  # in epoch seconds
_MONTHS = 12
_DATES = ("%Y-%m-%d", "%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%d %B '%y")
_CLOCKS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
)
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"  # in either order, then the year


def seconds(column: pl.Series, order: str | None) -> pl.Series:
    """Null where a cell is no time. `order` is "dmy" or "mdy", for dates such as 01/02/2024."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        found = column.dt.epoch("s")
    elif _is_numeric(column):
        found = _from_numbers(cells.numbers(column))
    else:
        found = _from_text(cells.text(column), order)

    earliest = cast(int, found.min() or 0)
    latest = cast(int, found.max() or 0)
    if earliest >= EARLIEST and latest <= LATEST:
        return found
    in_range = found.is_between(EARLIEST, LATEST).fill_null(False)
    return found.set(~in_range, None)


def are_dates(seconds: Ints) -> bool:
    """False for the small numbers of a counter, which give only an order. seconds: (rows,)."""
    return bool(seconds.max() > SMALLEST_EPOCH_TIME or seconds.min() < -SMALLEST_DATE_NUMBER)


def _is_numeric(column: pl.Series) -> bool:
    sample = column.head(_NUMERIC_SAMPLE)
    filled = sample.count()
    return filled == 0 or cells.numbers(sample).count() > filled / 2


def _from_numbers(values: pl.Series) -> pl.Series:
    """The unit is told by size. Small numbers, such as a counter's, still give the order."""
    typical = abs(cast(float, cells.spread_sample(values, _UNIT_SAMPLE).median() or 0))
    packed = _from_packed_dates(values, typical)
    if packed is not None:
        return packed

    low, high = _TYPICAL_SPREADSHEET_DAYS
    if low < typical < high and (values > SMALLEST_DATE_NUMBER).all():
        return ((values - _SPREADSHEET_EPOCH) * DAY).round().cast(pl.Int64, strict=False)

    if typical > SMALLEST_EPOCH_TIME:
        # A 0 or a 1 among real times stands for "unknown".
        if cast(float, values.min()) < SMALLEST_DATE_NUMBER:
            is_placeholder = (values.abs() < SMALLEST_DATE_NUMBER).fill_null(False)
            values = values.set(is_placeholder, None)
        # Cell by cell, since a log can change from seconds to milliseconds part way.
        while cast(float, values.max()) > _LARGEST_EPOCH_SECONDS:
            too_large = (values > _LARGEST_EPOCH_SECONDS).fill_null(False)
            values = (values / 1000).zip_with(too_large, values)
    return values.cast(pl.Int64, strict=False)


def _from_packed_dates(values: pl.Series, typical: float) -> pl.Series | None:
    """For numbers such as 20240131. None if they are not of that kind."""
    first_year, last_year = _PACKED_YEARS
    for digits, form in _PACKED_FORMS.items():
        year = typical / 10 ** (digits - len("YYYY"))
        if first_year <= year <= last_year:
            dates = _parse(values.cast(pl.Int64, strict=False).cast(pl.String), form)
            if dates.count() > _LEAST_PACKED_SHARE * values.count():
                return dates
    return None


def _from_text(written: pl.Series, order: str | None) -> pl.Series:
    found = _from_usual_form(written)
    if found.count() == written.count():
        return found

    tidy = _tidied(written)
    dates = list(_DATES)
    parts = tidy.str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    first, second, year = parts.get_columns()
    if year.count():
        day_first = order == "dmy" if order else _is_day_first(written, first, second)
        tidy = tidy.str.replace(_DAY_AND_MONTH, "$1/$2/$3" if day_first else "$2/$1/$3")
        has_century = year.str.len_chars().max() == len("YYYY")
        dates.insert(0, "%d/%m/%Y" if has_century else "%d/%m/%y")

    for date, clock in product(dates, _CLOCKS):
        unread = (found.is_null() & tidy.is_not_null()).arg_true()
        if unread.is_empty():
            break
        form = date + clock
        sample = tidy.gather(cells.spread_sample(unread, _FORM_SAMPLE))
        if _parse(sample, form).count():
            found = found.scatter(unread, _parse(tidy.gather(unread), form))
    return found


def _from_usual_form(written: pl.Series) -> pl.Series:
    found = _parse(written, "%Y-%m-%d %H:%M:%S")
    # %Y takes the day of 31-01-24 for a year.
    if found.count() and cast(int, found.min()) < _YEAR_1000:
        return found.set((found < _YEAR_1000).fill_null(False), None)
    return found


def _tidied(written: pl.Series) -> pl.Series:
    """Brings the many ways of writing a time down to those in _DATES and _CLOCKS."""
    return (
        written.str.normalize("NFKC")
        # No weekday.
        .str.replace(r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\s+", "")
        # Jan 31 12:00:00 2024 -> Jan 31 2024 12:00:00
        .str.replace(r"^([A-Za-z]{3} +\d+) ([\d:]{8}.*) (\d{4})$", "$1 $3 $2")
        # One space between the parts, in place of a T, a comma or "at".
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace_all(r"(,|\s|\bat\b)+", " ")
        # No name for UTC, and no space before an offset.
        .str.replace(r"\s?(Z|UTC|GMT)$", "")
        .str.replace(r" ([-+]\d\d:?\d\d)$", "$1")
        # 2024/01/31 -> 2024-01-31
        .str.replace(r"^(\d{4})[/.](\d{1,2})[/.](\d{1,2})", "$1-$2-$3")
        # 2024年1月31日 -> 2024-1-31
        .str.replace(r"^(\d{4})年(\d{1,2})月(\d{1,2})日", "$1-$2-$3")
        # 2024-01-31 15 -> 2024-01-31 15:00
        .str.replace(r"^(\d{4}-\d\d?-\d\d? \d\d?)$", "$1:00")
        # 31-Jan-24 -> 31 Jan '24
        .str.replace(r"(?i)^(\d{1,2})[- ]([a-z]{3,})[- ](\d\d)(\s|$)", "$1 $2 '$3$4")
        # 1:30p.m. -> 1:30 pm
        .str.replace(r"(?i)(\d)\s?([ap])\.?m\.?$", "$1 ${2}m")
    )


def _is_day_first(written: pl.Series, first: pl.Series, second: pl.Series) -> bool:
    """`first` and `second` are each date's leading numbers. Only a day can be over 12."""
    first = first.cast(pl.Int32)
    second = second.cast(pl.Int32)
    day_first = (first > _MONTHS).any()
    month_first = (second > _MONTHS).any()
    order_matters = first != second
    if day_first == month_first and order_matters.any():
        example = written.filter(order_matters)[0]
        raise FmrecError(
            f"cannot tell day from month in column {written.name} ({example!r}): "
            "pass --date-order dmy or mdy"
        )
    return day_first


def _parse(written: pl.Series, form: str) -> pl.Series:
    return written.str.to_datetime(form, time_unit="ms", strict=False).dt.epoch("s")
