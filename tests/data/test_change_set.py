from functools import partial
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fmrec.data import blocks
from fmrec.data.blocks import Block
from fmrec.data.change_set import ChangeSet
from fmrec.data.changes import Change, Page, as_block, as_changes, as_log

USERS = ["é", "plumless", "buckeroo"]  # The last two have the same CRC-32.
ITEMS = st.sampled_from("012")
EVENTS = st.builds(partial(Change, "event"), st.sampled_from(USERS), ITEMS)
REMOVALS = st.builds(partial(Change, "unrate"), st.sampled_from(USERS), ITEMS)
DELETIONS = st.builds(partial(Change, "forget"), st.sampled_from(USERS))
BATCHES = st.lists(st.one_of(EVENTS, EVENTS, EVENTS, REMOVALS, DELETIONS), min_size=1, max_size=4)


def numbers_of(item_ids):
    return np.array([int(item_id or 0) for item_id in item_ids])


def changes_of(change_set, users):
    found = change_set.of_users.blocks_of(users)
    changes = [change for block in found for change in as_changes(block)]
    return sorted(changes, key=lambda change: change.seq)


@settings(max_examples=100)
@given(batches=st.lists(st.tuples(BATCHES, st.booleans()), max_size=6), after=st.integers(0, 10))
@patch("fmrec.data.user_changes._TAIL_ROWS", 5)
def test_a_change_set_holds_the_same_from_rows_or_blocks(batches, after):
    change_set = ChangeSet()
    log = []
    for batch, is_compacted in batches:
        numbered = [change._replace(seq=seq) for seq, change in enumerate(batch, len(log) + 1)]
        log += numbered
        if is_compacted:
            change_set.apply_page(Page([Block.decode(as_block(numbered).encode())], [], len(log)))
        else:
            change_set.apply_page(Page([], numbered, len(log)))

        for user in USERS:
            own = [change for change in log if change.user_id == user]
            assert changes_of(change_set, [user]) == own
            assert change_set.last_seq(user) == (own[-1].seq if own else None)
            later = [change for change in own if change.seq > after]
            expected = as_log(later, numbers_of([change.item_id for change in later]))
            found, _ = change_set.of_users.log_of(user, after, numbers_of)
            assert found.items.tolist() == expected.items.tolist()
            assert found.flags.tolist() == expected.flags.tolist()
        with patch("fmrec.data.user_changes._MOST_LOOKED_UP", 1):
            assert changes_of(change_set, USERS[1:]) == [one for one in log if one.user_id != "é"]
        with patch("fmrec.data.user_changes._MOST_ROWS_AT_ONCE", 4):
            groups = list(change_set.changed_users(after, len(log)))
        in_groups = [user for group in groups for user in set(group)]
        assert sorted(in_groups) == sorted({change.user_id for change in log[after:]})

    changed = {change.user_id for change in log}
    assert {USERS[row] for row in change_set.changed_among([*USERS, "other"])} == changed
    assert change_set.deleted_users == {each.user_id for each in log if each.kind == "forget"}


def test_a_block_that_lacks_a_column_joins_one_that_has_it():
    events = [Change("event", "a", "1", seq=1), Change("event", "a", "2", seq=2)]
    older = as_block(events[:1])
    newer = as_block(events[1:])
    newer = Block({**newer.columns, "later_column": np.array([3])}, newer.texts)
    both = Block.decode(blocks.joined([older, newer]).encode())
    assert both.columns["later_column"].tolist() == [0, 3]
    assert list(as_changes(both)) == events
