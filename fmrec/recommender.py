"""A trained model, ready for questions. The command line and the service both go through this."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from fmrec.arrays import Floats
from fmrec.data.attributes import Value
from fmrec.data.changes import LogEntry
from fmrec.data.ids import UNKNOWN, as_id, checked_id, is_guest
from fmrec.data.query import Query
from fmrec.errors import FmrecError, NotFound
from fmrec.model import top
from fmrec.model.layout import context_values
from fmrec.model.model import Model
from fmrec.model.top import Ranked
from fmrec.serving import (
    eligibility,
    explanations,
    item_writes,
    lists,
    pairs,
    posted_history,
    search,
    user_writes,
)
from fmrec.serving.audience import Member
from fmrec.serving.catalogue import LiveCatalogue
from fmrec.serving.experiments import arms, definition, report
from fmrec.serving.experiments.definition import Shares
from fmrec.serving.experiments.report import Report
from fmrec.serving.explanations import Explanation
from fmrec.serving.list_request import UserListRequest
from fmrec.serving.lists import Entry, Recommendations
from fmrec.serving.pairs import Pairs, Predictions
from fmrec.serving.selection import PROMOTE_SHARE, Selection, as_texts
from fmrec.serving.state import OnlineState
from fmrec.serving.trending import DEFAULT_DAYS
from fmrec.store.event_log import CONFIGURED, EventLog
from fmrec.store.models import ModelStore

if TYPE_CHECKING:
    from fmrec.reading.events import Events

Id = str | int
_EXAMPLES_TRIED = 1000


class Recommender:
    """With an `event_log`, every answer takes in the ratings and other changes stored so far.

    The service turns `follow` off and syncs `state` itself, so that its event loop never waits on
    the database.
    """

    def __init__(
        self,
        model: Model,
        version: str = "",
        event_log: EventLog | None = None,
        follow: bool = True,
    ) -> None:
        self.model = model
        self.version = version
        self.state = OnlineState(model, event_log, version)
        self._event_log = event_log
        self._follow = follow

    @classmethod
    def load(
        cls,
        models: str | PathLike[str] = "models",
        version: str | None = None,
        database: str | PathLike[str] | None = CONFIGURED,
    ) -> "Recommender":
        """The live version in a folder or bucket, or the one named, which joins no experiment.

        Any database but the model's own is refused. With None, it answers as it was trained.
        """
        store = ModelStore(models)
        is_live = not version
        version = version or store.live().version
        model = store.load(version)
        if database is None:
            return cls(model, version)
        event_log = EventLog(database)
        event_log.bind(store, model.metadata.dataset).verify()
        recommender = cls(model, version, event_log)
        recommender.state.joins_experiments = is_live
        return recommender

    def _current(self) -> OnlineState:
        if self._follow and self.state.due():
            self.state.sync()
        return self.state

    @property
    def dataset(self) -> str:
        """The data set whose stored changes apply."""
        return self.model.metadata.dataset

    @property
    def catalogue(self) -> LiveCatalogue:
        """The items as they are now."""
        return self._current().catalogue

    def query(self, user_id: Id) -> Query:
        """What is known of a user now."""
        return self.state.query(as_id(user_id), self.catalogue)

    def user_ids(self) -> list[str]:
        """Everyone who can be given a list. A guest's order is no such user."""
        return self._current().user_ids()

    def deleted_user_ids(self) -> list[str]:
        """Since training, whether or not they have come back."""
        return self._current().deleted_user_ids()

    def example(self) -> dict[str, str]:
        """A user and an item to try the model with."""
        ids = self.model.users.ids
        trained = (ids[user] for user in range(min(len(ids), _EXAMPLES_TRIED)))
        members = (id_ for id_ in trained if not is_guest(id_))
        user_id = next((id_ for id_ in members if self.query(id_).source == "personal"), "1")
        items = self.model.items
        item_id = items.ids[int(items.counts.argmax())] if len(items.ids) else "1"
        return {"user_id": user_id, "item_id": item_id}

    def ratings(self, user_id: Id) -> list[dict[str, Any]]:
        """A user's ratings and other events, newest first."""
        return self._current().events(as_id(user_id))

    @overload
    def predict(self, user_id: Id, item_id: Id, **options: Any) -> float: ...
    @overload
    def predict(self, user_id: Any, item_id: None = None, **options: Any) -> Floats: ...

    def predict(self, user_id: Any, item_id: Id | None = None, **options: Any) -> Floats | float:
        """The rating; or a classifier's probability; or, with no rating FM, the ranking score.

        For one pair, `options` are `timestamp` and `context`. In place of the pair, a file or a
        pandas or Polars frame gives an array; `options` are then `train`'s for reading.
        """
        if item_id is not None:
            return self._predict_one(user_id, item_id, **options)
        from fmrec.reading.pairs import read_pairs  # The service never loads the table readers.

        pieces = read_pairs(user_id, self.model.metadata, options)
        return np.concatenate([self.predict_events(piece).values for piece in pieces])

    def _predict_one(
        self,
        user_id: Id,
        item_id: Id,
        timestamp: float | None = None,
        context: Mapping[str, Id] | None = None,
    ) -> float:
        found = self.predict_pairs([as_id(user_id)], [as_id(item_id)], [timestamp], [context])
        return float(found.values[0])

    def predict_pairs(
        self,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        timestamps: Sequence[float | None] = (),
        contexts: Sequence[Mapping[str, Id] | None] = (),
        *,
        std: bool = False,
    ) -> Predictions:
        """`timestamps` and `contexts` are empty, or have an entry for each pair."""
        catalogue = self.catalogue
        asked = Pairs.of_ids(self.state, catalogue, user_ids, item_ids, timestamps, contexts)
        return pairs.predict(self.model, catalogue.scorers, asked, std)

    def predict_events(self, events: "Events", *, std: bool = False) -> Predictions:
        """For rows that were read from a table."""
        catalogue = self.catalogue
        asked = Pairs.of_events(self.state, catalogue, events)
        return pairs.predict(self.model, catalogue.scorers, asked, std)

    def recommend(
        self,
        user_id: Id | None = None,
        n: int = 10,
        *,
        offset: int = 0,
        genre: str | Sequence[str] = (),
        exclude: Id | Iterable[Id] = (),
        include_seen: bool | None = None,
        sort: str = "score",
        diversity: float = 0.0,
        history: Sequence[Id | Mapping[str, Any]] = (),
        attributes: Mapping[str, Value] | None = None,
        context: Mapping[str, Id] | None = None,
        candidates: Iterable[Id] | None = None,
        explain: bool = False,
        filter: str | None = None,
        promote: str | None = None,
        promote_share: float = PROMOTE_SHARE,
        fields: str | Sequence[str] = (),
        experiment: bool = True,
    ) -> Recommendations:
        """The top items for a user, for a `history` (oldest first), or for a user and then that.

        A user's list is part of any running experiment, unless `experiment` is false.
        """
        request = UserListRequest(
            n=n,
            offset=offset,
            genre=genre,
            exclude=exclude,
            candidates=None if candidates is None else as_texts(candidates),
            diversity=diversity,
            filter=filter,
            promote=promote,
            promote_share=promote_share,
            fields=fields,
            user_id=None if user_id is None else as_id(user_id),
            history=history,
            attributes=attributes,
            context=context_values(context) if context else None,
            include_seen=include_seen,
            sort=sort,
            explain=explain,
        )
        state = self._current()
        return arms.answer(state, request) if experiment else request.answer(state)

    def recommend_many(
        self, user_ids: Iterable[Id], n: int = 10, include_seen: bool | None = None
    ) -> Iterator[Ranked]:
        """Each user's plain list as item numbers and scores, much faster than one at a time."""
        catalogue = self.catalogue

        def ask(user_id: str) -> lists.Asked:
            query = self.state.query(user_id, catalogue)
            left_out = eligibility.left_out(self.model, query.history, include_seen)
            scorer = self.state.catalogue_for(query, catalogue).scorers.choose(query)
            return lists.Asked(query, scorer, left_out, self.state.sinking(user_id, catalogue))

        return lists.for_many(catalogue, map(ask, map(as_id, user_ids)), Selection(n))

    def trending(self, n: int = 10, *, days: float = DEFAULT_DAYS, **options: Any) -> list[Entry]:
        """Items by their number of users in the last `days`. `options` are `Selection`'s."""
        catalogue = self.catalogue
        keys, counts = self.state.trending.keys(days, catalogue)
        return lists.by_keys(catalogue, Selection(n, **options), keys, scores=counts)

    def similar(
        self, item_id: Id, n: int = 10, *, by: str = "taste", **options: Any
    ) -> list[Entry]:
        """Items like this one, or those that go `together` with it. `options` are `Selection`'s."""
        catalogue = self.catalogue
        item = _known_item(catalogue, item_id)
        selection = Selection(n, **options)
        if by == "together":
            basket, _ = posted_history.extend(Query(), [item_id], catalogue, self.model)
            return lists.completing(catalogue, selection, basket)
        if by != "taste":
            raise FmrecError(f"by must be taste or together, not {by!r}")
        similarities = catalogue.similarities(item)
        similarities[item] = top.OUT
        return lists.by_keys(catalogue, selection, similarities)

    def audience(self, item_id: Id, n: int = 10, *, offset: int = 0) -> list[Member]:
        """The users who are likeliest to want an item next."""
        catalogue = self.catalogue
        item = _known_item(catalogue, item_id)
        page = Selection(n, offset)
        if not self.state.synced:  # Any of them may have been deleted.
            return []
        return self.state.audience.best(catalogue, item, page.offset + page.n)[page.offset :]

    def explain(self, user_id: Id, item_id: Id) -> Explanation:
        """The terms of an item's score in a user's list."""
        catalogue = self.catalogue
        query = self.state.query(as_id(user_id), catalogue)
        catalogue = self.state.catalogue_for(query, catalogue)
        return explanations.explain(catalogue, query, _known_item(catalogue, item_id))

    def search(
        self,
        query: str,
        n: int = 10,
        *,
        offset: int = 0,
        genre: str | Sequence[str] = (),
        filter: str | None = None,
    ) -> list[dict[str, Any]]:
        """Items by title, or by part of an id. An empty query lists the most seen."""
        catalogue = self.catalogue
        selection = Selection(n, offset, genre, filter=filter)
        ranked = selection.page(catalogue, partial(top.scan, search.keys(catalogue, query)))
        return [_record(catalogue, item) for item in ranked.items.tolist()]

    def item(self, item_id: Id) -> dict[str, Any]:
        """An item's title, genres, other attributes and number of events."""
        catalogue = self.catalogue
        return _record(catalogue, _known_item(catalogue, item_id))

    def put_items(self, items: Iterable[Mapping[str, Any]]) -> None:
        """Add, change or hide items, all or none. Each has `item_id` and the fields to set."""
        self._store([(change, None) for change in item_writes.changes_for(self.catalogue, items)])

    def post_ratings(self, ratings: Iterable[Mapping[str, Any]]) -> None:
        """Store ratings and other events, all or none. Each has the fields of `POST /ratings`."""
        self._store(user_writes.events(self.model, ratings, typed=False))

    def merge(self, user_id: Id, visitor_id: Id) -> None:
        """Move a visitor's history to a user, as at login."""
        user_id = checked_id("user_id", user_id)
        self._store([user_writes.merge(self.model, user_id, checked_id("visitor_id", visitor_id))])

    def delete_user(self, user_id: Id) -> None:
        """Delete a user's data, with that of the visitors who were merged into them."""
        self._store([user_writes.deletion(checked_id("user_id", user_id))])

    def delete_rating(self, user_id: Id, item_id: Id) -> None:
        """Remove a user's ratings and other events on one item."""
        user_id = checked_id("user_id", user_id)
        self._store([user_writes.removal(self.model, user_id, checked_id("item_id", item_id))])

    def start_experiment(
        self,
        name: str,
        arms: Mapping[str, Mapping[str, Any]],
        shares: Shares | None = None,
        goal: str | None = None,
    ) -> Report:
        """Deal users into arms from now on. The first arm is the control."""
        experiment = definition.checked(self._current(), name, arms, shares, goal)
        self._log().experiments(self.dataset).start(experiment)
        return self.experiment(experiment.name)

    def experiment(self, name: str) -> Report:
        """Each arm's users, outcomes and lift, now and over time."""
        experiment = self._log().experiments(self.dataset).named(checked_id("name", name))
        return report.read(self._log(), self.dataset, experiment)

    def experiments(self) -> list[Report]:
        """Newest first, each without its `history`."""
        stored = self._log().experiments(self.dataset).all()
        return [report.read(self._log(), self.dataset, each, with_history=False) for each in stored]

    def stop_experiment(self, name: str) -> Report:
        """End it, and keep its report as it stands."""
        self._log().experiments(self.dataset).stop(checked_id("name", name))
        return self.experiment(name)

    def _store(self, entries: Sequence[LogEntry]) -> None:
        event_log = self._log()
        if entries:
            event_log.append(self.dataset, entries)

    def _log(self) -> EventLog:
        if self._event_log is None:
            raise FmrecError("changes are stored in the database, and this recommender has none")
        return self._event_log


def _known_item(catalogue: LiveCatalogue, item_id: Id) -> int:
    item = catalogue.number(as_id(item_id))
    if item == UNKNOWN:
        raise NotFound(f"there is no item {as_id(item_id)!r}")
    return item


def _record(catalogue: LiveCatalogue, item: int) -> dict[str, Any]:
    record = catalogue.record(item)
    own_lists = {name: [*value] for name, value in record.items() if isinstance(value, list)}
    return record | own_lists | {"events": catalogue.count(item)}
