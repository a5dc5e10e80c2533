"""Reads a table's rows as (user, item, rating, time, context), and accounts for those it cannot."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fmrec.arrays import Floats, Ints
from fmrec.data.ids import UNKNOWN
from fmrec.data.times import NO_TIME
from fmrec.errors import FmrecError
from fmrec.model.layout import DAY_CONTEXT
from fmrec.model.metadata import Account
from fmrec.reading.columns import cells, evidence, names, roles, scales, times
from fmrec.reading.columns.roles import Roles
from fmrec.reading.entities import Entities
from fmrec.reading.events import Events, Labelled
from fmrec.reading.options import BLANK, NONE, ReadOptions
from fmrec.reading.orders import guests, lines
from fmrec.reading.sieve import MOST_LOST_SHARE, Sieve
from fmrec.reading.table import ROW, Table, inert

_LARGEST_RATING = 1e15  # on any scale
_FEWEST_SUSPECT_REPEATS = 20
_UNKNOWN_TIME = r"^-?[01]$"


@dataclass(frozen=True)
class Rows:
    """`account` says which column became what, and what was set aside.

    `items` has the names and prices that the rows show, if any.
    """

    events: Events
    account: Account
    items: Entities | None = None


def read(table: Table, options: ReadOptions, pairs: bool = False, test: bool = False) -> Rows:
    """The table's events, less the rows that cannot be read.

    With `pairs`, ratings are ignored and every row is kept, in order, or refused.
    Pairs and `test` rows may lack context columns.
    """
    if table.frame.is_empty():
        raise FmrecError(f"{table.name} has no rows")
    try:
        return _read(table, options, pairs, test)
    except FmrecError as error:
        message = "\n".join(inert(line) for line in str(error).split("\n"))
        raise FmrecError(f"{message}\n{evidence.first_rows(table)}") from error


def refuse_many_repeats(account: Account, rows: int, first_rows: str, options: ReadOptions) -> None:
    """People seldom rate an item again, so many repeats suggest purchases or a wrong column.

    A column that is plainly named a rating is believed, if times say which rating is the latest.
    """
    rating = account.columns.get("rating") or ""
    has_times = account.columns.get("time") is not None
    is_believed = has_times and names.is_id("rating", rating)
    if is_believed or options.allow_loss or account.repeats < _FEWEST_SUSPECT_REPEATS:
        return
    if account.repeats + sum(each.rows for each in account.set_aside) > MOST_LOST_SHARE * rows:
        raise FmrecError(
            f"{account.files['ratings']}: {account.repeats:,} of {rows:,} rows repeat a user and "
            "an item, and would be lost. Pass --implicit if they are purchases or plays, "
            "--item-column or --context if another column tells them apart, "
            f"or --allow-loss to keep each pair's last rating.\n{first_rows}"
        )


def _read(table: Table, options: ReadOptions, pairs: bool, test: bool) -> Rows:
    context_columns = _context_columns(table, options, optional=pairs or test)
    columns = roles.assign(table, options, list(context_columns.values()), pairs, test)

    sieve = Sieve(table, strict=pairs, allow_loss=options.allow_loss)
    if table.ragged:
        sieve.drop(table.frame[ROW].is_in(table.ragged), "more cells than columns")
    users = Labelled.read(table, columns.user)
    if table.header and not pairs:
        _drop_repeated_headers(users, columns.user, sieve)
    orders = None
    if not pairs:
        users, orders = guests.identify(table, columns, users, sieve)
    _drop_missing_ids(users, columns.user, _other_id(table, "user", columns), sieve, test)
    items = Labelled.read(table, columns.item)
    _drop_missing_ids(items, columns.item, _other_id(table, "item", columns), sieve, test)
    context = {
        name: Labelled.read(table, column, labels=True) for name, column in context_columns.items()
    }
    ratings = None if pairs else _ratings(table, columns, options, sieve, test)
    seconds = _seconds(table, columns.time, options.date_order, sieve)
    if not sieve.keep.any():
        raise FmrecError(f"{table.name} has no usable rows: {sieve.reasons[0].reason}")

    events = Events(users, items, ratings, seconds, context, orders=orders)
    if pairs:
        return Rows(events, _account(table, events, columns, context_columns, sieve))
    found = lines.read(table, columns, events, sieve.keep)
    if not len(found.events):
        raise FmrecError(f"{table.name} has no usable rows: {found.notes[0]}")
    # What the values did not bear out is listed as unused.
    if orders is None:
        columns = replace(columns, order=None)
    if found.items is None or "title" not in found.items.frame:
        columns = replace(columns, title=None)
    account = _account(table, events, columns, context_columns, sieve)
    return Rows(found.events, replace(account, notes=account.notes + found.notes), found.items)


def _context_columns(table: Table, options: ReadOptions, optional: bool) -> dict[str, str]:
    """The column of each context that the table has."""
    present = {names.plain(name) for name in table.columns}
    found = {}
    for name in options.context:
        # "day" needs no column of its own: it comes from the time.
        may_be_absent = optional or name == DAY_CONTEXT
        if names.plain(name) in present or not may_be_absent:
            found[name] = roles.column(table, name, "--context")
    return found


def _drop_repeated_headers(users: Labelled, column: str, sieve: Sieve) -> None:
    """Files that were joined end to end have their headers among the rows."""
    if column in users.ids:
        sieve.drop(users.numbers == users.ids.index_of(column), "the header again", fault=False)


def _drop_missing_ids(labelled: Labelled, column: str, hint: str, sieve: Sieve, test: bool) -> None:
    fault = not test or labelled.ids.is_empty()
    sieve.drop(labelled.numbers == UNKNOWN, f"no {column}{hint}", column, fault)


def _other_id(table: Table, role: str, columns: Roles) -> str:
    """A hint at a column that is named like this role's, and has fewer blanks."""
    filled = table.frame[getattr(columns, role)].count()
    fuller = [name for name in table.columns if table.frame[name].count() > filled]
    others = names.best(role, fuller)
    return f" (or pass {evidence.flag(table, role, others[0])})" if others else ""


