"""Works out whose each row is, where an export leaves the customer out or gives guests one id."""

import numpy as np
import polars as pl

from fmrec.arrays import Bools
from fmrec.data.ids import GUEST_PREFIX, UNKNOWN
from fmrec.reading.columns import cells, names
from fmrec.reading.columns.roles import Roles
from fmrec.reading.events import Labelled
from fmrec.reading.sieve import Sieve
from fmrec.reading.table import Table

_NOBODY = r"(?i)^(-1|-|guest|anonymous|anon|unknown|undefined|\(not set\)|[0-]{32,}|游客|匿名)$"

# User 0 stands for guests if it has this many times the visits of the busiest other user.
_TIMES_THE_BUSIEST = 3
_FEWEST_TO_COMPARE = 5  # other users
_SAMPLE_ROWS = 200_000
# Ids are numbered from 0 if the next one is within this many of their usual steps.
_MOST_FIRST_STEPS = 10


def identify(
    table: Table, columns: Roles, users: Labelled, sieve: Sieve
) -> tuple[Labelled, Labelled | None]:
    """Each row's user and order. A guest's order is a user; with no order, a guest is set aside."""
    orders = _orders(table, columns, columns.order, users) if columns.order else None
    if orders is not None:
        users = _carried_down(users, orders)
    shared_ids = users.ids.str.contains(_NOBODY).arg_true().to_list()
    zero = users.ids.index_of("0")
    if zero is not None and _zero_is_guests(table, columns, users, orders, zero):
        shared_ids.append(zero)
    if shared_ids:
        is_shared = np.isin(users.numbers, shared_ids)
        has_no_order = True if orders is None else orders.numbers == UNKNOWN
        reason = "a guest, with no order id to tell guests apart (see --order-column)"
        sieve.drop(is_shared & has_no_order, reason, columns.user, fault=False)
        users = _without(users, is_shared)
    if orders is None:
        return users, None

    is_guest = (users.numbers == UNKNOWN) & (orders.numbers != UNKNOWN)
    if not is_guest.any():
        return users, orders
    visits = orders.take(is_guest).renumbered()
    both = users.followed_by(Labelled(GUEST_PREFIX + visits.ids, visits.numbers))
    numbers = both.numbers[: len(is_guest)]
    numbers[is_guest] = both.numbers[len(is_guest) :]
    return Labelled(both.ids, numbers), orders


def _orders(table: Table, columns: Roles, name: str, users: Labelled) -> Labelled | None:
    ids, numbers = cells.encode_ids(table, name)
    # A row with no order, no customer and no time continues the order above it.
    continues = numbers.is_null().to_numpy()
    if columns.time and continues.any() and (users.numbers[continues] == UNKNOWN).all():
        own_times = cells.text(table.frame[columns.time].filter(continues))
        if not own_times.count():
            numbers = numbers.forward_fill()
    orders = Labelled(ids, numbers.fill_null(UNKNOWN).to_numpy())

    # An id that several customers have is a filler, or counts each one's orders: it names none.
    known = users.numbers != UNKNOWN
    one_user = np.full(len(ids) + 1, UNKNOWN, np.int32)  # UNKNOWN has the spare last entry
    one_user[orders.numbers[known]] = users.numbers[known]
    shared = orders.numbers[known & (users.numbers != one_user[orders.numbers])]
    orders = _without(orders, np.isin(orders.numbers, shared) | orders.matches(_NOBODY))
    return None if (orders.numbers == UNKNOWN).all() else orders


def _carried_down(users: Labelled, orders: Labelled) -> Labelled:
    """Some exports name the customer only on an order's first line."""
    if not (users.numbers == UNKNOWN).any():
        return users
    lines = pl.DataFrame({"user": users.numbers, "order": orders.numbers})
    of_order = lines.select(pl.col("user").max().over("order")).to_series().to_numpy()
    is_left_out = (users.numbers == UNKNOWN) & (orders.numbers != UNKNOWN)
    return Labelled(users.ids, np.where(is_left_out, of_order, users.numbers))


def _without(column: Labelled, rows: Bools) -> Labelled:
    return Labelled(column.ids, np.where(rows, UNKNOWN, column.numbers))


def _zero_is_guests(
    table: Table, columns: Roles, users: Labelled, orders: Labelled | None, zero: int
) -> bool:
    """Shops write 0 for "no account", while research data numbers real people from 0."""
    if columns.rating:
        return False
    if columns.order or columns.price or columns.value:
        if not _is_numbered_from_zero(users.ids):
            return True
        emails = [name for name in table.columns if "email" in names.plain(name)]
        for name in emails:
            addresses = cells.text(table.frame[name].filter(users.numbers == zero))
            if addresses.filter(addresses.str.contains("@")).n_unique() > 1:
                return True

    step = 1 + len(users.numbers) // _SAMPLE_ROWS
    visitors = users.numbers[::step]
    if orders is not None:
        lines = pl.DataFrame({"user": visitors, "order": orders.numbers[::step]})
        visitors = lines.unique()["user"].to_numpy()
    visits = np.bincount(visitors[visitors != UNKNOWN], minlength=len(users.ids))
    others = np.delete(visits, zero)
    return len(others) >= _FEWEST_TO_COMPARE and visits[zero] > _TIMES_THE_BUSIEST * others.max()


def _is_numbered_from_zero(ids: pl.Series) -> bool:
    """Whether 0 is where the other ids would begin."""
    others = ids.filter(ids != "0")
    numbers = others.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if len(numbers) < len(others) / 2:
        return False
    if not len(numbers):
        return True
    usual_step = max(np.ptp(numbers) / len(numbers), 1)
    return bool(numbers.min() <= _MOST_FIRST_STEPS * usual_step)
