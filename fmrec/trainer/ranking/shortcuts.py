"""What training works out ahead, to save time at each request. None of it changes a list."""

from dataclasses import replace

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.data.ids import UNKNOWN, is_guest
from fmrec.model import top
from fmrec.model.bounds import Bounds
from fmrec.model.model import Model
from fmrec.model.neighbours import SparseRows
from fmrec.model.ranking import RankingModel
from fmrec.model.scorers.ranking import RankingScorer
from fmrec.model.top import Ranked
from fmrec.solvers.threads import spans

_FEWEST_EVENTS_STORED = 5  # for a user's vector to be stored; it takes the room of about 15

# The head of a user's ranking runs until it has this many items that are new to them.
_NEW_IN_A_HEAD = 256
_MOST_HEADS = 20_000
_MOST_SCORES = 200_000_000  # that all the heads are taken from
_SCORES_AT_ONCE = 1 << 22

_MOST_SCANNED = 40_000  # items; up to here, scoring them all is as quick as pruning
_USERS_SAMPLED = 20_000  # whose queries the bounds are fitted to


def added(model: Model, ranking: RankingModel) -> RankingModel:
    """With users' vectors, the heads of their rankings, and a large catalogue's bounds."""
    user_count = len(model.users.ids)
    stored = np.flatnonzero(np.diff(model.users.histories.starts) >= _FEWEST_EVENTS_STORED)
    query_rows = None
    if len(stored) < user_count:
        query_rows = np.full(user_count, UNKNOWN, np.int32)
        query_rows[stored] = np.arange(len(stored))
    queries = _vectors(RankingScorer.of(model, ranking), stored)
    ranking = replace(ranking, queries=queries, query_rows=query_rows)

    scorer = RankingScorer.of(model, ranking)
    bounds = None
    if len(model.items.ids) > _MOST_SCANNED:
        sample = np.arange(0, user_count, 1 + user_count // _USERS_SAMPLED)
        bounds = Bounds.of(ranking.fm, _vectors(scorer, sample))
    return replace(ranking, heads=_heads(scorer), bounds=bounds)


def _vectors(scorer: RankingScorer, users: Ints) -> Floats:
    """(users, rank)."""
    vectors = np.empty((len(users), scorer.ranking.fm.V.shape[1]), np.float32)
    for row, user in enumerate(users.tolist()):
        vectors[row] = scorer.vector(scorer.model.users.query(user))
    return vectors


def _heads(scorer: RankingScorer) -> SparseRows:
    """A row for each user. Only the likeliest to come back have any entries."""
    model = scorer.model
    item_count = len(model.items.ids)
    users = np.sort(_latest_users(model)[: min(_MOST_HEADS, _MOST_SCORES // item_count)])
    heads = [Ranked(np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for block in spans(len(users), min(256, 1 + _SCORES_AT_ONCE // item_count)):
        queries = [model.users.query(user) for user in users[block].tolist()]
        for query, scores in zip(queries, scorer.score_all(queries), strict=True):
            heads.append(_head(scores, query.history.items))

    lengths = np.zeros(len(model.users.ids), int)
    lengths[users] = [len(head.items) for head in heads[1:]]
    return SparseRows.of(lengths, *map(np.concatenate, zip(*heads, strict=True)))


def _head(scores: Floats, own_items: Ints) -> Ranked:
    """scores: (items,). own_items: (events,)."""
    is_new = np.ones(len(scores), bool)
    is_new[own_items] = False
    items = top.largest(scores, _NEW_IN_A_HEAD + int(np.count_nonzero(~is_new)))
    items = items[is_new[items].cumsum() <= _NEW_IN_A_HEAD]
    return Ranked(items.astype(np.int32), scores[items])


def _latest_users(model: Model) -> Ints:
    """Those who have a history and can be asked for, by their last event, newest first."""
    histories = model.users.histories
    users = np.flatnonzero(np.diff(histories.starts))
    last_times = histories.events.times[histories.starts[users + 1] - 1]
    users = users[np.argsort(last_times, kind="stable")[::-1]]
    ids = model.users.ids.tolist()
    return np.array([user for user in users.tolist() if not is_guest(ids[user])], int)
