"""A trained model, ready for questions. The command line and the service both go through this."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.errors import FmrecError, NotFound
from fmrec.model.attributes import Value
from fmrec.model.model import Model
from fmrec.model.rating import NO_TIME
from fmrec.model.texts import UNKNOWN, as_id
from fmrec.serving import explanations, lists, pairs, profiles, search, selection
from fmrec.serving.explanations import Explanation
from fmrec.serving.lists import Entry, Recommendations
from fmrec.serving.pairs import Predictions
from fmrec.serving.profiles import Profile
from fmrec.serving.selection import Filters
from fmrec.serving.shelf import Shelf
from fmrec.store.models import ModelStore

if TYPE_CHECKING:
    from fmrec.reading.events import Events

Id = str | int
_REASONS = 3
_SIMILAR_SHRINKAGE = 2  # events' worth of doubt about a thinly seen item's vector


class Recommender:
    def __init__(self, model: Model, version: str = "") -> None:
        self.model, self.version = model, version
        self.shelf = Shelf(model)

    @classmethod
    def load(cls, models: str | PathLike[str] = "models", version: str | None = None) -> "Recommender":
        """The live version in a models folder, or the one named."""
        store = ModelStore(models)
        version = version or store.live()
        return cls(store.load(version), version)

    def user_ids(self) -> list[str]:
        return self.model.users.ids.tolist()

    def profile(self, user_id: Id | None) -> Profile:
        number = UNKNOWN if user_id is None else self.model.users.ids.index.get(as_id(user_id), UNKNOWN)
        return self._profile(number)

    def _profile(self, number: int) -> Profile:
        return Profile.trained(self.model, self.shelf, number)

    def predict(
        self, user_id: Id, item_id: Id, *, timestamp: float | None = None, context: Mapping[str, Id] | None = None
    ) -> float:
        """The rating; or a classifier's probability; or, with no rating FM, the ranking score."""
        return float(self.predict_pairs([as_id(user_id)], [as_id(item_id)], [timestamp], [context]).values[0])

    def predict_pairs(
        self,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        timestamps: Sequence[float | None] = (),
        contexts: Sequence[Mapping[str, Id] | None] = (),
        *,
        std: bool = False,
    ) -> Predictions:
        times, numbered = None, {}
        if timestamps.count(None) < len(timestamps):
            times = np.array([NO_TIME if time is None else int(time // 1) for time in timestamps])
        if self.model.rating and any(contexts):
            layout = self.model.rating.layout
            layout.check_context({name for given in contexts for name in given or ()})
            for known in layout.contexts:
                values = ((given or {}).get(known.name) for given in contexts)
                numbered[known.name] = known.values.numbers(None if v is None else as_id(v) for v in values)
        return self._predict(self.model.users.ids.numbers(user_ids), self.shelf.numbers(item_ids), times, numbered, std)

    def predict_table(self, table: Any, **options: Any) -> Floats:
        """A prediction for each row of a file or a pandas or Polars frame. `options` are `train`'s for reading."""
        from fmrec.reading.pairs import read_pairs  # The service never loads the table readers.

        return self.predict_events(read_pairs(table, self.model.report, options)).values

    def predict_events(self, events: "Events", *, std: bool = False) -> Predictions:
        known = self.model.rating.layout.contexts if self.model.rating else ()
        contexts = {c.name: events.context[c.name].within(c.values.numbers) for c in known if c.name in events.context}
        users, items = (events.users.within(self.model.users.ids.numbers), events.items.within(self.shelf.numbers))
        return self._predict(users, items, events.times, contexts, std)

    def _predict(
        self, users: Ints, items: Ints, times: Ints | None, contexts: Mapping[str, Ints], std: bool
    ) -> Predictions:
        return pairs.predict(self.model, self.shelf, self._profile, users, items, times, contexts, std)

    def recommend(
        self,
        user_id: Id | None = None,
        n: int = 10,
        *,
        offset: int = 0,
        genre: str | Sequence[str] = (),
        exclude: Id | Iterable[Id] = (),
        include_seen: bool = False,
        sort: str = "score",
        diversity: float = 0.0,
        history: Sequence[Id | Mapping[str, Any]] = (),
        attributes: Mapping[str, Value] | None = None,
        context: Mapping[str, Id] | None = None,
        candidates: Iterable[Id] | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """The top items for a user, for a `history` (oldest first), or for a user followed by a history."""
        if sort not in ("score", "rating"):
            raise FmrecError(f"sort must be score or rating, not {sort!r}")
        if not 0 <= diversity <= 1:
            raise FmrecError(f"diversity must be from 0 to 1, not {diversity}")
        filters, profile, unknown = (
            _filters(n, offset, genre, exclude, candidates),
            self.profile(user_id),
            list[str](),
        )
        if len(history):
            added, unknown = profiles.posted(history, self.shelf, self.model.scale)
            profile = profile.with_history(profiles.extended(profile.history, added))
        if attributes:
            profile = profile.with_features(self.model.users.attributes.encode(attributes))
        found = lists.recommend(profile, filters, n, offset, include_seen, sort, diversity, context)
        if unknown or filters.candidates:
            unknown += [id_ for id_ in filters.candidates or () if self.shelf.number(id_) == UNKNOWN]
            found.unknown_items = list(dict.fromkeys(unknown))
        for entry in found if explain else ():
            terms = explanations.explain(profile, self.shelf.number(entry["item_id"]))["contributions"]
            entry["because"] = [term for term in terms[:_REASONS] if term["value"] > 0]
        return found

    def recommend_many(self, user_ids: Iterable[Id], n: int = 10) -> Iterator[tuple[Ints, Floats]]:
        """Each user's plain list as item numbers and scores, much faster than one at a time."""
        return lists.for_many(map(self.profile, user_ids), n)

    def similar(
        self,
        item_id: Id,
        n: int = 10,
        *,
        offset: int = 0,
        genre: str | Sequence[str] = (),
        exclude: Id | Iterable[Id] = (),
    ) -> list[Entry]:
        """Items by the cosine of their vectors with this one's."""
        shelf, number = self.shelf, self._item(item_id)
        scores = shelf.alike.cosines(number) * (shelf.counts + 1) / (shelf.counts + 1 + _SIMILAR_SHRINKAGE)
        numbers = selection.page(shelf, scores, _filters(n, offset, genre, exclude), np.array([number]), n, offset)
        return lists.entries(shelf, numbers, scores[numbers])

    def explain(self, user_id: Id, item_id: Id) -> Explanation:
        return explanations.explain(self.profile(user_id), self._item(item_id))

    def search(
        self, query: str, n: int = 10, *, offset: int = 0, genre: str | Sequence[str] = ()
    ) -> list[dict[str, Any]]:
        """Items by title, whatever the case and accents. An empty query lists the most seen."""
        numbers = selection.page(
            self.shelf, search.keys(self.shelf, query), _filters(n, offset, genre, ()), None, n, offset
        )
        return [self._describe(number) for number in numbers.tolist()]

    def item(self, item_id: Id) -> dict[str, Any]:
        return self._describe(self._item(item_id))

    def _describe(self, number: int) -> dict[str, Any]:
        item_id, title, genres = self.shelf.describe(number)
        details: dict[str, Any] = json.loads(self.shelf.catalogue.details[number] or "{}")
        return details | {
            "item_id": item_id,
            "title": title,
            "genres": genres,
            "events": int(self.shelf.counts[number]),
        }

    def _item(self, item_id: Id) -> int:
        number = self.shelf.number(as_id(item_id))
        if number == UNKNOWN:
            raise NotFound(f"there is no item {as_id(item_id)!r}")
        return number


def _filters(
    n: int, offset: int, genre: str | Sequence[str], exclude: Id | Iterable[Id], candidates: Iterable[Id] | None = None
) -> Filters:
    if n < 1 or offset < 0:
        raise FmrecError(f"n must be at least 1 and offset at least 0, not {n} and {offset}")
    genres = [genre] if isinstance(genre, str) else genre
    excluded = [
        as_id(each)
        for each in (exclude if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude])
    ]
    return Filters(genres, excluded, None if candidates is None else [as_id(each) for each in candidates])
