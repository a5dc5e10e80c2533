"""Predictions for (user, item) pairs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Bools, Floats, Ints
from fmrec.errors import FmrecError
from fmrec.model.model import Model
from fmrec.model.texts import UNKNOWN
from fmrec.serving.profiles import Profile
from fmrec.serving.shelf import Shelf


@dataclass(frozen=True)
class Predictions:
    """`kind` names the values: "rating", "probability", or "score" if there is no rating FM."""

    kind: str
    values: Floats
    known_users: Bools
    known_items: Bools
    deviations: Floats | None = None


def kind(model: Model) -> str:
    if model.rating is None:
        return "score"
    return "probability" if model.rating.task == "classification" else "rating"


def predict(
    model: Model, shelf: Shelf, profile: Callable[[int], Profile], users: Ints, items: Ints,
    times: Ints | None, contexts: Mapping[str, Ints], deviation: bool,
) -> Predictions:  # fmt: skip
    """Users, items and context values are numbers or UNKNOWN; `profile` finds a user's."""
    known = users != UNKNOWN, items != UNKNOWN
    if deviation and not (model.rating and model.rating.predictor.draws):
        raise FmrecError("std needs a rating FM trained by MCMC")
    if model.rating is None:
        return Predictions("score", _ranking_scores(shelf, profile, users, items), *known)
    predictor = model.rating.predictor
    columns = model.rating.layout.columns(users, items, times, contexts)
    values = predictor.link(predictor.fm.score_ones(columns))
    return Predictions(kind(model), values, *known, model.rating.deviation(columns) if deviation else None)


def _ranking_scores(shelf: Shelf, profile: Callable[[int], Profile], users: Ints, items: Ints) -> Floats:
    """As lists score them. An unknown item scores as the least popular one does before any query."""
    scores = np.zeros(len(users))
    order = users.argsort(kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(users[order])) + 1) if len(users) else ():
        asking, numbers = profile(int(users[rows[0]])), items[rows].clip(0)
        if asking.source == "popular":
            scores[rows] = np.where(items[rows] == UNKNOWN, 0, shelf.popularity[numbers])
        else:
            found = shelf.candidates[numbers].score_each(0, asking.ranking_query, slice(None))
            scores[rows] = np.where(items[rows] == UNKNOWN, shelf.candidates.lowest_weight, found)
    return scores
