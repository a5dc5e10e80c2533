"""The column that each user, item, context value and time has in the rating FM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fmrec.arrays import Ints
from fmrec.data.ids import UNKNOWN, Ids, as_id
from fmrec.data.times import DAY, EARLIEST, NO_TIME, day_name
from fmrec.errors import FmrecError

DAY_CONTEXT = "day"
_USER_SHIFT = 34  # bits enough for every minute from EARLIEST to LATEST


@dataclass(frozen=True)
class Context:
    """A context column. With `from_time`, its value is the timestamp's day."""

    name: str
    values: Ids
    from_time: bool = False

    def numbers(self, given: Ints | None, times: Ints | None) -> Ints | None:
        """Each row's value number: the given one, or else its day's. Both arrays are (rows,)."""
        if not self.from_time or times is None:
            return given
        days, day_of_row = np.unique(times // DAY, return_inverse=True)
        dated = self.values.numbers(map(day_name, days.tolist()))[day_of_row]
        return dated if given is None else np.where(given == UNKNOWN, dated, given)


@dataclass(frozen=True)
class Periods:
    """The spans of `seconds` in which each user rated something. keys: (periods,), sorted."""

    seconds: int
    keys: Ints

    @staticmethod
    def key(seconds: int, users: Ints, times: Ints) -> Ints:
        """The user's number, followed by the bits of the span's."""
        return np.asarray((users.astype(np.int64) << _USER_SHIFT) + (times - EARLIEST) // seconds)

    def numbers(self, users: Ints, times: Ints) -> Ints:
        """Each row's period, or UNKNOWN. users and times: (rows,)."""
        keys = self.key(self.seconds, users, times)
        at = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where((self.keys[at] == keys) & (times != NO_TIME), at, UNKNOWN)

    def names(self, user_ids: Sequence[str]) -> list[str]:
        users, spans = np.divmod(self.keys, 1 << _USER_SHIFT)
        starts = spans * self.seconds + EARLIEST
        return [
            f"time={start}+{self.seconds}&user={user_ids[user]}"
            for user, start in zip(users.tolist(), starts.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Layout:
    """Fields of columns, in order: users, items, each context's values, each kind of period.

    Users and items end with one more column, for an unknown one. Periods have no factors. A missing
    or unseen context or time has no column, and scores as an average one.

    users: how many have a column. The others are *visitors*, who are folded in when they ask.
    user_columns: (all users + 1,), each one's column, which for a visitor and in the last place is
    the unknown user's. None if there are no visitors, as `owners` and `names` require.
    """

    users: int
    items: int
    contexts: tuple[Context, ...] = ()
    periods: tuple[Periods, ...] = ()
    user_columns: Ints | None = None

    @cached_property
    def starts(self) -> list[int]:
        """Each field's first column, and the total."""
        sizes = [self.users + 1, self.items + 1]
        sizes += [len(context.values) for context in self.contexts]
        sizes += [len(periods.keys) for periods in self.periods]
        return list(accumulate(sizes, initial=0))

    @property
    def item_columns(self) -> slice:
        """Those of the known items."""
        return slice(self.users + 1, self.users + 1 + self.items)

    def user_column(self, users: Any) -> Any:
        """For a user number or an array of them. UNKNOWN wraps round to the field's last."""
        if self.user_columns is None:
            return users % (self.users + 1)
        return self.user_columns[users]

    def is_visitor(self, users: Any) -> Any:
        """For a user number or an array of them: whether it is known, and yet has no column."""
        return (self.user_column(users) == self.users) & (users != UNKNOWN)

    def pair(self, users: Any, items: Any) -> tuple[Any, Any]:
        """The columns of user and item numbers, single or in arrays."""
        return self.user_column(users), self.users + 1 + items % (self.items + 1)

    def columns(
        self,
        users: Ints,
        items: Ints,
        times: Ints | None = None,
        contexts: Mapping[str, Ints] | None = None,
    ) -> Ints:
        """Each pair's column in each field, or -1 for none: (pairs, fields).

        Every array is (pairs,), and all but `times` hold numbers or UNKNOWN.
        """
        given = contexts or {}
        fields = [context.numbers(given.get(context.name), times) for context in self.contexts]
        if times is not None:
            fields += [periods.numbers(users, times) for periods in self.periods]
        table = np.full((len(users), 2 + len(fields)), UNKNOWN, np.int32)
        table[:, 0], table[:, 1] = self.pair(users, items)
        for field, numbers in enumerate(fields, start=2):
            if numbers is not None:
                columns = self.starts[field] + numbers
                table[:, field] = np.where(numbers == UNKNOWN, UNKNOWN, columns)
        return table

    def context_columns(self, values: Mapping[str, str]) -> list[int]:
        """The columns of those context values that training saw."""
        self._check_context(values)
        columns = []
        for field, context in enumerate(self.contexts, start=2):
            number = context.values.number(values.get(context.name))
            if number != UNKNOWN:
                columns.append(self.starts[field] + number)
        return columns

    def context_numbers(self, given: Sequence[Mapping[str, str]]) -> dict[str, Ints]:
        """For each context, the numbers of some pairs' values: (pairs,)."""
        self._check_context({name for values in given for name in values})
        return {
            context.name: context.values.numbers(values.get(context.name) for values in given)
            for context in self.contexts
        }

    def _check_context(self, given: Iterable[str]) -> None:
        """Refuse a name that is not one of the contexts."""
        names = [context.name for context in self.contexts]
        for name in given:
            if name not in names:
                known = ", ".join(names) or "none"
                raise FmrecError(f"the model has no context {name!r}; it has {known}")

    def owners(self) -> Ints:
        """The user that each column belongs to, or UNKNOWN: (columns,)."""
        first_period = self.starts[2 + len(self.contexts)]
        shared = np.full(first_period - self.users, UNKNOWN)
        of_periods = [periods.keys >> _USER_SHIFT for periods in self.periods]
        return np.concatenate([np.arange(self.users), shared, *of_periods])

    def names(self, user_ids: Sequence[str], item_ids: Sequence[str]) -> list[str]:
        """A name for each column."""
        names = [f"user={id_}" for id_ in user_ids] + ["unknown_user"]
        names += [f"item={id_}" for id_ in item_ids] + ["unknown_item"]
        for context in self.contexts:
            names += [f"{context.name}={value}" for value in context.values.tolist()]
        for periods in self.periods:
            names += periods.names(user_ids)
        return names


def context_values(given: Mapping[str, object]) -> dict[str, str]:
    """A caller's context as a model has it: each value is text, and None is no value."""
    return {name: as_id(value) for name, value in given.items() if value is not None}
