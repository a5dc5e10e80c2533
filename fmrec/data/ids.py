"""Columns of text that can be memory-mapped, and the map between ids and numbers.

An *id* is the user's own name for something; a *number* is our dense index for it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from zlib import crc32

import numpy as np

from fmrec.arrays import Ints
from fmrec.errors import FmrecError

MAX_ID_LENGTH = 256
UNKNOWN = -1
# A dictionary is quicker than `Ids.keys`, but each worker builds and holds its own.
_MOST_IN_A_DICTIONARY = 100_000
_NUMBER_BITS = 31
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
# It starts with a noncharacter, which Unicode keeps out of text for uses such as this.
GUEST_PREFIX = "\ufdd0guest "


@dataclass(frozen=True)
class Texts:
    """UTF-8 strings end to end, each closed by a zero byte.

    data: (bytes,). starts: (strings + 1,), ending with the total length.
    """

    data: Ints
    starts: Ints

    @staticmethod
    def of(texts: Iterable[str]) -> "Texts":
        joined = "".join([text.replace("\0", "") + "\0" for text in texts])
        return Texts.split(joined.encode())

    @staticmethod
    def split(encoded: bytes) -> "Texts":
        """From the bytes of `data` alone."""
        data = np.frombuffer(encoded, np.uint8)
        return Texts(data, np.append(0, np.flatnonzero(data == 0) + 1))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> str:
        start = self.starts.item(number)
        stop = self.starts.item(number + 1) - 1
        return str(self.data.data[start:stop], "utf-8")

    def tolist(self) -> list[str]:
        return str(self.data.data, "utf-8").split("\0")[:-1]


@dataclass(frozen=True)
class Ids(Texts):
    """Distinct ids; each one's number is its position.

    keys: (ids,), each id's CRC-32 followed by the bits of its number, sorted.
    """

    keys: Ints

    @staticmethod
    def of(texts: Iterable[str]) -> "Ids":
        column = Texts.of(texts)
        encoded = column.data.tobytes().split(b"\0")[:-1]
        hashes = np.fromiter(map(crc32, encoded), np.int64)
        keys = hashes << _NUMBER_BITS | np.arange(len(column))
        return Ids(column.data, column.starts, np.sort(keys))

    def number(self, id_: str | None) -> int:
        """The id's number, or UNKNOWN."""
        if self._dictionary:
            return self._dictionary.get(id_, UNKNOWN)
        return self._search(id_)

    def numbers(self, ids: Iterable[str | None]) -> Ints:
        """`number` for each."""
        if not self._dictionary:
            return np.fromiter(map(self._search, ids), np.int64)
        if isinstance(ids, list) and len(ids) > 1:
            with suppress(KeyError):  # Twice as quick, and most batches have no unknown id.
                return np.fromiter(itemgetter(*ids)(self._dictionary), np.int64, len(ids))
        return np.fromiter(map(self._dictionary.get, ids, repeat(UNKNOWN)), np.int64)

    @cached_property
    def _dictionary(self) -> dict[str | None, int]:
        if len(self) > _MOST_IN_A_DICTIONARY:
            return {}
        return {id_: number for number, id_ in enumerate(self.tolist())}

    def _search(self, id_: str | None) -> int:
        keys = self.keys.data
        hashed = crc32((id_ or "").encode(errors="replace"))
        first_key = hashed << _NUMBER_BITS
        at = bisect_left(keys, first_key)
        while at < len(keys) and keys[at] >> _NUMBER_BITS == hashed:
            number = keys[at] - first_key
            if self[number] == id_:
                return number
            at += 1
        return UNKNOWN


def as_id(value: object) -> str:
    """The one id rule: an integer means its decimal string, and other text is kept as it is."""
    if type(value) is str:
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def checked_id(field: str, value: object) -> str:
    """`as_id`, for a program's value that is to be stored."""
    is_number = isinstance(value, int | np.integer | float) and value % 1 == 0
    id_ = as_id(value) if is_number or isinstance(value, str) else ""
    if not is_storable(id_):
        raise FmrecError(f"{field} must have 1 to {MAX_ID_LENGTH} printable characters")
    return id_


def is_storable(id_: str) -> bool:
    """Whether every database can hold this id."""
    return 0 < len(id_) <= MAX_ID_LENGTH and not _UNPRINTABLE.search(id_)


def is_guest(user_id: str) -> bool:
    """Whether this is the one-visit user who placed an order without an account."""
    return user_id.startswith(GUEST_PREFIX)