def _ratings(
    table: Table, columns: Roles, options: ReadOptions, sieve: Sieve, test: bool
) -> Floats | None:
    """`(rows,)`, with NaN for "not rated". None if the table has counts, or only events."""
    if columns.rating is None:
        if columns.count:
            counts = cells.ratings(table.frame[columns.count]).to_numpy()
            if lines.has_quantities(columns):
                counts = np.abs(counts)  # A negative one is a cancellation.
            _drop_empty_counts(counts, columns.count, sieve, test)
        return None

    is_other_event = _is_other_event(table, columns.rating, columns.event)
    ratings = _rating_values(table, columns.rating, is_other_event, options, sieve, test)
    # Test rows are read as the training rows were, with no guesses of their own.
    unrated = NONE if test and options.unrated in (None, BLANK) else options.unrated
    ratings = scales.without_unrated(ratings, sieve.keep, unrated)
    if options.scale:
        sieve.drop(scales.outside(ratings, options.scale), "a rating off --scale", columns.rating)
        return ratings
    may_be_counts = not (test or options.predicts_counts)
    if may_be_counts and scales.are_counts(ratings, sieve.keep):
        _drop_empty_counts(ratings, columns.rating, sieve, test)
        return None
    sieve.drop(scales.off_scale(ratings, sieve.keep), "a rating off the scale", columns.rating)
    return ratings


def _is_other_event(table: Table, rating: str, event: str | None) -> pl.Series | None:
    """Marks the rows whose kind of event, such as a click, carries no rating."""
    if event is None:
        return None
    kinds = table.frame[event].cast(pl.String)
    with_values = kinds.filter(cells.text(table.frame[rating]).is_not_null()).unique().drop_nulls()
    rated = [kind for kind in with_values if names.plain(kind) in names.RATING_KINDS]
    # A column such as `value` means something else for each kind.
    if not rated or names.is_id("rating", rating):
        rated = with_values.to_list()
    return ~kinds.is_in(rated).fill_null(True)


def _rating_values(
    table: Table,
    column: str,
    is_other_event: pl.Series | None,
    options: ReadOptions,
    sieve: Sieve,
    test: bool,
) -> Floats:
    written = table.frame[column]
    if is_other_event is not None:
        written = written.set(is_other_event, None)
    values = cells.ratings(written)
    if values.has_nulls():
        is_blank = cells.text(written).is_null()
        if options.unrated != BLANK:
            is_missing = is_blank if is_other_event is None else is_blank & ~is_other_event
            reason = f"no {column} (--unrated blank, or --implicit, keeps such rows)"
            sieve.drop(is_missing, reason, fault=not test)
        reason = f"{column} is not a number (pass another --rating-column, or --implicit)"
        sieve.drop(values.is_null() & ~is_blank, reason, column)
    ratings = values.cast(pl.Float32).to_numpy()
    sieve.drop(np.abs(ratings) > _LARGEST_RATING, "a rating off the scale", column)
    return ratings


def _drop_empty_counts(counts: Floats, column: str, sieve: Sieve, test: bool) -> None:
    sieve.drop(counts <= 0, "a count of zero or less", column, fault=not test)


def _seconds(table: Table, column: str | None, order: str | None, sieve: Sieve) -> Ints | None:
    """`(rows,)`, with NO_TIME for a blank cell. None if no row has a time."""
    if column is None or not table.frame[column].count():
        return None
    written = table.frame[column]
    try:
        seconds = times.seconds(written, order)
    except FmrecError as error:
        raise FmrecError(f"{table.name}: {error}") from error
    if seconds.has_nulls():
        is_unknown = cells.text(written).str.contains(_UNKNOWN_TIME).fill_null(True)
        is_unread = seconds.is_null() & ~is_unknown
        reason = f"{column} is not a time (pass another --time-column, or none)"
        sieve.drop(is_unread, reason, column)
        seconds = seconds.fill_null(NO_TIME)
    return seconds.to_numpy()


def _account(
    table: Table, events: Events, columns: Roles, context_columns: dict[str, str], sieve: Sieve
) -> Account:
    has_ratings = events.ratings is not None
    used = {
        "user": columns.user,
        "item": columns.item,
        "rating": columns.rating if has_ratings else None,
        "time": columns.time if events.times is not None else None,
        "count": None if has_ratings else columns.count,
    }
    for role in ("event", "order", "price", "value", "title"):
        if getattr(columns, role):
            used[role] = getattr(columns, role)
    notes = []
    if columns.rating and not has_ratings:
        notes.append(
            f"{columns.rating} has a heavy tail, so it is read as counts; "
            "--task regression overrides that"
        )
    used |= context_columns
    read_columns = [*used.values(), columns.rating]
    if events.orders is not None:
        read_columns += lines.status_columns(table)
    unused = tuple(name for name in table.columns if name not in read_columns)
    return Account(used, tuple(sieve.reasons), tuple(notes), unused_columns=unused)
