"""An order's lines have no order among themselves, however they were logged or posted."""

import numpy as np

from fmrec.arrays import Bools
from fmrec.data.history import History
from fmrec.data.ids import UNKNOWN

_SCRAMBLER = np.uint32(2_654_435_761)  # Items with adjacent numbers are often alike.


def continues_an_order(events: History) -> Bools:
    """Whether each event is another line of the order before it: (events - 1,).

    Lines that are posted one by one arrive seconds apart. A refund is no line of its purchase.
    """
    if events.orders is None:
        return np.zeros_like(events.items[1:], bool)
    orders = events.orders
    kinds = events.column("kinds")
    same_order = (orders[1:] == orders[:-1]) & (orders[1:] != UNKNOWN)
    return np.asarray(same_order & (kinds[1:] == kinds[:-1]))


def in_standard_order(history: History) -> History:
    """An order's lines get the time of its first, and each moment's events go by their items."""
    if len(history.items) < 2:
        return history
    if history.orders is not None:
        is_first = np.append(True, ~continues_an_order(history))
        history = history._replace(times=history.times[is_first][is_first.cumsum() - 1])
    rows = np.lexsort([history.items.astype(np.uint32) * _SCRAMBLER, history.times])
    return history.take(rows)
