"""A model with the changes that were stored after its training laid over it."""

import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from fmrec.arrays import Ints
from fmrec.data.change_set import ChangeSet, ItemFields
from fmrec.data.changes import Change
from fmrec.data.ids import UNKNOWN, is_guest
from fmrec.data.query import Query
from fmrec.errors import FmrecError, Unavailable
from fmrec.model.model import Model
from fmrec.progress import log
from fmrec.serving.audience import Audience
from fmrec.serving.catalogue import LiveCatalogue
from fmrec.serving.experiments.running import Running
from fmrec.serving.replays import Replays
from fmrec.serving.rotation import MOST_PAGES, NOTHING_SINKS, Rotation, Sinking
from fmrec.serving.trending import Trending
from fmrec.store.event_log import EventLog

POLL_SECONDS = 0.25
_RETRY_SECONDS = 10  # for an experiment's version that did not load


class OnlineState:
    """Until the first `sync` succeeds everyone is a stranger: any of them may have been deleted.

    `catalogue` is replaced as items change, so a request reads it once and passes it back.
    `running` is the experiment, if there is one and this state `joins_experiments`.
    """

    def __init__(self, model: Model, event_log: EventLog | None = None, version: str = "") -> None:
        self.model = model
        self.version = version
        self.running: Running | None = None
        self.joins_experiments = True
        self._retry_at = -math.inf
        self.catalogue = LiveCatalogue(model)
        self.synced = event_log is None
        self._event_log = event_log
        self._changes = ChangeSet(model.metadata.cursor)
        self.trending = Trending(model, self._changes)
        self.audience = Audience(model, self._changes)
        self._rotation = Rotation()
        self._replays = Replays(model, self._changes)
        self._signal = b""
        self._synced_at = -math.inf
        self._lock = threading.Lock()

    def behind(self) -> bool:
        """Whether a process on this machine has written since the last sync."""
        return self._event_log is not None and self._event_log.signal() != self._signal

    def due(self) -> bool:
        """Whether it is time to sync."""
        if self._event_log is None:
            return False
        if not self.synced or self.behind():
            return True
        return time.monotonic() - self._synced_at > POLL_SECONDS

    def sync(self, only_if_due: bool = True) -> None:
        """Read what is new. If the database fails, the next sync goes on from there."""
        assert self._event_log
        with self._lock:
            if only_if_due and not self.due():
                return
            signal = self._event_log.signal()
            try:
                self._event_log.verify(self.model.metadata.dataset)
                self._read(self._event_log)
                if self.joins_experiments:
                    self._follow_experiment(self._event_log)
                self.synced = True
            finally:  # Even after a failure, so that no further request waits on the database.
                self._signal = signal
                self._synced_at = time.monotonic()

    def _read(self, event_log: EventLog) -> None:
        dataset = self.model.metadata.dataset
        cursor = self._changes.cursor
        deletions_read = len(self._changes.deletions)
        merges_read = len(self._changes.merges)
        changed_items: ItemFields = {}
        item_log: list[Change] = []
        if not self.synced and self.model.items.hidden is None:
            # Hiding is no part of a format-1 model, so item changes are read from the start.
            of_items = event_log.item_changes(dataset)
            item_log = [each for each in of_items if each.seq <= cursor]
            changed_items = self._changes.apply(item_log)
        try:
            for page in event_log.pages(dataset, cursor):
                changed_items |= self._changes.apply_page(page)
                item_log += [change for change in page.changes if change.kind == "item"]
        finally:
            self.catalogue = self.catalogue.with_changes(changed_items, item_log)
            if self._changes.cursor > cursor and not self.model.has_fm:
                # With no FM, an item joins the catalogue by having an event.
                new_items: ItemFields = {id_: {} for id_ in self.trending.lacking(self.catalogue)}
                self.catalogue = self.trending.for_strangers(self.catalogue.with_changes(new_items))
            deletions = self._changes.deletions[deletions_read:]
            for change in [*deletions, *self._changes.merges[merges_read:]]:
                self._rotation.drop(change.former_holder or "", change.seq)
                if self.running:
                    self.running.forget(change.former_holder or "")
        self._rotation.add(event_log.impressions(dataset, self._rotation.cursor, MOST_PAGES))

    def _follow_experiment(self, event_log: EventLog) -> None:
        """Until all its versions have loaded, no user takes part, so that the arms stay alike."""
        dataset = self.model.metadata.dataset
        experiment = event_log.running_experiment(dataset)
        if self.running and self.running.experiment != experiment:
            self.running = None
        if self.running:
            for state in self.arm_states():
                state._read(event_log)
        elif experiment and time.monotonic() > self._retry_at:
            try:
                kept = {version: self.of_version(version) for version in experiment.versions}
            except FmrecError as error:
                log.warning("Experiment %s is not being served: %s", experiment.name, error)
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            else:
                self.running = Running(experiment, kept, event_log.experiments(dataset))

    def arm_states(self) -> list["OnlineState"]:
        """Those of the other versions that the experiment serves."""
        running = self.running
        return [state for state in running.kept.values() if state is not self] if running else []

    def of_version(self, version: str) -> "OnlineState":
        """A version from this model's store, with the changes so far."""
        if version == self.version:
            return self
        dataset = self.model.metadata.dataset
        store = self._event_log.model_store(dataset) if self._event_log else None
        if store is None:
            raise FmrecError("another version needs a model store: use `Recommender.load`")
        try:
            model = store.load(version)
        except OSError as error:
            raise Unavailable(f"model {version} cannot be read: {error}") from error
        if model.metadata.dataset != dataset:
            raise FmrecError(f"model {version} is of another data set")
        state = OnlineState(model, self._event_log, version)
        state.joins_experiments = False
        state.sync()
        return state

    def kinds(self) -> set[str]:
        """The kinds of the trained events, and of those posted since."""
        return self._changes.event_kinds.union(self.model.feedback.kinds) - {""}

    @property
    def cursor(self) -> int:
        """The `seq` of the last change that it has."""
        return self._changes.cursor

    def catalogue_for(self, query: Query, catalogue: LiveCatalogue) -> LiveCatalogue:
        """The catalogue to score a query with. A stranger's counts the posted events too."""
        return self.trending.for_strangers(catalogue) if query.source == "popular" else catalogue

    def sinking(self, user_id: str | None, catalogue: LiveCatalogue) -> Sinking:
        """The items that should fall in a user's lists now, since the user keeps ignoring them."""
        if user_id is None or user_id not in self._rotation:
            return NOTHING_SINKS
        history = self.query(user_id, catalogue).history
        return self._rotation.sinking(user_id, history, catalogue.numbers, time.time())

    def user_ids(self) -> list[str]:
        """The trained users, less guests and the deleted or merged, and any with events since."""
        gone = {*self.deleted_user_ids(), *(merge.visitor_id for merge in self._changes.merges)}
        kept = [id_ for id_ in self.model.users.ids.tolist() if id_ not in gone]
        others = [id_ for id_ in self._changes.user_ids() if self._has_events(id_)]
        return [id_ for id_ in dict.fromkeys([*kept, *others]) if not is_guest(id_)]

    def _has_events(self, changed_user_id: str) -> bool:
        changes = self._changes
        if changed_user_id not in changes.losing_users and not changes.last_merge(changed_user_id):
            return self.synced
        total, _ = self.page_of_events(changed_user_id, offset=0, n=0)
        return total > 0

    def deleted_user_ids(self) -> list[str]:
        """Since training, whether or not they have come back. Their visitors are among them."""
        merged = [merge.visitor_id or "" for merge in self._changes.merges if not merge.user_id]
        return list(self._changes.deleted_users.union(merged))

    def query(self, user_id: str | None, catalogue: LiveCatalogue) -> Query:
        """A user as they are now. Events on items that the catalogue lacks are left out."""
        if user_id is None or not self.synced:
            return Query()
        return self._replays.query(user_id, catalogue)

    def numbers(
        self, user_ids: Sequence[str], catalogue: LiveCatalogue
    ) -> tuple[Ints, list[Query]]:
        """Users' numbers, and the queries of those with changes, who follow the trained users."""
        if not self.synced:
            return np.full(len(user_ids), UNKNOWN), []
        trained = self.model.users.ids
        numbers = trained.numbers(user_ids)
        changed: dict[str, int] = {}
        for row in self._changes.changed_among(user_ids):
            numbers[row] = changed.setdefault(user_ids[row], len(trained) + len(changed))
        return numbers, [self.query(user_id, catalogue) for user_id in changed]

    def events(self, user_id: str) -> list[dict[str, Any]]:
        """A user's events, newest first, those on items that the catalogue lacks included."""
        _, events = self.page_of_events(user_id, offset=0, n=None)
        return events

    def page_of_events(
        self, user_id: str, offset: int, n: int | None
    ) -> tuple[int, list[dict[str, Any]]]:
        """How many `events` a user has, and `n` of them from `offset` on."""
        if not self.synced:
            return 0, []
        return self._replays.page_of_events(user_id, self.catalogue, offset, n)
