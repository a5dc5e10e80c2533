"""Finds users in blocks, by a hash of their ids."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from zlib import crc32

import numpy as np

from fmrec.arrays import Bools, Ints, ranges
from fmrec.data.blocks import Block
from fmrec.data.ids import Texts

PARTS = 64  # Users are dealt into these by their hash. Stored blocks depend on both.
_HASH_SHIFT = 32  # A key of `BlockIndex` has the hash in its upper half.


def hashes(ids: Texts) -> Ints:
    """Each id's `hashed`: (ids,)."""
    encoded = ids.data.tobytes().split(b"\0")[:-1]
    return np.fromiter(map(crc32, encoded), np.uint64, len(encoded))


def hashed(id_: str) -> int:
    return crc32(id_.encode(errors="replace"))


@dataclass(frozen=True)
class BlockIndex:
    """Blocks, oldest first, and where to find each user in them.

    The blocks' users are counted end to end, and `firsts` has the count before each block.
    keys: (users of all blocks,), each one's hash followed by the bits of that count, sorted.
    """

    blocks: tuple[Block, ...] = ()
    firsts: tuple[int, ...] = ()
    keys: Ints = field(default_factory=lambda: np.zeros(0, np.uint64))

    @cached_property
    def last_seq(self) -> int:
        return max((block.last_seq for block in self.blocks), default=0)

    def followed_by(self, later: Sequence[Block]) -> "BlockIndex":
        first = len(self.keys)
        added = sum(len(block.texts["user_id"]) for block in later)
        keys = np.pad(self.keys, (0, added))
        firsts = list(self.firsts)
        for block in later:
            users = block.texts["user_id"]
            stop = first + len(users)
            counts = np.arange(first, stop, dtype=np.uint64)
            keys[first:stop] = hashes(users) << _HASH_SHIFT | counts
            firsts.append(first)
            first = stop
        keys[len(self.keys) :].sort()
        keys.sort(kind="stable")  # This kind merges two sorted runs in one pass.
        return BlockIndex((*self.blocks, *later), tuple(firsts), keys)

    def find(self, user_id: str) -> list[tuple[Block, slice]]:
        """The user's rows in each block that has any, oldest first."""
        keys = self.keys.data
        user_hash = hashed(user_id)
        first_key = user_hash << _HASH_SHIFT
        at = bisect_left(keys, first_key)
        found = []
        while at < len(keys) and keys[at] >> _HASH_SHIFT == user_hash:
            count = keys[at] - first_key
            position = bisect_right(self.firsts, count) - 1
            block = self.blocks[position]
            user = count - self.firsts[position]
            if block.texts["user_id"][user] == user_id:
                users = block.columns["user_id"].data
                found.append((block, slice(bisect_left(users, user), bisect_right(users, user))))
            at += 1
        return found

    def may_have(self, user_ids: Sequence[str]) -> Bools:
        """Whether each user's hash is here: (user_ids,)."""
        starts, stops = self._stretches(user_ids)
        return np.asarray(starts < stops)

    def may_hold(self, user_ids: Sequence[str]) -> list[Block]:
        """The blocks that have any of these users' hashes, oldest first."""
        counts = self.keys[ranges(*self._stretches(user_ids))].astype(np.uint32)
        positions = np.unique(np.searchsorted(self.firsts, counts, "right") - 1)
        return [self.blocks[position] for position in positions.tolist()]

    def in_parts(self, after: int) -> Iterator[list[str]]:
        """For each part, its users who have rows after a `seq`. An id may come more than once."""
        parts = np.empty(len(self.keys), np.uint8)
        parts[self.keys.astype(np.uint32)] = (self.keys >> _HASH_SHIFT) % PARTS
        members: list[list[tuple[Block, Ints]]] = [[] for _ in range(PARTS)]
        for block, first in zip(self.blocks, self.firsts, strict=True):
            if block.last_seq > after:
                users = np.unique(block.columns["user_id"][block.columns["seq"] > after])
                own_parts = parts[first:][users]
                for part in np.unique(own_parts).tolist():
                    members[part].append((block, users[own_parts == part]))
        for of_part in members:
            yield [
                block.texts["user_id"][user] for block, users in of_part for user in users.tolist()
            ]

    def _stretches(self, user_ids: Sequence[str]) -> tuple[Ints, Ints]:
        """Where each user's hash starts and stops in `keys`. Both are (user_ids,)."""
        lowest = np.fromiter(map(hashed, user_ids), np.uint64, len(user_ids)) << _HASH_SHIFT
        highest = lowest | (1 << _HASH_SHIFT) - 1
        return self.keys.searchsorted(lowest), self.keys.searchsorted(highest, "right")
