"""Users' changes as columns. The database stores them so, and workers and the trainer read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fmrec.arrays import Bools, Ints
from fmrec.data.history import History
from fmrec.data.ids import UNKNOWN, Texts

NumbersOf = Callable[[list[str]], Ints]  # gives a number for each of some texts


@dataclass(frozen=True)
class Block:
    """Changes, by user and then in order of arrival.

    columns: each (changes,). They are `seq`, `rating`, `timestamp` and `flags`; and `user_id`,
    `item_id` and `details` (as JSON), which hold positions in the `texts` of the same name.
    Only a block that needs them has `quantity` and `value`, and the texts `event` and `order_id`.
    texts: the distinct values in use, and no others, so that a row that is dropped leaves no trace.

    Columns are stored by name. Where blocks are joined, one that a block lacks is zero, NaN or "".
    """

    columns: Mapping[str, NDArray[Any]]
    texts: Mapping[str, Texts]

    @staticmethod
    def of(columns: Mapping[str, NDArray[Any]], values: Mapping[str, Sequence[str]]) -> "Block":
        """From rows in order of arrival. `values` are the texts that the columns point to."""
        order = np.argsort(columns["user_id"], kind="stable")
        return Block(
            columns={name: _narrowed(column)[order] for name, column in columns.items()},
            texts={name: _narrowed_texts(Texts.of(each)) for name, each in values.items()},
        )

    def __len__(self) -> int:
        return len(self.columns["seq"])

    @cached_property
    def last_seq(self) -> int:
        return int(self.columns["seq"].max(initial=0))

    def take(self, rows: slice | Bools | Ints) -> "Block":
        """Some of the rows, which must stay in order."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        texts = {}
        for name, values in self.texts.items():
            used, positions = np.unique(columns[name], return_inverse=True)
            columns[name] = _narrowed(positions)
            texts[name] = _narrowed_texts(Texts.of([values[each] for each in used.tolist()]))
        return Block(columns, texts)

    def after(self, seq: int) -> "Block":
        later = self.columns["seq"] > seq
        return self if later.all() else self.take(later)

    def has(self, name: str, value: str) -> Bools:
        """Whether each row has this value in a column of text: (changes,)."""
        values = self.texts[name].tolist() if name in self.texts else []
        if value not in values:
            return np.zeros(len(self), bool)
        return np.asarray(self.columns[name] == values.index(value))

    def flagged(self, flags: int) -> Bools:
        """Whether each row has any of these flags: (changes,)."""
        return np.asarray((self.columns["flags"] & flags) != 0)

    def log(
        self,
        items: Ints | None = None,
        kinds_of: NumbersOf | None = None,
        orders_of: NumbersOf | None = None,
    ) -> History:
        """The rows as `replay` takes them. items: (distinct item ids,), a number for each.

        Kinds and orders are left out unless there is a function to number them.
        """
        positions = self.columns["item_id"]
        return History(
            items=(positions if items is None else items[positions]).astype(np.int32),
            ratings=self.columns["rating"],
            times=self.columns["timestamp"].astype(np.int64),
            flags=self.columns["flags"],
            kinds=self._numbers("event", kinds_of),
            orders=self._numbers("order_id", orders_of),
            quantities=self.columns.get("quantity"),
            values=self.columns.get("value"),
        )

    def _numbers(self, name: str, numbers_of: NumbersOf | None) -> Ints | None:
        if numbers_of is None or name not in self.texts:
            return None
        return np.asarray(numbers_of(self.texts[name].tolist())[self.columns[name]])

    def encode(self) -> bytes:
        """MessagePack, with each column's NumPy type beside its bytes."""
        columns = {name: (each.dtype.str, each.tobytes()) for name, each in self.columns.items()}
        texts = {name: values.data.tobytes() for name, values in self.texts.items()}
        return msgspec.msgpack.encode({"columns": columns, "texts": texts})

    @staticmethod
    def decode(encoded: bytes) -> "Block":
        stored = msgspec.msgpack.decode(encoded)
        columns = {}
        for name, (dtype, data) in stored["columns"].items():
            columns[name] = np.frombuffer(data, dtype)
        texts = {name: _narrowed_texts(Texts.split(data)) for name, data in stored["texts"].items()}
        return Block(columns, texts)


def joined(blocks: Sequence[Block]) -> Block:
    """One block of several, in which each user's changes follow one another."""
    if len(blocks) == 1:
        return blocks[0]
    distinct: dict[str, dict[str, int]] = {name: {} for block in blocks for name in block.texts}
    columns = {}
    types = {name: column.dtype for block in blocks for name, column in block.columns.items()}
    for name, dtype in types.items():
        blank = dtype.type(np.nan) if dtype.kind == "f" else np.uint8(0)
        pieces = []
        for block in blocks:
            piece = block.columns.get(name, np.full(len(block), blank))
            if name in distinct:
                values = block.texts[name].tolist() if name in block.texts else [""]
                piece = numbered(values, distinct[name])[piece]
            pieces.append(piece)
        columns[name] = np.concatenate(pieces)
    return Block.of(columns, {name: list(values) for name, values in distinct.items()})


def numbered(values: Sequence[str], numbers: dict[str, int]) -> Ints:
    """Each value's entry in `numbers`, which gains those that it lacks: (values,)."""
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)


def completed(known: Ints, values: Sequence[str], numbers: dict[str, int], first: int) -> Ints:
    """known: (values,), in which each UNKNOWN becomes `first` plus its value's `numbered`."""
    unknown = np.flatnonzero(known == UNKNOWN).tolist()
    known[unknown] = first + numbered([values[row] for row in unknown], numbers)
    return known


def _narrowed(column: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers in an unsigned type of up to 32 bits, if they fit one."""
    if column.dtype.kind == "f" or column.min(initial=0) < 0:
        return column
    narrowest = np.min_scalar_type(column.max(initial=0))
    return column if narrowest == np.uint64 else column.astype(narrowest, copy=False)


def _narrowed_texts(texts: Texts) -> Texts:
    return Texts(texts.data, _narrowed(texts.starts))
