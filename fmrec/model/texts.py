"""Columns of text that can be memory-mapped, and the map between ids and numbers.

An *id* is the user's own name for something; a *number* is our dense index for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from fmrec.arrays import Ints

MAX_ID_LENGTH = 256
UNKNOWN = -1


@dataclass(frozen=True)
class Texts:
    """UTF-8 strings end to end, each closed by a zero byte."""

    data: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        joined = "".join([text.replace("\0", "") + "\0" for text in texts])
        return cls(np.frombuffer(joined.encode(), np.uint8))

    @cached_property
    def starts(self) -> Ints:
        return np.concatenate([[0], np.flatnonzero(self.data == 0) + 1])

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        return self.data.data, self.starts.data

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> str:
        data, starts = self._views
        return str(data[starts[number] : starts[number + 1] - 1], "utf-8")

    def tolist(self) -> list[str]:
        return str(self.data.data, "utf-8").split("\0")[:-1]


class Ids(Texts):
    """Distinct ids; each one's number is its position."""

    @cached_property
    def index(self) -> dict[str, int]:
        return {id_: number for number, id_ in enumerate(self.tolist())}

    def numbers(self, ids: Iterable[str | None]) -> Ints:
        return np.fromiter(map(self.index.get, ids, repeat(UNKNOWN)), np.int64)  # type: ignore[arg-type]


def as_id(value: object) -> str:
    """The one id rule: an integer means its decimal string, and other text is kept as it is."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
