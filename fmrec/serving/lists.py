"""Top-N lists for a profile."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from fmrec.arrays import Floats, Ints
from fmrec.errors import FmrecError
from fmrec.model.texts import as_id
from fmrec.serving import selection
from fmrec.serving.explanations import Contribution
from fmrec.serving.profiles import Profile, Source
from fmrec.serving.selection import Filters
from fmrec.serving.shelf import Shelf

_SCORES_AT_ONCE = 1 << 22


class Entry(TypedDict):
    """`rating` is the predicted rating: null with no rating FM, and `probability` for a classifier."""

    item_id: str
    title: str
    genres: list[str]
    score: float
    rating: float | None
    probability: NotRequired[float]
    because: NotRequired[list[Contribution]]


class Recommendations(list[Entry]):
    """A list of entries, which also says what it was made from."""

    source: Source
    unknown_items: list[str]


def entries(shelf: Shelf, numbers: Ints, scores: Floats) -> list[Entry]:
    described = zip(map(shelf.describe, numbers.tolist()), scores.tolist(), strict=True)
    return [
        {"item_id": item_id, "title": title, "genres": genres, "score": score, "rating": None}
        for (item_id, title, genres), score in described
    ]


def recommend(
    profile: Profile, filters: Filters, n: int, offset: int, include_seen: bool, sort: str, diversity: float,
    context: Mapping[str, object] | None,
) -> Recommendations:  # fmt: skip
    model, shelf = profile.model, profile.shelf
    if model.rating:
        a, p = _rating_query(profile, context)
    elif sort == "rating":
        raise FmrecError("sort=rating needs a rating FM, and this model was trained without one")
    seen = None if include_seen else profile.history.items
    if sort == "score" and profile.source == "popular":
        keys = scores = shelf.popularity.copy()
    elif sort == "score" and model.ranking:
        keys = scores = shelf.candidates.score_all(0, profile.ranking_query)
    else:
        scores = shelf.rated.score_all(a, p)
        keys = _trusted_first(shelf, scores)
        scores = _scores([profile])[0] if model.ranking else scores
    numbers = selection.page(shelf, keys, filters, seen, n, offset, diversity)
    found = Recommendations(entries(shelf, numbers, scores[numbers]))
    if model.rating:
        predicted = model.rating.predictor.link(shelf.rated[numbers].score_each(a, p, slice(None))).tolist()
        for entry, value in zip(found, predicted, strict=True):
            entry["probability" if model.rating.task == "classification" else "rating"] = value
    found.source, found.unknown_items = profile.source, []
    return found


def for_many(profiles: Iterable[Profile], n: int) -> Iterator[tuple[Ints, Floats]]:
    """Each profile's plain list, as item numbers and scores, from one matrix product a block."""
    queue, everything = iter(profiles), Filters()
    block = list(islice(queue, 1))
    while block:
        shelf = block[0].shelf
        for profile, scores in zip(block, _scores(block), strict=True):
            by_rating = not profile.model.ranking and profile.source != "popular"
            keys = _trusted_first(shelf, scores) if by_rating else scores
            numbers = selection.page(shelf, keys, everything, profile.history.items, n)
            yield numbers, scores[numbers]
        block = list(islice(queue, max(16, _SCORES_AT_ONCE // len(shelf))))


def _scores(profiles: Sequence[Profile]) -> Floats:
    """A row for each profile: by the ranking FM, else the rating FM, or by popularity for a stranger."""
    model, shelf = profiles[0].model, profiles[0].shelf
    if model.ranking:
        scores = shelf.candidates.score_all(0, np.array([profile.ranking_query for profile in profiles]))
    else:
        vectors = np.array([profile.rating_vector for profile in profiles])
        scores = shelf.rated.score_all(vectors[:, :1], vectors[:, 1:])
    for row, profile in enumerate(profiles):
        if profile.source == "popular":
            scores[row] = shelf.popularity
    return scores


def _trusted_first(shelf: Shelf, scores: Floats) -> Floats:
    keys = scores.copy()
    keys[shelf.thinly_rated] -= np.ptp(scores) + 1
    return keys


def _rating_query(profile: Profile, context: Mapping[str, object] | None) -> tuple[float, Floats]:
    """The rating FM's (a, p) for the user in a context."""
    rating, user = profile.model.rating, profile.rating_vector
    assert rating
    a, p = user[0], user[1:]
    for column in rating.layout.context_columns({k: as_id(v) for k, v in context.items()}) if context else ():
        w, v = rating.predictor.fm.w[column], rating.predictor.fm.V[column]
        a, p = a + w + p @ v, p + v
    return a, p
