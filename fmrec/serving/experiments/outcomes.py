"""Finds in the event log what an experiment's users did after their first list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Bools, Floats, Ints
from fmrec.data import merges
from fmrec.data.blocks import numbered
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Page
from fmrec.data.experiments import SECOND, Enrolment, Experiment
from fmrec.data.feedback import is_purchase
from fmrec.data.history import NO_HISTORY, History
from fmrec.data.ids import UNKNOWN
from fmrec.serving.experiments.statistics import Totals

# What an event's kind makes of it.
_OTHER = 0
_GOAL = 1
_IF_UNRATED = 2


@dataclass(frozen=True)
class Outcomes:
    """An experiment's users, and their events of the goal's kind.

    arms, listed: (users,), each one's arm number and the time of their first list.
    users, seqs, converts, values: (events,). A return does not convert, but its value counts.
    """

    arm_count: int
    arms: Ints
    listed: Ints
    users: Ints
    seqs: Ints
    converts: Bools
    values: Floats

    @staticmethod
    def of(
        experiment: Experiment, enrolled: Sequence[Enrolment], pages: Iterable[Page], head: int
    ) -> "Outcomes":
        """`pages` are the log since the start. `enrolled` has followed its merges up to `head`."""
        arm_numbers = {name: number for number, name in enumerate(experiment.arms)}
        arms = np.array([arm_numbers[each.arm] for each in enrolled], np.int32)
        listed = np.array([each.listed for each in enrolled], np.int64)
        users, events, seqs = _standing(experiment, enrolled, pages, head)

        # An old order that is posted late is no outcome, so both its arrival and its date count.
        is_later = (seqs > listed[users]) & (events.times >= listed[users] // SECOND)
        kinds = events.column("kinds")
        counted = is_later & (
            (kinds == _GOAL) | ((kinds == _IF_UNRATED) & np.isnan(events.ratings))
        )
        values = np.nan_to_num(events.column("values")[counted])
        is_return = (values < 0) | (events.column("quantities")[counted] < 0)
        return Outcomes(
            len(arm_numbers), arms, listed, users[counted], seqs[counted], ~is_return, values
        )

    def at(self, moment: int) -> Totals:
        """As they stood then."""
        so_far = self.seqs <= moment
        users, positions = np.unique(self.users[so_far], return_inverse=True)
        return Totals(
            users=np.bincount(self.arms[self.listed <= moment], minlength=self.arm_count),
            arms=self.arms[users],
            converted=np.minimum(np.bincount(positions, self.converts[so_far]), 1.0),
            values=np.bincount(positions, self.values[so_far]).astype(float),
        )


def _goal_flag(experiment: Experiment, kind: str) -> int:
    """An event with no kind and no rating is a purchase, as the lines of an order export are."""
    if experiment.is_goal(kind):
        return _GOAL
    return _IF_UNRATED if not kind and is_purchase(experiment.goal or "") else _OTHER


def _standing(
    experiment: Experiment, enrolled: Sequence[Enrolment], pages: Iterable[Page], head: int
) -> tuple[Ints, History, Ints]:
    """Enrolled users' events after replay, with their users' positions and their `seq`.

    Their kinds are those of `_goal_flag`. Replay drops whatever compaction may have dropped.
    """
    changes = ChangeSet()
    for page in pages:
        changes.apply_page(page)
    numbers: dict[str | None, int] = {each.user_id: row for row, each in enumerate(enrolled)}
    linked, merged = changes.linked([each.user_id for each in enrolled], head)
    for user_id in linked:
        numbers.setdefault(user_id, len(numbers))

    def goal_flags(kinds: list[str]) -> Ints:
        return np.array([_goal_flag(experiment, kind) for kind in kinds], np.uint8)

    item_numbers: dict[str, int] = {}
    logs = []
    user_columns = [np.zeros(0, np.int32)]
    seq_columns = [np.zeros(0, np.int64)]
    for block in changes.of_users.blocks():
        own_numbers = [numbers.get(id_, UNKNOWN) for id_ in block.texts["user_id"].tolist()]
        users = np.array(own_numbers, np.int32)[block.columns["user_id"]]
        seqs = block.columns["seq"].astype(np.int64)
        log = block.log(numbered(block.texts["item_id"].tolist(), item_numbers), goal_flags)
        if log.kinds is None:
            log = log._replace(kinds=goal_flags([""]).repeat(len(block)))
        wanted = (users != UNKNOWN) & (seqs <= head)
        logs.append(log.take(wanted))
        user_columns.append(users[wanted])
        seq_columns.append(seqs[wanted])

    log = NO_HISTORY.followed_by(*logs)
    seqs = np.concatenate(seq_columns)
    moves = merges.Merges.of(merged, numbers)
    standing = merges.standing(np.concatenate(user_columns), log, seqs, moves)
    is_enrolled = (standing.users != UNKNOWN) & (standing.users < len(enrolled))
    rows = standing.rows[is_enrolled]
    return standing.users[is_enrolled], log.take(rows), seqs[rows]
