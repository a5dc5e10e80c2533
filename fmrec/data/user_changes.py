"""Users' own changes in memory: their events, removals and deletions, but not their merges."""

import threading
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from fmrec.data.block_index import PARTS, BlockIndex, hashed
from fmrec.data.blocks import Block, NumbersOf
from fmrec.data.changes import Change, as_block, as_log
from fmrec.data.history import NO_HISTORY, History

_TAIL_ROWS = 10_000  # Once this many changes are loose, they are made into a block.
_MOST_LOOKED_UP = 100  # users; for more, it is quicker to go through the blocks
_MOST_ROWS_AT_ONCE = 100_000  # whose users make one group


class _Held(NamedTuple):
    """The older changes in blocks, and the latest both by user and in order."""

    sealed: BlockIndex
    tail: dict[str, list[Change]]
    in_order: list[Change]


class UserChanges:
    """One thread may add changes while others read: what is held only grows or is replaced."""

    def __init__(self) -> None:
        self._held = _Held(BlockIndex(), {}, [])
        self._lock = threading.Lock()

    def add(self, changes: Sequence[Change]) -> None:
        """Take in the next changes. A reader finds all of a user's among them, or none."""
        by_user: dict[str, list[Change]] = {}
        for change in changes:
            by_user.setdefault(change.user_id or "", []).append(change)
        with self._lock:
            _, tail, in_order = self._held
            in_order.extend(changes)
            for user_id, own in by_user.items():
                if user_id in tail:
                    tail[user_id].extend(own)
                else:
                    tail[user_id] = own
            if len(in_order) >= _TAIL_ROWS:
                self._seal()

    def add_blocks(self, blocks: Sequence[Block]) -> None:
        """Take in the next changes, which are already in blocks."""
        with self._lock:
            self._seal(blocks)

    def last_seq(self, user_id: str) -> int | None:
        """That of the user's last change, or None if they have none."""
        sealed, tail, _ = self._held
        if user_id in tail:
            return tail[user_id][-1].seq
        if not sealed.blocks:
            return None
        found = sealed.find(user_id)
        if not found:
            return None
        block, rows = found[-1]
        return int(block.columns["seq"][rows.stop - 1])

    def changed_among(self, user_ids: Sequence[str]) -> list[int]:
        """The positions of the users who have changes."""
        sealed, tail, _ = self._held
        if not sealed.blocks:
            return [row for row, id_ in enumerate(user_ids) if id_ in tail] if tail else []
        candidates = sealed.may_have(user_ids).tolist()
        return [
            row
            for row, id_ in enumerate(user_ids)
            if id_ in tail or (candidates[row] and sealed.find(id_))
        ]

    def log_of(
        self,
        user_id: str,
        after: int,
        numbers_of: NumbersOf,
        kinds_of: NumbersOf | None = None,
        orders_of: NumbersOf | None = None,
    ) -> tuple[History, int]:
        """A user's changes after a `seq`, and the last one's.

        The functions number item ids, kinds and order ids, as for `as_log`.
        """
        sealed, tail, _ = self._held
        logs = []
        last_seq = after
        if sealed.last_seq > after:
            for block, rows in sealed.find(user_id):
                if block.last_seq > after:
                    own = block.take(rows).after(after)
                    items = numbers_of(own.texts["item_id"].tolist())
                    logs.append(own.log(items, kinds_of, orders_of))
                    last_seq = max(last_seq, own.last_seq)
        latest = after_seq(tail.get(user_id, []), after)
        if latest:
            items = numbers_of([change.item_id or "" for change in latest])
            logs.append(as_log(latest, items, kinds_of, orders_of))
            last_seq = latest[-1].seq
        return NO_HISTORY.followed_by(*logs), last_seq

    def user_ids(self) -> list[str]:
        """The users who have changes. An id may come more than once."""
        sealed, tail, _ = self._held
        earlier = [id_ for block in sealed.blocks for id_ in block.texts["user_id"].tolist()]
        return earlier + list(tail)

    def changed_users(self, after: int) -> Iterator[list[str]]:
        """Those with changes after a `seq`, in groups, which bound a reader's memory.

        An id may come more than once, but in one group only.
        """
        sealed, _, in_order = self._held
        loose = [change.user_id or "" for change in after_seq(in_order, after)]
        if sealed.last_seq <= after:
            yield loose
            return
        rows = sum(len(block) for block in sealed.blocks if block.last_seq > after)
        if rows <= _MOST_ROWS_AT_ONCE:  # Each part would search the same few blocks.
            yield [id_ for part in sealed.in_parts(after) for id_ in part] + loose
            return
        loose_by_part: list[list[str]] = [[] for _ in range(PARTS)]
        for user_id in loose:
            loose_by_part[hashed(user_id) % PARTS].append(user_id)
        for in_blocks, in_tail in zip(sealed.in_parts(after), loose_by_part, strict=True):
            yield in_blocks + in_tail

    def blocks(self) -> list[Block]:
        """All the users' changes, oldest first."""
        with self._lock:
            self._seal()
        return list(self._held.sealed.blocks)

    def blocks_of(self, user_ids: Sequence[str]) -> list[Block]:
        """Some users' changes, each user's in order. No id may come twice."""
        sealed, tail, _ = self._held
        found = []
        if len(user_ids) <= _MOST_LOOKED_UP:
            for user_id in user_ids:
                found += [block.take(rows) for block, rows in sealed.find(user_id)]
        else:
            wanted = set(user_ids)
            for block in sealed.may_hold(user_ids):
                is_wanted = np.array([id_ in wanted for id_ in block.texts["user_id"].tolist()])
                if is_wanted.all():
                    found.append(block)
                elif is_wanted.any():
                    found.append(block.take(is_wanted[block.columns["user_id"]]))
        loose = [change for user_id in user_ids for change in tail.get(user_id, ())]
        return [*found, as_block(loose)] if loose else found

    def _seal(self, later: Sequence[Block] = ()) -> None:
        """Make a block of the tail, and add any blocks that follow it."""
        sealed, _, in_order = self._held
        blocks = [as_block(in_order), *later] if in_order else later
        if blocks:
            self._held = _Held(sealed.followed_by(blocks), {}, [])


def after_seq(changes: Sequence[Change], seq: int) -> list[Change]:
    """The end of some changes that are in order."""
    return list(takewhile(lambda change: change.seq > seq, reversed(changes)))[::-1]
