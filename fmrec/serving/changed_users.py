"""Replays the changes of several users at once, over the histories that a model has for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmrec.arrays import Bools, Ints, ranges
from fmrec.data import merges, replay
from fmrec.data.blocks import NumbersOf
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change
from fmrec.data.history import DELETION, History
from fmrec.data.ids import UNKNOWN
from fmrec.data.merges import Merges
from fmrec.model.users import Users


@dataclass(frozen=True)
class ChangedUsers:
    """The log of some users, and of all whom merges link them to: trained rows, then changes.

    numbers: a number for each of their ids. users, seqs: (rows,), with 0 for a trained row's `seq`.
    """

    numbers: dict[str | None, int]
    users: Ints
    log: History
    seqs: Ints
    merged: Sequence[Change]

    @staticmethod
    def of(
        user_ids: Sequence[str],
        until: int,
        trained: Users,
        change_set: ChangeSet,
        items_of: NumbersOf,
        kinds_of: NumbersOf,
        orders_of: NumbersOf | None = None,
    ) -> "ChangedUsers":
        """With the merges up to a `seq`.

        The functions number item ids, kinds and order ids, as for `as_log`.
        """
        user_ids, merged = change_set.linked(user_ids, until)
        numbers: dict[str | None, int] = {id_: number for number, id_ in enumerate(user_ids)}
        owners, rows = _trained_rows(trained, user_ids)
        history = trained.histories.events.take(rows)
        history = history._replace(flags=history.flags | replay.SETTLED)

        users = [owners]
        seqs = [np.zeros(len(rows), np.int64)]
        logs = []
        for block in change_set.of_users.blocks_of(user_ids):
            in_block = np.array([numbers[id_] for id_ in block.texts["user_id"].tolist()], np.int32)
            users.append(in_block[block.columns["user_id"]])
            seqs.append(block.columns["seq"].astype(np.int64))
            logs.append(block.log(items_of(block.texts["item_id"].tolist()), kinds_of, orders_of))
        log = history.followed_by(*logs)
        return ChangedUsers(numbers, np.concatenate(users), log, np.concatenate(seqs), merged)

    def touched_after(self, seq: int) -> "ChangedUsers":
        """Without the rows that no change after `seq` can bear on: most of a long history.

        An event or a removal bears on one item of its user, and a deletion or a merge on all.
        """
        # Rows pass between the users of merges, so those count as one.
        groups = np.arange(1, len(self.numbers) + 1)
        merged = Merges.of(self.merged, self.numbers)
        groups[merged.visitors] = 0
        groups[merged.users[merged.users != UNKNOWN]] = 0
        group_of = groups[self.users]

        is_new = self.seqs > seq
        is_deletion = (self.log.flags & DELETION) != 0
        is_whole = np.zeros(len(groups) + 1, bool)
        is_whole[0] = (merged.seqs > seq).any()
        is_whole[group_of[is_new & is_deletion]] = True

        pairs = replay.pair_keys(group_of, self.log.items)
        new_pairs = np.sort(np.append(pairs[is_new], np.iinfo(pairs.dtype).max))
        is_touched = new_pairs[new_pairs.searchsorted(pairs)] == pairs
        rows = np.flatnonzero(is_touched | is_deletion | is_whole[group_of])
        return replace(self, users=self.users[rows], log=self.log.take(rows), seqs=self.seqs[rows])

    def at(self, seq: int) -> tuple[Ints, History, Bools]:
        """The events that stand after the changes up to `seq`, by user and then oldest first.

        Gives each one's user, the events, and whether each is one that the model has: (events,).
        """
        rows = np.flatnonzero(self.seqs <= seq)
        merged = Merges.of([merge for merge in self.merged if merge.seq <= seq], self.numbers)
        found = merges.standing(self.users[rows], self.log.take(rows), self.seqs[rows], merged)
        rows = rows[found.rows]
        events = self.log.take(rows)._replace(flags=found.flags & ~np.uint8(replay.SETTLED))
        return found.users, events, self.seqs[rows] == 0


def _trained_rows(trained: Users, user_ids: Sequence[str]) -> tuple[Ints, Ints]:
    """For each trained event of these users: its user's position in `user_ids`, and its row."""
    numbers = trained.ids.numbers(user_ids)
    known = np.flatnonzero(numbers != UNKNOWN).astype(np.int32)
    starts = trained.histories.starts[numbers[known]]
    stops = trained.histories.starts[numbers[known] + 1]
    return np.repeat(known, stops - starts), ranges(starts, stops)
