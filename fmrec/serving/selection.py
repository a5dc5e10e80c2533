"""From a score for every item to a page of them. Every list goes through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.serving.shelf import Shelf

_OUT = -np.inf
_STRIDE = 64
_POOL = 100  # diversity reorders fixed runs of this many, so that pages agree with each other


@dataclass(slots=True)
class Filters:
    """An item must have one of `genres`, if any are given, and be among `candidates`, if not None."""

    genres: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None


def page(
    shelf: Shelf, keys: Floats, filters: Filters, seen: Ints | None, n: int, offset: int = 0, diversity: float = 0
) -> Ints:
    """Item numbers by descending key, ties by number. `keys` is overwritten."""
    if seen is not None:
        keys[seen] = _OUT
    if len(shelf.hidden):
        keys[shelf.hidden] = _OUT
    for item_id in filters.exclude:
        if (number := shelf.number(item_id)) >= 0:
            keys[number] = _OUT
    if filters.genres:
        _keep_only(keys, np.concatenate([shelf.in_genre(name) for name in set(filters.genres)]))
    if filters.candidates is not None:
        numbers = shelf.numbers(filters.candidates)
        _keep_only(keys, numbers[numbers >= 0])
    count = -(-(offset + n) // _POOL) * _POOL if diversity else offset + n
    ranked = top(keys, count)
    if not diversity:
        return ranked[offset:]
    first = offset // _POOL * _POOL
    pools = [
        _diversify(shelf, ranked[at : at + _POOL], keys, diversity, offset + n - at)
        for at in range(first, len(ranked), _POOL)
    ]
    return np.concatenate([ranked[:0], *pools])[offset - first :]


def top(keys: Floats, count: int) -> Ints:
    """The numbers of the largest finite keys."""
    # In a large catalogue, a sample's bar is a quick and safe first cut.
    sampled = len(keys) > _STRIDE * _STRIDE * max(count, 10)
    sample = keys[::_STRIDE].copy() if sampled else keys.copy()
    if count < len(sample):
        sample.partition(-count)
    bar = sample[-count] if count < len(sample) else _OUT
    chosen = (keys >= bar if bar > _OUT else keys > _OUT).nonzero()[0]
    if sampled and len(chosen) < len(keys):
        return chosen[top(keys[chosen], count)]
    return chosen[(-keys[chosen]).argsort(kind="stable")[:count]]


def _keep_only(keys: Floats, numbers: Ints) -> None:
    kept = keys[numbers]
    keys.fill(_OUT)
    keys[numbers] = kept


def _diversify(shelf: Shelf, pool: Ints, keys: Floats, diversity: float, count: int) -> Ints:
    """Maximal marginal relevance (Carbonell and Goldstein 1998): each pick pays for its nearest earlier one."""
    V = shelf.alike[pool].V
    V /= np.linalg.norm(V, axis=1, keepdims=True) + 1e-9
    similarity = V @ V.T
    # Both terms are put on a scale of about 0 to 1 within the pool, whatever the model.
    low, high = np.quantile(similarity, [0.05, 0.95])
    similarity = (similarity - low) / (high - low + 1e-6)
    spread = keys[pool[0]] - keys[pool[-1]]
    worth = (1 - diversity) * (keys[pool] - keys[pool[-1]]) / (spread or 1)
    picks, nearest = [0], similarity[0]
    while len(picks) < min(count, len(pool)):
        worth[picks[-1]] = _OUT
        picks.append(int((worth - diversity * nearest).argmax()))
        nearest = np.maximum(nearest, similarity[picks[-1]])
    return pool[picks]
