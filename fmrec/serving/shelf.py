"""The items on offer."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.formula import FM
from fmrec.model.catalogue import GENRE_SEPARATOR
from fmrec.model.model import Model
from fmrec.model.texts import UNKNOWN


class Vectors:
    """An FM with one column an item."""

    def __init__(self, trained: FM) -> None:
        self._trained = trained

    def __getitem__(self, numbers: Ints) -> FM:
        fm = self._trained
        return FM(fm.w0, fm.w[numbers], fm.V.take(numbers, axis=0))

    def score_all(self, a: Floats | float, p: Floats) -> Floats:
        return self._trained.score_each(a, p, slice(None))

    @cached_property
    def lowest_weight(self) -> float:
        return float(self._trained.w.min())

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.sqrt(np.vecdot(self._trained.V, self._trained.V)) + np.float32(1e-9))

    def cosines(self, number: int) -> Floats:
        return np.asarray(self._trained.V @ self._trained.V[number] / (self._lengths * self._lengths[number]))


class Shelf:
    def __init__(self, model: Model) -> None:
        self.catalogue = catalogue = model.items
        self.popularity, self.counts = catalogue.popularity, catalogue.counts
        self._ids = catalogue.ids
        self._genre_numbers = {name.casefold(): at for at, name in enumerate(catalogue.genre_names.tolist())}
        if model.ranking:
            self.candidates = Vectors(model.ranking.fm)
            self.past = Vectors(FM(0.0, model.ranking.fm.w, model.ranking.history))
        if model.rating:
            self.rated = Vectors(model.rating.items)
        self._ranks = model.ranking is not None

    @property
    def alike(self) -> Vectors:
        """The vectors that say which items are similar."""
        return self.candidates if self._ranks else self.rated

    def __len__(self) -> int:
        return len(self.counts)

    def number(self, item_id: str) -> int:
        return self._ids.index.get(item_id, UNKNOWN)

    def numbers(self, item_ids: Iterable[str]) -> Ints:
        return self._ids.numbers(item_ids)

    def describe(self, number: int) -> tuple[str, str, list[str]]:
        """Id, title and genres."""
        genres = self.catalogue.genres[number]
        return (self._ids[number], self.catalogue.titles[number], genres.split(GENRE_SEPARATOR) if genres else [])

    def in_genre(self, name: str) -> Ints:
        number, catalogue = self._genre_numbers.get(name.strip().casefold()), self.catalogue
        if number is None:
            return np.zeros(0, int)
        return catalogue.genre_items[catalogue.genre_starts[number] : catalogue.genre_starts[number + 1]]

    @cached_property
    def thinly_rated(self) -> Ints:
        """Items with too few ratings for a predicted rating to be trusted at the top of a list."""
        counts = np.sort(self.counts)
        # The count below which a quarter of all ratings fall, so that sparse data has a lower bar.
        low = counts[np.searchsorted(counts.cumsum(), counts.sum() / 4)]
        return np.flatnonzero(self.counts < np.clip(low, 5, 25))
