"""A stretch of the event log in memory, sorted by whom its changes concern."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from fmrec.data.blocks import Block
from fmrec.data.changes import Change, Page, as_changes
from fmrec.data.history import POSTED
from fmrec.data.user_changes import UserChanges, after_seq

ItemFields = dict[str, dict[str, Any]]


class ChangeSet:
    """A stretch of the log, which ends at `cursor`.

    size: the number of changes taken in.
    items: the fields that have been set on each item.
    of_users: every change but the items' and the merges.
    event_kinds: the kinds of its events, such as "view". It may also hold "".
    merges: in order. `deletions` has the deletions and the removals, each user's in order.
    deleted_users: those with a deletion.
    losing_users: those with a deletion or a removal, and the visitors of merges.
    One thread may add changes while others read, since what is held only grows or is replaced.
    """

    def __init__(self, cursor: int = 0) -> None:
        self.cursor = cursor
        self.size = 0
        self.items: ItemFields = {}
        self.of_users = UserChanges()
        self.event_kinds: set[str] = set()
        self.merges: list[Change] = []
        self.deletions: list[Change] = []
        self.deleted_users: set[str] = set()
        self.losing_users: set[str] = set()
        self._merges_of: dict[str, list[Change]] = {}

    def apply_page(self, page: Page) -> ItemFields:
        """Take in the next page, and return the items that it touched."""
        if page.blocks:
            for block in page.blocks:
                self._note_block(block)
            self.of_users.add_blocks(page.blocks)
            self.size += sum(map(len, page.blocks))
        touched = self.apply(page.changes)
        self.cursor = page.cursor
        return touched

    def apply(self, changes: Sequence[Change]) -> ItemFields:
        """Take in the next changes, and return the items that they touched."""
        touched = {}
        own = []
        merges = []
        for change in changes:
            if change.kind == "item":
                assert change.item_id is not None
                fields = self.items.get(change.item_id, {}) | dict(change.details or {})
                self.items[change.item_id] = touched[change.item_id] = fields
            elif change.kind == "merge":
                merges.append(change)
            elif change.kind == "event":
                self.event_kinds.add(change.event or "")
                own.append(change)
            else:
                self._note_deletion(change)
                own.append(change)
        self.of_users.add(own)
        for merge in merges:  # Last, so that whoever finds a merge finds all that it moves.
            self._note_merge(merge)
        self.size += len(changes)
        if changes:
            self.cursor = max(self.cursor, changes[-1].seq)
        return touched

    def last_seq(self, user_id: str) -> int | None:
        """That of the user's last change, or None if they have none. A merge is one of both."""
        last_own = self.of_users.last_seq(user_id)
        if user_id in self._merges_of:
            return max(last_own or 0, self.last_merge(user_id))
        return last_own

    def last_merge(self, user_id: str) -> int:
        """The `seq` of the last merge into the user or from them, or 0."""
        return self._merges_of[user_id][-1].seq if user_id in self._merges_of else 0

    def was_merged_away(self, user_id: str) -> bool:
        """Whether the id was the visitor of a merge."""
        return any(merge.visitor_id == user_id for merge in self._merges_of.get(user_id, ()))

    def linked(self, user_ids: Iterable[str], until: int) -> tuple[list[str], list[Change]]:
        """These users and all whom merges up to a `seq` link them to, and those merges in order."""
        found = dict.fromkeys(user_ids)
        waiting = [id_ for id_ in found if id_ in self._merges_of]
        merges = {}
        while waiting:
            for merge in self._merges_of.get(waiting.pop(), ()):
                if merge.seq > until:
                    break
                merges[merge.seq] = merge
                for id_ in (merge.visitor_id, merge.user_id):
                    if id_ is not None and id_ not in found:
                        found[id_] = None
                        waiting.append(id_)
        return list(found), sorted(merges.values(), key=attrgetter("seq"))

    def changed_among(self, user_ids: Sequence[str]) -> list[int]:
        """The positions of the users who have changes or merges."""
        rows = self.of_users.changed_among(user_ids)
        merges_of = self._merges_of
        if not merges_of:
            return rows
        merged = [row for row, id_ in enumerate(user_ids) if id_ in merges_of]
        return sorted({*rows, *merged})

    def user_ids(self) -> list[str]:
        """The users who have changes or merges."""
        return list(dict.fromkeys(self.of_users.user_ids() + list(self._merges_of)))

    def changed_users(self, after: int, until: int) -> Iterator[list[str]]:
        """Those with changes or merges after a `seq`, in groups that no merge up to `until` links.

        An id may come more than once, but in one group only.
        """
        merges = [merge for merge in after_seq(self.merges, after) if merge.seq <= until]
        merged = [id_ for merge in merges for id_ in (merge.visitor_id, merge.user_id) if id_]
        for group in self.of_users.changed_users(after):
            unmerged = []
            for user_id in group:
                own_merges = self._merges_of.get(user_id)
                if own_merges and own_merges[0].seq <= until:
                    merged.append(user_id)
                else:
                    unmerged.append(user_id)
            yield unmerged
        yield merged

    def _note_block(self, block: Block) -> None:
        if "event" in block.texts:
            self.event_kinds.update(block.texts["event"].tolist())
        is_event = block.flagged(POSTED)
        if not is_event.all():
            for deletion in as_changes(block.take(~is_event)):
                self._note_deletion(deletion)

    def _note_deletion(self, deletion: Change) -> None:
        assert deletion.user_id is not None
        self.deletions.append(deletion)
        self.losing_users.add(deletion.user_id)
        if deletion.kind == "forget":
            self.deleted_users.add(deletion.user_id)

    def _note_merge(self, merge: Change) -> None:
        assert merge.visitor_id is not None
        self.merges.append(merge)
        self.losing_users.add(merge.visitor_id)
        for user_id in (merge.visitor_id, merge.user_id):
            if user_id in self._merges_of:
                self._merges_of[user_id].append(merge)
            elif user_id is not None:
                self._merges_of[user_id] = [merge]
